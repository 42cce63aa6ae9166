// What the layers share to draw their inputs and compute their references.
#pragma once

#include <functional>

#include "test/equivalence/layer.h"

namespace weft {

inline bool Coin(Random& random) { return random.Bits() % 2 == 0; }

// `rows` rows, along one axis or two.
Dims RowDims(Random& random, size_t rows, size_t channels);
// Up to a few vectors, or past a strip of an elementwise program.
size_t DrawChannels(Random& random);
// One input, between -4 and 4.
Arrays DrawRows(Random& random, size_t rows);
// `rows` along some axis, one other that may be long, and short ones, often of extent 1.
Dims DrawShape(Random& random, size_t rank, size_t rows);
Array DrawIndices(Random& random, const Dims& dims, size_t limit);
// Half of the time, drops leading axes of `dims` and shrinks others to 1.
Dims DrawBroadcastable(Random& random, Dims dims);

Dims WithChannels(Dims dims, size_t channels);
Dims BroadcastDims(const Dims& a, const Dims& b);

// Calls body(index) for each element of a shape, in row-major order.
void ForEachIndex(const Dims& dims, const std::function<void(const Dims&)>& body);
// The element of the shape `dims` at, or broadcast to, `index`.
size_t OffsetOf(const Dims& dims, const Dims& index);

// Turns each row of `input` into `channels` values, by function(row, its number).
Expected::Output MapRows(const Array& input, size_t channels,
                         const std::function<Doubles(reference::Input, size_t)>& function);
// The entries of `table`, of the shape `entry`, that `indices` name.
Expected LookUp(reference::Input table, const Dims& entry, const Array& indices);

// Sets the layer's reshape and setup, for operators of one input and one output.
void UseStridedRows(Layer& layer, decltype(weft_reshape_unary)* reshape,
                    decltype(weft_setup_unary)* setup);
void UseAnyShape(Layer& layer, decltype(weft_reshape_slice)* reshape,
                 decltype(weft_setup_slice)* setup);

}  // namespace weft
