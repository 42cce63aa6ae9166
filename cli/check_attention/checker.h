// Compares a dump with the stages of Weft's attention kernel.
#pragma once

#include <functional>

#include "cli/check_attention/dump.h"

namespace weft::xqa {

// Goes through the results in order, calling passed(stage, its largest difference) after each.
// Fails with weft_status_file_invalid at the first element that is off, or with
// weft_status_unsupported_parameter at x if that is beyond the range of f16.
void CheckDump(const Dump& dump, double kv_scale, const std::function<void(Stage, double)>& passed);

}  // namespace weft::xqa
