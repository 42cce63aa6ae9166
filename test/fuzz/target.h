// What the fuzzer and the property test both run.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "weft.h"

namespace weft::fuzz {

struct Target {
  const char* name;
  // Returns whether Weft accepted the input. Throws if Weft broke a promise.
  bool (*run)(std::string_view input);
  // Inputs that Weft accepts.
  std::vector<std::string> (*seeds)();
};

extern const Target kRwkvBin;
extern const Target kGguf;
extern const Target kSafetensors;
extern const Target kPickle;
extern const Target kVocabulary;
extern const Target kSavedSequence;
extern const Target kSubgraph;

std::span<const Target* const> Targets();

// Gives Weft an allocator that sanitizers see through, and that refuses large blocks.
void Initialize();

// Throws unless `condition` holds.
void Check(bool condition, std::string_view promise);

// Whether a call succeeded. Throws unless a failure left one printable line.
bool Succeeded(weft_status status);
// For calls on a small file. Throws also if Weft ran out of memory, or met an exception that is
// not its own.
bool Accepted(weft_status status);

// Stores a file in memory, replacing any of that name, and returns its path. All such files appear
// to lie in one folder.
std::string WriteMemoryFile(const std::string& name, std::string_view contents);

}  // namespace weft::fuzz
