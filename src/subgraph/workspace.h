// The arena that runtimes which never run at once can share.
#pragma once

#include <memory>

#include "src/base/memory.h"

// The caller's reference.
struct weft_workspace : weft::Allocated {  // NOLINT(readability-identifier-naming): the C name
  const std::shared_ptr<weft::Buffer> arena = weft::MakeShared<weft::Buffer>();
};
