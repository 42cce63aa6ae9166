#include "src/text/split_rules.h"

namespace weft {
namespace {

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
constexpr std::string_view kTekkenPattern =
    R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+)"
    R"(|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*)"
    R"(|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

constexpr auto kRules = std::to_array<SplitRule>({
    {.names = {"gpt-2"}, .pattern = kGpt2Pattern},
    {.names = {"olmo", "mpt"}, .pattern = kGpt2Pattern, .nfc = true},
    {.names = {"smollm", "starcoder", "refact", "command-r"},
     .pattern = kGpt2Pattern,
     .isolates_digits = true},
    {.names = {"llama-bpe", "llama3", "llama-v3"},
     .pattern = kLlama3Pattern,
     .keeps_whole_words = true,
     .wants_begin = true},
    {.names = {"smaug-bpe", "dbrx"}, .pattern = kLlama3Pattern},
    {.names = {"qwen2", "deepseek-r1-qwen"}, .pattern = kQwen2Pattern, .nfc = true},
    {.names = {"gpt-4o"}, .pattern = kGpt4oPattern, .keeps_whole_words = true},
    {.names = {"tekken", "pixtral"},
     .pattern = kTekkenPattern,
     .keeps_whole_words = true,
     .wants_begin = true},
});

}  // namespace

std::vector<std::string> SplitRule::Patterns() const {
  if (isolates_digits) return {std::string(kDigitPattern), std::string(pattern)};
  return {std::string(pattern)};
}

std::span<const SplitRule> SplitRules() { return kRules; }

}  // namespace weft
