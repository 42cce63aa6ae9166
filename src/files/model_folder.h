// The files of a Hugging Face model folder.
#pragma once

#include <set>
#include <string>

namespace weft {

constexpr const char* kConfigFile = "config.json";
constexpr const char* kWeightsFile = "model.safetensors";
constexpr const char* kShardIndexFile = "model.safetensors.index.json";
// Read if the folder has no safetensors.
constexpr const char* kPyTorchWeightsFile = "pytorch_model.bin";
constexpr const char* kPyTorchShardIndexFile = "pytorch_model.bin.index.json";

// The names of the files that a shard index refers to. Fails unless each is a plain file name.
std::set<std::string> ReadShardNames(const std::string& index_path);

}  // namespace weft
