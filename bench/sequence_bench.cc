// The operators that carry state along a sequence.
#include <cmath>

#include "bench/support.h"

namespace weft::bench {
namespace {

// `input` serves as query, key and value.
Operator SetUpAttention(const weft_attention_params& params, const weft_sequence& sequence,
                        const std::vector<void*>& pages, const float* input, float* output) {
  weft_operator_t op = nullptr;
  Check(weft_create_attention(weft_datatype_fp32, &params, 0, &op));
  Check(weft_reshape_attention(op, sequence.length, 1, 1, pages.size(), Pool()));
  Check(weft_setup_attention(op, input, input, input, nullptr, &sequence, pages.data(), output));
  return Operator(op);
}

void FillCache(weft_attention_params params, uint32_t depth, const std::vector<void*>& pages) {
  params.heads = params.kv_heads;  // The least work that fills the same pages.
  params.window = 1;
  const std::vector<float> input = Gaussians(depth * params.heads * params.head_size);
  std::vector<float> output(input.size());
  const weft_sequence sequence = {0, 0, depth};
  const Operator op = SetUpAttention(params, sequence, pages, input.data(), output.data());
  Check(weft_run_operator(op.get(), Pool()));
}

// The heads of llama-1b: `tokens` new ones after `depth` in the cache.
void Attention(benchmark::State& state, weft_datatype cache_type) {
  Pool();
  const auto tokens = static_cast<uint32_t>(state.range(0));
  const auto depth = static_cast<uint32_t>(state.range(1));
  const weft_attention_params params = {
      .heads = 32, .kv_heads = 8, .head_size = 64, .scale = 0.125F, .cache_type = cache_type};
  size_t page_bytes = 0;
  Check(weft_get_attention_page_size(&params, &page_bytes));
  std::vector<void*> pages((depth + tokens - 1) / WEFT_PAGE_POSITIONS + 1);
  std::vector<std::byte> cache(pages.size() * page_bytes);
  for (size_t i = 0; i < pages.size(); ++i) pages[i] = &cache[i * page_bytes];
  FillCache(params, depth, pages);

  const size_t channels = params.heads * params.head_size;
  const std::vector<float> input = Gaussians(tokens * channels);
  std::vector<float> output(input.size());
  const weft_sequence sequence = {0, depth, tokens};
  Time(state, {RunnerOf(SetUpAttention(params, sequence, pages, input.data(), output.data()))},
       2 * channels * tokens * (2 * depth + tokens + 1), cache.size());
}

void DecodeAndPrefill(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgNames({"tokens", "depth"})->ArgsProduct({{1, 512}, {0, 4096}})->UseRealTime();
}
BENCHMARK_CAPTURE(Attention, f16, weft_datatype_fp16)->Apply(DecodeAndPrefill);
BENCHMARK_CAPTURE(Attention, int8, weft_datatype_int8)->Apply(DecodeAndPrefill);

// The heads of rwkv7-0.4b.
void Wkv7(benchmark::State& state) {
  constexpr size_t kChannels = 1024;
  constexpr size_t kHeadSize = 64;
  const auto tokens = static_cast<uint32_t>(state.range(0));
  const std::vector<float> input = Gaussians(tokens * kChannels);
  const std::vector<float> decay(input.size(), 0.9F);
  const std::vector<float> removal(input.size(), 0.1F);
  std::vector<float> output(input.size());
  std::vector<float> memory(kChannels * kHeadSize);
  void* slot = memory.data();
  const weft_sequence sequence = {0, 0, tokens};
  weft_operator_t op = nullptr;
  Check(weft_create_wkv7(weft_datatype_fp32, kHeadSize, 0, 0, &op));
  Check(weft_reshape_wkv7(op, tokens, kChannels, 1, 1, Pool()));
  Check(weft_setup_wkv7(op, input.data(), input.data(), input.data(), decay.data(), removal.data(),
                        removal.data(), &sequence, &slot, output.data()));
  Time(state, {RunnerOf(Operator(op))}, 9 * memory.size() * tokens, 0);
}
BENCHMARK(Wkv7)->ArgName("tokens")->Arg(1)->Arg(512)->UseRealTime();

}  // namespace
}  // namespace weft::bench
