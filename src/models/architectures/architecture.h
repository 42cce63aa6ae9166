// The architectures, and which of them a file holds.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "src/files/model_file.h"
#include "src/models/graph/checkpoint.h"
#include "src/models/graph/layers.h"

namespace weft::models {

struct Dimensions {
  size_t vocabulary;
  size_t width;
  size_t layers;
  size_t context_limit;  // 0 for none.
};

// Each defines a whole graph, from the tokens to the logits.
Dimensions BuildGpt2(const Module& model);
Dimensions BuildLlama(const Module& model);
Dimensions BuildRwkv4(const Module& model);
Dimensions BuildRwkv5(const Module& model);
Dimensions BuildRwkv6(const Module& model);
Dimensions BuildRwkv7(const Module& model);

struct Architecture {
  const char* name;
  Dimensions (*build)(const Module& model);
  std::string_view embedding;       // The name of the tensor with a row for each token.
  std::span<const Rename> renames;  // From the names that `build` uses to those of the file.
};

// Fails, naming what the file holds, if Weft lacks it.
Architecture DetectArchitecture(const ModelFile& file);

// Reads no weights.
size_t ReadVocabularySize(const ModelFile& file);

}  // namespace weft::models
