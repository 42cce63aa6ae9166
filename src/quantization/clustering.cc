// Optimal clusters are runs of the sorted values, found by dynamic programming: round k gives, for
// every prefix, the least cost of k + 1 clusters and where the last of them starts.
#include "src/quantization/clustering.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <limits>
#include <numeric>

#include "src/base/arithmetic.h"

namespace weft {
namespace {

// The compiler does not vectorize a search for the position of a minimum by itself.
using Pair = double __attribute__((vector_size(2 * sizeof(double))));
constexpr size_t kPairs = 2;
constexpr size_t kBatch = 2 * kPairs;  // Prefixes that are solved at once.

template <class T>
using PerValue = std::array<T, kNuqGroupValues>;
template <class T>
using PerPrefix = std::array<T, kNuqGroupValues + 1>;  // By the prefix's length.

// Cluster k is the run of sorted values from bounds[k] up to bounds[k + 1].
using Bounds = std::array<size_t, kNuqClusters + 1>;

// Entry kBatch + n is 1 / n. Empty and negative runs get NaN, which wins no comparison.
constexpr auto kInverses = [] {
  std::array<double, kBatch + kNuqGroupValues + 1> inverses{};
  inverses.fill(std::numeric_limits<double>::quiet_NaN());
  for (size_t n = 1; n <= kNuqGroupValues; ++n) inverses[kBatch + n] = 1.0 / n;
  return inverses;
}();

Pair LoadPair(const double* from) {
  Pair pair;
  std::memcpy(&pair, from, sizeof(pair));
  return pair;
}

struct SortedGroup {
  explicit SortedGroup(std::span<const float> group);

  size_t count;
  PerValue<double> values;  // The largest repeats past `count`.
  PerValue<uint8_t> positions;
};

// A radix sort of keys that order as the values do, with the position in their low byte.
SortedGroup::SortedGroup(std::span<const float> group) : count(group.size()) {
  constexpr uint32_t kSign = 0x80000000;
  std::array<PerValue<uint32_t>, 2> keys;
  std::array<std::array<uint16_t, 256>, 3> offsets{};
  const auto digit = [](uint32_t key, size_t pass) { return key >> (8 + 8 * pass) & 0xff; };
  for (size_t i = 0; i < count; ++i) {
    const auto bits = std::bit_cast<uint32_t>(group[i]);
    keys[0][i] = ((bits < kSign ? bits | kSign : ~bits) & ~0xffU) | i;
    for (size_t pass = 0; pass < 3; ++pass) ++offsets[pass][digit(keys[0][i], pass)];
  }
  for (size_t pass = 0; pass < 3; ++pass) {
    auto& next = offsets[pass];
    std::exclusive_scan(next.begin(), next.end(), next.begin(), 0);
    for (const uint32_t key : std::span(keys[pass % 2]).first(count)) {
      keys[1 - pass % 2][next[digit(key, pass)]++] = key;
    }
  }
  for (size_t i = 0; i < count; ++i) {
    const uint32_t key = keys[1][i];
    values[i] = std::bit_cast<float>((key < kSign ? ~key : key ^ kSign) & ~0xffU);
    positions[i] = key & 0xff;
  }
  std::fill(values.begin() + count, values.end(), values[count - 1]);
}

// Gives each distinct value a cluster, if there are enough. Rounding could split equal values.
bool SplitAtChanges(const SortedGroup& group, Bounds& bounds) {
  size_t cluster = kNuqClusters - 1;
  for (size_t i = group.count - 1; i > 0; --i) {
    if (group.values[i - 1] == group.values[i]) continue;
    if (cluster == 0) return false;
    bounds[cluster--] = i;
  }
  return true;
}

class Optimizer {
 public:
  explicit Optimizer(const SortedGroup& group) : count_(group.count) {
    sums_[0] = squares_[0] = 0;
    for (size_t i = 0; i < kNuqGroupValues; ++i) {
      // Costs do not depend on the origin, and one among the values cancels least.
      const double value = group.values[i] - group.values[count_ / 2];
      sums_[i + 1] = sums_[i] + value;
      squares_[i + 1] = squares_[i] + value * value;
    }
  }

