// One record per weight format.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "weft.h"

namespace weft {

struct Format {
  weft_datatype datatype;
  const char* name;
  size_t block_values;
  size_t block_bytes;

  // `count` is a whole number of blocks. Encoded data may lie at any address.
  void (*decode)(const std::byte* encoded, size_t count, float* values);
  // Returns false if the format cannot hold a value: a finite one that would become infinite or,
  // in a block format, one that is not finite.
  bool (*encode)(const float* values, size_t count, std::byte* encoded);

  bool quantized() const { return block_values > 1; }
  // Fails unless `count` is a whole number of blocks.
  size_t Bytes(size_t count) const;
};

std::span<const Format> Formats();

// These fail with a message that names the weight formats. Names match in either case.
const Format& GetFormat(weft_datatype datatype);
const Format& GetFormat(std::string_view name);

}  // namespace weft

// Makes any data type printable in messages, by weft_get_datatype_name.
void AppendText(std::string& text, weft_datatype datatype);
