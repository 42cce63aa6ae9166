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

  // `count` is a row's length. Encoded data may lie at any address.
  void (*decode)(const std::byte* encoded, size_t count, float* values);
  // Returns false if the format cannot hold a value: a finite one that would become infinite or,
  // in a block format, one that is not finite.
  bool (*encode)(const float* values, size_t count, std::byte* encoded);
  // The size of a row's last block, of fewer values than the others. Null if all must be whole.
  size_t (*short_block_bytes)(size_t count) = nullptr;

  bool quantized() const { return block_values > 1; }
  // A row's length is a multiple of this.
  size_t row_multiple() const { return short_block_bytes != nullptr ? 1 : block_values; }
  // Fails unless a row can have `count` values.
  size_t Bytes(size_t count) const;
};

std::span<const Format> Formats();
std::string FormatNames();  // With commas between them.

// These fail with a message that names the weight formats. Names match in either case, and the name
// of a mixture, such as q4_k_m, stands for its main format.
const Format& GetFormat(weft_datatype datatype);
const Format& GetFormat(std::string_view name);

}  // namespace weft

// Makes any data type printable in messages, by weft_get_datatype_name.
void AppendText(std::string& text, weft_datatype datatype);
