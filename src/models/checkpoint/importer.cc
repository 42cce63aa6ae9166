#include "src/models/checkpoint/importer.h"

#include <concepts>
#include <nlohmann/json.hpp>
#include <type_traits>
#include <utility>

#include "src/base/error.h"

namespace weft::models {

const FileTensor& Importer::Read(std::string_view name) {
  return **read_.insert(&GetNonEmptyTensor(file_, StoredName(name))).first;
}

std::string Importer::StoredName(std::string_view name) const {
  std::string stored(name);
  for (const Rename& rename : renames_) {
    const size_t start = stored.find(rename.from);
    if (start != std::string::npos) stored.replace(start, rename.from.size(), rename.to);
  }
  return stored;
}

size_t Importer::Count(std::string_view key) const {
  return std::get<size_t>(settings_.at(std::string(key)));
}

void Importer::Add(const std::string& name, Parameter parameter) {
  parameters_.insert_or_assign(name, std::move(parameter));
}

void Importer::Change(std::string_view suffix, const Transform& transform) {
  for (auto& [name, parameter] : parameters_) {
    if (name.ends_with(suffix)) parameter = transform(parameter.tensor);
  }
}

size_t Importer::Outputs(const std::string& name) const {
  const std::vector<size_t>& shape = parameters_.at(name + ".weight").tensor.shape;
  return shape.size() < 2 ? 1 : shape[shape.size() - 2];
}

Checkpoint Importer::ToCheckpoint(std::string_view architecture) const {
  const std::string prefix = Concat(architecture, ".");
  nlohmann::json tree = nlohmann::json::object();
  for (const auto& [key, setting] : settings_) {
    tree[prefix + key] =
        std::visit([](const auto& value) { return nlohmann::json(value); }, setting);
  }
  return {Settings(Metadata(std::move(tree), file_.path()), prefix), parameters_};
}

GgufModel Importer::ToGguf(std::string_view architecture) const {
  GgufModel model = {.tensors = TensorsOf(parameters_)};
  model.metadata.Set(kArchitectureKey, architecture);
  for (const auto& [key, setting] : settings_) {
    const std::string name = Concat(architecture, ".", key);
    const auto set = [&]<class T>(const T& value) {
      using Stored = std::conditional_t<std::same_as<T, size_t>, uint32_t, T>;
      model.metadata.Set(name, static_cast<Stored>(value));
    };
    std::visit(set, setting);
  }
  return model;
}

Mapping Mapping::Child(std::string_view gguf_child, std::string_view source_child) const {
  return {importer, Concat(gguf, gguf_child), Concat(source, source_child)};
}

bool Mapping::Has(std::string_view name) const { return importer->Has(Concat(source, name)); }

const FileTensor& Mapping::Read(std::string_view name) const {
  return importer->Read(Concat(source, name));
}

void Mapping::Add(std::string_view name, Parameter weight) const {
  importer->Add(Concat(gguf, name, ".weight"), std::move(weight));
}

void Mapping::AddBias(std::string_view name, Parameter bias) const {
  importer->Add(Concat(gguf, name, ".bias"), std::move(bias));
}

void Mapping::Copy(std::initializer_list<Names> modules, Bias bias) const {
  for (const Names& names : modules) {
    Add(names.gguf, Read(Concat(names.source, ".weight")));
    const std::string bias_name = Concat(names.source, ".bias");
    if (bias == Bias::kRequired || (bias == Bias::kIfPresent && Has(bias_name))) {
      AddBias(names.gguf, Read(bias_name));
    }
  }
}

}  // namespace weft::models
