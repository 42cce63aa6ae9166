// rwkv.cpp's container: a header, then tensors up to the end of the file, each after its record.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "src/files/atomic_file.h"
#include "src/files/metadata.h"

namespace weft::rwkv_bin {

constexpr uint32_t kMagic = 0x67676d66;
// The versions differ only in their quantized blocks.
constexpr uint32_t kOldVersion = 100;
constexpr uint32_t kVersion = 101;

struct Header {
  uint32_t magic;
  uint32_t version;
  uint32_t n_vocab;
  uint32_t n_embed;
  uint32_t n_layer;
  uint32_t type_id;  // Of most tensors.
};

// These fail on what Weft cannot read.
void CheckVersion(uint32_t version);
std::string_view TypeName(uint32_t id, uint32_t version);

// `dimensions` has the keys that the reader gives. Q4_1_O exists only in the old version, so such a
// file holds no other quantized type.
void WriteHeader(const Metadata& dimensions, std::string_view type_name, AtomicFile& file);
// The tensor's data must follow. `shape` is outermost first.
void WriteRecord(std::string_view name, std::string_view type_name, std::span<const size_t> shape,
                 AtomicFile& file);

}  // namespace weft::rwkv_bin
