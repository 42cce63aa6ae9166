// The architectures, and which of them a file holds.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "src/base/error.h"
#include "src/files/model_file.h"
#include "src/models/checkpoint/checkpoint.h"

namespace weft {
struct GgufModel;
}

namespace weft::models {

class Importer;
struct Module;

struct Dimensions {
  size_t vocabulary;
  size_t width;
  size_t layers;
  size_t context_limit;  // 0 for none.
};

struct Architecture {
  const char* name;             // In GGUF.
  std::string_view model_type;  // In config.json. RWKV's versions go by their tensors instead.
  // Gives any other source the form that it has in GGUF.
  void (*import)(Importer& importer);
  // Defines a whole graph from that form, from the tokens to the logits.
  Dimensions (*build)(const Module& model);
  // Otherwise a "quantization_config" is refused.
  bool imports_quantized = false;
};

// What each file of architectures defines.
using Family = std::span<const Architecture>;

struct Source {
  const Architecture& architecture;
  Checkpoint checkpoint;
};

// Reads no weights. Fails, naming what the file holds, if Weft lacks it.
Source OpenSource(const ModelFile& file);
size_t ReadVocabularySize(const ModelFile& file);

// A model from another container, as a GGUF file would hold it: general.architecture, the keys
// under it, and tensors that are computed when they are read.
GgufModel ToGguf(const ModelFile& file);

// A node or transform that refuses a file's dimensions does not know where they came from.
decltype(auto) BlamingFile(const ModelFile& file, const auto& action) {
  try {
    return action();
  } catch (const Error& error) {
    if (error.status() != weft_status_invalid_parameter) throw;
    Fail(weft_status_file_invalid, file.path(), ": ", error.what());
  }
}

}  // namespace weft::models
