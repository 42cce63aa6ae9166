#include <algorithm>

#include "test/equivalence/layer.h"
#include "test/equivalence/runners.h"

namespace weft {
namespace {

using reference::Input;

constexpr size_t kSlots = 5;

const weft_sequence* Sequences(const Call& c) { return c.in[kSequenceList].As<weft_sequence>(); }
void* const* State(const Call& c) { return c.in[kStateTable].As<void*>(); }
size_t NumSequences(const Call& c) { return c.in[kSequenceList].size(); }
size_t Slots(const Call& c) { return c.in[kStateTable].dims()[0]; }

// Cuts `tokens` into sequences, some maybe empty, in slots of any order.
std::vector<weft_sequence> DrawSequences(Random& random, size_t tokens) {
  std::vector<weft_sequence> sequences(random.Integer(1, kSlots - 1));
  const size_t first_slot = random.Bits() % kSlots;
  const size_t slot_step = random.Integer(1, kSlots - 1);
  for (size_t i = 0; i < sequences.size(); ++i) {
    const size_t length = i + 1 == sequences.size() ? tokens : random.Integer(0, tokens);
    sequences[i] = {static_cast<uint32_t>((first_slot + i * slot_step) % kSlots),
                    static_cast<uint32_t>(random.Bits() % 4 == 0 ? 0 : random.Integer(1, 270)),
                    static_cast<uint32_t>(length)};
    tokens -= length;
  }
  return sequences;
}

// Sequences, and a table with state for those that have tokens.
Arrays DrawState(Random& random, size_t offset, size_t state_floats, size_t tokens) {
  const std::vector<weft_sequence> sequences = DrawSequences(random, tokens);
  Arrays state(kSlots);
  for (const weft_sequence& sequence : sequences) {
    if (sequence.length == 0) continue;
    state[sequence.slot] = RandomArray(random, {offset / sizeof(float) + state_floats}, 0.1F, 1);
  }
  return {SequenceArray(sequences), Array::Table({kSlots}, state)};
}

// The same, and then `rest`.
Arrays DrawBatch(Random& random, size_t offset, size_t state_floats, const Arrays& rest) {
  Arrays inputs = DrawState(random, offset, state_floats, rest[0].rows());
  inputs.insert(inputs.end(), rest.begin(), rest.end());
  return inputs;
}

// Calls step(rows, state) for each sequence, where rows[i] is the sequence's part of input i.
Expected Recur(const Arrays& in, size_t offset,
               const std::function<Doubles(const std::vector<Input>&, Doubles&)>& step) {
  const Dims& dims = in[kFirstTokenInput].dims();
  std::vector<Doubles> slots;
  for (const Array& entry : in[kStateTable].entries())
    slots.push_back(reference::Widen(entry.Elements()));
  Doubles output;
  for (const weft_sequence& sequence : in[kSequenceList].Elements<weft_sequence>()) {
    if (sequence.length == 0) continue;
    std::vector<Input> rows(in.size());
    for (size_t i = kFirstTokenInput; i < in.size(); ++i) {
      rows[i] = in[i].Elements();
      if (in[i].dims() == dims) rows[i] = rows[i].subspan(output.size(), sequence.length * dims[1]);
    }
    const auto own = slots[sequence.slot].begin() + offset / sizeof(float);
    Doubles state(own, slots[sequence.slot].end());
    const Doubles part = step(rows, state);
    output.insert(output.end(), part.begin(), part.end());
    std::ranges::copy(state, own);
  }
  Expected expected = {{{dims, output}}};
  for (const Doubles& slot : slots)
    expected.state.insert(expected.state.end(), slot.begin(), slot.end());
  return expected;
}

// Calls body(the sequence's number, its state) on a copy of the state, and returns all of that.
Doubles VisitState(const Arrays& in, size_t offset,
                   const std::function<void(size_t, std::span<float>)>& body) {
  const Arrays slots = Clone(in[kStateTable].entries());
  for (size_t i = 0; i < in[kSequenceList].size(); ++i) {
    const weft_sequence& sequence = in[kSequenceList].As<weft_sequence>()[i];
    if (sequence.length > 0)
      body(i, slots[sequence.slot].Elements().subspan(offset / sizeof(float)));
  }
  Doubles all;
  for (const Array& slot : slots)
    all.insert(all.end(), slot.Elements().begin(), slot.Elements().end());
  return all;
}

// Makes null every page that the batch has no need of.
Array KeepNeededPages(const Array& pages, const std::vector<weft_sequence>& sequences,
                      size_t window) {
  Arrays kept(pages.size());
  for (const weft_sequence& sequence : sequences) {
    if (sequence.length == 0) continue;
    const size_t seen = sequence.position + 1;
    const size_t first = window == 0 ? 0 : seen - std::min(seen, window);
    for (size_t position = first; position < sequence.position + sequence.length; ++position) {
      const size_t entry = sequence.slot * pages.channels() + position / WEFT_PAGE_POSITIONS;
      kept[entry] = pages.entries()[entry];
    }
  }
  return Array::Table(pages.dims(), kept);
}

Arrays DrawAttention(Random& random, const weft_attention_params& params, bool sinks,
                     size_t tokens) {
  const std::vector<weft_sequence> sequences = DrawSequences(random, tokens);
  std::vector<weft_sequence> pasts;
  size_t past_tokens = 0;
  size_t last_page = 0;
  for (const weft_sequence& sequence : sequences) {
    pasts.push_back({sequence.slot, 0, sequence.position});
    past_tokens += sequence.position;
    last_page =
        std::max<size_t>(last_page, (sequence.position + sequence.length) / WEFT_PAGE_POSITIONS);
  }
  const size_t width = params.kv_heads * params.head_size;
  const auto draw_heads = [&](size_t rows) {
    return Array::Of({rows, width}, reference::AvoidCacheTies(params, random.Floats(rows * width)));
  };
  const Array past_keys = draw_heads(past_tokens);
  const Array past_values = draw_heads(past_tokens);
  const Array pages = FreshPages(params, kSlots, last_page + 1);

  weft_attention_params appending = params;  // The least work that fills the same pages.
  appending.heads = params.kv_heads;
  appending.window = 1;
  RunOperator(AttentionLayer(appending, false),
              {{SequenceArray(pasts), pages, past_keys, past_keys, past_values, {}},
               {Array(kF32, past_keys.dims())}});

  return {SequenceArray(sequences),
          KeepNeededPages(pages, sequences, params.window),
          RandomArray(random, {tokens, params.heads * params.head_size}, -4, 4),
          draw_heads(tokens),
          draw_heads(tokens),
          sinks ? RandomArray(random, {params.heads}, -2, 4) : Array(),
          past_keys,
          past_values};
}

Expected ReferenceAttention(const weft_attention_params& params, uint32_t flags, const Arrays& in) {
  Doubles output;
  for (const AttendedSequence& each : AttendedSequences(in)) {
    const Doubles part = reference::Attention(params, each.queries, each.keys, each.values,
                                              in[kSinks].Elements(), flags);
    output.insert(output.end(), part.begin(), part.end());
  }
  return {{{in[kQuery].dims(), output}}};
}

}  // namespace

std::vector<AttendedSequence> AttendedSequences(const Arrays& inputs) {
  std::vector<AttendedSequence> parts;
  size_t past_row = 0;
  size_t row = 0;
  for (const weft_sequence& sequence : inputs[kSequenceList].Elements<weft_sequence>()) {
    const auto present = [&](size_t input) {
      return inputs[input].Slice(row, sequence.length).Floats();
    };
    const auto all = [&](size_t past_input, size_t input) {
      std::vector<float> values = inputs[past_input].Slice(past_row, sequence.position).Floats();
      for (const float value : present(input)) values.push_back(value);
      return values;
    };
    parts.push_back({sequence, present(kQuery), all(kPastKeys, kKey), all(kPastValues, kValue)});
    past_row += sequence.position;
    row += sequence.length;
  }
  return parts;
}

Array SequenceArray(const std::vector<weft_sequence>& sequences) {
  return Array::List(weft_datatype_sequence, sequences);
}

Array FreshPages(const weft_attention_params& params, size_t slots, size_t pages_per_slot) {
  size_t bytes = 0;
  Check(weft_get_attention_page_size(&params, &bytes));
  Arrays pages(slots * pages_per_slot);
  for (Array& page : pages) page = Array(kF32, {(params.state_offset + bytes) / sizeof(float)});
  return Array::Table({slots, pages_per_slot}, pages);
}

Layer StateReadLayer(size_t channels, size_t state_offset) {
  Layer layer = {.tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) {
    return DrawState(random, state_offset, channels, rows);
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    Doubles output(in[kSequenceList].size() * channels);
    const Doubles state = VisitState(in, state_offset, [&](size_t i, std::span<float> own) {
      std::ranges::copy(own, &output[i * channels]);
    });
    return {{{{in[kSequenceList].size(), channels}, output}}, state};
  };
  layer.create = [=](Call& c) {
    return weft_create_state_read(c.type, channels, state_offset, 0, &c.op);
  };
  layer.reshape = [](const Call& c) {
    return weft_reshape_state_read(c.op, NumSequences(c), Slots(c), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_state_read(c.op, Sequences(c), State(c), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_state_read(d.subgraph, channels, state_offset, d.in[0], d.in[1], d.out[0],
                                  0);
  };
  return layer;
}

Layer StateWriteLayer(size_t state_offset) {
  Layer layer = {.num_outputs = 0, .tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) {
    const size_t channels = random.Integer(1, 5000);
    Arrays inputs = DrawState(random, state_offset, channels, rows);
    inputs.push_back(RandomArray(random, {inputs[kSequenceList].size(), channels}));
    return inputs;
  };
  layer.reference = [=](const Arrays& in) -> Expected {
    return {.state = VisitState(in, state_offset, [&](size_t i, std::span<float> own) {
              std::copy_n(in[2].As<float>() + i * own.size(), own.size(), own.begin());
            })};
  };
  layer.create = [=](Call& c) { return weft_create_state_write(c.type, state_offset, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_state_write(c.op, c.in[2].channels(), NumSequences(c), Slots(c), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_state_write(c.op, c.in[2].data(), Sequences(c), State(c));
  };
  layer.define = [=](const Definition& d) {
    return weft_define_state_write(d.subgraph, state_offset, d.in[2], d.in[0], d.in[1], 0);
  };
  return layer;
}

Layer CausalConvolutionLayer(size_t taps, bool biased, size_t state_offset) {
  Layer layer = {.parameters = {3, 4}};
  layer.draw = [=](Random& random, size_t rows) {
    const size_t channels = random.Integer(1, 400);
    return DrawBatch(random, state_offset, (taps - 1) * channels,
                     {RandomArray(random, {rows, channels}), RandomArray(random, {taps, channels}),
                      biased ? RandomArray(random, {channels}) : Array()});
  };
  layer.reference = [=](const Arrays& in) {
    const size_t channels = in[2].channels();
    return Recur(in, state_offset, [&](const std::vector<Input>& rows, Doubles& state) {
      state.insert(state.end(), rows[2].begin(), rows[2].end());
      Doubles output(rows[2].size());
      for (size_t i = 0; i < output.size(); ++i) {
        if (biased) output[i] = rows[4][i % channels];
        for (size_t j = 0; j < taps * channels; j += channels) {
          output[i] += in[3].As<float>()[j + i % channels] * state[i + j];
        }
      }
      state.erase(state.begin(), state.begin() + output.size());
      return output;
    });
  };
  layer.create = [=](Call& c) {
    return weft_create_causal_convolution(c.type, state_offset, 0, &c.op);
  };
  layer.reshape = [=](const Call& c) {
    return weft_reshape_causal_convolution(c.op, c.in[2].rows(), c.in[2].channels(), taps,
                                           NumSequences(c), Slots(c), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_causal_convolution(c.op, c.in[2].data(), c.in[3].As<float>(),
                                         c.in[4].As<float>(), Sequences(c), State(c),
                                         c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_causal_convolution(d.subgraph, state_offset, d.in[2], d.in[3], d.in[4],
                                          d.in[0], d.in[1], d.out[0], 0);
  };
  return layer;
}

Layer LinearScanLayer(size_t state_offset) {
  Layer layer;
  layer.draw = [=](Random& random, size_t rows) {
    const Dims dims = {rows, random.Integer(1, 400)};
    return DrawBatch(random, state_offset, dims[1],
                     {RandomArray(random, dims), RandomArray(random, dims)});
  };
  layer.reference = [=](const Arrays& in) {
    return Recur(in, state_offset, [](const std::vector<Input>& rows, Doubles& state) {
      Doubles output;
      for (size_t i = 0; i < rows[2].size(); ++i) {
        double& h = state[i % state.size()];
        output.push_back(h = rows[3][i] * h + rows[2][i]);
      }
      return output;
    });
  };
  layer.create = [=](Call& c) { return weft_create_linear_scan(c.type, state_offset, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_linear_scan(c.op, c.in[2].rows(), c.in[2].channels(), NumSequences(c),
                                    Slots(c), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_linear_scan(c.op, c.in[2].data(), c.in[3].data(), Sequences(c), State(c),
                                  c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_linear_scan(d.subgraph, state_offset, d.in[2], d.in[3], d.in[0], d.in[1],
                                   d.out[0], 0);
  };
  return layer;
}

Layer TokenShiftLayer(size_t state_offset) {
  Layer layer = {.tolerance = 0};
  layer.draw = [=](Random& random, size_t rows) {
    const size_t channels = random.Integer(1, 300);
    return DrawBatch(random, state_offset, channels, {RandomArray(random, {rows, channels})});
  };
  layer.reference = [=](const Arrays& in) {
    return Recur(in, state_offset, [](const std::vector<Input>& rows, Doubles& state) {
      Doubles output = state;
      output.insert(output.end(), rows[2].begin(), rows[2].end() - state.size());
      state = reference::Widen(rows[2].last(state.size()));
      return output;
    });
  };
  layer.create = [=](Call& c) { return weft_create_token_shift(c.type, state_offset, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_token_shift(c.op, c.in[2].rows(), c.in[2].channels(), NumSequences(c),
                                    Slots(c), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_token_shift(c.op, c.in[2].data(), Sequences(c), State(c), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_token_shift(d.subgraph, state_offset, d.in[2], d.in[0], d.in[1], d.out[0],
                                   0);
  };
  return layer;
}

Layer Wkv4Layer(size_t state_offset) {
  Layer layer = {.parameters = {4, 5}, .tolerance = 2e-5};
  layer.draw = [=](Random& random, size_t rows) {
    const size_t channels = random.Integer(1, 400);
    return DrawBatch(
        random, state_offset, 3 * channels,
        {RandomArray(random, {rows, channels}, -3, 3), RandomArray(random, {rows, channels}),
         RandomArray(random, {channels}, -2, -0.1F), RandomArray(random, {channels})});
  };
  layer.reference = [=](const Arrays& in) {
    return Recur(in, state_offset, [&](const std::vector<Input>& rows, Doubles& state) {
      return reference::Wkv4({.channels = in[2].channels(),
                              .key = rows[2],
                              .value = rows[3],
                              .decay = rows[4],
                              .bonus = rows[5]},
                             state);
    });
  };
  layer.create = [=](Call& c) { return weft_create_wkv4(c.type, state_offset, 0, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_wkv4(c.op, c.in[2].rows(), c.in[2].channels(), NumSequences(c), Slots(c),
                             c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_wkv4(c.op, c.in[2].data(), c.in[3].data(), c.in[4].As<float>(),
                           c.in[5].As<float>(), Sequences(c), State(c), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_wkv4(d.subgraph, state_offset, d.in[2], d.in[3], d.in[4], d.in[5], d.in[0],
                            d.in[1], d.out[0], 0);
  };
  return layer;
}

Layer Wkv6Layer(size_t head_size, size_t state_offset) {
  Layer layer = {.parameters = {6}, .tolerance = 2e-5};
  layer.draw = [=](Random& random, size_t rows) {
    const size_t channels = head_size * random.Integer(1, 4);
    const Dims dims = {rows, channels};
    const Dims decay_dims[] = {{channels}, {1, channels}, dims, dims};
    return DrawBatch(
        random, state_offset, channels * head_size,
        {RandomArray(random, dims), RandomArray(random, dims), RandomArray(random, dims),
         RandomArray(random, decay_dims[random.Bits() % 4], 0.1F, 0.95F),
         RandomArray(random, {channels})});
  };
  layer.reference = [=](const Arrays& in) {
    return Recur(in, state_offset, [&](const std::vector<Input>& rows, Doubles& state) {
      return reference::Wkv6(
          {in[2].channels(), head_size, rows[2], rows[3], rows[4], rows[5], rows[6]}, state);
    });
  };
  layer.create = [=](Call& c) {
    return weft_create_wkv6(c.type, head_size, state_offset, 0, &c.op);
  };
  layer.reshape = [](const Call& c) {
    return weft_reshape_wkv6(c.op, c.in[2].rows(), c.in[2].channels(), c.in[5].rows(),
                             NumSequences(c), Slots(c), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_wkv6(c.op, c.in[2].data(), c.in[3].data(), c.in[4].data(), c.in[5].data(),
                           c.in[6].As<float>(), Sequences(c), State(c), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_wkv6(d.subgraph, head_size, state_offset, d.in[2], d.in[3], d.in[4], d.in[5],
                            d.in[6], d.in[0], d.in[1], d.out[0], 0);
  };
  return layer;
}

Layer Wkv7Layer(size_t head_size, size_t state_offset) {
  const float small = 0.3F / std::sqrt(static_cast<float>(head_size));  // Keeps the state bounded.
  Layer layer = {.tolerance = 2e-5};
  layer.draw = [=](Random& random, size_t rows) {
    const Dims dims = {rows, head_size * random.Integer(1, 4)};
    return DrawBatch(random, state_offset, dims[1] * head_size,
                     {RandomArray(random, dims), RandomArray(random, dims),
                      RandomArray(random, dims), RandomArray(random, dims, 0.5F, 0.9F),
                      RandomArray(random, dims), RandomArray(random, dims, -small, small)});
  };
  layer.reference = [=](const Arrays& in) {
    return Recur(in, state_offset, [&](const std::vector<Input>& rows, Doubles& state) {
      return reference::Wkv7(
          {in[2].channels(), head_size, rows[2], rows[3], rows[4], rows[5], {}, rows[6], rows[7]},
          state);
    });
  };
  layer.create = [=](Call& c) {
    return weft_create_wkv7(c.type, head_size, state_offset, 0, &c.op);
  };
  layer.reshape = [](const Call& c) {
    return weft_reshape_wkv7(c.op, c.in[2].rows(), c.in[2].channels(), NumSequences(c), Slots(c),
                             c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_wkv7(c.op, c.in[2].data(), c.in[3].data(), c.in[4].data(), c.in[5].data(),
                           c.in[6].data(), c.in[7].data(), Sequences(c), State(c), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_wkv7(d.subgraph, head_size, state_offset, d.in[2], d.in[3], d.in[4], d.in[5],
                            d.in[6], d.in[7], d.in[0], d.in[1], d.out[0], 0);
  };
  return layer;
}

Layer AttentionLayer(const weft_attention_params& params, bool sinks, uint32_t flags) {
  Layer layer = {
      .parameters = {kSinks}, .tolerance = 5e-6, .causal = flags != WEFT_FLAG_ATTENTION_UNMASKED};
  layer.draw = [=](Random& random, size_t rows) {
    return DrawAttention(random, params, sinks, rows);
  };
  layer.reference = [=](const Arrays& in) { return ReferenceAttention(params, flags, in); };
  layer.create = [=](Call& c) { return weft_create_attention(c.type, &params, flags, &c.op); };
  layer.reshape = [](const Call& c) {
    return weft_reshape_attention(c.op, c.in[kQuery].rows(), NumSequences(c), Slots(c),
                                  c.in[kStateTable].channels(), c.pool);
  };
  layer.setup = [](const Call& c) {
    return weft_setup_attention(c.op, c.in[kQuery].data(), c.in[kKey].data(), c.in[kValue].data(),
                                c.in[kSinks].As<float>(), Sequences(c), State(c), c.out[0].data());
  };
  layer.define = [=](const Definition& d) {
    return weft_define_attention(d.subgraph, &params, d.in[kQuery], d.in[kKey], d.in[kValue],
                                 d.in[kSinks], d.in[0], d.in[1], d.out[0], flags);
  };
  return layer;
}

}  // namespace weft
