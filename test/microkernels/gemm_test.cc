#include "src/microkernels/gemm.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>

#include "src/base/arithmetic.h"
#include "src/microkernels/elementwise.h"
#include "src/quantization/format.h"
#include "test/microkernels/tier_test.h"

namespace weft {

namespace wide_portable {
extern const GemmKernels kGemmKernels;
}

namespace {

using reference::Doubles;

std::vector<Tier> TiersAndWidePortable() {
  const Tier& baseline = Tiers().front();
  const Kernels& rest = baseline.kernels;
  static const Kernels kKernels = {wide_portable::kGemmKernels,
                                   rest.elementwise,
                                   rest.row,
                                   rest.rope,
                                   rest.wkv,
                                   rest.attention,
                                   rest.nuq,
                                   rest.layout,
                                   rest.reduce,
                                   rest.matmul,
                                   rest.scan};
  std::vector<Tier> tiers(Tiers().begin(), Tiers().end());
  tiers.push_back({"wide_portable", kKernels, baseline.cpu_supports});
  return tiers;
}

// One way to multiply by one format.
struct Variant {
  const Format& format;
  const WeightKernels& weights;
  const GemmKernel& kernel;
  bool rounds_to_int8;

  // The least depth above `values` that the format allows.
  size_t DepthPast(size_t values) const { return RoundUp(values + 1, format.row_multiple()); }
  // At least the depth that the driver covers at once.
  size_t chunk() const { return rounds_to_int8 ? 2048 : 1024; }
};

struct Packed {
  Guarded<std::byte> bytes;
  size_t panels;
  size_t columns;
  size_t depth;
};

class Gemm : public TierTest {
 protected:
  static size_t panel_columns() { return kernels().gemm.panel_columns; }

  static const WeightKernels& KernelsOf(weft_datatype datatype) {
    for (const WeightKernels& weights : kernels().gemm.formats) {
      if (weights.datatype == datatype) return weights;
    }
    Fail(weft_status_unsupported_parameter, "no kernels for ", datatype);
  }

  static void ForEachVariant(const std::function<void(const Variant&)>& body) {
    for (const Format& format : Formats()) {
      const WeightKernels& weights = KernelsOf(format.datatype);
      for (const bool precise : {false, true}) {
        if (precise && weights.precise.multiply == weights.fast.multiply && !format.quantized()) {
          continue;
        }
        SCOPED_TRACE(Concat(format.name, precise ? " precise" : " fast"));
        body({format, weights, precise ? weights.precise : weights.fast,
              format.quantized() && !precise});
      }
    }
  }

  static Packed Pack(const Format& format, const std::vector<std::byte>& rows, size_t depth) {
    const size_t row_bytes = format.Bytes(depth);
    const size_t columns = rows.size() / row_bytes;
    const size_t panels = DivideRoundUp(columns, panel_columns());
    const Guarded<std::byte> source = Copy(rows);
    Packed packed = {Blank<std::byte>(panels * panel_columns() * row_bytes), panels, columns,
                     depth};
    for (size_t first = 0; first < columns; first += panel_columns()) {
      KernelsOf(format.datatype)
          .pack(&source[first * row_bytes], std::min(panel_columns(), columns - first), depth,
                &packed.bytes[first * row_bytes]);
    }
    return packed;
  }

  static std::vector<float> Decode(const Format& format, const Packed& packed, size_t column) {
    const size_t first = column - column % panel_columns();
    const Guarded<float> values = Blank(packed.depth);
    KernelsOf(format.datatype)
        .decode_column(&packed.bytes[first * format.Bytes(packed.depth)], column - first,
                       packed.depth, values.data(), Scratch().data());
    return {values.begin(), values.end()};
  }

  static void MultiplyInto(const GemmKernel& kernel, const Packed& packed,
                           const std::vector<float>& input, OutputRows output) {
    const ActivationFormat& format = *kernel.activations;
    const size_t rows = input.size() / packed.depth;
    const size_t row_bytes = format.row_bytes(packed.depth);
    const Guarded<float> source = Copy(input);
    const auto prepared = Blank<std::byte>(rows * row_bytes);
    for (size_t row = 0; row < rows; ++row) {
      format.prepare_row(&source[row * packed.depth], packed.depth, &prepared[row * row_bytes]);
    }
    const Guarded<std::byte> scratch = Scratch();
    kernel.multiply({.weights = packed.bytes.data(),
                     .panels = packed.panels,
                     .depth = packed.depth,
                     .activations = prepared.data(),
                     .rows = rows,
                     .output = output,
                     .scratch = scratch.data(),
                     .streams = packed.panels % 4 + 1});  // No count may change a result.
  }

