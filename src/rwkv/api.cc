// The entry points of rwkv.h.

#include <string>
#include <string_view>
#include <utility>

#include "rwkv.h"
#include "src/base/error.h"
#include "src/rwkv/context.h"
#include "src/rwkv/errors.h"
#include "src/rwkv/files.h"
#include "src/rwkv/state.h"
#include "weft.hpp"

using namespace weft;
using rwkv::Guard;

struct rwkv_context {
  rwkv::Context context;
  rwkv::ErrorState errors;
};

namespace {

thread_local rwkv::ErrorState thread_errors = {.print = true};

auto& ErrorsOf(auto* ctx) { return ctx != nullptr ? ctx->errors : thread_errors; }

models::Dimensions DimensionsOf(const rwkv_context* ctx) {
  return ctx != nullptr ? ctx->context.model()->dimensions() : models::Dimensions{};
}

}  // namespace

rwkv_error_flags rwkv_get_last_error(rwkv_context* ctx) {
  return std::exchange(ErrorsOf(ctx).last, RWKV_ERROR_NONE);
}

void rwkv_set_print_errors(rwkv_context* ctx, bool print_errors) {
  ErrorsOf(ctx).print = print_errors;
}

bool rwkv_get_print_errors(const rwkv_context* ctx) { return ErrorsOf(ctx).print; }

rwkv_context* rwkv_init_from_file(const char* model_file_path, uint32_t n_threads,
                                  uint32_t /*n_gpu_layers*/) {
  rwkv_context* ctx = nullptr;
  Guard(thread_errors, [&] {
    rwkv::WithFlags(RWKV_ERROR_CTX | RWKV_ERROR_UNSUPPORTED,
                    [] { ThrowIfFailed(weft_initialize(nullptr)); });
    rwkv::Workers workers(n_threads);
    const auto model = rwkv::LoadModel(&Deref(model_file_path, "the path"), workers.pool());
    // The runtime is the first to see whether the tensors fit together.
    ctx = rwkv::WithFlags(RWKV_ERROR_MODEL_PARAMS | RWKV_ERROR_DIMENSION, [&] {
      return new rwkv_context{{model, std::move(workers)}};
    });
  });
  return ctx;
}

rwkv_context* rwkv_clone_context(rwkv_context* ctx, uint32_t n_threads) {
  rwkv_context* clone = nullptr;
  Guard(thread_errors, [&] {
    const rwkv_context& original = Deref(ctx, "the context");
    clone = new rwkv_context{{original.context.model(), rwkv::Workers(n_threads)},
                             {.print = original.errors.print}};
  });
  return clone;
}

void rwkv_free(rwkv_context* ctx) { delete ctx; }

size_t rwkv_get_n_vocab(const rwkv_context* ctx) { return DimensionsOf(ctx).vocabulary; }
size_t rwkv_get_n_embed(const rwkv_context* ctx) { return DimensionsOf(ctx).width; }
size_t rwkv_get_n_layer(const rwkv_context* ctx) { return DimensionsOf(ctx).layers; }
size_t rwkv_get_logits_len(const rwkv_context* ctx) { return rwkv_get_n_vocab(ctx); }

size_t rwkv_get_state_len(const rwkv_context* ctx) {
  return ctx != nullptr ? rwkv::StateFloats(*ctx->context.model()) : 0;
}

uint32_t rwkv_get_state_buffer_element_count(const rwkv_context* ctx) {
  return rwkv_get_state_len(ctx);
}

uint32_t rwkv_get_logits_buffer_element_count(const rwkv_context* ctx) {
  return rwkv_get_logits_len(ctx);
}

void rwkv_init_state(const rwkv_context* ctx, float* state) {
  if (ctx != nullptr && state != nullptr) ctx->context.InitializeState(state);
}

bool rwkv_eval(rwkv_context* ctx, uint32_t token, const float* state_in, float* state_out,
               float* logits_out) {
  return rwkv_eval_sequence(ctx, &token, 1, state_in, state_out, logits_out);
}

bool rwkv_eval_sequence(rwkv_context* ctx, const uint32_t* tokens, size_t sequence_len,
                        const float* state_in, float* state_out, float* logits_out) {
  return Guard(ErrorsOf(ctx), [&] {
    rwkv::Context& context = Deref(ctx, "the context").context;
    Require(sequence_len > 0, "the sequence length is 0");
    if (tokens == nullptr) return context.Reserve(sequence_len);
    context.Evaluate({reinterpret_cast<const int32_t*>(tokens), sequence_len}, state_in, state_out,
                     logits_out);
  });
}

bool rwkv_eval_sequence_in_chunks(rwkv_context* ctx, const uint32_t* tokens, size_t sequence_len,
                                  size_t chunk_size, const float* state_in, float* state_out,
                                  float* logits_out) {
  // The evaluator's own chunks give the same bits, and are faster than the small ones in common
  // use.
  return Guard(ErrorsOf(ctx), [&] { Require(chunk_size > 0, "the chunk size is 0"); }) &&
         rwkv_eval_sequence(ctx, tokens, sequence_len, state_in, state_out, logits_out);
}

bool rwkv_quantize_model_file(const char* model_file_path_in, const char* model_file_path_out,
                              const char* format_name) {
  return Guard(thread_errors, [&] {
    rwkv::QuantizeFile(&Deref(model_file_path_in, "the input path"),
                       &Deref(model_file_path_out, "the output path"),
                       &Deref(format_name, "the format"), thread_errors.print);
  });
}

const char* rwkv_get_system_info_string() {
  static const std::string text = [] {
    const bool runs = weft_initialize(nullptr) == weft_status_success;
    const std::string_view tier = runs ? weft_get_isa() : "none";
#ifdef __aarch64__
    const bool neon = runs;
#else
    const bool neon = false;
#endif
    const bool avx2 = tier.starts_with("avx");
    return Concat("AVX=", +avx2, " AVX2=", +avx2, " AVX512=", +tier.starts_with("avx512"),
                  " FMA=", +avx2, " NEON=", +neon, " ARM_FMA=", +neon, " F16C=", +avx2,
                  " FP16_VA=0 WASM_SIMD=0 SSE3=", +(runs && !neon), " VSX=0 WEFT_ISA=", tier);
  }();
  return text.c_str();
}
