// A model whose text is known beforehand, and its tokenizer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weft::test {

// A World vocabulary: the end token, then each byte at its value plus one.
std::string WriteWorldBytes();

// A Llama whose layers add nothing, and in which each token of `chain` calls for the next.
std::string WriteChainModel(const std::vector<int32_t>& chain);

}  // namespace weft::test
