// weft perplexity: how well models predict a text, and how far they are from a reference.

#include <algorithm>
#include <cstdio>
#include <deque>
#include <optional>
#include <span>
#include <utility>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/loaded_model.h"
#include "cli/scoring/base_file.h"
#include "cli/scoring/predictions.h"
#include "cli/terminal/progress_bar.h"
#include "src/files/printable.h"

namespace weft::cli {
namespace {

constexpr size_t kDefaultContext = 512;

using Tokens = std::span<const int32_t>;
using Figures = std::vector<std::pair<const char*, std::string>>;

void PrintFigures(const Figures& figures, bool json) {
  const char* separator = "{";
  for (const auto& [name, value] : figures) {
    if (json) {
      std::printf(R"(%s"%s": %s)", std::exchange(separator, ", "), name,
                  value == "inf" ? "null" : value.c_str());
    } else {
      std::printf("%s: %s\n", name, value.c_str());
    }
  }
  if (json) std::puts("}");
}

struct Contestant {
  Contestant(const ModelFlags& flags, LoadedModel::Use use, const SharedPool& pool)
      : name(Printable(flags.model)), model(flags, use, pool), sequence(model.NewSequence()) {}

  // `logits` is null, or receives a row for each token.
  void Append(Tokens tokens, float* logits) const {
    const weft_llm_request request = {
        sequence.get(), tokens.size(), tokens.data(),
        logits != nullptr ? weft_llm_output_all : weft_llm_output_none, logits};
    ThrowIfFailed(weft_llm_evaluate(model.get(), 1, &request));
  }

  // Scores the prediction of each token but the first.
  void Predict(Tokens tokens, Predictions& predictions) {
    Append(tokens.first(tokens.size() - 1), predictions.Resize(tokens.size() - 1));
    predictions.Normalize();
    score.Add(predictions, tokens.subspan(1));
  }

  std::string name;
  LoadedModel model;
  OwnedSequence sequence;
  Score score;
};

// The reference comes first, and the last model has the tokenizer.
std::deque<Contestant> Load(ModelFlags model, const PerplexityFlags& flags,
                            const SharedPool& pool) {
  std::deque<Contestant> all;
  if (!flags.reference.empty()) {
    all.emplace_back(ModelFlags{.model = flags.reference, .chunk = model.chunk, .precise = true},
                     LoadedModel::Use::kTokens, pool);
  }
  for (const std::string& name : flags.models) {
    model.model = name;
    const auto use =
        &name == &flags.models.back() ? LoadedModel::Use::kText : LoadedModel::Use::kTokens;
    const size_t vocabulary = all.emplace_back(model, use, pool).model.info().vocabulary_size;
    const size_t expected = all.front().model.info().vocabulary_size;
    Require(vocabulary == expected, name, " has a vocabulary of ", vocabulary, ", but ",
            all.front().name, " has one of ", expected);
  }
  return all;
}

class Contest {
 public:
  Contest(const ModelFlags& model, const PerplexityFlags& flags)
      : flags_(flags),
        pool_(CreatePool(model)),
        all_(Load(model, flags, pool_)),
        first_(info().vocabulary_size, pool_.get()),
        other_(info().vocabulary_size, pool_.get()) {}

  void Run(const std::string& text) {
    const size_t context = ChooseContext();
    const std::vector<int32_t> tokens = Tokenize(text, context);
    if (!flags_.save.empty()) {
      if (IsInput(flags_.save)) throw UsageError("--save names one of the inputs");
      saved_.emplace(flags_.save);
      Save(EncodeBaseHeader(context, info().vocabulary_size, tokens));
    }
    ProgressBar bar("scoring", tokens.size(), ProgressBar::kTokens);
    for (size_t start = 0; start < tokens.size(); start += context) {
      bar.Update(start);
      ScoreWindow(Tokens(tokens).subspan(start, std::min(context, tokens.size() - start)));
    }
    if (saved_) saved_->Finish();
  }

  void Print() const {
    for (size_t i = has_reference() ? 1 : 0; i < all_.size(); ++i) {
      if (flags_.models.size() > 1 && !flags_.json)
        std::printf("model: %s\n", all_[i].name.c_str());
      PrintFigures(FiguresOf(all_[i].score), flags_.json);
    }
  }

