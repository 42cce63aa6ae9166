#include "src/models/checkpoint/transforms.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

#include "src/base/error.h"
#include "src/files/printable.h"

namespace weft::models {
namespace {

FileTensor Computed(std::string name, Extents shape, std::function<std::vector<float>()> values) {
  FileTensor tensor = DerivedTensor(std::move(name), weft_datatype_fp32, std::move(shape));
  tensor.compute = [values = std::move(values)](std::span<std::byte> output) {
    std::memcpy(output.data(), values().data(), output.size());
  };
  return tensor;
}

// Writes columns of source [length][stride], `step` apart, as rows [count][length]. A few rows at a
// time share the cache lines that they read.
template <size_t kBytes>
void CopyColumns(const std::byte* source, size_t stride, size_t step, size_t count, size_t length,
                 std::byte* output) {
  constexpr size_t kRowsTogether = 8;
  for (size_t first = 0; first < count; first += kRowsTogether) {
    const size_t end = std::min(count, first + kRowsTogether);
    for (size_t i = 0; i < length; ++i) {
      for (size_t row = first; row < end; ++row) {
        std::memcpy(output + (row * length + i) * kBytes,
                    source + (i * stride + row * step) * kBytes, kBytes);
      }
    }
  }
}

constexpr size_t kMxfp4Values = 32;
constexpr size_t kMxfp4CodeBytes = kMxfp4Values / 2;

// From elements 2j and 2j + 1 in byte j, to elements j and j + 16.
void ReorderCodes(const std::byte* __restrict codes, std::byte* __restrict output) {
  constexpr size_t kHalf = kMxfp4CodeBytes / 2;
  constexpr std::byte kLow{0x0f};
  for (size_t j = 0; j < kHalf; ++j) {
    output[2 * j] = (codes[j] & kLow) | codes[j + kHalf] << 4;
    output[2 * j + 1] = codes[j] >> 4 | (codes[j + kHalf] & ~kLow);
  }
}

}  // namespace

void RejectShape(const FileTensor& tensor, const std::string& needed) {
  std::string extents;
  for (const size_t extent : tensor.shape) extents += Concat(extents.empty() ? "" : ", ", extent);
  Fail(weft_status_invalid_parameter, "tensor ", Quoted(tensor.name), " has the shape [", extents,
       "], but the model needs ", needed);
}

void RequireElements(const FileTensor& tensor, size_t count) {
  if (tensor.ElementCount() != count) RejectShape(tensor, Concat(count, " values"));
}

FileTensor Reshaped(const FileTensor& tensor, Extents shape) {
  FileTensor result = tensor;
  result.shape = std::move(shape);
  RequireElements(tensor, result.ElementCount());
  return result;
}

FileTensor Flattened(const FileTensor& tensor) { return Reshaped(tensor, {tensor.ElementCount()}); }

FileTensor Given(std::string name, std::vector<float> values) {
  const size_t count = values.size();
  return Computed(std::move(name), {count}, [values = std::move(values)] { return values; });
}

FileTensor Mapped(const FileTensor& tensor, float (*function)(float)) {
  return Computed(tensor.name, {tensor.ElementCount()}, [=] {
    std::vector<float> values = ReadFloats(tensor);
    for (float& value : values) value = function(value);
    return values;
  });
}

FileTensor Gathered(const FileTensor& tensor, Extents shape, IndexMap source_of) {
  const size_t count = FileTensor{.shape = shape}.ElementCount();
  return Computed(tensor.name, std::move(shape), [tensor, count, map = std::move(source_of)] {
    const std::vector<float> source = ReadFloats(tensor);
    std::vector<float> values(count);
    for (size_t i = 0; i < count; ++i) values[i] = source.at(map(i));
    return values;
  });
}

FileTensor Stacked(const std::vector<FileTensor>& parts, size_t width) {
  for (const FileTensor& part : parts) RequireElements(part, width);
  return Computed(parts.front().name, {parts.size(), width}, [=] {
    std::vector<float> values;
    for (const FileTensor& part : parts) {
      const std::vector<float> row = ReadFloats(part);
      values.insert(values.end(), row.begin(), row.end());
    }
    return values;
  });
}

Parameter PermutedRows(const FileTensor& matrix, IndexMap source_of) {
  const size_t row_bytes = matrix.BytesAs(matrix.datatype) / matrix.RowCount();
  const auto write = [row_bytes, map = std::move(source_of)](std::span<const Bytes> sources,
                                                             size_t first, size_t count,
                                                             std::byte* output) {
    for (size_t i = 0; i < count; ++i) {
      std::memcpy(output + i * row_bytes, &sources[0][map(first + i) * row_bytes], row_bytes);
    }
  };
  return {{matrix}, matrix.datatype, matrix.shape, write};
}

Parameter Transposed(const FileTensor& matrices, EveryNth rows) {
  Extents shape = matrices.shape;
  const size_t stride = shape.back();
  if (shape.size() < 2 || stride % rows.step != 0) {
    RejectShape(matrices, rows.step == 1 ? "a matrix" : "a matrix with pairs of columns");
  }
  const size_t element_bytes = matrices.BytesAs(matrices.datatype) / matrices.ElementCount();
  Require(element_bytes >= sizeof(uint16_t), "tensor ", Quoted(matrices.name), " has the type ",
          matrices.type_name, ", but the model needs floats");
  const size_t length = shape[shape.size() - 2];
  const size_t height = stride / rows.step;
  shape[shape.size() - 2] = height;
  shape.back() = length;

  const auto copy = element_bytes == sizeof(float) ? CopyColumns<4> : CopyColumns<2>;
  const auto write = [=](std::span<const Bytes> sources, size_t row, size_t count,
                         std::byte* output) {
    for (const size_t end = row + count; row < end;) {
      const size_t run = std::min(end - row, height - row % height);  // Within one matrix.
      const size_t corner = row / height * length * stride + row % height * rows.step + rows.first;
      copy(&sources[0][corner * element_bytes], stride, rows.step, run, length, output);
      output += run * length * element_bytes;
      row += run;
    }
  };
  return {{matrices}, matrices.datatype, std::move(shape), write};
}

Parameter JoinedMxfp4(const FileTensor& codes, const FileTensor& exponents, EveryNth rows) {
  for (const FileTensor* part : {&codes, &exponents}) {
    Require(part->datatype == weft_datatype_uint8, "tensor ", Quoted(part->name), " has the type ",
            part->type_name, ", but the model needs bytes");
  }
  const Extents& shape = exponents.shape;
  if (shape.size() != 3 || shape[1] % rows.step != 0) {
    RejectShape(exponents, "[experts, rows, blocks]");
  }
  RequireElements(codes, exponents.ElementCount() * kMxfp4CodeBytes);

  const size_t blocks = shape[2];
  const auto write = [=](std::span<const Bytes> sources, size_t first, size_t count,
                         std::byte* output) {
    for (size_t row = first; row < first + count; ++row) {
      const size_t start = (row * rows.step + rows.first) * blocks;
      for (size_t block = start; block < start + blocks; ++block, output += 1 + kMxfp4CodeBytes) {
        output[0] = sources[1][block];
        ReorderCodes(&sources[0][block * kMxfp4CodeBytes], output + 1);
      }
    }
  };
  return {{codes, exponents},
          weft_datatype_mxfp4,
          {shape[0], shape[1] / rows.step, blocks * kMxfp4Values},
          write};
}

}  // namespace weft::models
