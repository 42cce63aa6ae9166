// The target for weft.h. It defines a subgraph, and takes a fused and an unfused runtime through a
// few shapes. Every buffer has exactly the size that weft.h asks for.
#include <algorithm>
#include <cstring>

#include "test/fuzz/graph_builder.h"
#include "test/fuzz/target.h"

namespace weft::fuzz {
namespace {

using OwnedRuntime = Owned<weft_runtime_t, weft_delete_runtime>;
using Buffer = std::vector<std::byte>;

constexpr size_t kMaxNodes = 16;
constexpr size_t kMaxRounds = 4;
constexpr size_t kMaxTableEntries = 64;

// Gives an external value its present shape. Others never change theirs.
Operand Reshaped(weft_runtime_t runtime, Operand operand) {
  Dims dims(WEFT_MAX_TENSOR_DIMS);
  size_t rank = 0;
  if (Succeeded(weft_get_external_value_shape(runtime, operand.id, &rank, dims.data()))) {
    dims.resize(rank);
    operand.dims = dims;
  }
  return operand;
}

template <class T>
std::span<T> Elements(Buffer& buffer) {
  return {reinterpret_cast<T*>(buffer.data()), buffer.size() / sizeof(T)};
}

void FillSequences(GraphBuilder& g, std::span<weft_sequence> sequences) {
  auto tokens = static_cast<uint32_t>(g.tokens);
  auto slot = static_cast<uint32_t>(g.Below(2));
  for (weft_sequence& sequence : sequences) {
    const uint32_t length = &sequence == &sequences.back() ? tokens : g.Byte() * tokens / 255;
    sequence = {slot++, g.Byte(), length};
    tokens -= length;
    if (g.Rarely()) {
      *g.OneOf({&sequence.slot, &sequence.position, &sequence.length}) = g.Index(0);
    }
  }
}

// The data of one invoke.
struct Buffers {
  // Returns whether all of them are small.
  bool Fill(GraphBuilder& g, weft_runtime_t runtime, std::span<const Operand> externals) {
    double state_bytes = 1;
    for (const auto& [offset, operand, bytes] : g.state_uses) {
      state_bytes =
          std::max(state_bytes, static_cast<double>(offset) + bytes(Reshaped(runtime, operand)));
    }
    if (state_bytes > kMaxBufferBytes) return false;
    for (const Operand& external : externals) {
      const std::optional<size_t> bytes = Reshaped(runtime, external).Bytes();
      if (!bytes) return false;
      Buffer& buffer = values.emplace_back(g.Data(external.type, *bytes));
      if (external.type == weft_datatype_sequence)
        FillSequences(g, Elements<weft_sequence>(buffer));
      if (external.type != weft_datatype_pointer) continue;
      if (Elements<void*>(buffer).size() > kMaxTableEntries) return false;
      for (size_t i = 0; i < Elements<void*>(buffer).size(); ++i) {
        states.push_back(g.Rarely() ? Buffer() : g.Data(weft_datatype_fp32, state_bytes));
      }
    }
    return true;
  }

  bool Invoke(weft_runtime_t runtime, std::span<const Operand> externals) {
    std::vector<weft_external_value> bindings;
    auto state = states.begin();
    for (size_t i = 0; i < externals.size(); ++i) {
      bindings.push_back({externals[i].id, values[i].data()});
      if (externals[i].type != weft_datatype_pointer) continue;
      for (void*& entry : Elements<void*>(values[i])) entry = (state++)->data();
    }
    return Succeeded(weft_setup_runtime(runtime, bindings.size(), bindings.data())) &&
           Succeeded(weft_invoke_runtime(runtime));
  }

