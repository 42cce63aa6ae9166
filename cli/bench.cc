// weft bench: times prefill and decode on random tokens, as llama-bench does.

#include <algorithm>
#include <cstdio>
#include <optional>
#include <random>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/loaded_model.h"
#include "cli/profile.h"
#include "src/base/arithmetic.h"

namespace weft::cli {
namespace {

double Median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

class Benchmark {
 public:
  Benchmark(const LoadedModel& model, const BenchFlags& flags)
      : model_(model),
        flags_(flags),
        logits_(CheckedProduct(flags.sequences, model.info().vocabulary_size)) {
    while (sequences_.size() < flags.sequences) sequences_.push_back(model.NewSequence());
    Step(flags.depth, weft_llm_output_none);
    for (const OwnedSequence& sequence : sequences_) {
      ThrowIfFailed(weft_llm_checkpoint_sequence(sequence.get()));
    }
  }

  // The median rate, over all sequences, of `steps` calls with `length` tokens for each.
  std::optional<double> TokensPerSecond(size_t steps, size_t length, Profile& profile) {
    if (steps == 0 || length == 0) return std::nullopt;
    Restart();
    if (!flags_.no_warmup) Step(length, weft_llm_output_last);
    std::vector<double> seconds;
    while (seconds.size() < flags_.repetitions) {
      Restart();
      profile.Start();
      const Stopwatch stopwatch;
      for (size_t step = 0; step < steps; ++step) Step(length, weft_llm_output_last);
      seconds.push_back(stopwatch.Seconds());
      profile.Stop(steps, seconds.back());
    }
    return static_cast<double>(steps * length * sequences_.size()) / Median(seconds);
  }

 private:
  void Restart() {
    for (const OwnedSequence& sequence : sequences_) {
      ThrowIfFailed(weft_llm_rewind_sequence(model_.get(), sequence.get(), flags_.depth));
    }
  }

  void Step(size_t length, weft_llm_output output) {
    const size_t vocabulary = model_.info().vocabulary_size;
    tokens_.resize(CheckedProduct(length, sequences_.size()));
    for (int32_t& token : tokens_) token = static_cast<int32_t>(random_() % vocabulary);
    requests_.clear();
    for (size_t i = 0; i < sequences_.size(); ++i) {
      requests_.push_back({sequences_[i].get(), length, tokens_.data() + i * length, output,
                           logits_.data() + i * vocabulary});
    }
    ThrowIfFailed(weft_llm_evaluate(model_.get(), requests_.size(), requests_.data()));
  }

  const LoadedModel& model_;
  const BenchFlags& flags_;
  std::vector<OwnedSequence> sequences_;
  std::vector<weft_llm_request> requests_;
  std::vector<int32_t> tokens_;
  std::vector<float> logits_;
  std::minstd_rand random_;
};

std::string ToJson(std::optional<double> rate) { return rate ? Concat(*rate) : "null"; }

}  // namespace

void Bench(const ModelFlags& model, const BenchFlags& flags) {
  const LoadedModel loaded(model);
  Benchmark benchmark(loaded, flags);
  Profile prefill_profile(loaded.get());
  Profile decode_profile(loaded.get());
  const std::optional<double> prefill =
      benchmark.TokensPerSecond(1, flags.prompt_tokens, prefill_profile);
  const std::optional<double> decode =
      benchmark.TokensPerSecond(flags.decode_tokens, 1, decode_profile);
  if (flags.json) {
    std::printf(R"({"prefill_tps": %s, "decode_tps": %s, "prompt_tokens": %zu, )"
                R"("decode_tokens": %zu, "depth": %zu, "sequences": %zu, "repetitions": %zu, )"
                R"("architecture": "%s", "isa": "%s", "threads": %zu})"
                "\n",
                ToJson(prefill).c_str(), ToJson(decode).c_str(), flags.prompt_tokens,
                flags.decode_tokens, flags.depth, flags.sequences, flags.repetitions,
                loaded.info().architecture, weft_get_isa(), ThreadCount(model));
    return;
  }
  if (prefill) std::printf("prefill_tps: %.2f\n", *prefill);
  if (decode) std::printf("decode_tps: %.2f\n", *decode);
  if (!model.profile) return;
  if (prefill) prefill_profile.Print("prefill", flags.nodes);
  if (decode) decode_profile.Print("decode", flags.nodes);
}

}  // namespace weft::cli
