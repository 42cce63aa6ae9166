// Attention over a paged cache. A unit of work is one KV head and a block of one sequence's
// tokens; all of its query heads are rows of one small GEMM. A unit goes through its tiles of keys
// in order, merging each tile's sums. With too few units for the threads, as in decoding, tasks
// share out the tiles instead, and a last phase does the same merges.
#include "src/microkernels/attention.h"

#include <algorithm>
#include <cmath>

#include "src/operators/factories.h"
#include "src/operators/operator.h"
#include "src/operators/ragged_op.h"

using namespace weft;

namespace {

constexpr char kName[] = "attention";
constexpr size_t kRowsPerUnit = 96;
constexpr size_t kUnitsPerThread = 4;  // Enough to even out their sizes.
constexpr size_t kMaxHeads = size_t{1} << 16;
constexpr size_t kMaxHeadSize = size_t{1} << 16;

const weft_attention_params& Validated(const weft_attention_params* pointer) {
  const weft_attention_params& params = Deref(pointer, "params");
  Require(params.heads > 0 && params.heads <= kMaxHeads && params.kv_heads > 0 &&
              params.heads % params.kv_heads == 0,
          "attention cannot have ", params.heads, " heads over ", params.kv_heads, " KV heads");
  Require(params.head_size > 0 && params.head_size <= kMaxHeadSize, "the head size cannot be ",
          params.head_size);
  Require(std::isfinite(params.scale), "attention's scale cannot be ", params.scale);
  Require(std::isfinite(params.soft_cap) && params.soft_cap >= 0, "the soft cap cannot be ",
          params.soft_cap);
  const bool scaled = params.cache_type == weft_datatype_int8;
  if (!scaled && params.cache_type != weft_datatype_fp16 &&
      params.cache_type != weft_datatype_fp32) {
    Fail(weft_status_unsupported_parameter, "the cache must be f16, f32 or int8, not ",
         params.cache_type);
  }
  Require(params.cache_scale == 0 ||
              (scaled && std::isnormal(params.cache_scale) && params.cache_scale > 0),
          "the scale of a cache of ", params.cache_type, " cannot be ", params.cache_scale);
  return params;
}

size_t PageBytesPerHead(const weft_attention_params& params) {
  const size_t values = params.head_size + PaddedHeadSize(params.head_size);
  return kTileKeys * (params.cache_type == weft_datatype_int8
                          ? values + 2 * sizeof(float)
                          : values * ElementBytes(params.cache_type));
}

const AttentionKernels::Cache& CacheKernels(weft_datatype type) {
  const AttentionKernels& kernels = ActiveKernels().attention;
  if (type == weft_datatype_int8) return kernels.int8;
  return type == weft_datatype_fp16 ? kernels.f16 : kernels.f32;
}

struct Unit {
  const weft_sequence* sequence;
  size_t kv_head;
  size_t first_token;  // Its row in the batch.
  Range positions;
};

// One worker's scratch, with room for a unit's rows in each part.
struct Workspace {
  OutputRows queries;
  SoftmaxSums tile;
  SoftmaxSums running;
  float* scores;
  float* trace;
  KeyRange* ranges;
};

class Attention : public RaggedOp {
 public:
  Attention(const weft_attention_params& params, bool causal)
      : RaggedOp(kName, params.state_offset),
        params_(params),
        causal_(causal),
        cache_(CacheKernels(params.cache_type)),
        head_bytes_(PageBytesPerHead(params)),
        group_(params.heads / params.kv_heads),
        block_tokens_(DivideRoundUp(kRowsPerUnit, group_)),
        padded_(PaddedHeadSize(params.head_size)) {}

  const weft_attention_params& params() const { return params_; }

  Plan Reshape(const Step& step) const override {
    ReshapeBatch(step, 2, "the query");
    const size_t tokens = Tokens(step).rows();
    const Shape cached = {tokens, params_.kv_heads * params_.head_size};
    step.In(kQuery).RequireFloats({tokens, params_.heads * params_.head_size}, "the query");
    step.In(kKey).RequireFloats(cached, "the key");
    step.In(kValue).RequireFloats(cached, "the value");
    step.In(kSinks).RequireFloatsIfPresent({params_.heads}, "the list of sinks");
    if (tokens == 0) return {};

    const size_t stored_tokens =
        step.threads > 1 ? std::min(tokens, MostTokensToShareTiles(step)) : 0;
    return {
        .tasks = {step.TasksFor(tokens * params_.kv_heads, 4 * cached.elements()),
                  Plan::kCountLater, SharesTiles(step) ? Plan::kCountLater : 0},
        .scratch_bytes = CheckedProduct(step.In(kState).shape.channels(),
                                        SumsBytes(stored_tokens * params_.heads)),
        .worker_scratch_bytes =
            block_tokens_ * group_ *
            (3 * SumsBytes(1) + 3 * kTileKeys * sizeof(float) + sizeof(KeyRange)),
    };
  }