  // Returns [rows, packed.columns].
  static std::vector<float> Multiply(const GemmKernel& kernel, const Packed& packed,
                                     const std::vector<float>& input) {
    const size_t width = packed.panels * panel_columns();
    const size_t stride = width + 3;
    const Guarded<float> output = Blank(input.size() / packed.depth * stride - 3);
    MultiplyInto(kernel, packed, input, {output.data(), stride});
    const std::vector<float> padded = Dense(output, width, stride);
    std::vector<float> product;
    for (size_t i = 0; i < padded.size(); ++i) {
      if (i % width < packed.columns) product.push_back(padded[i]);
    }
    return product;
  }

  // Terms of random sign keep the partial sums near 1 / sqrt(depth) of the terms' total size, so
  // at any depth the roundings add up to a few of that total.
  static void ExpectRightProduct(const Variant& variant, const EncodedMatrix& weights,
                                 const std::vector<float>& input, size_t depth) {
    const reference::Product expected = reference::MatrixProduct(
        variant.rounds_to_int8 ? reference::RoundToInt8Blocks(variant.format.datatype, input, depth)
                               : reference::Widen(input),
        variant.rounds_to_int8 ? ValuesAgainstInt8(variant.format.datatype, weights, depth)
                               : weights.values,
        depth);
    EXPECT_TRUE(AllNear(Multiply(variant.kernel, Pack(variant.format, weights.bytes, depth), input),
                        expected.values, expected.magnitudes, 8 * kRounding))
        << input.size() / depth << " rows of depth " << depth;
  }

  // Neighbouring blocks differ in size, so that a scale from the wrong one shows.
  std::vector<float> Activations(const Variant& variant, size_t rows, size_t depth) {
    std::vector<float> values = random.Floats(rows * depth);
    for (size_t i = 0; i < values.size(); ++i) values[i] *= static_cast<float>(1 + i / 32 % 3);
    return reference::AvoidInt8Ties(variant.format.datatype, values, depth);
  }

  void ExpectRightOnRandomData(const Variant& variant, size_t rows, size_t columns, size_t depth) {
    // Not as an argument, whose turn to draw would depend on the processor.
    const std::vector<float> input = Activations(variant, rows, depth);
    ExpectRightProduct(variant, random.Weights(variant.format.datatype, columns, depth), input,
                       depth);
  }

  // Row counts on either side of any threshold for unpacking.
  static constexpr size_t kFewAndManyRows[] = {1, 50};

