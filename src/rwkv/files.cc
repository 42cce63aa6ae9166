#include "src/rwkv/files.h"

#include <cstdio>

#include "src/files/byte_reader.h"
#include "src/files/printable.h"
#include "src/files/readers.h"
#include "src/files/rwkv_bin.h"
#include "src/models/quantizer/rwkv_bin_quantizer.h"
#include "src/models/thread_pool.h"
#include "src/rwkv/errors.h"

namespace weft::rwkv {
namespace {

static_assert(RWKV_FILE_MAGIC == rwkv_bin::kMagic && RWKV_FILE_VERSION == rwkv_bin::kVersion);

// The reader makes the same checks, but its failures do not tell the fields apart.
void CheckHeader(std::string_view contents) {
  const auto header = WithFlags(RWKV_ERROR_FILE | RWKV_ERROR_FILE_READ,
                                [&] { return ByteReader(contents).Read<rwkv_bin::Header>(); });
  WithFlags(RWKV_ERROR_FILE | RWKV_ERROR_FILE_MAGIC, [&] {
    RefuseKnownForeignFile(contents);
    RequireValid(header.magic == rwkv_bin::kMagic, "this is not an rwkv.cpp file; it starts with ",
                 Quoted(contents.substr(0, sizeof(header.magic))));
  });
  WithFlags(RWKV_ERROR_FILE | RWKV_ERROR_FILE_VERSION,
            [&] { rwkv_bin::CheckVersion(header.version); });
  WithFlags(RWKV_ERROR_FILE | RWKV_ERROR_DATA_TYPE,
            [&] { rwkv_bin::TypeName(header.type_id, header.version); });
}

ModelFile Open(const std::string& path) {
  const auto file = WithFlags(RWKV_ERROR_FILE | RWKV_ERROR_FILE_OPEN,
                              [&] { return std::make_shared<const MappedFile>(path); });
  try {
    CheckHeader(file->text());
  } catch (const FlaggedError& error) {
    throw FlaggedError(Error(error.status(), Concat(path, ": ", error.what())), error.flags);
  }
  try {
    ModelFile model = ReadRwkvBin(file);
    for (const FileTensor& tensor : model.tensors()) model.GetTensor(tensor.name);
    return model;
  } catch (const Error& error) {
    const bool bad_type = error.status() == weft_status_unsupported_parameter;
    throw FlaggedError(
        error, RWKV_ERROR_MODEL_PARAMS | (bad_type ? RWKV_ERROR_DATA_TYPE : RWKV_ERROR_FILE_READ));
  }
}

void PrintTensor(const FileTensor& tensor, const Format& format) {
  const std::string line =
      Concat(Abridged(tensor.name), ": ", tensor.type_name, " -> ", format.name, ", ",
             format.Bytes(tensor.ElementCount()), " bytes\n");
  std::fputs(line.c_str(), stderr);
}

}  // namespace

std::shared_ptr<const models::Model> LoadModel(const std::string& path, pthreadpool_t pool) {
  const ModelFile file = Open(path);
  return WithFlags(RWKV_ERROR_MODEL_PARAMS | RWKV_ERROR_DIMENSION, [&] {
    try {
      return std::make_shared<const models::Model>(file, weft_datatype_invalid, /*precise=*/false,
                                                   pool);
    } catch (const MissingTensorError& error) {
      throw FlaggedError(error, RWKV_ERROR_MODEL_PARAMS | RWKV_ERROR_PARAM_MISSING);
    }
  });
}

void QuantizeFile(const std::string& input_path, const std::string& output_path,
                  const std::string& format_name, bool verbose) {
  const Format& format = WithFlags(RWKV_ERROR_ARGS | RWKV_ERROR_DATA_TYPE, [&]() -> const Format& {
    return models::GetRwkvBinFormat(format_name);
  });
  const ModelFile input = Open(input_path);
  WithFlags(RWKV_ERROR_FILE, [&] { models::RequireUnquantized(input); });
  AtomicFile output =
      WithFlags(RWKV_ERROR_FILE | RWKV_ERROR_FILE_OPEN, [&] { return AtomicFile(output_path); });
  const models::ThreadPool pool = models::CreateThreadPool(weft_get_default_thread_count());
  const auto observe = [&](const FileTensor& tensor, const Format& chosen) {
    if (verbose) PrintTensor(tensor, chosen);
  };
  try {
    models::TensorWriter writer(output, pool.get());
    models::QuantizeRwkvBin(input, format, observe, writer);
    output.Commit();
  } catch (const Error& error) {
    throw FlaggedError(error, error.status() == weft_status_file_invalid
                                  ? RWKV_ERROR_MODEL_PARAMS | RWKV_ERROR_DATA
                                  : RWKV_ERROR_FILE | RWKV_ERROR_FILE_WRITE);
  }
}

}  // namespace weft::rwkv
