// A model's settings and tensors, with the names and values that GGUF gives them.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "src/files/model_file.h"
#include "src/models/checkpoint/parameter.h"
#include "src/models/checkpoint/settings.h"

namespace weft::models {

constexpr std::string_view kArchitectureKey = "general.architecture";

using Parameters = std::map<std::string, Parameter, std::less<>>;

// Under their GGUF names.
std::vector<FileTensor> TensorsOf(const Parameters& parameters);

class Checkpoint {
 public:
  // `gguf` must outlive the checkpoint.
  explicit Checkpoint(const ModelFile& gguf);
  Checkpoint(Settings settings, Parameters parameters)
      : settings_(std::move(settings)), parameters_(std::move(parameters)) {}

  // The keys under the name of the architecture.
  const Settings& settings() const { return settings_; }

  std::vector<FileTensor> Tensors() const;
  bool Has(std::string_view name) const;
  // Fails if the tensor is missing or empty, or has a type that Weft lacks.
  Parameter Get(std::string_view name) const;

 private:
  Settings settings_;
  const ModelFile* gguf_ = nullptr;
  Parameters parameters_;
};

// As ModelFile::GetTensor, but refuses scalars and empty tensors too.
const FileTensor& GetNonEmptyTensor(const ModelFile& file, std::string_view name);

}  // namespace weft::models
