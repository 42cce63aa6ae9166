#include "test/models/sequences.h"

#include "test/files/paths.h"
#include "test/models/random_transformer.h"

namespace weft::test {

std::string WithLongContext(const std::string& folder) {
  std::string config = ReadFile(folder + "/config.json");
  const std::string limit = Concat(kTransformerContext);
  WriteFile(folder + "/config.json", config.replace(config.rfind(limit), limit.size(), "4096"));
  return folder;
}

std::string WriteLongLlama(size_t window) {
  if (window == 0) return WithLongContext(RandomLlama().WriteFolder());
  return WithLongContext(
      RandomLlama().WriteFolder(Concat(R"("sliding_window": )", window, ","), "mistral"));
}

std::span<const int32_t> TokensOf(const OwnedSequence& sequence) {
  size_t count = 0;
  const int32_t* tokens = nullptr;
  ThrowIfFailed(weft_llm_get_sequence_tokens(sequence.get(), &count, &tokens));
  return {tokens, count};
}

OwnedSequence Clone(const OwnedSequence& sequence) {
  return CreateOwned<OwnedSequence>(weft_llm_clone_sequence, sequence.get());
}

void Rewind(const TestModel& model, const OwnedSequence& sequence, size_t length) {
  ThrowIfFailed(weft_llm_rewind_sequence(model.get(), sequence.get(), length));
}

std::string Save(const TestModel& model, const OwnedSequence& sequence) {
  size_t size = 0;
  const weft_status status = weft_llm_save_sequence(model.get(), sequence.get(), 0, nullptr, &size);
  if (status != weft_status_reallocation_required) ThrowIfFailed(status);
  std::string saved(size, '\0');
  ThrowIfFailed(weft_llm_save_sequence(model.get(), sequence.get(), size, saved.data(), &size));
  return saved;
}

OwnedSequence Restore(const TestModel& model, std::string_view saved) {
  return CreateOwned<OwnedSequence>(weft_llm_restore_sequence, model.get(), saved.size(),
                                    saved.data());
}

}  // namespace weft::test
