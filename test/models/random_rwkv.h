// RWKV with random weights, and its f64 reference.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "test/models/random_model.h"

namespace weft::test {

enum class RwkvVersion : uint8_t { k4, k51, k52, k6, k7 };

struct RandomRwkv {
  static constexpr size_t kWidth = 96;
  static constexpr size_t kHeads = 3;
  static constexpr size_t kHeadSize = kWidth / kHeads;
  static constexpr size_t kLayers = 3;

  explicit RandomRwkv(RwkvVersion rwkv_version, size_t vocabulary_size = 70);

  // These return the path of a temporary file. GGUF is for version 7, and for version 6 with
  // its shares apart, as in older files.
  std::string WriteBin() const;
  std::string WriteGguf(uint32_t halve_every = 0) const;

  RwkvVersion version;
  size_t vocabulary;
  double head_epsilon = version < RwkvVersion::k6 ? 1e-5 : 64e-5;  // For the reference.
  RandomWeights weights;
};

struct RwkvResult {
  Row logits;  // [tokens, vocabulary]
  Row state;   // In rwkv.cpp's order, but with version 7's matrices as [key][value].
};

RwkvResult ReferenceRwkv(const RandomRwkv& model, std::span<const int32_t> tokens);

}  // namespace weft::test
