#include "src/text/gguf_tokenizer.h"

#include <algorithm>
#include <array>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/printable.h"
#include "src/text/bpe_tokenizer.h"
#include "src/text/splitter.h"
#include "src/text/world_tokenizer.h"

namespace weft {
namespace {

enum TokenType : int64_t { kNormal = 1, kUnknown, kControl, kUserDefined, kUnused, kByte };

constexpr std::string_view kLlama3Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kQwen2Pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
constexpr std::string_view kGpt4oPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)?)"
    R"(|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

// What "tokenizer.ggml.pre" stands for.
struct Family {
  std::array<std::string_view, 3> names;
  std::string_view pattern;
  bool isolates_digits = false;
  bool keeps_whole_words = false;
  bool wants_begin = false;  // Unless the file says otherwise.
};

constexpr auto kFamilies = std::to_array<Family>({
    {.names = {"gpt-2", "mpt", "olmo"}, .pattern = kGpt2Pattern},
    {.names = {"smollm", "starcoder", "refact"}, .pattern = kGpt2Pattern, .isolates_digits = true},
    {.names = {"llama-bpe", "llama3", "llama-v3"},
     .pattern = kLlama3Pattern,
     .keeps_whole_words = true,
     .wants_begin = true},
    {.names = {"qwen2", "deepseek-r1-qwen"}, .pattern = kQwen2Pattern},
    {.names = {"gpt-4o"}, .pattern = kGpt4oPattern, .keeps_whole_words = true},
});

std::string Key(std::string_view name) { return Concat("tokenizer.ggml.", name); }

const Family& FindFamily(const Metadata& metadata) {
  const auto name = metadata.Get<std::string_view>(Key("pre"), "default");
  for (const Family& family : kFamilies) {
    if (!name.empty() && std::ranges::count(family.names, name) > 0) return family;
  }
  Fail(weft_status_unsupported_parameter, metadata.path(), ": the split rule ", Quoted(name), " (",
       Key("pre"), ") is not supported; use the model's tokenizer.json");
}

void RefuseFlag(const Metadata& metadata, std::string_view name) {
  if (metadata.Get(Key(name), false)) {
    Fail(weft_status_unsupported_parameter, metadata.path(), ": ", Key(name), " is not supported");
  }
}

template <class T>
std::vector<T> GetPerToken(const Metadata& metadata, std::string_view name, size_t token_count) {
  auto values = metadata.Get<std::vector<T>>(Key(name));
  RequireValid(values.size() == token_count, metadata.path(), ": ", Key(name), " has ",
               values.size(), " entries for ", token_count, " tokens");
  return values;
}

void ForEachToken(const Metadata& metadata, const auto& action) {
  const auto spellings = metadata.Get<std::vector<std::string_view>>(Key("tokens"));
  const std::vector<int64_t> types =
      metadata.Has(Key("token_type"))
          ? GetPerToken<int64_t>(metadata, "token_type", spellings.size())
          : std::vector<int64_t>(spellings.size(), kNormal);
  for (size_t id = 0; id < spellings.size(); ++id) {
    WithContext([&] { action(spellings[id], types[id]); }, metadata.path(), ": token ", id);
  }
}

std::unique_ptr<Tokenizer> LoadWorld(const Metadata& metadata) {
  Vocabulary vocabulary;
  ForEachToken(metadata, [&](std::string_view spelling, int64_t type) {
    if (type == kControl || type == kUnused || vocabulary.size() == 0) {
      vocabulary.Add("", TokenKind::kSpare);
    } else {
      vocabulary.Add(UnescapePython(spelling, /*is_bytes=*/true), TokenKind::kPiece);
    }
  });
  return WithContext([&] { return MakeWorldTokenizer(std::move(vocabulary)); }, metadata.path());
}

void AddToken(BpeDefinition& definition, std::string_view spelling, int64_t type) {
  Vocabulary& vocabulary = definition.vocabulary;
  const auto token = static_cast<Token>(vocabulary.size());
  // Early converters marked the ids that fill up the embedding as user-defined.
  if (type == kUnused || (type == kUserDefined && spelling == Concat("[PAD", token, "]"))) {
    vocabulary.Add("", TokenKind::kSpare);
  } else if (type == kControl || type == kUnknown || type == kUserDefined) {
    vocabulary.Add(spelling, type == kUserDefined ? TokenKind::kLiteral : TokenKind::kControl);
    definition.added_tokens.push_back({spelling, token});
  } else {
    AddSpelled(vocabulary, spelling, definition.merges.alphabet);
  }
}

void ReadVocabulary(const Metadata& metadata, bool wants_begin, BpeDefinition& definition) {
  ForEachToken(metadata, [&](std::string_view spelling, int64_t type) {
    AddToken(definition, spelling, type);
  });
  Vocabulary& vocabulary = definition.vocabulary;
  const auto begin = metadata.Find<size_t>(Key("bos_token_id"));
  if (begin && metadata.Get(Key("add_bos_token"), wants_begin)) {
    WithContext([&] { vocabulary.SetBeginToken(*begin); }, metadata.path());
  }
  for (const std::string_view name : {"eos_token_id", "eot_token_id", "eom_token_id"}) {
    const auto end = metadata.Find<size_t>(Key(name));
    if (end) WithContext([&] { vocabulary.AddEndToken(*end); }, metadata.path());
  }
  vocabulary.AddEndTokensByName();
}

BpeDefinition ReadByteLevel(const Metadata& metadata) {
  RefuseFlag(metadata, "add_space_prefix");
  const Family& family = FindFamily(metadata);
  BpeDefinition definition = {.keeps_whole_words = family.keeps_whole_words,
                              .drops_unknown_bytes = true};
  if (family.isolates_digits) definition.split_patterns.emplace_back(kDigitPattern);
  definition.split_patterns.emplace_back(family.pattern);
  ReadVocabulary(metadata, family.wants_begin, definition);
  const auto merges = metadata.Get<std::vector<std::string_view>>(Key("merges"));
  definition.merges.pairs.resize(merges.size());
  WithContext(
      [&] { std::ranges::transform(merges, definition.merges.pairs.begin(), ParseMergePair); },
      metadata.path());
  return definition;
}

BpeDefinition ReadSentencePiece(const Metadata& metadata) {
  BpeDefinition definition = {.merges = {.alphabet = Alphabet::kSentencePiece}};
  if (metadata.Get(Key("add_space_prefix"), true)) definition.leading_space = LeadingSpace::kEach;
  ReadVocabulary(metadata, /*wants_begin=*/true, definition);
  definition.merges.scores = GetPerToken<float>(metadata, "scores", definition.vocabulary.size());
  return definition;
}

}  // namespace

std::unique_ptr<Tokenizer> LoadGgufTokenizer(const Metadata& metadata) {
  const auto model = metadata.Get<std::string_view>(Key("model"), "none");
  if (model == "none" || model == "no_vocab") return nullptr;
  if (model == "rwkv") return LoadWorld(metadata);
  if (model != "gpt2" && model != "llama") {
    Fail(weft_status_unsupported_parameter, metadata.path(), ": the tokenizer ", Quoted(model),
         " (", Key("model"), ") is not supported");
  }
  RefuseFlag(metadata, "add_eos_token");
  RefuseFlag(metadata, "remove_extra_whitespaces");
  BpeDefinition definition =
      model == "gpt2" ? ReadByteLevel(metadata) : ReadSentencePiece(metadata);
  return WithContext([&] { return MakeBpeTokenizer(std::move(definition)); }, metadata.path());
}

}  // namespace weft