  std::vector<Buffer> values;
  std::vector<Buffer> states;
};

// One NaN is as good as another.
template <class Bits>
bool HaveSameFloats(Buffer& a, Buffer& b, Bits infinity) {
  const auto is_nan = [&](Bits bits) { return (bits & (static_cast<Bits>(-1) >> 1)) > infinity; };
  return std::ranges::equal(Elements<Bits>(a), Elements<Bits>(b),
                            [&](Bits x, Bits y) { return x == y || (is_nan(x) && is_nan(y)); });
}

bool Agree(weft_datatype type, Buffer& a, Buffer& b) {
  if (a == b || type == weft_datatype_pointer) return true;
  if (type == weft_datatype_fp32) return HaveSameFloats<uint32_t>(a, b, 0x7f800000);
  if (type == weft_datatype_fp16) return HaveSameFloats<uint16_t>(a, b, 0x7c00);
  return type == weft_datatype_bf16 && HaveSameFloats<uint16_t>(a, b, 0x7f80);
}

bool InvokeBoth(GraphBuilder& g, std::span<const OwnedRuntime> runtimes,
                std::span<const Operand> externals) {
  weft_runtime_info info{};
  ThrowIfFailed(weft_get_runtime_info(runtimes[1].get(), &info));
  Buffers fused;
  if (info.arena_bytes > 8 * kMaxBufferBytes || !fused.Fill(g, runtimes[1].get(), externals))
    return false;
  Buffers unfused = fused;
  if (!unfused.Invoke(runtimes[1].get(), externals)) return false;
  Check(fused.Invoke(runtimes[0].get(), externals), "fusion refuses nothing");
  for (size_t i = 0; i < externals.size(); ++i) {
    Check(Agree(externals[i].type, fused.values[i], unfused.values[i]), "fusion changes no result");
  }
  return true;
}

// Mostly changes the number of tokens everywhere, and rarely one shape alone.
bool ReshapeBoth(GraphBuilder& g, std::span<const OwnedRuntime> runtimes) {
  const size_t old_tokens = std::exchange(g.tokens, g.Size(7));
  for (Operand& input : g.inputs) {
    const bool is_table =
        input.type == weft_datatype_sequence || input.type == weft_datatype_pointer;
    if (!is_table && !input.dims.empty() && input.dims[0] == old_tokens) input.dims[0] = g.tokens;
    if (g.Rarely()) {
      if (g.Sometimes()) input.dims.resize(g.Below(WEFT_MAX_TENSOR_DIMS + 2), 1);
      for (size_t& extent : input.dims) extent = g.Size(extent);
    }
    for (const OwnedRuntime& runtime : runtimes) {
      Succeeded(weft_reshape_external_value(runtime.get(), input.id, input.dims.size(),
                                            input.dims.data()));
    }
  }
  const bool skipped = g.Rarely();
  return std::ranges::all_of(runtimes, [&](const OwnedRuntime& runtime) {
    if (!skipped) return Succeeded(weft_reshape_runtime(runtime.get()));
    Check(g.inputs.empty() || !Succeeded(weft_setup_runtime(runtime.get(), 0, nullptr)),
          "a setup needs its inputs");
    return false;
  });
}

void Inspect(weft_subgraph_t subgraph, weft_runtime_t runtime) {
  size_t size = 0;
  Succeeded(weft_print_subgraph(subgraph, 0, nullptr, &size));
  Succeeded(weft_print_runtime(runtime, 0, nullptr, &size));
  std::vector<char> text(size);
  Succeeded(weft_print_runtime(runtime, text.size(), text.data(), &size));
  weft_node_info info{};
  for (size_t node = 0; Succeeded(weft_get_node_info(runtime, node, &info));) ++node;
}

bool Run(std::string_view input) {
  GraphBuilder g(input);
  for (size_t nodes = 0, kind = 0; nodes < kMaxNodes && (kind = g.Byte()) != 0; ++nodes) {
    NodeKinds()[kind % NodeKinds().size()](g);
  }
  std::vector<Operand> externals = g.MarkOutputs();
  externals.insert(externals.end(), g.inputs.begin(), g.inputs.end());

  const Workspace workspace =
      g.Sometimes() ? CreateOwned<Workspace>(weft_create_workspace) : nullptr;
  std::vector<OwnedRuntime> runtimes;
  for (const uint32_t flags : {g.Flags(WEFT_FLAG_PROFILE), WEFT_FLAG_NO_FUSION}) {
    weft_runtime_t runtime = nullptr;
    if (!Succeeded(weft_create_runtime_in_workspace(g.subgraph.get(), workspace.get(), nullptr,
                                                    flags, &runtime))) {
      return false;
    }
    runtimes.emplace_back(runtime);
  }
  const bool invoked = InvokeBoth(g, runtimes, externals);
  for (size_t rounds = g.Below(kMaxRounds); rounds > 0; --rounds) {
    if (ReshapeBoth(g, runtimes)) InvokeBoth(g, runtimes, externals);
  }
  if (g.Rarely()) Inspect(g.subgraph.get(), runtimes[0].get());
  return invoked && g.refused_nodes == 0;
}

// One node of each kind, followed by room for more choices.
std::vector<std::string> Seeds() {
  std::vector<std::string> seeds(NodeKinds().size(), std::string(64, '\0'));
  for (size_t i = 0; i < seeds.size(); ++i) seeds[i][2] = static_cast<char>(i + 1);
  return seeds;
}

}  // namespace

const Target kSubgraph = {"subgraph", Run, Seeds};

}  // namespace weft::fuzz
