// Calls Weft's C API from C++: statuses become exceptions, and handles get owners.
#pragma once

#include <memory>
#include <type_traits>

#include "src/base/error.h"
#include "weft.h"

namespace weft {

inline void ThrowIfFailed(weft_status status) {
  if (status != weft_status_success) Fail(status, weft_last_error());
}

template <auto Delete>
struct CallDelete {
  void operator()(auto* handle) const { Delete(handle); }
};

template <class Handle, auto Delete>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, CallDelete<Delete>>;

// Calls a function whose last parameter receives a new handle.
template <class Owner>
Owner CreateOwned(auto create, auto... arguments) {
  typename Owner::pointer handle = nullptr;
  ThrowIfFailed(create(arguments..., &handle));
  return Owner(handle);
}

}  // namespace weft
