#include "src/text/conventions.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <limits>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/gguf_metadata.h"
#include "src/files/metadata.h"

namespace weft {
namespace {

constexpr std::string_view kGgufTemplateKey = "tokenizer.chat_template";

// A setting's names in generation_config.json and in GGUF.
template <class T>
struct Setting {
  std::optional<T> SamplingDefaults::*member;
  std::array<std::string_view, 2> keys;
};
enum Source : uint8_t { kConfig, kGguf };

constexpr auto kNumbers = std::to_array<Setting<float>>({
    {&SamplingDefaults::temperature, {"temperature", "general.sampling.temp"}},
    {&SamplingDefaults::top_p, {"top_p", "general.sampling.top_p"}},
    {&SamplingDefaults::min_p, {"min_p", "general.sampling.min_p"}},
    {&SamplingDefaults::repetition_penalty,
     {"repetition_penalty", "general.sampling.penalty_repeat"}},
});
constexpr Setting<size_t> kTopK = {&SamplingDefaults::top_k, {"top_k", "general.sampling.top_k"}};
constexpr Setting<size_t> kWindow = {&SamplingDefaults::penalty_window,
                                     {"penalty_last_n", "general.sampling.penalty_last_n"}};

SamplingDefaults ReadSampling(const Metadata& file, Source source) {
  SamplingDefaults sampling;
  for (const auto& [member, keys] : kNumbers) sampling.*member = file.Find<float>(keys[source]);
  for (const auto& [member, keys] : {kTopK, kWindow}) {
    // Files write -1 for no limit.
    if (const auto count = file.Find<double>(keys[source])) {
      sampling.*member = std::clamp<double>(*count, 0, std::numeric_limits<int32_t>::max());
    }
  }
  if (file.Find<double>(kWindow.keys[source]) == 0) sampling.repetition_penalty = 1;
  try {
    sampling.AppliedTo({}).Check();
  } catch (const Error& error) {
    Fail(weft_status_file_invalid, file.path(), ": ", error.what());
  }
  return sampling;
}

}  // namespace

void Conventions::SetChatTemplate(std::string_view source) {
  RequireAtMost(source.size(), kMaxChatTemplateBytes, "the size of the chat template");
  if (!source.empty()) chat_template = source;
}

SamplingDefaults ReadGenerationConfig(const Metadata& config) {
  SamplingDefaults sampling = ReadSampling(config, kConfig);
  if (!config.Get("do_sample", true)) sampling.temperature = 0;
  return sampling;
}

void ReadGgufConventions(const Metadata& metadata, Conventions& conventions) {
  conventions.sampling = ReadSampling(metadata, kGguf);
  const auto source = metadata.Get<std::string_view>(kGgufTemplateKey, "");
  WithContext([&] { conventions.SetChatTemplate(source); }, metadata.path());
}

void WriteGgufConventions(const Conventions& conventions, GgufMetadata& out) {
  const SamplingDefaults& sampling = conventions.sampling;
  for (const auto& [member, keys] : kNumbers) {
    if (const std::optional<float> value = sampling.*member) out.Set(keys[kGguf], *value);
  }
  if (sampling.top_k) out.Set(kTopK.keys[kGguf], static_cast<int32_t>(*sampling.top_k));
  if (const std::optional<size_t> window = sampling.penalty_window) {
    out.Set(kWindow.keys[kGguf], *window == 0 ? -1 : static_cast<int32_t>(*window));
  }
  if (!conventions.chat_template.empty()) {
    out.Set(kGgufTemplateKey, conventions.chat_template);
  }
}

}  // namespace weft
