#include "src/microkernels/elementwise.h"

#include "src/microkernels/elementary.h"
#include "src/microkernels/tier.h"

namespace weft::WEFT_TIER {
namespace {

// Only the loops of cheap functions are worth unrolling.
enum Cost { kCheap, kCostly };

// Stores value(row, column, lanes) all over the output.
template <Cost kCost = kCheap>
WEFT_INLINE void Fill(size_t rows, size_t columns, OutputRows output, const auto& value) {
  for (size_t row = 0; row < rows; ++row) {
    const auto store = [&](size_t i, auto lanes) WEFT_INLINE_LAMBDA {
      Store(value(row, i, lanes), output[row] + i, lanes);
    };
    if constexpr (kCost == kCheap) {
      ForEachVectorUnrolled(columns, store);
    } else {
      ForEachVector(columns, store);
    }
  }
}

template <Floats (*kFunction)(Floats), Cost kCost = kCostly>
void Unary(size_t rows, size_t columns, InputRows a, InputRows /*b*/, OutputRows output) {
  Fill<kCost>(rows, columns, output, [=](size_t row, size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    return kFunction(Load(a[row] + i, lanes));
  });
}

template <Floats (*kFunction)(Floats, Floats), Cost kCost = kCheap>
void Binary(size_t rows, size_t columns, InputRows a, InputRows b, OutputRows output) {
  Fill<kCost>(rows, columns, output, [=](size_t row, size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    return kFunction(Load(a[row] + i, lanes), Load(b[row] + i, lanes));
  });
}

void Spread(size_t rows, size_t columns, InputRows a, InputRows /*b*/, OutputRows output) {
  for (size_t row = 0; row < rows; ++row) {
    const Floats value = Splat(*a[row]);
    Fill(1, columns, output.From(row), [=](auto...) WEFT_INLINE_LAMBDA { return value; });
  }
}

void Clamp(size_t rows, size_t columns, InputRows a, InputRows b, OutputRows output) {
  const Floats low = Splat(b.data[0]);
  const Floats high = Splat(b.data[1]);
  Fill(rows, columns, output, [=](size_t row, size_t i, auto lanes) WEFT_INLINE_LAMBDA {
    const Floats x = Load(a[row] + i, lanes);
    return hn::IfThenElse(x < low, low, hn::IfThenElse(x > high, high, x));
  });
}

WEFT_INLINE Floats RoundToF16(Floats x) {
  Float16 halves[kLanes];
  Store(x, halves);
  return Load(halves);
}

WEFT_INLINE Floats Negate(Floats x) { return hn::Neg(x); }
WEFT_INLINE Floats Square(Floats x) { return x * x; }
WEFT_INLINE Floats ReluSquared(Floats x) { return Square(Relu(x)); }
WEFT_INLINE Floats Magnitude(Floats x) { return hn::Abs(x); }
WEFT_INLINE Floats Root(Floats x) { return hn::Sqrt(x); }
WEFT_INLINE Floats InverseRoot(Floats x) { return Splat(1) / hn::Sqrt(x); }
WEFT_INLINE Floats Subtract(Floats a, Floats b) { return a - b; }
WEFT_INLINE Floats Multiply(Floats a, Floats b) { return a * b; }
WEFT_INLINE Floats Divide(Floats a, Floats b) { return a / b; }
WEFT_INLINE Floats SquaredDifference(Floats a, Floats b) { return Square(a - b); }

}  // namespace

// In the order of weft.h's enumerations.
constexpr ElementwiseKernels kElementwiseKernels = {
    .unary = {Unary<Negate, kCheap>, Unary<Square, kCheap>, Unary<Exp>, Unary<Tanh>, Unary<Sigmoid>,
              Unary<Silu>, Unary<GeluTanh>, Unary<Relu, kCheap>, Unary<ReluSquared, kCheap>,
              Unary<Magnitude, kCheap>, Unary<Root>, Unary<InverseRoot>, Unary<Log>, Unary<Sine>,
              Unary<Cosine>, Unary<Gelu>, Unary<Softplus>},
    .binary = {Binary<Add>, Binary<Subtract>, Binary<Multiply>, Binary<Divide, kCostly>,
               Binary<Minimum>, Binary<Maximum>, Binary<SquaredDifference>, Binary<Pow, kCostly>},
    .spread = Spread,
    .clamp = Clamp,
    .round_to_f16 = Unary<RoundToF16>,
};

}  // namespace weft::WEFT_TIER
