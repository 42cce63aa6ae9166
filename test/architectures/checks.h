// What the tests of the architectures share.
#pragma once

#include <string>
#include <vector>

#include "src/files/gguf_metadata.h"
#include "src/models/architectures/architecture.h"
#include "test/files/failures.h"
#include "test/files/paths.h"
#include "test/models/test_model.h"

namespace weft::test {

constexpr double kTolerance = 1e-4;

// `file` is the part of a folder that the message starts with.
inline void ExpectRefusal(const std::string& path, weft_status status, const std::string& cause,
                          const std::string& file = "",
                          const weft_llm_model_options& options = {}) {
  ExpectFailure([&] { TestModel(path, options); }, status, path + file, cause);
}

// Writes a model as GGUF, in the types that it has.
inline std::string WriteGgufForm(const std::string& source) {
  const GgufModel model = models::ToGguf(ModelFile::Open(source));
  std::vector<weft_datatype> types;
  types.reserve(model.tensors.size());
  for (const FileTensor& tensor : model.tensors) types.push_back(tensor.datatype);
  std::string path = MakeTemporaryFolder() + "/form.gguf";
  AtomicFile file(path);
  std::vector<std::byte> storage;
  WriteGguf(
      model.metadata, model.tensors, types,
      [&](size_t i) { file.Write(model.tensors[i].Read(storage)); }, file);
  file.Commit();
  return path;
}

}  // namespace weft::test