  size_t CountTasks(const Step& step, size_t phase) const override {
    if (!SharesTiles(step)) return CountUnits(step);
    const size_t tiles = CountTiles(step);
    const size_t merge_cycles = tiles * (Tokens(step).rows() * group_ + 2) * padded_;
    return phase == kMerge ? step.TasksFor(Tokens(step).rows() * params_.heads, merge_cycles)
                           : step.TasksFor(tiles, 8 * merge_cycles);
  }

  Work WorkOf(const Step& step) const override {
    Work work = {.bytes = 2 * (step.In(kQuery).DenseBytes() + step.In(kKey).DenseBytes())};
    for (const weft_sequence& sequence : Sequences(step)) {
      if (sequence.length == 0) continue;
      work.bytes += EntriesTouched(sequence).size() * params_.kv_heads * head_bytes_;
      for (size_t i = 0, position = sequence.position; i < sequence.length; ++i, ++position) {
        const size_t keys = EndOfKeysSeenFrom(sequence, position) - FirstKeySeenFrom(position);
        work.operations += 4 * keys * params_.heads * params_.head_size;
      }
    }
    return work;
  }

  void AppendKernels(std::string& text) const override { text += Concat(" ", params_.cache_type); }

  void Run(const Step& step, const Task& task) const override {
    if (task.phase == kAppend) return Append(step, task);
    const Workspace workspace = WorkspaceAt(task.scratch);
    if (!SharesTiles(step)) return AttendInOrder(step, UnitNumber(step, task.index), workspace);
    if (task.phase == kAttend) return AttendToSharedTiles(step, task, workspace);
    MergeSharedTiles(step, task, workspace);
  }

 private:
  enum Input { kQuery = kFirstActivation, kKey, kValue, kSinks };
  enum Phase { kAppend, kAttend, kMerge };

  // ---- Units and tiles ----

  size_t BlocksWanted(const Step& step) const {
    return step.threads > 1 ? DivideRoundUp(kUnitsPerThread * step.threads, params_.kv_heads) : 1;
  }

  // Sharing out tiles takes scratch for every token and page.
  size_t MostTokensToShareTiles(const Step& step) const {
    return std::max<size_t>(BlocksWanted(step), 4);
  }

  bool SharesTiles(const Step& step) const {
    return Tokens(step).rows() <= MostTokensToShareTiles(step) &&
           Sequences(step).size() < BlocksWanted(step);
  }

  // Fewer than would be fastest, if that gives every thread its units.
  size_t BlockTokens(const Step& step) const {
    if (SharesTiles(step)) return block_tokens_;
    return std::clamp<size_t>(Tokens(step).rows() / BlocksWanted(step), 1, block_tokens_);
  }

  size_t UnitsOf(const weft_sequence& sequence, size_t block_tokens) const {
    return DivideRoundUp(sequence.length, block_tokens) * params_.kv_heads;
  }

  size_t CountUnits(const Step& step) const {
    const size_t block = BlockTokens(step);
    size_t units = 0;
    for (const weft_sequence& sequence : Sequences(step)) units += UnitsOf(sequence, block);
    return units;
  }

  // A sequence's last block comes first, since it has the most keys.
  Unit UnitNumber(const Step& step, size_t index) const {
    const weft_sequence* sequence = Sequences(step).data();
    const size_t block = BlockTokens(step);
    size_t row = 0;
    for (; index >= UnitsOf(*sequence, block); ++sequence) {
      index -= UnitsOf(*sequence, block);
      row += sequence->length;
    }
    const size_t end = sequence->length - index / params_.kv_heads * block;
    const size_t begin = end - std::min(end, block);
    return {sequence,
            index % params_.kv_heads,
            row + begin,
            {sequence->position + begin, sequence->position + end}};
  }

  size_t RowsOf(const Unit& unit) const { return unit.positions.size() * group_; }

