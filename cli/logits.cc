// weft logits: writes the logits after each token to a NumPy file.

#include <algorithm>
#include <cstdio>
#include <span>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/loaded_model.h"
#include "src/base/arithmetic.h"

namespace weft::cli {
namespace {

// Version 1.0: a magic string, a 16-bit length, and a dictionary padded to align the data.
std::string NpyHeader(size_t rows, size_t columns) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr size_t kStart = kMagic.size() + 2;
  constexpr size_t kAlignment = 64;
  std::string text =
      Concat("{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  text.resize(RoundUp(kStart + text.size() + 1, kAlignment) - kStart, ' ');
  text.back() = '\n';
  const std::string length = {static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return Concat(kMagic, length, text);
}

}  // namespace

void Logits(const ModelFlags& model, const LogitsFlags& flags) {
  if (flags.tokens.empty()) throw UsageError("--tokens needs at least one id");
  const LoadedModel loaded(model);
  if (loaded.ComesFrom(flags.output)) throw UsageError("--output names the model itself");
  const OwnedSequence sequence = loaded.NewSequence();
  const size_t vocabulary = loaded.info().vocabulary_size;
  Output output(flags.output);
  const std::string header = NpyHeader(flags.tokens.size(), vocabulary);
  output.Write(std::as_bytes(std::span(header)));
  // A chunk at a time, since all the logits may not fit in memory.
  std::vector<float> logits;
  for (std::span<const int32_t> rest = flags.tokens; !rest.empty();) {
    const size_t count = std::min(rest.size(), loaded.info().chunk_tokens);
    logits.resize(count * vocabulary);
    const weft_llm_request request = {sequence.get(), count, rest.data(), weft_llm_output_all,
                                      logits.data()};
    ThrowIfFailed(weft_llm_evaluate(loaded.get(), 1, &request));
    output.Write(std::as_bytes(std::span(logits)));
    rest = rest.subspan(count);
  }
  output.Finish();
}

}  // namespace weft::cli
