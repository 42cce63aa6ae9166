#include "src/rwkv/errors.h"

#include <cstdio>

namespace weft::rwkv {
namespace {

int FlagsOf(weft_status status) {
  switch (status) {
    case weft_status_invalid_parameter:
      return RWKV_ERROR_ARGS;
    case weft_status_out_of_memory:
      return RWKV_ERROR_CTX | RWKV_ERROR_ALLOC;
    case weft_status_not_finite:
      return RWKV_ERROR_MODEL | RWKV_ERROR_DATA;
    default:
      return RWKV_ERROR_GRAPH;
  }
}

}  // namespace

void ReportCurrentException(ErrorState& errors) noexcept {
  int flags = FlagsOf(weft::ReportCurrentException());
  try {
    throw;
  } catch (const FlaggedError& error) {
    flags = error.flags;
  } catch (...) {
  }
  errors.last = static_cast<rwkv_error_flags>(flags);
  if (errors.print) std::fprintf(stderr, "rwkv: %s\n", weft_last_error());
}

}  // namespace weft::rwkv
