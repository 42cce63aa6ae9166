// Reads a binary header from front to back, never past the file's end.
#pragma once

#include <bit>
#include <cstddef>
#include <cstring>
#include <string_view>
#include <vector>

#include "src/files/file_error.h"
#include "src/files/file_limits.h"

namespace weft {

static_assert(std::endian::native == std::endian::little, "model files are little-endian");

class ByteReader {
 public:
  explicit ByteReader(std::string_view contents) : contents_(contents) {}

  size_t position() const { return position_; }
  size_t remaining() const { return contents_.size() - position_; }
  std::string_view rest() const { return contents_.substr(position_); }

  std::string_view ReadBytes(size_t count) {
    RequireValid(count <= remaining(), "the file is cut short: a header needs ", count,
                 " bytes at offset ", position_, ", but only ", remaining(), " remain");
    position_ += count;
    return contents_.substr(position_ - count, count);
  }

  template <class Number>
  Number Read() {
    Number number{};
    std::memcpy(&number, ReadBytes(sizeof(number)).data(), sizeof(number));
    return number;
  }

  std::string_view ReadName(size_t length) {
    return ReadBytes(RequireAtMost(length, kMaxNameBytes, "the length of a name"));
  }

  // Reads extents listed innermost first, and returns them outermost first.
  template <class Extent>
  std::vector<size_t> ReadShape(size_t rank) {
    std::vector<size_t> shape(RequireAtMost(rank, kMaxTensorRank, "the rank"));
    for (size_t i = rank; i > 0; --i) shape[i - 1] = Read<Extent>();
    return shape;
  }

 private:
  std::string_view contents_;
  size_t position_ = 0;
};

}  // namespace weft
