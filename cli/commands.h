// The subcommands and their flags. Each throws weft::Error, or UsageError, on failure.
#pragma once

#include <cstddef>
#include <cstdint>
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

// Given on the command line or, if `file` is set, in a file.
struct TextFlags {
  std::string text;
  std::string file;
};

struct RunFlags {
  TextFlags prompt;
  size_t max_tokens = 256;
  float temperature = 0.8F;
  size_t top_k = 40;
  float top_p = 0.95F;
  uint64_t seed = 0;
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
void Logits(const ModelFlags& model, const LogitsFlags& flags);
void Tokenize(const ModelFlags& model, const TextFlags& flags);
void Bench(const ModelFlags& model, const BenchFlags& flags);
void Perplexity(const ModelFlags& model, const PerplexityFlags& flags);
void Info(const ModelFlags& model);
void CheckAttention(const CheckAttentionFlags& flags);

}  // namespace weft::cli
