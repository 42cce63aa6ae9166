// The targets for model files. An input is a file, or a listing of one.
#include <algorithm>
#include <array>
#include <numeric>

#include "src/files/model_file.h"
#include "test/files/paths.h"
#include "test/fuzz/listing.h"
#include "test/fuzz/target.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"

namespace weft::fuzz {
namespace {

using test::Family;
using test::RandomDecoder;
using test::RandomRwkv;
using test::RwkvVersion;
using Seeds = std::vector<std::string>;

constexpr std::array kRwkvVersions = {RwkvVersion::k4, RwkvVersion::k51, RwkvVersion::k52,
                                      RwkvVersion::k6, RwkvVersion::k7};

void ReadEveryTensor(const std::string& path) {
  const ModelFile file = ModelFile::Open(path);
  for (const FileTensor& tensor : file.tensors()) {
    if (tensor.datatype == weft_datatype_invalid) continue;
    std::vector<std::byte> storage;
    const std::span<const std::byte> values = tensor.Read(storage);
    const std::span<const std::byte> whole = tensor.file->bytes();
    Check(values.size() == tensor.BytesAs(tensor.datatype), "a tensor has the size of its shape");
    Check(tensor.data.empty() ||
              (tensor.data.begin() >= whole.begin() && tensor.data.end() <= whole.end()),
          "a tensor lies within its file");
  }
}

bool Evaluate(weft_llm_model_t model) {
  weft_llm_model_info info{};
  ThrowIfFailed(weft_llm_get_model_info(model, &info));
  const auto sequence = CreateOwned<test::OwnedSequence>(weft_llm_create_sequence, model);
  const std::array tokens = {static_cast<int32_t>(info.vocabulary_size - 1), 0};
  std::vector<float> logits(info.vocabulary_size);
  const weft_llm_request request = {sequence.get(), tokens.size(), tokens.data(),
                                    weft_llm_output_last, logits.data()};
  return Accepted(weft_llm_evaluate(model, 1, &request));
}

// Does what a user would. `variety` picks the options.
bool UseModel(const std::string& path, size_t variety) {
  if (!Accepted(Guard([&] { ReadEveryTensor(path); }))) return false;
  if (variety % 16 == 0) {
    static const std::string output = MakeTemporaryFolder() + "/quantized";
    const weft_llm_quantization quantization = {"q4_0"};
    Accepted(weft_llm_quantize(path.c_str(), output.c_str(), &quantization, nullptr, nullptr));
  }
  const weft_llm_model_options options = {
      .weight_type = variety % 4 == 1 ? weft_datatype_q8_0 : weft_datatype_invalid,
      .flags = variety % 4 == 2 ? WEFT_FLAG_PRECISE : 0};
  weft_llm_model_t model = nullptr;
  weft_llm_tokenizer_t tokenizer = nullptr;
  if (!Accepted(
          weft_llm_load_model_and_tokenizer(path.c_str(), &options, nullptr, &model, &tokenizer))) {
    return false;
  }
  weft_llm_delete_tokenizer(tokenizer);
  return Evaluate(Owned<weft_llm_model_t, weft_llm_delete_model>(model).get());
}

bool UseFile(std::string_view contents, std::string_view input) {
  return UseModel(WriteMemoryFile("model", contents), input.size());
}

Listing TinyRwkv(RwkvVersion version) {
  return Listing::Shrink(RandomRwkv(version).WriteBin(), version == RwkvVersion::k7 ? 2 : 1);
}

// RWKV's own files hold the low-rank factors transposed.
Listing TinyStateDictionary(RwkvVersion version) {
  Listing listing = TinyRwkv(version);
  listing.settings = "{}";
  for (TestTensor& tensor : listing.tensors) {
    if (tensor.name.ends_with('1') || tensor.name.ends_with('2')) {
      std::swap(tensor.shape.end()[-1], tensor.shape.end()[-2]);
    }
  }
  return listing;
}

// ---- rwkv.cpp's files

bool RunRwkvBin(std::string_view input) {
  const std::optional<Listing> listing = Listing::Parse(input);
  return UseFile(listing ? listing->ToRwkvBin() : std::string(input), input);
}

Seeds RwkvBinSeeds() {
  constexpr std::array kTypes = {weft_datatype_q4_0, weft_datatype_q4_1, weft_datatype_q5_0,
                                 weft_datatype_q5_1, weft_datatype_q8_0};
  std::vector<Listing> listings = {
      Listing::Shrink(RandomRwkv(RwkvVersion::k4).WriteBin(), 1, kTypes)};
  for (const RwkvVersion version : kRwkvVersions) listings.push_back(TinyRwkv(version));
  Seeds seeds;
  for (const Listing& listing : listings) {
    seeds.insert(seeds.end(), {listing.Text(), listing.ToRwkvBin()});
  }
  return seeds;
}

// ---- GGUF

bool RunGguf(std::string_view input) {
  const std::optional<Listing> listing = Listing::Parse(input);
  return UseFile(listing ? listing->ToGguf() : std::string(input), input);
}

Seeds GgufSeeds() {
  constexpr std::array kTypes = {weft_datatype_q4_0,   weft_datatype_q5_1,  weft_datatype_q8_0,
                                 weft_datatype_iq4_nl, weft_datatype_mxfp4, weft_datatype_bf16};
  const std::vector<GgufEntry> yarn = {{"rope.scaling.type", std::string("yarn")},
                                       {"rope.scaling.factor", 2.0F},
                                       {"rope.scaling.original_context_length", 100U},
                                       {"rope.scaling.yarn_beta_fast", 16.0F},
                                       {"rope.freq_base", 1e4F},
                                       {"attention.sliding_window", 1U}};
  const std::vector<GgufEntry> windows = {
      {"attention.sliding_window", 2U},
      {"attention.sliding_window_pattern", std::vector<int32_t>{1, 0}},
      {"rope.scaling.factor", 2.0F},
      {"final_logit_softcapping", 30.0F}};
  Seeds seeds;
  for (const Listing& listing : {
           Listing::Shrink(RandomDecoder(Family::kLlama).WriteGguf(), 1, kTypes),
           Listing::Shrink(RandomDecoder(Family::kQwen2, /*tied=*/true).WriteGguf(), 1),
           Listing::Shrink(RandomDecoder(Family::kQwen3).WriteGguf(yarn), 1),
           Listing::Shrink(RandomDecoder(Family::kGemma3).WriteGguf(windows), 2),
           Listing::Shrink(RandomDecoder(Family::kGptOss).WriteGguf(yarn), 1),
           Listing::Shrink(test::RandomGpt2().WriteGguf(), 1),
           Listing::Shrink(RandomRwkv(RwkvVersion::k6).WriteGguf(1), 1),
           Listing::Shrink(RandomRwkv(RwkvVersion::k7).WriteGguf(), 2),
       }) {
    seeds.insert(seeds.end(), {listing.Text(), listing.ToGguf()});
  }
  return seeds;
}

// ---- Safetensors. A listing's settings are the config.json beside it.

bool RunSafetensors(std::string_view input) {
  const std::optional<Listing> listing = Listing::Parse(input);
  WriteMemoryFile("config.json", listing ? listing->settings : "{}");
  return UseFile(listing ? SafetensorsBytes(listing->tensors) : std::string(input), input);
}

Seeds SafetensorsSeeds() {
  const auto tiny = [](Family family, const char* settings, const char* type = nullptr) {
    return Listing::Shrink(RandomDecoder(family).WriteFolder(settings, type), 1).Text();
  };
  return {tiny(Family::kLlama, R"("rope_scaling": {"rope_type": "llama3", "factor": 8,
              "low_freq_factor": 1, "high_freq_factor": 4},)"),
          tiny(Family::kLlama, R"("sliding_window": 2, "tie_word_embeddings": true,)", "mistral"),
          tiny(Family::kQwen2, R"("use_sliding_window": true, "max_window_layers": 0,)"),
          tiny(Family::kQwen3, R"("rope_parameters": {"rope_type": "yarn", "factor": 2,
              "mscale": 1, "mscale_all_dim": 2, "rope_theta": 100},)"),
          tiny(Family::kGemma3, R"("layer_types": ["sliding_attention"],
              "rope_scaling": {"type": "linear", "factor": 2},)"),
          tiny(Family::kGptOss, R"("swiglu_limit": 7,)"),
          Listing::Shrink(test::RandomGpt2().WriteFolder(), 1).Text(),
          TinyStateDictionary(RwkvVersion::k6).Text(),
          SafetensorsBytes(TinyStateDictionary(RwkvVersion::k4).tensors)};
}

