#include "test/fuzz/graph_builder.h"

#include <algorithm>
#include <cstring>

namespace weft::fuzz {
namespace {

constexpr uint32_t kMaxInputs = 48;

size_t ElementBytes(weft_datatype type) {
  if (type == weft_datatype_sequence) return sizeof(weft_sequence);
  if (type == weft_datatype_pointer) return sizeof(void*);
  if (type == weft_datatype_fp16 || type == weft_datatype_bf16) return 2;
  return type == weft_datatype_uint8 ? 1 : 4;
}

bool Serves(weft_datatype type, weft_datatype wanted) {
  return type == wanted || (type == weft_datatype_fp16 && wanted == weft_datatype_fp32);
}

}  // namespace

std::optional<size_t> Operand::Bytes() const {
  auto bytes = static_cast<double>(ElementBytes(type));
  for (const size_t extent : dims) bytes *= static_cast<double>(extent);
  return bytes <= kMaxBufferBytes ? std::optional<size_t>(bytes) : std::nullopt;
}

GraphBuilder::GraphBuilder(std::string_view input)
    : Choices(input),
      subgraph(CreateOwned<decltype(subgraph)>(weft_create_subgraph, kMaxInputs, 0U)),
      tokens(Size(3)),
      sequences(1 + Below(3)) {}

Operand GraphBuilder::Input(const Dims& dims, weft_datatype type) {
  const uint8_t choice = Byte();
  const auto latest = std::find_if(values_.rbegin(), values_.rend(), [&](const Operand& value) {
    return value.dims.size() == dims.size() && Serves(value.type, type);
  });
  if (choice < 128 && latest != values_.rend()) return *latest;
  if (choice >= 128 && choice < 192) return AnyValue();
  Operand fresh = {.type = Varied(type), .dims = dims};
  if (choice >= 224) fresh.dims.insert(fresh.dims.begin(), Below(6), 2);
  if (choice >= 250) fresh.dims.resize(Below(2));
  for (size_t& extent : fresh.dims) extent = Size(extent);
  return Define(fresh);
}

uint32_t GraphBuilder::Like(const Dims& dims, weft_datatype type) {
  const uint8_t choice = Byte();
  if (choice == 255)
    return OneOf<uint32_t>({WEFT_INVALID_VALUE_ID, 1000, kMaxInputs - 1, kMaxInputs});
  if (choice >= 240) return Input(dims, type).id;
  std::vector<uint32_t> fitting;
  for (const Operand& value : values_) {
    if (value.dims == dims && Serves(value.type, type)) fitting.push_back(value.id);
  }
  if (choice < 160 && !fitting.empty()) return fitting[choice % fitting.size()];
  return Define({.type = Varied(type), .dims = dims}).id;
}

uint32_t GraphBuilder::Optional(const Dims& dims) {
  return Sometimes() ? WEFT_INVALID_VALUE_ID : Like(dims);
}

uint32_t GraphBuilder::Output(weft_datatype type) {
  if (Byte() == 255) return AnyValue().id;
  uint32_t id = WEFT_INVALID_VALUE_ID;
  if (Succeeded(weft_define_tensor_value(subgraph.get(), Varied(type), 0, nullptr, nullptr,
                                         WEFT_INVALID_VALUE_ID, 0, &id))) {
    pending_.push_back(id);
  }
  return id;
}

weft_datatype GraphBuilder::WeightType() {
  const uint8_t choice = Byte();
  if (choice < 96) return static_cast<weft_datatype>(weft_datatype_fp32 + choice % 3);
  return static_cast<weft_datatype>(choice < 250 ? weft_datatype_q4_0 + choice % 14 : Below(64));
}

Weights GraphBuilder::Pack(weft_datatype type, size_t outputs, size_t inputs_per_row) {
  size_t row_bytes = 0;
  if (!Succeeded(weft_get_row_size(type, inputs_per_row, &row_bytes))) return nullptr;
  const auto bytes = Operand{.type = weft_datatype_uint8, .dims = {outputs, row_bytes}}.Bytes();
  if (!bytes) return nullptr;
  weft_weights_t weights = nullptr;
  const uint32_t flags = Rarely() ? WEFT_FLAG_TRANSPOSE_WEIGHTS : 0;
  Succeeded(weft_pack_weights(type, Rarely() ? WeightType() : type, outputs, inputs_per_row,
                              Data(type, *bytes).data(), flags, nullptr, &weights));
  return Weights(weights);
}

size_t GraphBuilder::UseState(const Operand& operand, std::function<double(const Operand&)> bytes) {
  // Only an external value tells its shape after a reshape.
  MarkOutput(operand);
  const size_t offset = Size(0) * (Rarely() ? 1 : 4);
  return state_uses.emplace_back(StateUse{offset, operand, std::move(bytes)}).offset;
}

std::vector<Operand> GraphBuilder::MarkOutputs() {
  for (const Operand& value : values_) {
    if (&value == &values_.back() || Sometimes()) MarkOutput(value);
  }
  return outputs_;
}

std::vector<std::byte> GraphBuilder::Data(weft_datatype type, size_t bytes) {
  const bool wild = Rarely();
  std::vector<std::byte> data(bytes);
  for (size_t i = 0; i < bytes; i += sizeof(uint64_t)) {
    uint64_t bits = random_.Bits();
    if (!wild && type == weft_datatype_int32) {
      bits &= 0x0000'0001'0000'0001;
    } else if (!wild) {
      bits = (bits & 0x8383'8383'8383'8383) | 0x3c3c'3c3c'3c3c'3c3c;
    }
    std::memcpy(&data[i], &bits, std::min(sizeof(bits), bytes - i));
  }
  return data;
}

Operand GraphBuilder::Define(Operand operand) {
  const std::optional<size_t> bytes = operand.Bytes();
  const bool is_table =
      operand.type == weft_datatype_sequence || operand.type == weft_datatype_pointer;
  const bool is_static = Sometimes() && bytes.value_or(0) > 0 && !is_table;
  const std::vector<std::byte> data = Data(operand.type, is_static ? *bytes : 0);
  if (Succeeded(weft_define_tensor_value(
          subgraph.get(), operand.type, operand.dims.size(), operand.dims.data(),
          is_static ? data.data() : nullptr, is_static ? WEFT_INVALID_VALUE_ID : inputs.size(),
          is_static ? 0 : WEFT_VALUE_FLAG_EXTERNAL_INPUT, &operand.id))) {
    values_.push_back(operand);
    if (!is_static) inputs.push_back(operand);
  }
  return operand;
}

Operand GraphBuilder::AnyValue() {
  return values_.empty() ? Operand()
                         : values_.rbegin()[static_cast<ptrdiff_t>(Below(values_.size()))];
}

weft_datatype GraphBuilder::Varied(weft_datatype type) {
  const uint8_t choice = Byte();
  if (choice >= 246) return static_cast<weft_datatype>(choice - 246);
  return choice >= 208 && type == weft_datatype_fp32 ? weft_datatype_fp16 : type;
}

void GraphBuilder::MarkOutput(const Operand& value) {
  if (std::ranges::count(outputs_, value.id, &Operand::id) == 0 &&
      Succeeded(weft_mark_external_output(subgraph.get(), value.id))) {
    outputs_.push_back(value);
  }
}

void GraphBuilder::KeepOutputs() {
  for (const uint32_t id : pending_) {
    Operand output = {.id = id, .dims = Dims(WEFT_MAX_TENSOR_DIMS)};
    size_t rank = 0;
    ThrowIfFailed(weft_get_value_info(subgraph.get(), id, &output.type, &rank, output.dims.data()));
    output.dims.resize(rank);
    values_.push_back(std::move(output));
  }
}

}  // namespace weft::fuzz
