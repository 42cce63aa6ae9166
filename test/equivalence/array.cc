#include "test/equivalence/array.h"

#include <functional>
#include <numeric>
#include <utility>

#include "src/operators/tensor.h"
#include "test/support/reference.h"

namespace weft {

size_t CountElements(std::span<const size_t> dims) {
  return std::accumulate(dims.begin(), dims.end(), size_t{1}, std::multiplies());
}

Array::Array(weft_datatype type, Dims dims, size_t padding)
    : type_(type), dims_(std::move(dims)), padding_(padding) {
  const size_t elements = rows() == 0 ? 0 : rows() * stride() - padding;
  memory_ = std::make_shared<Guarded<std::byte>>(elements * ElementBytes(type));
}

Array Array::Of(Dims dims, const std::vector<float>& values, weft_datatype type) {
  Array array(type, std::move(dims));
  EXPECT_EQ(values.size(), array.size());
  if (type == weft_datatype_int32) {
    std::ranges::copy(values, array.As<int32_t>());
  } else if (type == weft_datatype_uint8) {
    std::ranges::copy(values, array.As<uint8_t>());
  } else {
    std::ranges::copy(EncodeMatrix(type, values).bytes, array.As<std::byte>());
  }
  return array;
}

Array Array::Table(Dims dims, Arrays entries) {
  Array table(weft_datatype_pointer, std::move(dims));
  std::ranges::transform(entries, table.As<void*>(), &Array::data);
  table.entries_ = std::move(entries);
  return table;
}

size_t Array::rows() const {
  return dims_.empty() ? 1 : CountElements(std::span(dims_).first(dims_.size() - 1));
}

std::span<std::byte> Array::Bytes() const {
  return {As<std::byte>(), present() ? memory_->size() : 0};
}

std::span<std::byte> Array::RowBytes(size_t row) const {
  return Bytes().subspan(row * stride() * ElementBytes(type_), channels() * ElementBytes(type_));
}

std::vector<float> Array::Floats() const {
  if (type_ == weft_datatype_int32) return {As<int32_t>(), As<int32_t>() + size()};
  if (type_ == weft_datatype_uint8) return {As<uint8_t>(), As<uint8_t>() + size()};
  if (type_ != kF16 && type_ != weft_datatype_bf16) return {Elements().begin(), Elements().end()};
  std::vector<float> values(size());
  std::ranges::transform(Elements<uint16_t>(), values.begin(),
                         type_ == kF16 ? reference::Float16Value : reference::BFloat16Value);
  return values;
}

Array Array::Clone(size_t padding) const {
  if (!present()) return {};
  if (type_ == weft_datatype_pointer) return Table(dims_, weft::Clone(entries_));
  Array clone(type_, dims_, padding);
  for (size_t row = 0; row < rows(); ++row) {
    std::ranges::copy(RowBytes(row), clone.RowBytes(row).begin());
  }
  return clone;
}

Array Array::Slice(size_t first, size_t count) const {
  Array slice(type_, {count, channels()});
  for (size_t row = 0; row < count; ++row) {
    std::ranges::copy(RowBytes(first + row), slice.RowBytes(row).begin());
  }
  return slice;
}

Array RandomArray(Random& random, const Dims& dims, float low, float high, weft_datatype type) {
  return Array::Of(dims, random.Floats(CountElements(dims), low, high), type);
}

Arrays Clone(const Arrays& arrays) {
  Arrays clones;
  for (const Array& array : arrays) clones.push_back(array.Clone());
  return clones;
}

testing::AssertionResult Identical(const Array& actual, const Array& expected) {
  if (actual.type() != expected.type() || actual.dims() != expected.dims() ||
      actual.stride() != expected.stride()) {
    return testing::AssertionFailure()
           << "the type or shape differs: " << testing::PrintToString(actual.dims()) << " against "
           << testing::PrintToString(expected.dims());
  }
  if (actual.type() == weft_datatype_pointer) {
    return Identical(actual.entries(), expected.entries());
  }
  const std::span<std::byte> bytes = actual.Bytes();
  const auto difference = std::ranges::mismatch(bytes, expected.Bytes()).in1;
  if (difference == bytes.end()) return testing::AssertionSuccess();
  return testing::AssertionFailure()
         << "element " << (difference - bytes.begin()) / ElementBytes(actual.type()) << " of "
         << testing::PrintToString(actual.dims()) << " differs";
}

testing::AssertionResult Identical(const Arrays& actual, const Arrays& expected) {
  if (actual.size() != expected.size()) return testing::AssertionFailure() << "the counts differ";
  for (size_t i = 0; i < actual.size(); ++i) {
    if (auto result = Identical(actual[i], expected[i]); !result)
      return result << ", in array " << i;
  }
  return testing::AssertionSuccess();
}

}  // namespace weft
