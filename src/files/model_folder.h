// The files of a Hugging Face model folder.
#pragma once

#include <array>
#include <filesystem>
#include <set>
#include <string>

namespace weft {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kShardIndexFile = "model.safetensors.index.json";
// Read if the folder has no safetensors.
constexpr const char* kPyTorchWeightsFile = "pytorch_model.bin";
constexpr const char* kPyTorchShardIndexFile = "pytorch_model.bin.index.json";

constexpr const char* kWorldVocabularyFile = "rwkv_vocab_v20230424.txt";
// The names that a tokenizer may have, best first.
constexpr std::array<const char*, 4> kTokenizerFiles = {"tokenizer.json", kWorldVocabularyFile,
                                                        "tokenizer.model", "vocab.txt"};
constexpr const char* kTokenizerConfigFile = "tokenizer_config.json";
constexpr const char* kGenerationConfigFile = "generation_config.json";
constexpr const char* kTemplateConfigFile = "chat_template.json";
constexpr const char* kTemplateFile = "chat_template.jinja";

bool IsFolder(const std::filesystem::path& path);
// Whether the path exists. A broken link does, so that opening it names the real fault.
bool IsListed(const std::filesystem::path& path);

// The names of the files that a shard index refers to. Fails unless each is a plain file name.
std::set<std::string> ReadShardNames(const std::string& index_path);

}  // namespace weft
