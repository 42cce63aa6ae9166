// What a model's files say about its use.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "src/text/sampler_settings.h"

namespace weft {

class GgufMetadata;
class Metadata;

constexpr size_t kMaxChatTemplateBytes = size_t{1} << 18;

struct Conventions {
  // Does nothing if `source` is empty, and fails if it is too long.
  void SetChatTemplate(std::string_view source);

  std::string chat_template;  // Jinja, the name of a chat format, or empty.
  SamplingDefaults sampling;
};

SamplingDefaults ReadGenerationConfig(const Metadata& config);
void ReadGgufConventions(const Metadata& metadata, Conventions& conventions);
void WriteGgufConventions(const Conventions& conventions, GgufMetadata& out);

}  // namespace weft
