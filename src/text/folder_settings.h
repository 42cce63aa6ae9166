// What the files of a Hugging Face folder add to its tokenizer.
#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "src/files/metadata.h"
#include "src/text/definition.h"

namespace weft {

std::optional<Metadata> ReadJsonIfListed(const std::filesystem::path& path);

// Adds the end tokens, the chat template and the sampling defaults.
void ReadFolderSettings(const std::filesystem::path& folder, TokenizerDefinition& definition);

}  // namespace weft
