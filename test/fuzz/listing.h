// A model file as text: '#' and its settings in JSON, then a line "NAME TYPE EXTENTS..." for each
// tensor. Mutating a binary file mostly breaks its sizes and offsets. A mutated listing still
// gives a well-formed file, and so reaches the code behind the reader.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "test/files/writers.h"

namespace weft::fuzz {

struct Listing {
  // Nothing if `text` is no listing. Skips tensors that are large or malformed.
  static std::optional<Listing> Parse(std::string_view text);
  // Makes a tiny model from a file of test/models. Given `matrix_types`, it is wide enough for
  // their blocks, and its matrices take them in turn.
  static Listing Shrink(const std::string& path, size_t layers,
                        std::span<const weft_datatype> matrix_types = {});

  std::string Text() const;

  // These return a file's contents.
  std::string ToGguf() const;
  std::string ToRwkvBin() const;

  std::string settings;
  std::vector<TestTensor> tensors;
};

}  // namespace weft::fuzz
