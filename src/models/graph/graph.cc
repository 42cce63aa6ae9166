#include "src/models/graph/graph.h"

#include <algorithm>
#include <utility>

#include "src/base/error.h"

namespace weft::models {
namespace {

weft_datatype DatatypeOf(External external) {
  if (external == kLogits) return weft_datatype_fp32;
  if (external == kSequences) return weft_datatype_sequence;
  return external == kStates || external >= kPages ? weft_datatype_pointer : weft_datatype_int32;
}

}  // namespace

Value Graph::Use(External external) {
  if (std::exchange(used_[external], true)) return {*this, external};
  const size_t rank = external == kLogits || external >= kPages ? 2 : 1;
  return Define(
      DatatypeOf(external), Dims(rank, 1), nullptr, external,
      external == kLogits ? WEFT_VALUE_FLAG_EXTERNAL_OUTPUT : WEFT_VALUE_FLAG_EXTERNAL_INPUT);
}

State Graph::AddState(size_t floats, float initial_value) {
  state_layout_.runs.push_back({floats, initial_value});
  size_t& size = state_layout_.state_bytes;
  return {Use(kSequences), Use(kStates), std::exchange(size, size + floats * sizeof(float))};
}

State Graph::AddPageBytes(size_t window, size_t bytes) {
  std::vector<PageTable>& tables = state_layout_.page_tables;
  auto table = std::ranges::find(tables, window, &PageTable::window);
  if (table == tables.end()) {
    Require(tables.size() < kMaxPageTables, "the layers have over ", kMaxPageTables, " windows");
    table = tables.insert(table, {static_cast<External>(kPages + tables.size()), window, 0});
  }
  state_layout_.page_bytes += bytes;
  size_t& size = table->page_bytes;
  return {Use(kSequences), Use(table->input), std::exchange(size, size + bytes)};
}

}  // namespace weft::models
