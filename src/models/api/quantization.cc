// weft_llm.h: quantizing a model's file.

#include "src/base/error.h"
#include "src/models/quantizer/quantizer.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

QuantizeOptions OptionsOf(const weft_llm_quantization& quantization, pthreadpool_t pool) {
  const char* tokenizer = quantization.tokenizer_path;
  return {.type = &Deref(quantization.type, "type"),
          .tokenizer_path = tokenizer != nullptr ? tokenizer : "",
          .pool = pool,
          .progress = [&quantization](size_t done, size_t total) {
            if (quantization.progress == nullptr) return;
            if (quantization.progress(quantization.context, done, total) == 0) return;
            Fail(weft_status_cancelled, "the call was cancelled");
          }};
}

weft_llm_quantization_report Summarize(const QuantizeReport& report) {
  weft_llm_quantization_report summary = {.input_bytes = report.input_bytes,
                                          .output_bytes = report.output_bytes};
  for (const weft_llm_weight_share& share : report.shares) summary.parameters += share.parameters;
  report.fallbacks.copy(summary.fallbacks, sizeof(summary.fallbacks) - 1);
  return summary;
}

}  // namespace
}  // namespace weft::models

namespace models = weft::models;
using weft::Deref;

weft_status weft_llm_quantize(const char* input_path, const char* output_path,
                              const weft_llm_quantization* quantization, pthreadpool_t pool,
                              weft_llm_quantization_report* report_out) {
  return weft::Guard([&] {
    const models::QuantizeReport report =
        models::Quantize(&Deref(input_path, "input_path"), &Deref(output_path, "output_path"),
                         models::OptionsOf(Deref(quantization, "quantization"), pool));
    if (report_out != nullptr) *report_out = models::Summarize(report);
  });
}
