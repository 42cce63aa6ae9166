#include "src/models/architectures/rwkv_import.h"

#include <algorithm>
#include <string>
#include <vector>

#include "src/files/printable.h"

namespace weft::models {
namespace {

constexpr size_t kNominalContext = size_t{1} << 20;  // llama.cpp needs one.

std::vector<Rename> HuggingFaceNames() {
  return {{"emb.", "rwkv.embeddings."},
          {"blocks.", "rwkv.blocks."},
          {"ln_out", "rwkv.ln_out"},
          {"ln0", "pre_ln"},
          {"att.", "attention."},
          {"ffn.", "feed_forward."},
          {"time_mix_k", "time_mix_key"},
          {"time_mix_v", "time_mix_value"},
          {"time_mix_r", "time_mix_receptance"},
          {"time_mix_g", "time_mix_gate"}};
}

std::vector<Rename> FlaNames() {
  return {{"emb.", "model.embeddings."}, {"blocks.", "model.layers."},
          {"ln_out", "model.norm"},      {"head.", "lm_head."},
          {"ln0", "pre_norm"},           {"ln1", "attn_norm"},
          {"ln2", "ffn_norm"},           {"att.receptance", "att.r_proj"},
          {"att.key", "att.k_proj"},     {"att.value", "att.v_proj"},
          {"att.output", "att.o_proj"},  {"ln_x", "g_norm"},
          {"x_rwkvag", "x_x"},           {"att.", "attn."}};
}

void ImportHuggingFaceConfig(Importer& importer) {
  const Settings& config = importer.config();
  const size_t width = config.Count("hidden_size", 4096);
  config.Expect<size_t>("attention_hidden_size", width);
  importer.set_renames(HuggingFaceNames());
  importer.Set(kWidth, width);
  importer.Set(kLayers, config.Count("num_hidden_layers", 32, kMaxParts));
  importer.Set(kLayerNormEpsilon, config.Positive("layer_norm_epsilon", kUsualEpsilon));
  importer.Set(kOutputNormEpsilon, kUsualEpsilon);  // The setting does not reach this norm.
  if (config.Has("head_size_divisor")) {
    const float divisor = config.Positive("head_size_divisor");
    importer.Set(kHeadNormEpsilon, kUsualEpsilon * divisor * divisor);
  }
}

void ImportFlaConfig(Importer& importer) {
  const Settings& config = importer.config();
  const size_t width = config.Count("hidden_size", 2048);
  config.ExpectAbsent("attn");  // Layers of attention among the others.
  config.Expect<bool>("norm_first", true);
  config.Expect<bool>("norm_bias", true);
  config.Expect<std::string_view>("hidden_act", "sqrelu");
  if (!config.IsArray("value_dim")) {
    config.Expect<size_t>("value_dim", width);
  } else if (const auto widths = config.Get<std::vector<size_t>>("value_dim");
             std::ranges::any_of(widths, [&](size_t each) { return each != width; })) {
    config.Refuse("value_dim");
  }
  importer.set_renames(FlaNames());
  importer.Set(kWidth, width);
  importer.Set(kLayers, config.Count("num_hidden_layers", 24, kMaxParts));
  const float epsilon = config.Positive("norm_eps", kUsualEpsilon);
  const size_t head_size = width / importer.Read("blocks.0.att.r_k").shape.front();
  importer.Set(kLayerNormEpsilon, epsilon);
  importer.Set(kHeadNormEpsilon, epsilon * static_cast<float>(head_size));
}

void ImportBinHeader(Importer& importer) {
  const Settings& header = importer.config();
  header.Expect<size_t>("n_vocab", importer.Read("emb.weight").shape.front());
  importer.Set(kWidth, header.Count("n_embed"));
  importer.Set(kLayers, header.Count("n_layer", {}, kMaxParts));
  importer.Set(kLayerNormEpsilon, kUsualEpsilon);
}

void MeasureStateDictionary(Importer& importer) {
  size_t layers = 1;
  while (layers < kMaxParts && importer.Has(Concat("blocks.", layers, ".ln1.weight"))) ++layers;
  importer.Set(kWidth, importer.Read("emb.weight").RowLength());
  importer.Set(kLayers, layers);
  importer.Set(kLayerNormEpsilon, kUsualEpsilon);
}

// Without a configuration, only its other tensors tell a variant from the model that Weft has.
void RefuseUnreadTensors(const Importer& importer) {
  for (const FileTensor& tensor : importer.file().tensors()) {
    const std::string& name = tensor.name;
    // The first block makes no use of v0, v1 and v2, nor do the others of ln0.
    if (importer.WasRead(tensor) || name.starts_with("blocks.0.att.v") ||
        name.find(".ln0.") != std::string::npos) {
      continue;
    }
    Fail(weft_status_unsupported_parameter, importer.file().path(), ": the tensor ", Quoted(name),
         " belongs to a variant of RWKV that is not supported");
  }
}

}  // namespace

std::string_view DetectRwkv(Importer& importer) {
  const auto type = importer.config().Get<std::string_view>("model_type", "");
  if (importer.file().container() == Container::kRwkvBin) {
    ImportBinHeader(importer);
  } else if (importer.file().container() == Container::kStateDictionary) {
    MeasureStateDictionary(importer);
  } else if (type == "rwkv7") {
    ImportFlaConfig(importer);
  } else if (type == "rwkv" || type == "rwkv5" || type == "rwkv6") {
    ImportHuggingFaceConfig(importer);
  } else {
    return {};
  }
  // No layout has a field for the version.
  const Mapping att = {&importer, "", "blocks.0.att."};
  if (att.Has("r_k")) return "rwkv7";
  if (att.Has("time_maa_x")) return "rwkv6";
  if (att.Has("ln_x.weight")) return att.Has("gate.weight") ? "rwkv5.2" : "rwkv5.1";
  return "rwkv4";
}

void ImportRwkv(Importer& importer, const std::function<void(const Mixers&)>& import_mixers) {
  const Container container = importer.file().container();
  const size_t width = importer.Count(kWidth);
  const FileTensor& embedding = importer.Read("emb.weight");
  if (embedding.RowLength() != width) RejectShape(embedding, Concat("[any, ", width, "]"));
  ImportEmbeddings(importer, "emb", "head");
  Mapping{&importer}.Copy({{"token_embd_norm", "blocks.0.ln0"}, {"output_norm", "ln_out"}},
                          Bias::kRequired);
  size_t layer = 0;
  for (const Mapping& block : MapBlocks(importer, "blocks.")) {
    const Mixers mixers = {block.Child("time_mix_", "att."), block.Child("channel_mix_", "ffn."),
                           layer++, width, container == Container::kRwkvBin};
    block.Copy({{"attn_norm", "ln1"}, {"attn_norm_2", "ln2"}}, Bias::kRequired);
    for (const char* name : {"receptance", "key", "value", "output"}) {
      mixers.att.Copy({{name, name}});
    }
    mixers.ffn.Copy({{"key", "key"}, {"value", "value"}});
    import_mixers(mixers);
  }
  importer.Set(kContext, kNominalContext);
  importer.Set(kHeads, size_t{0});
  importer.Set(kFeedForwardWidth, importer.Outputs("blk.0.channel_mix_key"));
  if (container == Container::kStateDictionary) RefuseUnreadTensors(importer);
}

void CopyShares(const Mapping& mixer, std::string_view prefix, std::string_view letters) {
  for (size_t i = 0; i < letters.size(); ++i) {
    const std::string_view letter = letters.substr(i, 1);
    mixer.Add(Concat("lerp_", letter), Flattened(mixer.Read(Concat(prefix, letter))));
  }
}

void Mixers::FuseShares(std::string_view prefix, std::string_view letters,
                        std::string_view fused) const {
  std::vector<FileTensor> parts;
  for (size_t i = 0; i < letters.size() && (fused.empty() || !att.Has(fused)); ++i) {
    parts.push_back(att.Read(Concat(prefix, letters.substr(i, 1))));
  }
  att.Add("lerp_fused", Reshaped(parts.empty() ? att.Read(fused) : Stacked(parts, width),
                                 {letters.size(), 1, 1, width}));
}

void Mixers::ImportHeads(std::string_view per_head) const {
  att.Copy({{"ln", "ln_x"}}, Bias::kRequired);
  if (layer != 0) return;
  const size_t heads = att.Read(per_head).shape.front();
  Require(width % heads == 0, "the width ", width, " is no whole number of heads");
  att.importer->Set(kWkvHeadSize, width / heads);
}

void Mixers::ImportGatedChannelMix(std::string_view prefix) const {
  CopyShares(ffn, prefix, "kr");
  ffn.Copy({{"receptance", "receptance"}});
}

void Mixers::CopyFactor(std::string_view gguf, std::string_view source) const {
  att.Add(gguf, ready ? Parameter(att.Read(source)) : Transposed(att.Read(source)));
}

}  // namespace weft::models