 private:
  static Guarded<std::byte> Scratch() { return Blank<std::byte>(kernels().gemm.scratch_bytes); }
};
WEFT_ON_TIERS(Gemm, TiersAndWidePortable());

TEST_P(Gemm, DecodesWhatItPackedExactly) {
  for (const Format& format : Formats()) {
    const size_t chunk = 1024;  // At least what the kernel decodes at once.
    for (const size_t least_depth : {size_t{1}, size_t{33}, 2 * chunk + 1}) {
      const size_t depth = RoundUp(least_depth, format.row_multiple());
      const size_t columns = panel_columns() + 3;
      EncodedMatrix weights = random.Weights(format.datatype, columns, depth);
      const Packed packed = Pack(format, weights.bytes, depth);
      weights.values.resize(2 * panel_columns() * depth);  // Missing columns are zeros.
      for (size_t column = 0; column < 2 * panel_columns(); ++column) {
        ASSERT_TRUE(AllNear(Decode(format, packed, column),
                            reference::Widen(Slice(weights.values, column * depth, depth)), 0))
            << format.name << ", depth " << depth << ", column " << column;
      }
    }
  }
}

TEST_P(Gemm, MatchesTheReferenceAtEveryDepth) {
  ForEachVariant([&](const Variant& variant) {
    const size_t block = variant.format.block_values;
    const size_t chunk = variant.chunk();
    for (const size_t depth : {block, 2 * block, 3 * block, 7 * block, chunk,
                               variant.DepthPast(chunk), variant.DepthPast(4096 + chunk + 100)}) {
      for (const size_t rows : kFewAndManyRows) {
        ExpectRightOnRandomData(variant, rows, depth > chunk ? 5 : panel_columns(), depth);
      }
    }
  });
}

// Enough bytes that one row reads the panels as several streams, of unequal lengths too.
TEST_P(Gemm, MultipliesOneRowByManyPanels) {
  ForEachVariant([&](const Variant& variant) {
    for (const size_t panels : {3, 5, 8, 10, 11}) {
      ExpectRightOnRandomData(variant, 1, panels * panel_columns() - 1, variant.DepthPast(1024));
    }
  });
}

TEST_P(Gemm, MatchesTheReferenceOnShortBlocks) {
  ForEachVariant([&](const Variant& variant) {
    if (variant.format.short_block_bytes == nullptr) return;
    for (size_t depth = 1; depth < 600; depth += depth < 34 ? 1 : 31) {
      for (const size_t rows : kFewAndManyRows) {
        ExpectRightOnRandomData(variant, rows, panel_columns() + 1, depth);
      }
    }
  });
}

TEST_P(Gemm, MatchesTheReferenceOnPartialPanels) {
  ForEachVariant([&](const Variant& variant) {
    for (size_t columns = 1; columns <= 3 * panel_columns(); columns += 3) {
      ExpectRightOnRandomData(variant, 2, columns, variant.DepthPast(40));
    }
  });
}

TEST_P(Gemm, GivesARowTheSameBitsAmongAnyOthers) {
  constexpr size_t kMostRows = 100;
  ForEachVariant([&](const Variant& variant) {
    const size_t depth = variant.DepthPast(variant.chunk());
    const size_t columns = 2 * panel_columns();
    const EncodedMatrix weights = random.Weights(variant.format.datatype, columns, depth);
    const std::vector<float> input = Activations(variant, kMostRows, depth);
    ExpectRightProduct(variant, weights, input, depth);

    const Packed packed = Pack(variant.format, weights.bytes, depth);
    const std::vector<float> all = Multiply(variant.kernel, packed, input);
    for (size_t rows = 1; rows <= 52; ++rows) {
      const size_t first = random.Integer(0, kMostRows - rows);
      ASSERT_TRUE(
          SameBits(Multiply(variant.kernel, packed, Slice(input, first * depth, rows * depth)),
                   Slice(all, first * columns, rows * columns)))
          << rows << " rows";
    }
  });
}

TEST_P(Gemm, GivesAColumnTheSameBitsInAnyPanel) {
  ForEachVariant([&](const Variant& variant) {
    const size_t depth = variant.DepthPast(variant.chunk());
    const size_t columns = 4 * panel_columns() + 1;
    const size_t row_bytes = variant.format.Bytes(depth);
    const auto weights = random.Weights(variant.format.datatype, columns, depth).bytes;
    const std::vector<float> input = Activations(variant, 1, depth);
    const auto all = Multiply(variant.kernel, Pack(variant.format, weights, depth), input);
    for (size_t first = 1; first < columns; first += panel_columns() + 1) {
      const size_t count = columns - first;
      const Packed rest =
          Pack(variant.format, Slice(weights, first * row_bytes, count * row_bytes), depth);
      EXPECT_TRUE(SameBits(Multiply(variant.kernel, rest, input), Slice(all, first, count)));
    }
  });
}

// A block for each pair of extreme bytes, one for the codes and one for Q6_K's multipliers. All
// 16-bit factors are 1.
EncodedMatrix ExtremeBlocks(const Format& format) {
  std::vector<std::byte> bytes;
  for (const int codes : {0x00, 0x7f, 0x80, 0xff}) {
    for (const int multipliers : {0x7f, 0x80}) {
      std::vector<std::byte> block(format.block_bytes, static_cast<std::byte>(codes));
      if (format.datatype == weft_datatype_q6_k) std::memset(&block[192], multipliers, 16);
      SetBlockFactors(format.datatype, block.data(), [] { return 1.0F; });
      bytes.insert(bytes.end(), block.begin(), block.end());
    }
  }
  return DecodeMatrix(format.datatype, bytes);
}

TEST_P(Gemm, NeitherSaturatesNorWrapsOnExtremeCodes) {
  ForEachVariant([&](const Variant& variant) {
    if (!variant.format.quantized()) return;
    const size_t depth = variant.format.block_values;
    // Signs that alternate in runs of every power of two drive each partial sum to its extremes.
    std::vector<float> input;
    for (size_t row = 0; row < 54; ++row) {
      const size_t run = size_t{256} >> row / 2 % 9;
      for (size_t k = 0; k < depth; ++k) input.push_back((k / run + row) % 2 == 0 ? 127 : -127);
    }
    const EncodedMatrix weights = ExtremeBlocks(variant.format);
    const reference::Product expected =
        reference::MatrixProduct(reference::Widen(input), weights.values, depth);
    // All terms are integers, or few eighths. Only sums beyond 2^24 round, once per term at most.
    Doubles tolerances = expected.magnitudes;
    for (double& size : tolerances) size = size < 0x1p24 ? 0 : size * depth * kRounding / 2;

    const Packed packed = Pack(variant.format, weights.bytes, depth);
    const std::vector<float> all = Multiply(variant.kernel, packed, input);
    EXPECT_TRUE(AllNear(all, expected.values, tolerances, 1));
    for (size_t row = 0; row < 18; ++row) {
      EXPECT_TRUE(AllNear(Multiply(variant.kernel, packed, Slice(input, row * depth, depth)),
                          reference::Widen(Slice(all, row * packed.columns, packed.columns)), 0));
    }
  });
}

TEST_P(Gemm, SumsBeyondInt16AndFloat16) {
  const auto product = [](weft_datatype datatype, float weight, float activation) {
    const Packed packed =
        Pack(GetFormat(datatype), EncodeMatrix(datatype, std::vector(32, weight)).bytes, 32);
    return Multiply(KernelsOf(datatype).fast, packed, std::vector(32, activation))[0];
  };
  EXPECT_EQ(product(weft_datatype_q8_0, 127, 127), 516128);
  EXPECT_FLOAT_EQ(product(weft_datatype_q4_1, 1, 3000), 96000);
  EXPECT_FLOAT_EQ(product(weft_datatype_q5_1, 1, 3000), 96000);
}

TEST_P(Gemm, HandlesActivationsOfAnySize) {
  ForEachVariant([&](const Variant& variant) {
    const size_t depth = variant.DepthPast(63);
    const EncodedMatrix weights = random.Weights(variant.format.datatype, 3, depth);
    for (const float size : {1e-20F, 1e7F, 1e30F}) {
      const auto input = reference::AvoidInt8Ties(variant.format.datatype,
                                                  random.Floats(depth, -size, size), depth);
      ExpectRightProduct(variant, weights, input, depth);
    }
    const Packed packed = Pack(variant.format, weights.bytes, depth);
    for (const float size : {0.0F, 1e-44F, 1e-38F, 1e-37F, 2e-36F}) {
      EXPECT_TRUE(AllNear(Multiply(variant.kernel, packed, random.Floats(depth, -size, size)),
                          Doubles(3, 0), static_cast<double>(depth) * size));
    }
  });
}

TEST_P(Gemm, PassesNanAndInfinityToTheirRowAlone) {
  ForEachVariant([&](const Variant& variant) {
    const size_t depth = variant.DepthPast(63);
    const Packed packed =
        Pack(variant.format, random.Weights(variant.format.datatype, 1, depth).bytes, depth);
    const std::vector<float> input = Activations(variant, 3, depth);
    const std::vector<float> clean = Multiply(variant.kernel, packed, input);
    for (const float poison : {kNan, -kNan, kInfinity, -kInfinity}) {
      std::vector<float> poisoned = input;
      poisoned[depth + random.Integer(0, depth - 1)] = poison;
      const std::vector<float> output = Multiply(variant.kernel, packed, poisoned);
      EXPECT_EQ(output[0], clean[0]);
      EXPECT_TRUE(std::isnan(poison) ? std::isnan(output[1]) : !std::isfinite(output[1]));
      EXPECT_EQ(output[2], clean[2]);
    }
  });
}

TEST_P(Gemm, ReachesRowsBeyond32BitOffsets) {
  constexpr size_t kRows = 6;
  constexpr size_t kStride = size_t{1} << 30;
  constexpr size_t kBytes = kRows * kStride * sizeof(float);
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "the system refuses 24 GiB of address space";
  const OutputRows output = {static_cast<float*>(memory), kStride};
  ForEachVariant([&](const Variant& variant) {
    const size_t depth = variant.DepthPast(variant.chunk());
    const Packed packed =
        Pack(variant.format, random.Weights(variant.format.datatype, 1, depth).bytes, depth);
    const std::vector<float> input = Activations(variant, kRows, depth);
    MultiplyInto(variant.kernel, packed, input, output);
    const std::vector<float> expected = Multiply(variant.kernel, packed, input);
    for (size_t row = 0; row < kRows; ++row) EXPECT_EQ(output.data[row * kStride], expected[row]);
  });
  munmap(memory, kBytes);
}

TEST_P(Gemm, ReadsEvery16BitFloat) {
  std::vector<uint16_t> patterns(1 << 16);
  std::iota(patterns.begin(), patterns.end(), 0);
  const auto view = std::as_bytes(std::span(patterns));
  const std::vector<std::byte> bytes(view.begin(), view.end());
  for (const weft_datatype datatype : {weft_datatype_fp16, weft_datatype_bf16}) {
    const Format& format = GetFormat(datatype);
    SCOPED_TRACE(format.name);
    Doubles expected(patterns.size());
    std::transform(
        patterns.begin(), patterns.end(), expected.begin(),
        datatype == weft_datatype_fp16 ? reference::Float16Value : reference::BFloat16Value);
    // Only bf16 has values that are subnormal in f32.
    const double flushed = GetParam().flushes ? kSmallestNormal : 0;
    const std::vector<float> decoded = Decode(format, Pack(format, bytes, patterns.size()), 0);
    EXPECT_TRUE(AllNear(decoded, expected, flushed));
    EXPECT_TRUE(std::signbit(decoded[0x8000]));
    EXPECT_TRUE(AllNear(Multiply(KernelsOf(datatype).fast, Pack(format, bytes, 1), {1}), expected,
                        flushed));
  }
}

}  // namespace
}  // namespace weft