// ---- PyTorch's files. An input may also be a bare pickle, which is put in an archive.

constexpr size_t kStorages = 32;

bool RunPickle(std::string_view input) {
  if (input.starts_with("PK")) return UseFile(input, input);
  if (std::optional<Listing> listing = Listing::Parse(input)) {
    std::erase_if(listing->tensors, [](const TestTensor& tensor) {
      return tensor.datatype > weft_datatype_bf16;  // PyTorch has no blocks.
    });
    return UseFile(PyTorchBytes(listing->tensors), input);
  }
  std::vector<ZipEntry> entries = {{"model/data.pkl", std::string(input)}};
  while (entries.size() < kStorages) {
    entries.push_back({Concat("model/data/", entries.size()), std::string(128, '\x2c')});
  }
  return UseFile(ZipBytes(entries), input);
}

Seeds PickleSeeds() {
  const std::vector<TestTensor> tensors = TinyStateDictionary(RwkvVersion::k4).tensors;
  Seeds seeds = {PyTorchBytes(tensors), PickleBytes(tensors)};
  for (const RwkvVersion version : kRwkvVersions) {
    seeds.push_back(TinyStateDictionary(version).Text());
  }
  return seeds;
}

}  // namespace

const Target kRwkvBin = {"rwkv_bin", RunRwkvBin, RwkvBinSeeds};
const Target kGguf = {"gguf", RunGguf, GgufSeeds};
const Target kSafetensors = {"safetensors", RunSafetensors, SafetensorsSeeds};
const Target kPickle = {"pickle", RunPickle, PickleSeeds};

}  // namespace weft::fuzz
