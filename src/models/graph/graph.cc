#include "src/models/graph/graph.h"

#include <algorithm>
#include <utility>

namespace weft::models {
namespace {

weft_datatype DatatypeOf(External input) {
  if (input == kSequences) return weft_datatype_sequence;
  return input == kStates || input >= kPages ? weft_datatype_pointer : weft_datatype_int32;
}

}  // namespace

Graph::Graph(bool precise)
    : subgraph_(CreateOwned<Subgraph>(weft_create_subgraph, kExternalCount, 0)),
      precise_(precise) {}

uint32_t Graph::Input(External input) {
  if (std::exchange(used_[input], true)) return input;
  const auto define = [&](std::initializer_list<size_t> dims) {
    return DefineValue(DatatypeOf(input), dims, nullptr, input, WEFT_VALUE_FLAG_EXTERNAL_INPUT);
  };
  return input >= kPages ? define({1, 1}) : define({1});
}

Value Graph::Constant(std::span<const float> values) {
  return {this, DefineValue(weft_datatype_fp32, {values.size()}, values.data()), values.size()};
}

Value Graph::Internal(size_t width) { return {this, DefineValue(weft_datatype_fp32, {}), width}; }

Value Graph::Logits(size_t width) {
  used_[kLogits] = true;
  DefineValue(weft_datatype_fp32, {}, nullptr, kLogits, WEFT_VALUE_FLAG_EXTERNAL_OUTPUT);
  return {this, kLogits, width};
}

size_t Graph::AddState(size_t floats, float initial_value) {
  state_layout_.runs.push_back({floats, initial_value});
  size_t& size = state_layout_.state_bytes;
  return std::exchange(size, size + floats * sizeof(float));
}

PageTable Graph::AddPageBytes(size_t window, size_t bytes) {
  std::vector<PageTable>& tables = state_layout_.page_tables;
  auto table = std::ranges::find(tables, window, &PageTable::window);
  if (table == tables.end()) {
    Require(tables.size() < kMaxPageTables, "the layers have over ", kMaxPageTables, " windows");
    table = tables.insert(table, {static_cast<External>(kPages + tables.size()), window, 0});
  }
  const PageTable before = *table;
  table->page_bytes += bytes;
  state_layout_.page_bytes += bytes;
  return before;
}

uint32_t Graph::DefineValue(weft_datatype datatype, std::initializer_list<size_t> dims,
                            const void* data, uint32_t external_id, uint32_t flags) const {
  uint32_t id = 0;
  ThrowIfFailed(weft_define_tensor_value(subgraph(), datatype, dims.size(), dims.begin(), data,
                                         external_id, flags, &id));
  return id;
}

}  // namespace weft::models
