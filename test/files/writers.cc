#include "test/files/writers.h"

#include <zip.h>

#include <map>
#include <utility>

#include "src/base/arithmetic.h"
#include "src/base/error.h"
#include "src/quantization/format.h"
#include "test/files/paths.h"

namespace weft {
namespace {

constexpr size_t kGgufAlignment = 32;

struct TypeIds {
  uint32_t gguf;
  uint32_t rwkv_bin;
  const char* safetensors;
};

TypeIds IdsOf(weft_datatype datatype) {
  constexpr uint32_t kNone = 9999;
  static const std::map<weft_datatype, TypeIds> ids = {
      {weft_datatype_fp32, {0, 0, "F32"}},         {weft_datatype_fp16, {1, 1, "F16"}},
      {weft_datatype_bf16, {30, kNone, "BF16"}},   {weft_datatype_int32, {26, kNone, "I32"}},
      {weft_datatype_q4_0, {2, 2, "none"}},        {weft_datatype_q4_1, {3, 3, "none"}},
      {weft_datatype_q5_0, {6, 7, "none"}},        {weft_datatype_q5_1, {7, 8, "none"}},
      {weft_datatype_q8_0, {8, 9, "none"}},        {weft_datatype_q4_k, {12, 13, "none"}},
      {weft_datatype_q6_k, {14, 15, "none"}},      {weft_datatype_q2_k, {10, 11, "none"}},
      {weft_datatype_q3_k, {11, 12, "none"}},      {weft_datatype_q5_k, {13, 14, "none"}},
      {weft_datatype_iq4_nl, {20, kNone, "none"}}, {weft_datatype_iq4_xs, {23, kNone, "none"}},
      {weft_datatype_mxfp4, {39, kNone, "none"}},  {weft_datatype_nuq, {5133649, kNone, "none"}},
      {weft_datatype_uint8, {kNone, kNone, "U8"}}};
  return ids.at(datatype);
}

template <class T>
void Put(std::string& file, T number) {
  file.append(reinterpret_cast<const char*>(&number), sizeof(number));
}

void Put(std::string& file, const std::string& text) {
  Put<uint64_t>(file, text.size());
  file += text;
}

template <class Extent>
void PutInnermostFirst(std::string& file, const std::vector<size_t>& shape) {
  for (size_t i = shape.size(); i > 0; --i) Put<Extent>(file, shape[i - 1]);
}

// The place of T in GGUF's list of value types, where Array stands for every array.
struct Array {};
template <class T>
uint32_t GgufTypeId() {
  return std::variant<uint8_t, int8_t, uint16_t, int16_t, uint32_t, int32_t, float, bool,
                      std::string, Array, uint64_t, int64_t, double>(std::in_place_type<T>)
      .index();
}

template <class T>
void PutGgufValue(std::string& file, const T& value) {
  Put(file, GgufTypeId<T>());
  Put(file, value);
}

template <class T>
void PutGgufValue(std::string& file, const std::vector<T>& values) {
  Put(file, GgufTypeId<Array>());
  Put(file, GgufTypeId<T>());
  Put<uint64_t>(file, values.size());
  for (const T& value : values) Put(file, value);
}

std::string Pickled(size_t number) {
  std::string bytes = "J";
  Put<uint32_t>(bytes, number);
  return bytes;
}

std::string Pickled(const std::string& text) { return "X" + Pickled(text.size()).substr(1) + text; }

}  // namespace

TestTensor MakeTensor(std::string name, std::vector<size_t> shape, std::span<const float> values,
                      weft_datatype datatype) {
  const Format& format = GetFormat(datatype);
  std::string data(format.Bytes(values.size()), '\0');
  Require(format.encode(values.data(), values.size(), reinterpret_cast<std::byte*>(data.data())),
          "cannot encode ", name);
  return {std::move(name), datatype, std::move(shape), std::move(data)};
}

std::string GgufBytes(const std::vector<GgufEntry>& metadata,
                      const std::vector<TestTensor>& tensors) {
  std::string file = "GGUF";
  Put<uint32_t>(file, 3);
  Put<uint64_t>(file, tensors.size());
  Put<uint64_t>(file, metadata.size());
  size_t alignment = kGgufAlignment;
  for (const GgufEntry& entry : metadata) {
    Put(file, entry.key);
    std::visit([&](const auto& value) { PutGgufValue(file, value); }, entry.value);
    if (entry.key == "general.alignment") alignment = std::get<uint32_t>(entry.value);
  }
  std::string data;
  for (const TestTensor& tensor : tensors) {
    data.resize(RoundUp(data.size(), alignment));
    Put(file, tensor.name);
    Put<uint32_t>(file, tensor.shape.size());
    PutInnermostFirst<uint64_t>(file, tensor.shape);
    Put(file, IdsOf(tensor.datatype).gguf);
    Put<uint64_t>(file, data.size());
    data += tensor.data;
  }
  if (!tensors.empty()) file.resize(RoundUp(file.size(), alignment));
  return file + data;
}

std::string SafetensorsBytes(const std::vector<TestTensor>& tensors) {
  std::string header = R"({"__metadata__":{"format":"pt"})";
  std::string data;
  for (const TestTensor& tensor : tensors) {
    std::string shape;
    for (const size_t extent : tensor.shape) shape += Concat(shape.empty() ? "" : ",", extent);
    header += Concat(",\"", tensor.name, R"(":{"dtype":")", IdsOf(tensor.datatype).safetensors,
                     R"(","shape":[)", shape, R"(],"data_offsets":[)", data.size(), ",",
                     data.size() + tensor.data.size(), "]}");
    data += tensor.data;
  }
  std::string file;
  Put(file, header + "}");
  return file + data;
}

std::string RwkvBinBytes(const RwkvBinHeader& header, const std::vector<TestTensor>& tensors) {
  std::string file = "fmgg";
  for (const uint32_t field : {header.version, header.n_vocab, header.n_embed, header.n_layer,
                               IdsOf(header.datatype).rwkv_bin}) {
    Put(file, field);
  }
  for (const TestTensor& tensor : tensors) {
    Put<uint32_t>(file, tensor.shape.size());
    Put<uint32_t>(file, tensor.name.size());
    Put(file, IdsOf(tensor.datatype).rwkv_bin);
    PutInnermostFirst<uint32_t>(file, tensor.shape);
    file += tensor.name + tensor.data;
  }
  return file;
}

std::string ZipBytes(const std::vector<ZipEntry>& entries, bool compressed) {
  zip_source_t* output = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(output);
  zip_t* archive = zip_open_from_source(output, ZIP_TRUNCATE, nullptr);
  for (const ZipEntry& entry : entries) {
    zip_source_t* source = zip_source_buffer(archive, entry.data.data(), entry.data.size(), 0);
    const zip_int64_t index = zip_file_add(archive, entry.name.c_str(), source, 0);
    zip_set_file_compression(archive, index, compressed ? ZIP_CM_DEFLATE : ZIP_CM_STORE, 0);
    zip_file_set_dostime(archive, index, 0, 0, 0);  // The same bytes at any time.
  }
  zip_stat_t status;
  Require(zip_close(archive) == 0 && zip_source_stat(output, &status) == 0 &&
              zip_source_open(output) == 0,
          "cannot write a zip archive");
  std::string bytes(status.size, '\0');
  zip_source_read(output, bytes.data(), bytes.size());
  zip_source_close(output);
  zip_source_free(output);
  return bytes;
}

std::string PickleBytes(const std::vector<TestTensor>& tensors) {
  const std::map<weft_datatype, std::string> storages = {{weft_datatype_fp32, "Float"},
                                                         {weft_datatype_fp16, "Half"},
                                                         {weft_datatype_bf16, "BFloat16"}};
  std::string pickle = "\x80\x02}";
  size_t key = 0;
  for (const TestTensor& tensor : tensors) {
    std::string shape;
    std::string strides;
    size_t count = 1;
    for (size_t axis = tensor.shape.size(); axis-- > 0; count *= tensor.shape[axis]) {
      shape.insert(0, Pickled(tensor.shape[axis]));
      strides.insert(0, Pickled(count));
    }
    pickle += Concat(Pickled(tensor.name), "ctorch._utils\n_rebuild_tensor_v2\n((",
                     Pickled("storage"), "ctorch\n", storages.at(tensor.datatype), "Storage\n",
                     Pickled(Concat(++key)), Pickled("cpu"), Pickled(count), "tQ", Pickled(0), "(",
                     shape, "t(", strides, "t\x89}tRs");
  }
  return pickle + ".";
}

std::string PyTorchBytes(const std::vector<TestTensor>& tensors) {
  std::vector<ZipEntry> entries = {{"model/data.pkl", PickleBytes(tensors)}};
  for (const TestTensor& tensor : tensors) {
    entries.push_back({Concat("model/data/", entries.size()), tensor.data});
  }
  return ZipBytes(entries);
}

std::string WriteModelFolder(std::string_view config_json, const std::vector<TestTensor>& tensors) {
  std::string folder = MakeTemporaryFolder();
  WriteFile(folder + "/config.json", config_json);
  WriteFile(folder + "/model.safetensors", SafetensorsBytes(tensors));
  return folder;
}

}  // namespace weft