  void Solve(Bounds& bounds) {
    costs_[0] = 0;
    for (size_t n = 1; n <= kNuqGroupValues; ++n) {
      costs_[n] = squares_[n] - sums_[n] * sums_[n] * kInverses[kBatch + n];
    }
    std::array<PerPrefix<uint8_t>, kNuqClusters> starts;
    starts[0].fill(0);
    for (size_t k = 1; k < kNuqClusters; ++k) {
      starts[k] = starts[k - 1];
      AddCluster(kNuqClusters - 1 - k, starts[k]);
    }
    for (size_t k = kNuqClusters - 1; k > 0; --k) bounds[k] = starts[k][bounds[k + 1]];
  }

 private:
  // The last cluster's start never moves back as the prefix grows, nor as clusters are added. That
  // bounds each search on both sides. It also bounds the prefixes that matter: the clusters to come
  // reach no further back than as many steps through this round's starts do.
  void AddCluster(size_t clusters_to_come, PerPrefix<uint8_t>& starts) {
    // A toll on later starts, just above rounding noise, gives ties to the earliest.
    const double toll = 0x1p-49 * squares_[count_];
    for (int start = 0; start < static_cast<int>(kNuqGroupValues); ++start) {
      bases_[start] = costs_[start] - squares_[start] + toll * start;
    }
    size_t shortest = count_;
    size_t latest = kNuqGroupValues;
    for (size_t last = RoundUp(count_, kBatch); last >= std::max(shortest, kBatch);
         last -= kBatch) {
      const size_t first = last - kBatch + 1;
      SolveBatch(first, starts[first], std::min(latest, last - 1), starts);
      latest = starts[first];
      for (; clusters_to_come > 0 && shortest >= first; --clusters_to_come) {
        shortest = starts[shortest];
      }
    }
  }

  // Tries the starts from `earliest` to `latest` on the prefixes from `first` on.
  void SolveBatch(size_t first, size_t earliest, size_t latest, PerPrefix<uint8_t>& starts) {
    constexpr double kWorst = std::numeric_limits<double>::infinity();
    std::array<Pair, kPairs> best;  // Less the prefixes' squares.
    std::array<Pair, kPairs> best_starts{};
    best.fill(Pair{} + kWorst);
    size_t start = earliest;
    Pair candidate = Pair{} + static_cast<double>(static_cast<int>(earliest));
    do {
      for (size_t i = 0; i < kPairs; ++i) {
        const size_t end = first + 2 * i;
        const Pair sum = LoadPair(&sums_[end]) - sums_[start];
        const Pair cost = bases_[start] - sum * sum * LoadPair(&kInverses[kBatch + end - start]);
        best_starts[i] = cost < best[i] ? candidate : best_starts[i];
        best[i] = cost < best[i] ? cost : best[i];
      }
      candidate += 1;
    } while (++start <= latest);
    for (size_t i = 0; i < kBatch; ++i) {
      costs_[first + i] = best[i / 2][i % 2] + squares_[first + i];
      starts[first + i] = static_cast<uint8_t>(best_starts[i / 2][i % 2]);
    }
  }

  size_t count_;
  PerPrefix<double> sums_;
  PerPrefix<double> squares_;
  PerPrefix<double> costs_;
  PerValue<double>
      bases_;  // The last round's cost of the values before a start, less their squares.
};

}  // namespace

Clusters FindClusters(std::span<const float> values) {
  const SortedGroup group(values);
  Bounds bounds{};
  bounds.back() = group.count;
  if (!SplitAtChanges(group, bounds)) Optimizer(group).Solve(bounds);

  Clusters clusters{};
  for (size_t k = 0; k < kNuqClusters; ++k) {
    double sum = 0;
    for (size_t i = bounds[k]; i < bounds[k + 1]; ++i) {
      sum += group.values[i];
      clusters.indices[group.positions[i]] = k;
    }
    if (bounds[k + 1] == 0) {
      ++clusters.unused;
    } else {
      clusters.centres[k] = static_cast<float>(sum / (bounds[k + 1] - bounds[k]));
    }
  }
  return clusters;
}

}  // namespace weft
