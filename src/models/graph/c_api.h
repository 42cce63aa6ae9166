// Calls Weft's C API from C++: statuses become exceptions, and handles get owners.
#pragma once

#include "src/base/error.h"
#include "weft.hpp"
