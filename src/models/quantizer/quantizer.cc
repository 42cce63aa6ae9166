#include "src/models/quantizer/quantizer.h"

#include <filesystem>
#include <set>
#include <string_view>
#include <utility>

#include "src/base/error.h"
#include "src/files/gguf.h"
#include "src/files/gguf_metadata.h"
#include "src/models/architectures/architecture.h"
#include "src/models/quantizer/rwkv_bin_quantizer.h"
#include "src/models/quantizer/tensor_writer.h"
#include "src/models/weights/weight_shares.h"
#include "src/models/weights/weight_types.h"
#include "src/text/gguf_writer.h"

namespace weft::models {
namespace {

constexpr uint32_t kQuantizationVersion = 2;  // Of GGUF's block layouts.

// The numbers by which other programs show a file's mixture. A file needs none.
constexpr std::pair<weft_datatype, uint32_t> kLabels[] = {{weft_datatype_fp32, 0},
                                                          {weft_datatype_fp16, 1},
                                                          {weft_datatype_q4_0, 2},
                                                          {weft_datatype_q4_1, 3},
                                                          {weft_datatype_q8_0, 7},
                                                          {weft_datatype_q5_0, 8},
                                                          {weft_datatype_q5_1, 9},
                                                          {weft_datatype_q2_k, 10},
                                                          {weft_datatype_q3_k, 12},
                                                          {weft_datatype_q4_k, 15},
                                                          {weft_datatype_q5_k, 17},
                                                          {weft_datatype_q6_k, 18},
                                                          {weft_datatype_iq4_nl, 25},
                                                          {weft_datatype_iq4_xs, 30},
                                                          {weft_datatype_bf16, 32},
                                                          {weft_datatype_mxfp4, 38},
                                                          {weft_datatype_nuq, gguf::kNuqTypeId}};

void Label(weft_datatype mixture, GgufMetadata& metadata) {
  constexpr std::string_view kKey = "general.file_type";
  metadata.EraseKeysStartingWith(kKey);
  for (const auto& [type, label] : kLabels) {
    if (type == mixture) metadata.Set(kKey, label);
  }
  metadata.Set("general.quantization_version", kQuantizationVersion);
  metadata.EraseKeysStartingWith("quantize.");  // How an earlier quantizer was calibrated.
}

// Rounding cannot be undone, so the source is never replaced.
void RequireOtherFile(const ModelFile& input, const std::string& tokenizer_path,
                      const std::string& output) {
  std::set<std::string> paths = {input.path(), tokenizer_path};
  for (const FileTensor& tensor : input.tensors()) paths.insert(tensor.file->path());
  for (const std::string& path : paths) {
    std::error_code missing;
    Require(!std::filesystem::equivalent(path, output, missing), output,
            ": the output is the input; name another file");
  }
}

size_t CountValues(std::span<const FileTensor> tensors) {
  size_t count = 0;
  for (const FileTensor& tensor : tensors) count += tensor.ElementCount();
  return count;
}

TensorWriter::Observer ReportProgress(const QuantizeOptions& options, size_t total) {
  return [&options, total, done = size_t{0}](size_t values) mutable {
    if (options.progress) options.progress(done += values, total);
  };
}

GgufModel CopyOfGguf(const ModelFile& gguf) {
  GgufModel model = {GgufMetadata(gguf), {}};
  for (const FileTensor& tensor : gguf.tensors()) {
    model.tensors.push_back(gguf.GetTensor(tensor.name));  // Refuses an unknown type.
  }
  return model;
}

GgufModel DescribeOutput(const ModelFile& input, const std::string& tokenizer_path) {
  const size_t vocabulary = ReadVocabularySize(input);  // Refuses an unknown architecture.
  const bool is_gguf = input.container() == Container::kGguf;
  GgufModel model = is_gguf ? CopyOfGguf(input) : ToGguf(input);
  if (!is_gguf || !tokenizer_path.empty()) {
    model.metadata.EraseKeysStartingWith("tokenizer.");
    WriteGgufVocabulary(input, tokenizer_path, vocabulary, model.metadata);
  }
  return model;
}

QuantizeReport WriteQuantizedGguf(const ModelFile& input, const std::string& output_path,
                                  const QuantizeOptions& options) {
  const weft_datatype requested = GetFormat(options.type).datatype;
  GgufModel model = DescribeOutput(input, options.tokenizer_path);
  Label(requested, model.metadata);

  WeightShares shares;
  WeightTypes mixture(requested, model.tensors);
  std::vector<weft_datatype> types;
  types.reserve(model.tensors.size());
  for (const FileTensor& tensor : model.tensors) {
    types.push_back(IsMatrix(tensor) ? mixture.Choose(tensor) : weft_datatype_fp32);
    AddShare(shares, GetFormat(types.back()), tensor.RowCount(), tensor.RowLength());
  }

  AtomicFile output(output_path);
  TensorWriter writer(output, options.pool, ReportProgress(options, CountValues(model.tensors)));
  const auto write = [&](size_t i) { writer.Write(model.tensors[i], GetFormat(types[i])); };
  WriteGguf(std::move(model.metadata), model.tensors, types, write, output);
  output.Commit();
  return {std::move(shares), mixture.DescribeFallbacks()};
}

QuantizeReport WriteQuantizedRwkvBin(const ModelFile& input, const std::string& output_path,
                                     const QuantizeOptions& options) {
  const Format& format = GetRwkvBinFormat(options.type);
  Require(options.tokenizer_path.empty(), "an rwkv.cpp file cannot hold a tokenizer");
  RequireUnquantized(input);
  QuantizeReport report{};
  size_t unfit = 0;
  const auto count = [&](const FileTensor& tensor, const Format& chosen) {
    AddShare(report.shares, chosen, tensor.RowCount(), tensor.RowLength());
    if (&chosen != &format && !KeepsPrecisionInRwkvBin(tensor)) ++unfit;
  };
  AtomicFile output(output_path);
  TensorWriter writer(output, options.pool, ReportProgress(options, CountValues(input.tensors())));
  QuantizeRwkvBin(input, format, count, writer);
  output.Commit();

  if (unfit > 0) {
    report.fallbacks =
        Concat("matrices whose width is no whole number of blocks keep their type (", unfit, ")");
  }
  return report;
}

}  // namespace

QuantizeReport Quantize(const std::string& input, const std::string& output,
                        const QuantizeOptions& options) {
  const ModelFile file = ModelFile::Open(input);
  RequireOtherFile(file, options.tokenizer_path, output);
  QuantizeReport report = file.container() == Container::kRwkvBin
                              ? WriteQuantizedRwkvBin(file, output, options)
                              : WriteQuantizedGguf(file, output, options);
  for (const FileTensor& tensor : file.tensors()) report.input_bytes += tensor.data.size();
  for (const weft_llm_weight_share& share : report.shares) report.output_bytes += share.bytes;
  return report;
}

}  // namespace weft::models