  size_t FirstKeySeenFrom(size_t position) const {
    return params_.window == 0 || position < params_.window ? 0 : position + 1 - params_.window;
  }

  size_t EndOfKeysSeenFrom(const weft_sequence& sequence, size_t position) const {
    return causal_ ? position + 1 : size_t{sequence.position} + sequence.length;
  }

  Range TilesSeenFrom(const weft_sequence& sequence, Range positions) const {
    return {FirstKeySeenFrom(positions.begin) / kTileKeys,
            DivideRoundUp(EndOfKeysSeenFrom(sequence, positions.end - 1), kTileKeys)};
  }
  Range TilesOf(const Unit& unit) const { return TilesSeenFrom(*unit.sequence, unit.positions); }

  Range EntriesTouched(const weft_sequence& sequence) const override {
    return TilesSeenFrom(sequence,
                         {sequence.position, size_t{sequence.position} + sequence.length});
  }

  // The rows of a unit that see any key of a tile.
  Range RowsSeeing(const Unit& unit, size_t tile) const {
    const size_t begin = std::max(unit.positions.begin, causal_ ? tile * kTileKeys : 0);
    size_t end = unit.positions.end;
    while (FirstKeySeenFrom(end - 1) >= (tile + 1) * kTileKeys) --end;
    return {(begin - unit.positions.begin) * group_, (end - unit.positions.begin) * group_};
  }

  std::byte* PageOf(const Step& step, const weft_sequence& sequence, size_t kv_head,
                    size_t tile) const {
    return StateOf(step, sequence, tile) + kv_head * head_bytes_;
  }

  // ---- Scratch ----

  size_t SumsBytes(size_t rows) const { return rows * (padded_ * sizeof(float) + kCacheLine); }

  SoftmaxSums SumsAt(std::byte* memory, size_t rows) const {
    auto* floats = reinterpret_cast<float*>(memory);
    return {floats + rows * padded_, floats + rows * (padded_ + 1), {floats, padded_}};
  }

  Workspace WorkspaceAt(std::byte* memory) const {
    const size_t rows = block_tokens_ * group_;
    const size_t part = SumsBytes(rows);
    auto* scores = reinterpret_cast<float*>(memory + 3 * part);
    return {SumsAt(memory, rows).outputs,
            SumsAt(memory + part, rows),
            SumsAt(memory + 2 * part, rows),
            scores,
            scores + rows * kTileKeys,
            reinterpret_cast<KeyRange*>(scores + 3 * rows * kTileKeys)};
  }

  // ---- The steps of a unit ----

  void LoadQueries(const Step& step, const Unit& unit, const Workspace& workspace) const {
    for (size_t row = 0; row < RowsOf(unit); ++row) {
      const float* token = step.In(kQuery).Floats()[unit.first_token + row / group_];
      std::copy_n(token + (unit.kv_head * group_ + row % group_) * params_.head_size,
                  params_.head_size, workspace.queries[row]);
    }
  }

  void StartSums(const Step& step, const Unit& unit, const SoftmaxSums& running) const {
    const auto* sinks = step.In(kSinks).As<float>();
    for (size_t row = 0; row < RowsOf(unit); ++row) {
      const size_t head = unit.kv_head * group_ + row % group_;
      running.maxima[row] = sinks != nullptr ? sinks[head] : -INFINITY;
      running.totals[row] = sinks != nullptr ? 1 : 0;
    }
    std::fill_n(running.outputs.data, RowsOf(unit) * padded_, 0.0F);
  }

