// weft check-attention: compares a folder of attention's stages with the kernel's, or writes one.

#include <cstdio>

#include "cli/check_attention/checker.h"
#include "cli/check_attention/kernel.h"
#include "cli/commands.h"
#include "cli/io.h"

namespace weft::cli {

void CheckAttention(const CheckAttentionFlags& flags) {
  if (!(flags.kv_scale >= 1e-6 && flags.kv_scale <= 1e6)) {
    throw UsageError("--kv-scale must be from 1e-6 to 1e6");
  }
  if (!flags.write.empty()) {
    const xqa::Dump inputs = xqa::ReadDump(flags.folder, xqa::kInputs);
    return xqa::WriteDump(xqa::RunKernel(inputs, flags.kv_scale), flags.write);
  }
  const auto print = [](xqa::Stage stage, double difference) {
    std::printf("%-12s ok, within %.1e\n", xqa::NameOf(stage), difference);
    FlushOutput();  // Before a later stage's failure reaches stderr.
  };
  xqa::CheckDump(xqa::ReadDump(flags.folder, xqa::kAllStages), flags.kv_scale, print);
}

}  // namespace weft::cli
