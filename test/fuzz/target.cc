#include "test/fuzz/target.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <stdexcept>

#include "src/base/error.h"
#include "src/files/printable.h"
#include "test/files/paths.h"

namespace weft::fuzz {
namespace {

constexpr size_t kMaxAllocation = size_t{16} << 20;

// The contents differ from block to block, so a result that depends on them does not repeat.
void* Allocate(void* /*context*/, size_t alignment, size_t size) {
  static int filling = 0;
  void* memory = nullptr;
  if (size > kMaxAllocation || posix_memalign(&memory, alignment, size) != 0) return nullptr;
  filling = (filling + 37) % 256;
  return std::memset(memory, filling, size);
}

void Deallocate(void* /*context*/, void* memory) { std::free(memory); }

}  // namespace

std::span<const Target* const> Targets() {
  static constexpr std::array kAll = {&kRwkvBin,    &kGguf,          &kSafetensors, &kPickle,
                                      &kVocabulary, &kSavedSequence, &kSubgraph};
  return kAll;
}

void Initialize() {
  const weft_allocator allocator = {nullptr, Allocate, Deallocate};
  Check(Succeeded(weft_initialize(&allocator)), "Weft initializes");
}

void Check(bool condition, std::string_view promise) {
  if (condition) return;
  throw std::logic_error(Concat("broken: ", promise, "; last error: ", weft_last_error()));
}

bool Succeeded(weft_status status) {
  if (status == weft_status_success) return true;
  const std::string_view message = weft_last_error();
  Check(!message.empty() && Printable(message) == message, "a message is one printable line");
  return false;
}

bool Accepted(weft_status status) {
  Check(status != weft_status_out_of_memory, "a small file needs little memory");
  Check(status != weft_status_invalid_state, "a refusal is deliberate");
  return Succeeded(status);
}

std::string WriteMemoryFile(const std::string& name, std::string_view contents) {
  static const std::filesystem::path folder = MakeTemporaryFolder();
  static std::map<std::string, int> descriptors;
  const auto [entry, is_new] = descriptors.try_emplace(name);
  int& file = entry->second;
  if (is_new) {
    file = memfd_create("input", 0);
    std::filesystem::create_symlink(Concat("/proc/self/fd/", file), folder / name);
  }
  Check(pwrite(file, contents.data(), contents.size(), 0) == std::ssize(contents) &&
            ftruncate(file, std::ssize(contents)) == 0,
        "the input can be stored");
  return folder / name;
}

}  // namespace weft::fuzz
