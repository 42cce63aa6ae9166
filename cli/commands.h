// The subcommands and their flags. Each throws weft::Error, or UsageError, on failure.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace weft::cli {

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The flags of every subcommand. Zero and empty stand for the defaults.
struct ModelFlags {
  std::string model;
  std::string tokenizer;
  std::string quantize;
  size_t threads = 0;
  size_t chunk = 0;
  bool precise = false;
  bool profile = false;
};

// Given on the command line or in a file.
struct TextFlags {
  std::optional<std::string> text;
  std::string file;
};

// What is left out takes the model's default.
struct GenerationFlags {
  size_t max_tokens;
  std::optional<float> temperature;
  std::optional<size_t> top_k;
  std::optional<float> top_p;
  std::optional<float> min_p;
  std::optional<float> repetition_penalty;
  std::optional<float> presence_penalty;
  std::optional<float> frequency_penalty;
  std::optional<size_t> penalty_window;
  std::vector<std::string> stop_strings;
  uint64_t seed = 0;
};

struct RunFlags {
  TextFlags prompt;
  GenerationFlags generation = {.max_tokens = 256};
};

struct ChatFlags {
  std::optional<std::string> system;
  std::string format;
  GenerationFlags generation = {.max_tokens = 4096};
  bool figures = false;
};

struct QuantizeFlags {
  std::string output;
};

struct LogitsFlags {
  std::vector<int32_t> tokens;
  std::string output;
};

struct BenchFlags {
  size_t prompt_tokens = 512;
  size_t decode_tokens = 64;
  size_t depth = 0;
  size_t sequences = 1;
  size_t repetitions = 5;
  bool json = false;
  bool nodes = false;
  bool no_warmup = false;
};

struct PerplexityFlags {
  std::vector<std::string> models;
  TextFlags text;
  std::string reference;
  std::string save;
  size_t context = 0;
  size_t max_tokens = 0;
  bool second_half = false;
  bool json = false;
};

struct CheckAttentionFlags {
  std::string folder;
  std::string write;
  double kv_scale = 1;
};

void Run(const ModelFlags& model, const RunFlags& flags);
void Chat(const ModelFlags& model, const ChatFlags& flags);
void Quantize(const ModelFlags& model, const QuantizeFlags& flags);
void Logits(const ModelFlags& model, const LogitsFlags& flags);
void Tokenize(const ModelFlags& model, const TextFlags& flags);
void Bench(const ModelFlags& model, const BenchFlags& flags);
void Perplexity(const ModelFlags& model, const PerplexityFlags& flags);
void Info(const ModelFlags& model);
void CheckAttention(const CheckAttentionFlags& flags);

}  // namespace weft::cli
