// Turns the library's exceptions into the flags and messages of rwkv.h.
#pragma once

#include "rwkv.h"
#include "src/base/error.h"

namespace weft::rwkv {

// What a context, or a thread, knows about errors.
struct ErrorState {
  rwkv_error_flags last = RWKV_ERROR_NONE;
  bool print = false;
};

// A failure whose flags are known.
struct FlaggedError : Error {
  FlaggedError(const Error& cause, int error_flags) : Error(cause), flags(error_flags) {}
  int flags;
};

// Runs `action`, giving these flags to its failure, unless that has some or is a lack of memory.
decltype(auto) WithFlags(int flags, const auto& action) {
  try {
    return action();
  } catch (const FlaggedError&) {
    throw;
  } catch (const Error& error) {
    if (error.status() == weft_status_out_of_memory) throw;
    throw FlaggedError(error, flags);
  }
}

// Records and prints the exception being handled.
void ReportCurrentException(ErrorState& errors) noexcept;

// The body of an entry point. Returns whether it succeeded.
bool Guard(ErrorState& errors, const auto& action) noexcept {
  errors.last = RWKV_ERROR_NONE;
  try {
    action();
    return true;
  } catch (...) {
    ReportCurrentException(errors);
    return false;
  }
}

}  // namespace weft::rwkv
