// When the library allocates, and what happens if it cannot.
#include <gtest/gtest.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

#include "src/base/error.h"
#include "test/equivalence/runners.h"

namespace {

std::atomic<size_t> global_news = 0;

}  // namespace

// Out of line, or the compiler sees malloc paired with delete.
[[gnu::noinline]] void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept {
  ++global_news;
  return std::malloc(size);
}
[[gnu::noinline]] void* operator new(size_t size) {
  void* memory = operator new(size, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, size_t /*size*/) noexcept {
  std::free(memory);
}

namespace weft {
namespace {

constexpr weft_status kOutOfMemory = weft_status_out_of_memory;
constexpr size_t kLargestAllocation = size_t{1} << 26;

struct Heap {
  static void* Allocate(void* context, size_t alignment, size_t size) {
    Heap& heap = *static_cast<Heap*>(context);
    void* memory = nullptr;
    if (++heap.calls == heap.failing_call || size > kLargestAllocation ||
        posix_memalign(&memory, alignment, size) != 0) {
      return nullptr;
    }
    ++heap.live;
    heap.bytes += size;
    return std::memset(memory, 0xff, size);  // NaN, for whatever is read before it is written.
  }
  static void Deallocate(void* context, void* memory) {
    --static_cast<Heap*>(context)->live;
    std::free(memory);
  }

  size_t calls = 0;
  size_t failing_call = 0;
  size_t live = 0;
  size_t bytes = 0;  // Of all calls so far.
} heap;

const weft_allocator kAllocator = {&heap, Heap::Allocate, Heap::Deallocate};

struct MemoryTest : testing::Test {
  void SetUp() override { Check(weft_initialize(&kAllocator)); }
  void TearDown() override { EXPECT_EQ(heap.live, 0); }

  Random random;
};

size_t CountAllocations(const auto& action) {
  const size_t before = heap.calls + global_news;
  action();
  return heap.calls + global_news - before;
}

// Runs `action` with its first allocation failing, then its second, and so on until it succeeds.
void FailEachAllocation(const std::function<void()>& action) {
  const size_t live = heap.live;
  for (size_t nth = 1; heap.calls >= heap.failing_call; ++nth) {
    heap.failing_call = heap.calls + nth;
    try {
      action();
      EXPECT_LT(heap.calls, heap.failing_call) << "failure " << nth << " went unreported";
    } catch (const Error& error) {
      EXPECT_TRUE(Rejects(error.status(), "cannot allocate", kOutOfMemory)) << nth;
    }
    EXPECT_EQ(heap.live, live) << "a leak after failure " << nth;
  }
  heap.failing_call = 0;
}

[[noreturn]] void ExitWithUninitializedCalls() {
  const float value = 1;
  float converted = 0;
  OperatorOwner op;
  SubgraphOwner subgraph;
  WeightsOwner weights;
  setenv("WEFT_ISA", "abacus", 1);
  bool all_refused = Rejects(weft_initialize(nullptr), "'abacus'") && weft_get_isa() == nullptr;
  for (const weft_status status :
       {weft_create_softmax(kF32, 0, op.out()), weft_create_rope(kF32, 0, op.out()),
        weft_create_subgraph(1, 0, subgraph.out()),
        weft_pack_weights(kF32, kF32, 1, 1, &value, 0, nullptr, weights.out()),
        weft_convert_values(kF32, kF16, 1, &value, &converted, nullptr)}) {
    all_refused &= static_cast<bool>(Rejects(status, "weft_initialize", weft_status_uninitialized));
  }
  std::exit(all_refused ? 0 : 1);
}

TEST(InitializeDeathTest, CallsAreRefusedUntilItSucceeds) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A new process.
  EXPECT_EXIT(ExitWithUninitializedCalls(), testing::ExitedWithCode(0), "");
}

TEST_F(MemoryTest, TheAllocatorCannotChange) {
  Heap other_heap;
  const weft_allocator other = {&other_heap, Heap::Allocate, Heap::Deallocate};
  EXPECT_TRUE(Rejects(weft_initialize(&other), "another allocator", weft_status_invalid_state));
  Check(weft_initialize(nullptr));
  const GraphBuilder graph;
  EXPECT_GT(heap.live, 0);
  EXPECT_EQ(other_heap.calls, 0);
}

TEST_F(MemoryTest, RunningAndReshapingToSizesSeenAllocateNothing) {
  for (const Case& each : Cases()) {
    SCOPED_TRACE(each.name());
    const Layer layer = each.make(random);
    std::vector<Call> calls;
    for (const size_t rows : {1, 40, 3, 0})
      calls.push_back({.in = layer.draw(random, rows), .pool = Pool(2)});
    GraphRunner runner(GraphBuilder(layer, calls[0].in), Pool(2));
    OperatorOwner op;
    for (Call& call : calls) {
      runner.Reshape(call.in);
      call.out = runner.Invoke(call.in);
      RunOperator(layer, call, op);
    }
    for (Call& call : calls) {
      EXPECT_EQ(CountAllocations([&] { runner.Reshape(call.in); }), 0);
      const Arrays outputs = runner.Setup(call.in);
      EXPECT_EQ(CountAllocations([&] { Check(weft_invoke_runtime(runner.runtime())); }), 0);
      if (!layer.create) continue;
      call.op = op;
      EXPECT_EQ(CountAllocations([&] {
                  Check(layer.reshape(call));
                  Check(layer.setup(call));
                  Check(weft_run_operator(op, call.pool));
                }),
                0);
    }
  }
}

TEST_F(MemoryTest, EachAllocationOfEachOperatorAndNodeMayFail) {
  for (const Case& each : Cases()) {
    SCOPED_TRACE(each.name());
    const Layer layer = each.make(random);
    const Arrays inputs = layer.draw(random, 2);
    const Call call = {inputs, OutputsFor(layer, layer.reference(inputs)), Pool(2)};
    FailEachAllocation([&] { RunOperator(layer, call); });
    FailEachAllocation([&] { GraphRunner(GraphBuilder(layer, inputs), Pool(2)).Invoke(inputs); });
  }
}

// A gated feed-forward block over rows of 32, which has work for every fusion rule.
void DefineBlock(GraphBuilder& graph, const Array& example) {
  Random random;
  const auto project = [&] {
    return FullyConnectedLayer(weft_datatype_q4_0, random.Weights(weft_datatype_q4_0, 32, 32), 32);
  };
  const uint32_t x = graph.Input(example);
  const uint32_t gate =
      graph.AddInternal(project(), {x, graph.Static(RandomArray(random, {32}))})[0];
  const uint32_t up = graph.AddInternal(project(), {x, kNoValue})[0];
  const uint32_t active = graph.AddInternal(UnaryLayer(weft_unary_silu), {gate})[0];
  const uint32_t product = graph.AddInternal(BinaryLayer(weft_binary_multiply), {active, up})[0];
  graph.AddOutput(project(), {product, kNoValue});
}

TEST_F(MemoryTest, EachAllocationOfPackingAndOfAFusedGraphMayFail) {
  const Arrays inputs = {RandomArray(random, {32, 32})};
  FailEachAllocation([&] {
    WeightsOwner weights;
    Check(weft_pack_weights(kF32, weft_datatype_q8_0, 32, 32, inputs[0].data(),
                            WEFT_FLAG_TRANSPOSE_WEIGHTS, Pool(2), weights.out()));
  });
  FailEachAllocation([&] {
    GraphBuilder graph;
    DefineBlock(graph, inputs[0].Slice(0, 1));
    GraphRunner runner(graph, Pool(2));
    runner.Reshape(inputs);
    runner.Invoke(inputs);
  });
}

TEST_F(MemoryTest, SmallerBatchesAllocateNothing) {
  const Array batch = RandomArray(random, {300, 32});
  GraphBuilder graph;
  DefineBlock(graph, batch);
  GraphRunner runner(graph, Pool(3));
  for (size_t rows = 0; rows <= batch.rows(); ++rows) {
    const Arrays inputs = {batch.Slice(0, rows)};
    ASSERT_EQ(CountAllocations([&] { runner.Reshape(inputs); }), 0) << rows;
  }
}

TEST_F(MemoryTest, ARuntimeRecoversFromAShapeThatIsTooLarge) {
  const Arrays inputs = {RandomArray(random, {4, 32})};
  GraphBuilder graph;
  DefineBlock(graph, inputs[0]);
  GraphRunner runner(graph);
  const Arrays expected = runner.Invoke(inputs);
  const size_t dims[] = {kLargestAllocation, 32};
  Check(weft_reshape_external_value(runner.runtime(), 0, 2, dims));
  EXPECT_TRUE(Rejects(weft_reshape_runtime(runner.runtime()), "cannot allocate", kOutOfMemory));
  runner.Reshape(inputs);
  EXPECT_TRUE(Identical(runner.Invoke(inputs), expected));
}

TEST_F(MemoryTest, AnOperatorStaysReadyAfterAShapeThatIsTooLarge) {
  const Layer layer =
      FullyConnectedLayer(weft_datatype_q8_0, random.Weights(weft_datatype_q8_0, 5, 32), 32);
  OperatorOwner op;
  const Call call = {layer.draw(random, 1), {Array(kF32, {1, 5})}};
  const Array expected = RunOperator(layer, call, op)[0].Clone();
  call.out[0].Elements()[0] = 0;
  EXPECT_TRUE(Rejects(weft_reshape_fully_connected(op, kLargestAllocation, nullptr),
                      "cannot allocate", kOutOfMemory));
  Check(weft_run_operator(op, nullptr));
  EXPECT_TRUE(Identical(call.out[0], expected));
}

TEST_F(MemoryTest, WeightsExistOnceAndLiveAsLongAsTheirUsers) {
  constexpr size_t kSize = 2048;
  constexpr weft_datatype kType = weft_datatype_q4_0;
  const EncodedMatrix matrix = random.Weights(kType, kSize, kSize);
  const size_t before = heap.bytes;
  Layer layer = FullyConnectedLayer(kType, matrix, kSize);  // Holds the only handle.
  const Arrays inputs = layer.draw(random, 1);
  const Arrays expected = RunOperator(layer, {inputs, {Array(kF32, {1, kSize})}});
  GraphRunner first(GraphBuilder(layer, inputs));
  GraphRunner second(GraphBuilder(layer, inputs));
  EXPECT_LT(heap.bytes - before, matrix.bytes.size() * 3 / 2);
  layer = {};
  EXPECT_TRUE(Identical(first.Invoke(inputs), expected));
  EXPECT_TRUE(Identical(second.Invoke(inputs), expected));
}

TEST_F(MemoryTest, WeightsCountTheirReferences) {
  const float value = 1;
  weft_weights_t weights = nullptr;
  Check(weft_pack_weights(kF32, kF32, 1, 1, &value, 0, nullptr, &weights));
  const size_t live = heap.live;
  Check(weft_retain_weights(weights));
  Check(weft_release_weights(weights));
  EXPECT_EQ(heap.live, live);
  Check(weft_release_weights(weights));
}

}  // namespace
}  // namespace weft
