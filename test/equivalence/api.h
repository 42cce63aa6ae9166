// Owners for the C API's handles, and checks of its statuses.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string_view>

#include "test/support/random.h"
#include "weft.h"

namespace weft {

constexpr weft_datatype kF32 = weft_datatype_fp32;
constexpr weft_datatype kF16 = weft_datatype_fp16;
constexpr weft_datatype kBF16 = weft_datatype_bf16;
constexpr uint32_t kNoValue = WEFT_INVALID_VALUE_ID;

// Owns a handle, and converts to it.
template <class T, auto kDelete>
class Owner {
 public:
  Owner() = default;
  Owner(const Owner&) = delete;
  Owner& operator=(const Owner&) = delete;
  ~Owner() { kDelete(handle_); }

  operator T() const { return handle_; }  // NOLINT(google-explicit-constructor)
  T operator->() const { return handle_; }
  T* out() { return &handle_; }

 private:
  T handle_ = nullptr;
};

using OperatorOwner = Owner<weft_operator_t, weft_delete_operator>;
using SubgraphOwner = Owner<weft_subgraph_t, weft_delete_subgraph>;
using RuntimeOwner = Owner<weft_runtime_t, weft_delete_runtime>;
using WeightsOwner = Owner<weft_weights_t, weft_release_weights>;

// Initializes Weft, and skips the test if this CPU lacks the tier that WEFT_ISA names.
class TierTest : public testing::Test {
 protected:
  void SetUp() override;
};

// A pool that lasts as long as the process; null for one thread.
pthreadpool_t Pool(size_t threads);

// Throws an Error with the last message, which ends the test, unless `status` is success.
void Check(weft_status status);

// Whether `status` is `expected`, and the last message contains `cause`.
testing::AssertionResult Rejects(weft_status status, std::string_view cause,
                                 weft_status expected = weft_status_invalid_parameter);

// Runs `body` with `count` seeds from WEFT_SEED on, or from 1, until the test fails.
void ForEachSeed(size_t count, const std::function<void(Random&)>& body);

}  // namespace weft
