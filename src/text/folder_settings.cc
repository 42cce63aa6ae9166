#include "src/text/folder_settings.h"

#include <nlohmann/json.hpp>
#include <vector>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/mapped_file.h"
#include "src/files/model_folder.h"

namespace weft {
namespace {

// A token is given as its text, or as an object that holds the text.
std::optional<Token> FindNamed(const Metadata& config, const char* key,
                               const TokenizerDefinition& definition) {
  if (!config.Has(key)) return std::nullopt;
  return definition.FindAdded(config.json()[key].is_object()
                                  ? config.Get<Metadata>(key).Get<std::string_view>("content")
                                  : config.Get<std::string_view>(key));
}

void ReadEndIds(const Metadata& config, Vocabulary& vocabulary) {
  constexpr std::string_view kKey = "eos_token_id";
  if (!config.Has(kKey)) return;
  const auto ids = config.IsArray(kKey) ? config.Get<std::vector<int64_t>>(kKey)
                                        : std::vector{config.Get<int64_t>(kKey)};
  for (const int64_t id : ids) {
    // A model with a smaller vocabulary often keeps the default id of its family.
    if (static_cast<size_t>(id) >= vocabulary.size()) continue;
    WithContext([&] { vocabulary.AddEndToken(id); }, config.path());
  }
}

// The value is a template, or a list of named ones.
void ReadTemplateKey(const Metadata& config, Conventions& conventions) {
  constexpr std::string_view kKey = "chat_template";
  std::string_view source;
  if (config.IsArray(kKey)) {
    for (const Metadata& named : config.Get<std::vector<Metadata>>(kKey)) {
      if (named.Get<std::string_view>("name") != "default") continue;
      source = named.Get<std::string_view>("template");
    }
  } else {
    source = config.Get<std::string_view>(kKey, "");
  }
  WithContext([&] { conventions.SetChatTemplate(source); }, config.path());
}

void ReadTemplateFile(const std::string& path, Conventions& conventions) {
  const MappedFile file(path);
  WithContext(
      [&] {
        RefuseKnownForeignFile(file.text());
        conventions.SetChatTemplate(file.text());
      },
      path);
}

}  // namespace

std::optional<Metadata> ReadJsonIfListed(const std::filesystem::path& path) {
  return IsListed(path) ? std::optional(Metadata::FromJsonFile(path)) : std::nullopt;
}

// Of the three places for a template, the last one read counts.
void ReadFolderSettings(const std::filesystem::path& folder, TokenizerDefinition& definition) {
  Conventions& conventions = definition.conventions;
  if (const auto config = ReadJsonIfListed(folder / kTokenizerConfigFile)) {
    ReadTemplateKey(*config, conventions);
    definition.template_begin = FindNamed(*config, "bos_token", definition);
    if (const auto end = FindNamed(*config, "eos_token", definition)) {
      definition.vocabulary.AddEndToken(*end);
    }
  }
  if (const auto config = ReadJsonIfListed(folder / kTemplateConfigFile)) {
    ReadTemplateKey(*config, conventions);
  }
  if (const auto path = folder / kTemplateFile; IsListed(path)) {
    ReadTemplateFile(path, conventions);
  }
  auto config = ReadJsonIfListed(folder / kGenerationConfigFile);
  if (config) {
    conventions.sampling = ReadGenerationConfig(*config);
  } else {
    config = ReadJsonIfListed(folder / kConfigFile);
  }
  // The folders of World models name ids that are left over from other vocabularies.
  if (config && !definition.is_world) ReadEndIds(*config, definition.vocabulary);
}

}  // namespace weft
