// The exception that weft.hpp throws. Needs C++17.
#ifndef WEFT_ERROR_HPP_
#define WEFT_ERROR_HPP_

#include <stdexcept>
#include <string>

#include "weft.h"

namespace weft {

class Error : public std::runtime_error {
 public:
  Error(weft_status status, const std::string& message)
      : std::runtime_error(message), status_(status) {}
  weft_status status() const { return status_; }

 private:
  weft_status status_;
};

}  // namespace weft

#endif  // WEFT_ERROR_HPP_