  void AttendToTile(const Step& step, const Unit& unit, size_t tile, const Workspace& workspace,
                    const SoftmaxSums& sums) const {
    const Range rows = RowsSeeing(unit, tile);
    const size_t first_key = tile * kTileKeys;
    size_t position = unit.positions.begin + rows.begin / group_;
    for (size_t row = rows.begin; row < rows.end; row += group_, ++position) {
      const size_t begin = std::max(FirstKeySeenFrom(position), first_key) - first_key;
      const size_t end =
          std::min(EndOfKeysSeenFrom(*unit.sequence, position) - first_key, kTileKeys);
      std::fill_n(workspace.ranges + row, group_,
                  KeyRange{static_cast<uint32_t>(begin), static_cast<uint32_t>(end)});
    }
    const auto page = [&, last = TilesOf(unit).end - 1](size_t ahead) {
      return PageOf(step, *unit.sequence, unit.kv_head, std::min(tile + ahead, last));
    };
    cache_.attend({.rows = rows.size(),
                   .head_size = params_.head_size,
                   .scale = params_.scale,
                   .soft_cap = params_.soft_cap,
                   .queries = workspace.queries.From(rows.begin),
                   .ranges = workspace.ranges + rows.begin,
                   .page = page(0),
                   .next_pages = {page(1), page(2)},
                   .scores = workspace.scores,
                   .trace = params_.trace != nullptr ? workspace.trace : nullptr},
                  sums.From(rows.begin));
    if (params_.trace == nullptr) return;
    const InputRows halves = {workspace.trace, 2 * kTileKeys};
    Trace(weft_attention_stage_scores, unit, rows, tile, halves, kTileKeys);
    Trace(weft_attention_stage_maxima, unit, rows, tile, {sums.maxima + rows.begin, 1}, 1);
    Trace(weft_attention_stage_probabilities, unit, rows, tile, halves.From(0, kTileKeys),
          kTileKeys);
    Trace(weft_attention_stage_sums, unit, rows, tile, {sums.totals + rows.begin, 1}, 1);
  }

  void MergeTile(const Unit& unit, Range wanted, size_t tile, const SoftmaxSums& sums,
                 const SoftmaxSums& running) const {
    const Range seeing = RowsSeeing(unit, tile);
    const Range rows = {std::max(wanted.begin, seeing.begin), std::min(wanted.end, seeing.end)};
    if (rows.begin >= rows.end) return;
    kernels().attention.merge(rows.size(), params_.head_size, sums.From(rows.begin),
                              running.From(rows.begin));
    if (params_.trace == nullptr) return;
    Trace(weft_attention_stage_accumulator, unit, rows, tile, running.outputs.From(rows.begin),
          params_.head_size);
  }

  void Trace(weft_attention_stage stage, const Unit& unit, Range rows, size_t tile, InputRows data,
             size_t columns) const {
    const weft_attention_trace trace = {
        .stage = stage,
        .slot = unit.sequence->slot,
        .kv_head = unit.kv_head,
        .tile = tile,
        .first_position = unit.positions.begin + rows.begin / group_,
        .rows = rows.size(),
        .columns = columns,
        .stride = data.stride,
        .data = data.data};
    params_.trace(params_.trace_context, &trace);
  }

  void StoreOutput(const Step& step, const Unit& unit, Range rows,
                   const SoftmaxSums& running) const {
    for (size_t token = rows.begin / group_; token * group_ < rows.end; ++token) {
      const Range heads = rows.Within(token * group_, group_);
      float* output = step.Out().Floats()[unit.first_token + token] +
                      (unit.kv_head * group_ + heads.begin) * params_.head_size;
      kernels().attention.normalize(heads.size(), params_.head_size,
                                    running.From(token * group_ + heads.begin),
                                    {output, params_.head_size});
    }
  }

  // ---- Phases ----

  void Append(const Step& step, const Task& task) const {
    const size_t tokens = Tokens(step).rows();
    const Range share = task.Share(params_.kv_heads * tokens);
    for (size_t head = share.begin / tokens; head * tokens < share.end; ++head) {
      const InputRows keys = step.In(kKey).Floats().From(0, head * params_.head_size);
      const InputRows values = step.In(kValue).Floats().From(0, head * params_.head_size);
      ForEachSequence(step, [&](const weft_sequence& sequence, size_t first) {
        const Range mine = share.Within(head * tokens + first, sequence.length);
        for (size_t i = mine.begin; i < mine.end; ++i) {
          const size_t position = sequence.position + i;
          cache_.append(params_.head_size, params_.cache_scale, keys[first + i], values[first + i],
                        position % kTileKeys, PageOf(step, sequence, head, position / kTileKeys));
        }
      });
    }
  }

  void AttendInOrder(const Step& step, const Unit& unit, const Workspace& workspace) const {
    LoadQueries(step, unit, workspace);
    StartSums(step, unit, workspace.running);
    const Range tiles = TilesOf(unit);
    for (size_t tile = tiles.begin; tile < tiles.end; ++tile) {
      AttendToTile(step, unit, tile, workspace, workspace.tile);
      MergeTile(unit, {0, RowsOf(unit)}, tile, workspace.tile, workspace.running);
    }
    StoreOutput(step, unit, {0, RowsOf(unit)}, workspace.running);
  }

