// Tokens per second through any library that implements rwkv.h.
#include <cstdint>

#include "bench/peers/timing.h"
#include "rwkv.h"

#define WEFT_FIND(library, function) (library).Find<decltype(function)>(#function)

namespace weft::bench {
namespace {

double Measure(const Arguments& arguments) {
  const Library library(arguments[0]);
  const size_t chunk = std::stoul(arguments[4]);
  rwkv_context* context =
      WEFT_FIND(library, rwkv_init_from_file)(arguments[1].c_str(), std::stoul(arguments[2]), 0);
  if (context == nullptr) throw std::runtime_error("cannot load " + arguments[1]);
  std::vector<float> state(WEFT_FIND(library, rwkv_get_state_len)(context));
  std::vector<float> logits(WEFT_FIND(library, rwkv_get_logits_len)(context));
  WEFT_FIND(library, rwkv_init_state)(context, state.data());
  std::vector<uint32_t> tokens(std::stoul(arguments[3]));
  for (size_t i = 0; i < tokens.size(); ++i) tokens[i] = i * 7919 % logits.size();

  const auto step = WEFT_FIND(library, rwkv_eval);
  const auto prefill = WEFT_FIND(library, rwkv_eval_sequence_in_chunks);
  const auto evaluate = [&](size_t count) {
    bool done = chunk == 1 || prefill(context, tokens.data(), count, chunk, state.data(),
                                      state.data(), logits.data());
    for (size_t i = 0; chunk == 1 && i < count && done; ++i) {
      done = step(context, tokens[i], state.data(), state.data(), logits.data());
    }
    if (!done) throw std::runtime_error("the evaluation failed");
  };
  evaluate(std::min(chunk, tokens.size()));  // rwkv.cpp builds a graph for each new length.
  return static_cast<double>(tokens.size()) / Seconds([&] { evaluate(tokens.size()); });
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::PrintRate(argc, argv, 5, "LIBRARY MODEL THREADS TOKENS CHUNK (1 to decode)",
                                weft::bench::Measure);
}
