#include "src/quantization/format.h"

#include <strings.h>

#include <array>
#include <cmath>
#include <cstdint>

#include "src/base/arithmetic.h"
#include "src/base/error.h"
#include "src/base/float16.h"
#include "src/quantization/make_format.h"
#include "src/quantization/nuq.h"
#include "src/quantization/small_blocks.h"
#include "src/quantization/super_blocks.h"
#include "src/quantization/table_blocks.h"

namespace weft {
namespace {

struct SingleFloat {
  static constexpr size_t kValues = 1;

  bool Encode(const float* values) {
    value = *values;
    return true;
  }
  void Decode(float* values) const { *values = value; }

  float value;
};

template <class Half, Half (*kNarrow)(float), uint16_t kInfinity>
struct HalfFloat {
  static constexpr size_t kValues = 1;

  bool Encode(const float* values) {
    value = kNarrow(*values);
    return ((value.bits & kInfinity) != kInfinity) == std::isfinite(*values);
  }
  void Decode(float* values) const { *values = ToFloat(value); }

  Half value;
};

constexpr std::array kFormats = {
    MakeFormat<SingleFloat>(weft_datatype_fp32, "f32"),
    MakeFormat<HalfFloat<Float16, ToFloat16, 0x7c00>>(weft_datatype_fp16, "f16"),
    MakeFormat<HalfFloat<BFloat16, ToBFloat16, 0x7f80>>(weft_datatype_bf16, "bf16"),
    MakeFormat<CenteredBlock<4>>(weft_datatype_q4_0, "q4_0"),
    MakeFormat<OffsetBlock<4>>(weft_datatype_q4_1, "q4_1"),
    MakeFormat<CenteredBlock<5>>(weft_datatype_q5_0, "q5_0"),
    MakeFormat<OffsetBlock<5>>(weft_datatype_q5_1, "q5_1"),
    MakeFormat<ByteBlock>(weft_datatype_q8_0, "q8_0"),
    MakeFormat<Q2KBlock>(weft_datatype_q2_k, "q2_k"),
    MakeFormat<Q3KBlock>(weft_datatype_q3_k, "q3_k"),
    MakeFormat<Q4KBlock>(weft_datatype_q4_k, "q4_k"),
    MakeFormat<Q5KBlock>(weft_datatype_q5_k, "q5_k"),
    MakeFormat<Q6KBlock>(weft_datatype_q6_k, "q6_k"),
    MakeFormat<Iq4NlBlock, Iq4NlBlock::EncodeRow>(weft_datatype_iq4_nl, "iq4_nl"),
    MakeFormat<Iq4XsBlock>(weft_datatype_iq4_xs, "iq4_xs"),
    MakeFormat<Mxfp4Block>(weft_datatype_mxfp4, "mxfp4"),
    Format{weft_datatype_nuq, "nuq", kNuqGroupValues, NuqBlockBytes(kNuqGroupValues), DecodeNuqRow,
           EncodeNuqRow, NuqBlockBytes},
};

bool SameName(std::string_view a, std::string_view b) {
  return a.size() == b.size() && strncasecmp(a.data(), b.data(), a.size()) == 0;
}

[[noreturn]] void FailNotAFormat(const auto&... name) {
  Fail(weft_status_invalid_parameter, name..., " is not a weight type; those are ", FormatNames());
}

}  // namespace

size_t Format::Bytes(size_t count) const {
  Require(count % row_multiple() == 0, count, " values are not a whole number of ", name,
          " blocks, which hold ", block_values);
  const size_t rest = count % block_values;
  return CheckedProduct(count / block_values, block_bytes) +
         (rest > 0 ? short_block_bytes(rest) : 0);
}

std::span<const Format> Formats() { return kFormats; }

std::string FormatNames() {
  std::string names;
  for (const Format& format : kFormats) names += Concat(names.empty() ? "" : ", ", format.name);
  return names;
}

const Format& GetFormat(weft_datatype datatype) {
  for (const Format& format : kFormats) {
    if (format.datatype == datatype) return format;
  }
  FailNotAFormat("the data type ", datatype);
}

const Format& GetFormat(std::string_view name) {
  const bool mixture =
      SameName(name, "q3_k_m") || SameName(name, "q4_k_m") || SameName(name, "q5_k_m");
  for (const Format& format : kFormats) {
    if (SameName(mixture ? name.substr(0, 4) : name, format.name)) return format;
  }
  FailNotAFormat("'", name, "'");
}

}  // namespace weft

void AppendText(std::string& text, weft_datatype datatype) {
  text += weft_get_datatype_name(datatype);
}

const char* weft_get_datatype_name(weft_datatype datatype) {
  for (const weft::Format& format : weft::kFormats) {
    if (format.datatype == datatype) return format.name;
  }
  switch (datatype) {
    case weft_datatype_int8:
      return "int8";
    case weft_datatype_int32:
      return "int32";
    case weft_datatype_sequence:
      return "sequence";
    case weft_datatype_pointer:
      return "pointer";
    case weft_datatype_uint8:
      return "uint8";
    default:
      return "invalid";
  }
}

weft_status weft_find_weight_datatype(const char* name, weft_datatype* datatype_out) {
  return weft::Guard([&] {
    weft::Deref(datatype_out, "datatype_out") =
        weft::GetFormat(&weft::Deref(name, "name")).datatype;
  });
}

weft_status weft_get_datatype_block(weft_datatype datatype, size_t* values_out, size_t* bytes_out) {
  return weft::Guard([&] {
    const weft::Format& format = weft::GetFormat(datatype);
    size_t& values = weft::Deref(values_out, "values_out");
    size_t& bytes = weft::Deref(bytes_out, "bytes_out");
    values = format.block_values;
    bytes = format.block_bytes;
  });
}

weft_status weft_get_row_size(weft_datatype datatype, size_t count, size_t* bytes_out) {
  return weft::Guard(
      [&] { weft::Deref(bytes_out, "bytes_out") = weft::GetFormat(datatype).Bytes(count); });
}
