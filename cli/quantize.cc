// weft quantize: writes a model with weights of another type.

#include <cstdio>
#include <optional>

#include "cli/commands.h"
#include "cli/interruption.h"
#include "cli/io.h"
#include "cli/loaded_model.h"
#include "cli/terminal/print.h"
#include "cli/terminal/progress_bar.h"

namespace weft::cli {
namespace {

int ShowProgress(void* context, size_t done, size_t total) {
  auto& bar = *static_cast<std::optional<ProgressBar>*>(context);
  if (!bar) bar.emplace("quantizing", total, ProgressBar::kWeights);
  bar->Update(done);
  return Interruption::Happened() ? 1 : 0;
}

weft_llm_quantization_report WriteQuantized(const ModelFlags& model, const std::string& output) {
  const std::string input = FindModel(model.model);
  const std::string tokenizer = FindModel(model.tokenizer);
  const SharedPool pool = CreatePool(model);
  std::optional<ProgressBar> bar;
  const weft_llm_quantization quantization = {model.quantize.c_str(), tokenizer.c_str(),
                                              ShowProgress, &bar};
  weft_llm_quantization_report report{};
  const Interruption interruption;  // So that Ctrl-C leaves no partial file.
  const weft_status status =
      weft_llm_quantize(input.c_str(), output.c_str(), &quantization, pool.get(), &report);
  if (status == weft_status_cancelled) FailInterrupted(output);
  ThrowIfFailed(status);
  return report;
}

}  // namespace

void Quantize(const ModelFlags& model, const QuantizeFlags& flags) {
  const weft_llm_quantization_report report = WriteQuantized(model, flags.output);
  if (*report.fallbacks != '\0') Note(report.fallbacks);
  std::printf(
      "%zu parameters: %.2f MB became %.2f MB, %.2f bits for each\n", report.parameters,
      Megabytes(report.input_bytes), Megabytes(report.output_bytes),
      8 * static_cast<double>(report.output_bytes) / static_cast<double>(report.parameters));
}

}  // namespace weft::cli
