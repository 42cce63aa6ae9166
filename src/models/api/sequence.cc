// weft_llm.h: sequences, from creating and evaluating to saving and restoring.

#include "src/models/sequence.h"

#include <algorithm>
#include <span>

#include "src/base/error.h"
#include "src/files/atomic_file.h"
#include "src/files/mapped_file.h"
#include "src/models/api/handles.h"
#include "src/models/rewind.h"
#include "src/models/saved_sequence.h"
#include "weft_llm.h"

namespace weft::models {
namespace {

Evaluator& EvaluatorOf(weft_llm_model_t model) { return Deref(model, "model").evaluator; }
Sequence& SequenceOf(weft_llm_sequence_t handle) { return Deref(handle, "sequence").sequence; }

weft_status CreateSequence(weft_llm_sequence_t* sequence_out, const auto& make) {
  return Guard([&] {
    weft_llm_sequence_t& out = Deref(sequence_out, "sequence_out");
    out = new weft_llm_sequence{make()};
  });
}

// Half a character belongs to the end of the text.
weft_status GoBack(weft_llm_sequence_t handle, const auto& go_back) {
  return Guard([&] {
    const size_t length = SequenceOf(handle).length();
    go_back(handle->sequence);
    if (handle->sequence.length() != length) handle->decoder = {};
  });
}

}  // namespace
}  // namespace weft::models

namespace models = weft::models;
using models::EvaluatorOf;
using models::SequenceOf;
using weft::Deref;
using weft::Guard;

weft_status weft_llm_create_sequence(weft_llm_model_t model, weft_llm_sequence_t* sequence_out) {
  return models::CreateSequence(sequence_out,
                                [&] { return models::Sequence(EvaluatorOf(model).model()); });
}

weft_status weft_llm_delete_sequence(weft_llm_sequence_t sequence) {
  delete sequence;
  return weft_status_success;
}

weft_status weft_llm_reset_sequence(weft_llm_sequence_t sequence) {
  return models::GoBack(sequence, [](models::Sequence& inner) { inner.Reset(); });
}

weft_status weft_llm_get_sequence_info(weft_llm_sequence_t sequence,
                                       weft_llm_sequence_info* info_out) {
  return Guard([&] {
    const models::Sequence& inner = SequenceOf(sequence);
    Deref(info_out, "info_out") = {.length = inner.length(), .failed = inner.failed() ? 1 : 0};
  });
}

weft_status weft_llm_get_sequence_tokens(weft_llm_sequence_t sequence, size_t* num_tokens_out,
                                         const int32_t** tokens_out) {
  return Guard([&] {
    size_t& count = Deref(num_tokens_out, "num_tokens_out");
    Deref(tokens_out, "tokens_out") = SequenceOf(sequence).tokens().data();
    count = sequence->sequence.length();
  });
}

weft_status weft_llm_evaluate(weft_llm_model_t model, size_t num_requests,
                              const weft_llm_request* requests) {
  return Guard([&] {
    weft::Vector<models::Request>& converted = Deref(model, "model").requests;
    converted.clear();
    for (const weft_llm_request& request :
         models::CheckedSpan(requests, num_requests, "requests")) {
      converted.push_back({&SequenceOf(request.sequence),
                           models::CheckedSpan(request.tokens, request.num_tokens, "tokens"),
                           request.output, request.logits});
    }
    model->evaluator.Evaluate(converted);
  });
}

weft_status weft_llm_cancel(weft_llm_model_t model) {
  return Guard([&] { EvaluatorOf(model).SetCancelled(true); });
}

weft_status weft_llm_resume(weft_llm_model_t model) {
  return Guard([&] { EvaluatorOf(model).SetCancelled(false); });
}

weft_status weft_llm_clone_sequence(weft_llm_sequence_t sequence, weft_llm_sequence_t* clone_out) {
  return Guard([&] {
    weft_llm_sequence_t& out = Deref(clone_out, "clone_out");
    out = new weft_llm_sequence{SequenceOf(sequence).Clone(), sequence->decoder,
                                sequence->decoded_length};
  });
}

weft_status weft_llm_rewind_sequence(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                     size_t length) {
  return models::GoBack(
      sequence, [&](models::Sequence& inner) { Rewind(EvaluatorOf(model), inner, length); });
}

weft_status weft_llm_checkpoint_sequence(weft_llm_sequence_t sequence) {
  return Guard([&] { SequenceOf(sequence).Checkpoint(); });
}

weft_status weft_llm_match_sequence(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                    size_t num_prompt_tokens, const int32_t* prompt,
                                    size_t* length_out) {
  return models::GoBack(sequence, [&](models::Sequence& inner) {
    size_t& length = Deref(length_out, "length_out");
    RewindToMatch(EvaluatorOf(model), inner,
                  models::CheckedSpan(prompt, num_prompt_tokens, "prompt"));
    length = inner.length();
  });
}

weft_status weft_llm_save_sequence(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                   size_t capacity, void* data, size_t* size_out) {
  return Guard([&] {
    models::Sequence& inner = SequenceOf(sequence);
    inner.RequireSoundFor(*EvaluatorOf(model).model());
    std::byte* next = models::CheckedSpan(static_cast<std::byte*>(data), capacity, "data").data();
    const size_t size = Deref(size_out, "size_out") = SavedSize(inner.model(), inner.length());
    if (size > capacity) {
      weft::Fail(weft_status_reallocation_required, "the sequence needs ", size,
                 " bytes, but the buffer holds ", capacity);
    }
    EraseRemnants(model->evaluator, inner);
    Save(inner,
         [&](std::span<const std::byte> bytes) { next = std::ranges::copy(bytes, next).out; });
  });
}

weft_status weft_llm_restore_sequence(weft_llm_model_t model, size_t size, const void* data,
                                      weft_llm_sequence_t* sequence_out) {
  return models::CreateSequence(sequence_out, [&] {
    const auto saved = models::CheckedSpan(static_cast<const char*>(data), size, "data");
    return Restore(EvaluatorOf(model).model(), {saved.data(), saved.size()});
  });
}

weft_status weft_llm_save_sequence_file(weft_llm_model_t model, weft_llm_sequence_t sequence,
                                        const char* path) {
  return Guard([&] {
    models::Sequence& inner = SequenceOf(sequence);
    inner.RequireSoundFor(*EvaluatorOf(model).model());
    weft::AtomicFile file(&Deref(path, "path"));
    EraseRemnants(model->evaluator, inner);
    Save(inner, [&](std::span<const std::byte> bytes) { file.Write(bytes); });
    file.Commit();
  });
}

weft_status weft_llm_restore_sequence_file(weft_llm_model_t model, const char* path,
                                           weft_llm_sequence_t* sequence_out) {
  return models::CreateSequence(sequence_out, [&] {
    const weft::MappedFile file(&Deref(path, "path"));
    return weft::WithContext([&] { return Restore(EvaluatorOf(model).model(), file.text()); },
                             path);
  });
}
