// A model behind weft_llm.h. Failures are thrown as weft::Error.
#pragma once

#include <gtest/gtest.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/base/error.h"
#include "weft.hpp"
#include "weft_llm.h"

namespace weft::test {

using OwnedSequence = Owned<weft_llm_sequence_t, weft_llm_delete_sequence>;

constexpr weft_llm_model_options kPrecise = {.flags = WEFT_FLAG_PRECISE};

class TestModel {
 public:
  explicit TestModel(const std::string& path, const weft_llm_model_options& options = {},
                     size_t threads = 1);

  weft_llm_model_t get() const { return model_.get(); }
  weft_llm_model_info Info() const;
  OwnedSequence NewSequence() const;

  std::vector<float> Append(const OwnedSequence& sequence, std::span<const int32_t> tokens,
                            weft_llm_output output = weft_llm_output_all) const;
  // From a new sequence.
  std::vector<float> Logits(std::span<const int32_t> tokens,
                            weft_llm_output output = weft_llm_output_all) const {
    return Append(NewSequence(), tokens, output);
  }

 private:
  Owned<pthreadpool_t, pthreadpool_destroy> pool_;
  Owned<weft_llm_model_t, weft_llm_delete_model> model_;
};

weft_llm_sequence_info InfoOf(const OwnedSequence& sequence);

// For EXPECT_TRUE: whether a call returned `expected`, and left a message that holds `cause`.
testing::AssertionResult FailedWith(weft_status actual, weft_status expected,
                                    std::string_view cause);

// The f32 values of a raw file, or of a NumPy file of version 1.
std::vector<float> ReadFloats(const std::string& path);

inline std::vector<double> Widen(std::span<const float> values) {
  return {values.begin(), values.end()};
}

}  // namespace weft::test
