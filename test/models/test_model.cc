#include "test/models/test_model.h"

#include <cstring>

#include "test/files/paths.h"

namespace weft::test {

TestModel::TestModel(const std::string& path, const weft_llm_model_options& options, size_t threads)
    : pool_(threads == 1 ? nullptr : pthreadpool_create(threads)) {
  ThrowIfFailed(weft_initialize(nullptr));
  model_ = CreateOwned<decltype(model_)>(weft_llm_load_model, path.c_str(), &options, pool_.get());
}

weft_llm_model_info TestModel::Info() const {
  weft_llm_model_info info{};
  ThrowIfFailed(weft_llm_get_model_info(get(), &info));
  return info;
}

OwnedSequence TestModel::NewSequence() const {
  return CreateOwned<OwnedSequence>(weft_llm_create_sequence, get());
}

std::vector<float> TestModel::Append(const OwnedSequence& sequence, std::span<const int32_t> tokens,
                                     weft_llm_output output) const {
  size_t rows = output == weft_llm_output_all ? tokens.size() : 0;
  if (output == weft_llm_output_last) rows = 1;
  std::vector<float> logits(rows * Info().vocabulary_size);
  const weft_llm_request request = {sequence.get(), tokens.size(), tokens.data(), output,
                                    logits.data()};
  ThrowIfFailed(weft_llm_evaluate(get(), 1, &request));
  return logits;
}

weft_llm_sequence_info InfoOf(const OwnedSequence& sequence) {
  weft_llm_sequence_info info{};
  ThrowIfFailed(weft_llm_get_sequence_info(sequence.get(), &info));
  return info;
}

testing::AssertionResult FailedWith(weft_status actual, weft_status expected,
                                    std::string_view cause) {
  const std::string_view message = weft_last_error();
  if (actual == expected && message.find(cause) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "status " << actual << ", last error: " << message;
}

std::vector<float> ReadFloats(const std::string& path) {
  std::string bytes = ReadFile(path);
  if (bytes.starts_with("\x93NUMPY")) {
    bytes.erase(0, 10 + static_cast<uint8_t>(bytes[8]) + 256 * static_cast<uint8_t>(bytes[9]));
  }
  std::vector<float> values(bytes.size() / sizeof(float));
  std::memcpy(values.data(), bytes.data(), values.size() * sizeof(float));
  return values;
}

}  // namespace weft::test
