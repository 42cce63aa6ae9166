// One reader per kind of tokenizer file. The message of every failure starts with a path.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "src/base/error.h"
#include "src/files/metadata.h"
#include "src/text/definition.h"

namespace weft {

class ModelFile;

// A definition, with the path that messages about it should name.
struct FoundDefinition {
  TokenizerDefinition definition;
  std::string path;
};

// These find the right reader, as the two forms of LoadTokenizer do.
std::optional<FoundDefinition> FindDefinition(const ModelFile& model);
std::optional<FoundDefinition> FindDefinition(const std::string& path);

inline std::string GgufKey(std::string_view name) { return Concat("tokenizer.ggml.", name); }
constexpr auto kGgufEndKeys =
    std::to_array<std::string_view>({"eos_token_id", "eot_token_id", "eom_token_id"});

// From the "tokenizer.ggml" keys of a GGUF file, if they name a vocabulary.
std::optional<TokenizerDefinition> ReadGgufTokenizer(const Metadata& metadata);

// From a file of Hugging Face's tokenizers library.
TokenizerDefinition ReadJsonTokenizer(std::string_view contents, const std::string& path);

// From SentencePiece's own file, usually named tokenizer.model.
bool LooksLikeSentencePiece(std::string_view contents);
TokenizerDefinition ReadSentencePiece(std::string_view contents, const std::string& path);

}  // namespace weft
