#include "test/models/chain_model.h"

#include <algorithm>

#include "src/base/error.h"
#include "test/files/paths.h"
#include "test/models/random_transformer.h"

namespace weft::test {

std::string WriteWorldBytes() {
  std::string lines;
  for (int byte = 0; byte < 256; ++byte) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    lines += Concat(byte + 1, " b'\\x", kDigits.substr(byte / 16, 1), kDigits.substr(byte % 16, 1),
                    "' 1\n");
  }
  return WriteTemporaryFile("world.txt", lines);
}

std::string WriteChainModel(const std::vector<int32_t>& chain) {
  RandomLlama llama;
  for (auto& [name, tensor] : llama.weights.tensors) {
    if (name.find("_proj") != std::string::npos) std::ranges::fill(tensor.values, 0);
  }
  for (const size_t offset : {0, 1}) {
    const char* name = offset == 0 ? "model.embed_tokens.weight" : "lm_head.weight";
    llama.weights.Add(name, {257, kTransformerWidth}, 0, 0);
    for (size_t i = 0; i + 1 < chain.size(); ++i) {
      llama.weights.tensors[name].values[chain[i + offset] * kTransformerWidth + i] = 1;
    }
  }
  return llama.WriteFolder();
}

}  // namespace weft::test
