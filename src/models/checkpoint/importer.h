// Gives a model from another container its GGUF form. Loading and quantizing both start from that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "src/files/gguf_metadata.h"
#include "src/files/model_file.h"
#include "src/models/checkpoint/checkpoint.h"

namespace weft::models {

// Replaces the first occurrence of `from` in a tensor's name. A table's rules apply in order.
struct Rename {
  std::string_view from;
  std::string_view to;
};

class Importer {
 public:
  // Counts become 32 bits wide.
  using Setting = std::variant<bool, size_t, float, std::string, std::vector<int32_t>>;
  using Transform = std::function<Parameter(const FileTensor&)>;

  explicit Importer(const ModelFile& file) : file_(file), config_(file.metadata()) {}

  // ---- The source.

  const ModelFile& file() const { return file_; }
  const Settings& config() const { return config_; }
  void set_config(Settings config) { config_ = std::move(config); }
  // Gives the family's defaults, as a JSON object. Those that were given first stay.
  void AddDefaults(std::string_view json) { config_ = config_.WithDefaults(json); }
  // Leads from a family's usual tensor names to those of this file.
  void set_renames(std::vector<Rename> renames) { renames_ = std::move(renames); }

  bool Has(std::string_view name) const { return file_.HasTensor(StoredName(name)); }
  const FileTensor& Read(std::string_view name);
  bool WasRead(const FileTensor& tensor) const { return read_.contains(&tensor); }

  // ---- The result. Keys leave out the name of the architecture.

  void Set(std::string_view key, Setting value) { settings_[std::string(key)] = std::move(value); }
  // A count that was set before.
  size_t Count(std::string_view key) const;

  void Add(const std::string& name, Parameter parameter);
  // Transforms the tensors so far whose names end in `suffix`.
  void Change(std::string_view suffix, const Transform& transform);
  // Of a matrix that was added before, or of each one in a stack.
  size_t Outputs(const std::string& name) const;

  Checkpoint ToCheckpoint(std::string_view architecture) const;
  GgufModel ToGguf(std::string_view architecture) const;

 private:
  std::string StoredName(std::string_view name) const;

  const ModelFile& file_;
  Settings config_;
  std::vector<Rename> renames_;
  std::set<const FileTensor*> read_;
  std::map<std::string, Setting, std::less<>> settings_;
  Parameters parameters_;
};

enum class Bias : uint8_t { kNone, kIfPresent, kRequired };

// The same part of a model in GGUF and in the source, such as "blk.3." and "model.layers.3.".
struct Mapping {
  struct Names {
    std::string_view gguf;
    std::string_view source;
  };

  Mapping Child(std::string_view gguf_child, std::string_view source_child) const;

  bool Has(std::string_view name) const;
  const FileTensor& Read(std::string_view name) const;
  // Adds the tensor `name`.weight or `name`.bias.
  void Add(std::string_view name, Parameter weight) const;
  void AddBias(std::string_view name, Parameter bias) const;
  // Takes over modules, each a "weight" and perhaps a "bias", as they are.
  void Copy(std::initializer_list<Names> modules, Bias bias = Bias::kNone) const;

  Importer* importer;
  std::string gguf = {};
  std::string source = {};
};

}  // namespace weft::models
