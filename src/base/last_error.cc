#include <array>
#include <cstdio>
#include <new>

#include "src/base/error.h"

namespace weft {
namespace {

// Fixed, so that reporting a lack of memory needs none.
thread_local std::array<char, 1024> last_error;

weft_status Report(weft_status status, const char* message) {
  std::snprintf(last_error.data(), last_error.size(), "%s", message);
  return status;
}

}  // namespace

weft_status ReportCurrentException() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    return Report(error.status(), error.what());
  } catch (const std::bad_alloc&) {
    return Report(weft_status_out_of_memory, "out of memory");
  } catch (const std::exception& error) {
    return Report(weft_status_invalid_state, error.what());
  } catch (...) {
    return Report(weft_status_invalid_state, "a callback threw an exception");
  }
}

}  // namespace weft

const char* weft_last_error() { return weft::last_error.data(); }
