// The steps that a tokenizer.json puts around its model.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "src/files/metadata.h"
#include "src/text/definition.h"

namespace weft {

// Fails with weft_status_unsupported_parameter, naming the setting and its value.
[[noreturn]] void RefuseSetting(const Metadata& object, std::string_view owner,
                                std::string_view key);

// Sets the alphabet, the normalization, the leading space and the split patterns from the
// normalizer and the pre-tokenizer, and checks that the decoder undoes them. Needs the added
// tokens.
void ReadPipeline(const Metadata& file, TokenizerDefinition& definition);

// The id that the post-processor puts before a text.
std::optional<size_t> ReadBeginId(const Metadata& file);

}  // namespace weft
