// The target for saved sequences. The first byte of an input picks a model. Unless its top bit is
// set, the rest gets the size and the checksum that its header calls for.
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "test/files/paths.h"
#include "test/fuzz/listing.h"
#include "test/fuzz/target.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"
#include "test/models/sequences.h"

namespace weft::fuzz {
namespace {

using test::OwnedSequence;

constexpr size_t kLongest = 140;
constexpr size_t kLengthOffset = 24;
constexpr size_t kSeedBytes = 700;  // Past every token.

struct Subject {
  explicit Subject(const std::string& contents) : model(WriteTemporaryFile("model", contents)) {
    const OwnedSequence sequence = model.NewSequence();
    for (const int32_t token : test::RandomTokens(kLongest + 1, model.Info().vocabulary_size)) {
      saved.push_back(test::Save(model, sequence));
      model.Append(sequence, {&token, 1}, weft_llm_output_none);
    }
  }

  test::TestModel model;
  std::vector<std::string> saved;  // By length.
};

// A cache with and without a window, and two kinds of recurrent state.
std::span<const Subject> Subjects() {
  const auto gemma = [] {
    return test::RandomDecoder(test::Family::kGemma3)
        .WriteGguf({{"attention.sliding_window", 5U}, {"attention.sliding_window_pattern", 2U}});
  };
  const auto rwkv = [](test::RwkvVersion version) {
    return Subject(Listing::Shrink(test::RandomRwkv(version).WriteBin(), 1).ToRwkvBin());
  };
  static const Subject subjects[] = {Subject(Listing::Shrink(gemma(), 2).ToGguf()),
                                     rwkv(test::RwkvVersion::k4), rwkv(test::RwkvVersion::k7)};
  return subjects;
}

void Repair(const Subject& subject, std::string& saved) {
  uint64_t length = 0;
  if (saved.size() < kLengthOffset + sizeof(length)) return;
  std::memcpy(&length, &saved[kLengthOffset], sizeof(length));
  if (length <= kLongest) saved.resize(subject.saved[length].size());
  const size_t checked = saved.size() - sizeof(uint64_t);
  const uint64_t checksum = XXH64(saved.data(), checked, 0);
  std::memcpy(&saved[checked], &checksum, sizeof(checksum));
}

// The state may be any bits, so the logits need not be finite.
void GoOn(const test::TestModel& model, const OwnedSequence& sequence, size_t variety) {
  const int32_t token = 1;
  const OwnedSequence clone = test::Clone(sequence);
  const size_t length = test::InfoOf(sequence).length;
  test::Rewind(model, clone, length - std::min(length, variety));
  for (const OwnedSequence* each : {&sequence, &clone}) {
    Accepted(Guard([&] { model.Append(*each, {&token, 1}); }));
  }
}

bool Run(std::string_view input) {
  if (input.empty()) return false;
  const auto choice = static_cast<uint8_t>(input[0]);
  const Subject& subject = Subjects()[choice % Subjects().size()];
  std::string saved(input.substr(1));
  if (choice < 0x80) Repair(subject, saved);
  const std::vector<char> exact(saved.begin(), saved.end());  // Has no terminator to overrun into.
  OwnedSequence sequence;
  const auto restore = [&] {
    sequence = test::Restore(subject.model, {exact.data(), exact.size()});
  };
  if (!Accepted(Guard(restore))) return false;
  Check(test::Save(subject.model, sequence) == saved, "a restored sequence saves the same bytes");
  GoOn(subject.model, sequence, choice / Subjects().size());
  return true;
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (size_t i = 0; i < Subjects().size(); ++i) {
    for (const size_t length : {0, 1, 64, 130}) {
      seeds.push_back(static_cast<char>(i) + Subjects()[i].saved[length].substr(0, kSeedBytes));
    }
  }
  return seeds;
}

}  // namespace

const Target kSavedSequence = {"saved_sequence", Run, Seeds};

}  // namespace weft::fuzz
