// The most that this machine can do in a second: bytes read from memory, or arithmetic operations
// on registers (for x86-64), where a multiply-add counts as two.
#include <sys/mman.h>

#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <thread>

#include "bench/peers/timing.h"

namespace weft::bench {
namespace {

// The best of a few runs of `work(thread)` on all threads at once.
double BestSeconds(size_t threads, const auto& work) {
  constexpr int kRuns = 5;
  double best = 0;
  for (int run = 0; run < kRuns; ++run) {
    const double seconds = Seconds([&] {
      std::vector<std::jthread> others;
      for (size_t thread = 1; thread < threads; ++thread) others.emplace_back(work, thread);
      work(0);
    });
    best = run == 0 ? seconds : std::min(best, seconds);
  }
  return best;
}

#ifdef __x86_64__
#define WEFT_WIDE [[gnu::target("avx2")]]
#else
#define WEFT_WIDE
#endif

using Vector [[gnu::vector_size(32)]] = uint64_t;

// Memory serves several streams faster than one.
WEFT_WIDE void ReadFourStreams(const Vector* data, size_t count) {
  const size_t part = count / 4;
  Vector sum = {};
  for (size_t i = 0; i < part; ++i) {
    sum ^= data[i] ^ data[part + i] ^ data[2 * part + i] ^ data[3 * part + i];
  }
  asm volatile("" : : "r"(sum[0] ^ sum[1] ^ sum[2] ^ sum[3]));
}

double BytesPerSecond(size_t threads) {
  constexpr size_t kBytes = size_t{600} << 20;
  void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::runtime_error("out of memory");
  madvise(memory, kBytes, MADV_HUGEPAGE);
  std::memset(memory, 1, kBytes);
  const size_t share = kBytes / sizeof(Vector) / threads;
  return kBytes / BestSeconds(threads, [&](size_t thread) {
           ReadFourStreams(static_cast<const Vector*>(memory) + thread * share, share);
         });
}

// Repeats an instruction on 12 independent sums, enough to fill every multiplier.
constexpr size_t kSums = 12;
#define WEFT_LOOP(step)                                                                          \
  [](size_t count) {                                                                             \
    asm volatile("vzeroall\n1:\n.irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" step                       \
                 "\n.endr\ndec %0\njnz 1b\nvzeroupper"                                           \
                 : "+r"(count)                                                                   \
                 :                                                                               \
                 : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", \
                   "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15");                \
  }

struct Arithmetic {
  const char* kind;
  const char* isa;
  size_t multiply_adds;  // In one step.
  void (*loop)(size_t count);
};

const std::initializer_list<Arithmetic> kArithmetic = {
#ifdef __x86_64__
    {"f32", "avx2", 8, WEFT_LOOP("vfmadd231ps %%ymm15, %%ymm14, %%ymm\\sum")},
    {"f32", "avx512vnni", 16, WEFT_LOOP("vfmadd231ps %%zmm15, %%zmm14, %%zmm\\sum")},
    {"int8", "avx2", 32,
     WEFT_LOOP("vpmaddubsw %%ymm15, %%ymm14, %%ymm13\nvpaddw %%ymm13, %%ymm\\sum, %%ymm\\sum")},
    {"int8", "avx512vnni", 64, WEFT_LOOP("vpdpbusd %%zmm15, %%zmm14, %%zmm\\sum")},
#endif
};

double Measure(const Arguments& arguments) {
  constexpr size_t kLoops = 20'000'000;
  const size_t threads = std::max<size_t>(1, std::stoul(arguments[2]));
  if (arguments[0] == "memory") return BytesPerSecond(threads);
  for (const Arithmetic& test : kArithmetic) {
    if (arguments[0] != test.kind || arguments[1] != test.isa) continue;
    const size_t operations = 2 * test.multiply_adds * kSums * kLoops * threads;
    return static_cast<double>(operations) /
           BestSeconds(threads, [&](size_t /*thread*/) { test.loop(kLoops); });
  }
  throw std::runtime_error("no ceiling for " + arguments[0] + " on " + arguments[1]);
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::PrintRate(argc, argv, 3, "memory|f32|int8 avx2|avx512vnni THREADS",
                                weft::bench::Measure);
}
