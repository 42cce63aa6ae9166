// What the operator benchmarks share. They use the public API alone.
#pragma once

#include <benchmark/benchmark.h>

#include <cstddef>
#include <memory>
#include <vector>

#include "weft.h"

namespace weft::bench {

// Exits with Weft's message unless the call succeeded.
void Check(weft_status status);

// Initializes Weft. The pool has WEFT_THREADS threads, or the default number.
pthreadpool_t Pool();

std::vector<float> Gaussians(size_t count);

struct OperatorDeleter {
  void operator()(weft_operator_t op) const { weft_delete_operator(op); }
};
using Operator = std::unique_ptr<weft_operator, OperatorDeleter>;

// Runs the operators in turn, one per iteration, and reports rates from the work of one run.
void Time(benchmark::State& state, const std::vector<Operator>& operators, size_t operations,
          size_t bytes);

}  // namespace weft::bench