  // Calls body(unit, its tiles, sums_of), where sums_of(i) is the scratch of its i-th tile.
  void ForEachSharedUnit(const Step& step, const auto& body) const {
    std::byte* memory = step.scratch;
    for (size_t index = 0, units = CountUnits(step); index < units; ++index) {
      const Unit unit = UnitNumber(step, index);
      const Range tiles = TilesOf(unit);
      const size_t rows = RowsOf(unit);
      body(unit, tiles, [&](size_t i) { return SumsAt(memory + i * SumsBytes(rows), rows); });
      memory += tiles.size() * SumsBytes(rows);
    }
  }

  size_t CountTiles(const Step& step) const {
    size_t count = 0;
    ForEachSharedUnit(step, [&](const Unit&, Range tiles, const auto&) { count += tiles.size(); });
    return count;
  }

  void AttendToSharedTiles(const Step& step, const Task& task, const Workspace& workspace) const {
    const Range share = task.Share(CountTiles(step));
    size_t earlier = 0;
    ForEachSharedUnit(step, [&](const Unit& unit, Range tiles, const auto& sums_of) {
      const Range mine = share.Within(std::exchange(earlier, earlier + tiles.size()), tiles.size());
      if (mine.size() > 0) LoadQueries(step, unit, workspace);
      for (size_t i = mine.begin; i < mine.end; ++i) {
        AttendToTile(step, unit, tiles.begin + i, workspace, sums_of(i));
      }
    });
  }

  void MergeSharedTiles(const Step& step, const Task& task, const Workspace& workspace) const {
    // A trace has whole tokens.
    const Range share = task.ShareInBlocks(Tokens(step).rows() * params_.heads,
                                           params_.trace != nullptr ? group_ : 1);
    size_t earlier = 0;
    ForEachSharedUnit(step, [&](const Unit& unit, Range tiles, const auto& sums_of) {
      const Range rows = share.Within(std::exchange(earlier, earlier + RowsOf(unit)), RowsOf(unit));
      if (rows.size() == 0) return;
      StartSums(step, unit, workspace.running);
      for (size_t i = 0; i < tiles.size(); ++i) {
        MergeTile(unit, rows, tiles.begin + i, sums_of(i), workspace.running);
      }
      StoreOutput(step, unit, rows, workspace.running);
    });
  }

  const weft_attention_params params_;
  const bool causal_;
  const AttentionKernels::Cache& cache_;
  const size_t head_bytes_;
  const size_t group_;  // Query heads per KV head.
  const size_t block_tokens_;
  const size_t padded_;
};

}  // namespace

OpPtr weft::MakeAttention(const weft_attention_params* params, uint32_t flags) {
  RequireFlags(flags, WEFT_FLAG_ATTENTION_UNMASKED);
  const bool causal = flags == 0;
  Require(Validated(params).window == 0 || causal, "unmasked attention cannot have a window");
  return MakeShared<Attention>(*params, causal);
}

weft_status weft_get_attention_page_size(const weft_attention_params* params, size_t* bytes_out) {
  return Guard([&] {
    const size_t head_bytes = PageBytesPerHead(Validated(params));
    Deref(bytes_out, "bytes_out") = params->kv_heads * head_bytes;
  });
}

weft_status weft_create_attention(weft_datatype datatype, const weft_attention_params* params,
                                  uint32_t flags, weft_operator_t* op_out) {
  return CreateOperator(datatype, op_out, [&] { return MakeAttention(params, flags); });
}

weft_status weft_reshape_attention(weft_operator_t op, size_t tokens, size_t num_sequences,
                                   size_t slots, size_t pages_per_slot, pthreadpool_t pool) {
  return Guard([&] {
    const auto& params = static_cast<const Attention&>(Expect(op, kName).op()).params();
    const Tensor cached = op->Activations({tokens, params.kv_heads * params.head_size});
    op->Reshape({SequenceList(num_sequences), StateTable({slots, pages_per_slot}),
                 op->Activations({tokens, params.heads * params.head_size}), cached, cached,
                 FloatTensor({params.heads})},
                pool);
  });
}

weft_status weft_setup_attention(weft_operator_t op, const void* query, const void* key,
                                 const void* value, const float* sinks,
                                 const weft_sequence* sequences, void* const* pages, void* output) {
  return SetupOperator(op, kName, {sequences, pages, query, key, value, Optional(sinks)}, output);
}
