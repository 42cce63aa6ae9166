// Inside the library a failure is an exception; Guard turns it into a status at the C boundary.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <type_traits>

#include "src/base/shared_state.h"
#include "weft.h"
#include "weft_error.hpp"

namespace weft {

// Overload AppendText to make a type printable in messages.
inline void AppendText(std::string& text, std::string_view part) { text += part; }
void AppendText(std::string& text, double number);
void AppendText(std::string& text, std::integral auto number) { text += std::to_string(number); }

std::string Concat(const auto&... parts) {
  std::string text;
  (AppendText(text, parts), ...);
  return text;
}

template <class... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void Throw(weft_status status, Parts... parts) {
  throw Error(status, Concat(parts...));
}

// Literals become pointers, so that messages of any length share their code.
template <class... Parts>
[[noreturn]] void Fail(weft_status status, const Parts&... parts) {
  Throw<std::conditional_t<std::is_array_v<Parts>, const char*, const Parts&>...>(status, parts...);
}

// Fails with weft_status_invalid_parameter. The message is built only on failure.
void Require(bool condition, const auto&... parts) {
  if (!condition) Fail(weft_status_invalid_parameter, parts...);
}

template <class T>
T& Deref(T* pointer, const char* name) {
  if (pointer == nullptr) Fail(weft_status_invalid_parameter, name, " is null");
  return *pointer;
}

// Runs `action`, putting `context` and a colon before the message of its failure.
decltype(auto) WithContext(const auto& action, const auto&... context) {
  try {
    return action();
  } catch (const Error& error) {
    Fail(error.status(), context..., ": ", error.what());
  }
}

// Records the exception being handled as this thread's last error.
weft_status ReportCurrentException() noexcept WEFT_SHARED_STATE(report_exception);

weft_status Guard(const auto& action) noexcept {
  try {
    action();
    return weft_status_success;
  } catch (...) {
    return ReportCurrentException();
  }
}

}  // namespace weft