 private:
  const weft_llm_model_info& info() const { return all_.front().model.info(); }
  bool has_reference() const { return !flags_.reference.empty(); }
  void Save(const std::string& bytes) { saved_->Write(std::as_bytes(std::span(bytes))); }

  bool IsInput(const std::string& file) const {
    return SameFile(file, flags_.text.file) ||
           std::ranges::any_of(all_,
                               [&](const Contestant& each) { return each.model.ComesFrom(file); });
  }

  Figures FiguresOf(const Score& score) const {
    Figures figures = {{"tokens", Concat(score.tokens)},
                       {"perplexity", Concat(score.Perplexity())}};
    if (!has_reference()) return figures;
    figures.insert(figures.end(),
                   {{"reference_perplexity", Concat(all_.front().score.Perplexity())},
                    {"kl_divergence", Concat(std::max(0.0, score.MeanDivergence()))},
                    {"kl_standard_error", Concat(score.DivergenceError())},
                    {"top1_agreement", Concat(score.Agreement())}});
    return figures;
  }

  size_t ChooseContext() const {
    size_t context = flags_.context != 0 ? flags_.context : kDefaultContext;
    for (const Contestant& contestant : all_) {
      const size_t limit = contestant.model.info().context_limit;
      if (limit == 0 || context <= limit) continue;
      Require(flags_.context == 0, contestant.name, " has a context limit of ", limit, " tokens");
      context = limit;
    }
    return context;
  }

  // If the model wants a begin token, that replaces the first token of each window.
  std::vector<int32_t> Tokenize(const std::string& text, size_t context) const {
    weft_llm_tokenizer_t tokenizer = all_.back().model.Tokenizer();
    std::vector<int32_t> tokens = Encode(tokenizer, text, WEFT_LLM_FLAG_ADD_BEGIN);
    if (flags_.max_tokens != 0) tokens.resize(std::min(tokens.size(), flags_.max_tokens));
    Require(context > (flags_.second_half ? 2 : 1), "a context of ", context, " scores no token");
    const size_t least = flags_.second_half ? context : 2;
    Require(tokens.size() >= least, "the text has ", tokens.size(), " tokens, but needs ", least);
    if (flags_.second_half) tokens.resize(tokens.size() / context * context);
    for (const int32_t begin : Encode(tokenizer, "", WEFT_LLM_FLAG_ADD_BEGIN)) {
      for (size_t start = 0; start < tokens.size(); start += context) tokens[start] = begin;
    }
    const auto largest = static_cast<size_t>(std::ranges::max(tokens));
    Require(largest < info().vocabulary_size, "the text's token ", largest,
            " is outside the vocabulary of ", info().vocabulary_size);
    return tokens;
  }

  // A chunk at a time, since all the logits may not fit in memory.
  void ScoreWindow(Tokens window) {
    const size_t unscored = flags_.second_half ? window.size() / 2 : 0;
    for (const Contestant& contestant : all_) {
      ThrowIfFailed(weft_llm_reset_sequence(contestant.sequence.get()));
      contestant.Append(window.first(unscored), nullptr);
    }
    const size_t chunk = info().chunk_tokens;
    for (size_t start = unscored; start + 1 < window.size(); start += chunk) {
      ScoreChunk(window.subspan(start, std::min(chunk + 1, window.size() - start)));
    }
  }

  void ScoreChunk(Tokens tokens) {
    all_.front().Predict(tokens, first_);
    for (size_t row = 0; saved_ && row < first_.rows(); ++row) Save(EncodeBaseRow(first_, row));
    for (size_t i = 1; i < all_.size(); ++i) {
      all_[i].Predict(tokens, other_);
      if (has_reference()) all_[i].score.Compare(other_, first_);
    }
  }

  const PerplexityFlags& flags_;
  SharedPool pool_;
  std::deque<Contestant> all_;
  Predictions first_;
  Predictions other_;
  std::optional<Output> saved_;
};

}  // namespace

void Perplexity(const ModelFlags& model, const PerplexityFlags& flags) {
  const std::string text = ReadText(flags.text);
  Contest contest(model, flags);
  contest.Run(text);
  contest.Print();
}

}  // namespace weft::cli
