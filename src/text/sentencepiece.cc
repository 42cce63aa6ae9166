// SentencePiece's model file: a protocol buffer with the pieces, the trainer's settings and the
// normalizer's.
#include <cstdint>
#include <cstring>
#include <filesystem>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/model_folder.h"
#include "src/text/folder_settings.h"
#include "src/text/readers.h"

namespace weft {
namespace {

// The numbers of the fields in each message.
enum ModelField : uint8_t { kPiece = 1, kTrainer, kNormalizer };
enum PieceField : uint8_t { kText = 1, kScore, kType };
enum TrainerField : uint8_t { kAlgorithm = 3, kSpaceIsSuffix = 24, kBeginId = 41, kEndId };
enum NormalizerField : uint8_t { kCharacterMap = 2, kAddsSpace, kRemovesSpaces, kMarksSpaces };

struct Field {
  uint64_t number = 0;
  uint64_t integer = 0;
  std::string_view bytes;  // Of a string, a message or a float.
};

std::string_view TakeBytes(std::string_view& message, uint64_t size) {
  RequireValid(size <= message.size(), "the file is cut short");
  const std::string_view bytes = message.substr(0, size);
  message.remove_prefix(size);
  return bytes;
}

uint64_t TakeInteger(std::string_view& message) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64; shift += 7) {
    const auto byte = static_cast<uint8_t>(TakeBytes(message, 1)[0]);
    value |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return value;
  }
  Fail(weft_status_file_invalid, "an integer has more than 64 bits");
}

void ForEachField(std::string_view message, const auto& action) {
  enum Encoding : uint8_t { kInteger, kEightBytes, kSized, kFourBytes = 5 };
  while (!message.empty()) {
    const uint64_t tag = TakeInteger(message);
    Field field = {.number = tag >> 3};
    if (const uint64_t encoding = tag & 7; encoding == kInteger) {
      field.integer = TakeInteger(message);
    } else if (encoding == kSized) {
      const uint64_t size = TakeInteger(message);
      field.bytes = TakeBytes(message, size);
    } else {
      RequireValid(encoding == kEightBytes || encoding == kFourBytes, "a field is damaged");
      field.bytes = TakeBytes(message, encoding == kFourBytes ? 4 : 8);
    }
    action(field);
  }
}

// The last field of that number counts.
Field FindField(std::string_view message, uint64_t number, uint64_t fallback = 0) {
  Field found = {.integer = fallback};
  ForEachField(message, [&](const Field& field) {
    if (field.number == number) found = field;
  });
  return found;
}

void AddPiece(std::string_view piece, TokenizerDefinition& definition) {
  RequireAtMost(piece.size(), kMaxStringBytes, "the size of a piece");
  float score = 0;
  if (const auto bytes = FindField(piece, kScore).bytes; bytes.size() == sizeof score) {
    std::memcpy(&score, bytes.data(), sizeof score);
  }
  definition.AddTyped(FindField(piece, kText).bytes,
                      static_cast<TokenType>(FindField(piece, kType, 1).integer));
  definition.merges.scores.push_back(score);
}

void Refuse(bool is_set, std::string_view setting) {
  if (!is_set) return;
  Fail(weft_status_unsupported_parameter, "SentencePiece with ", setting, " is not supported");
}

void ReadModel(std::string_view model, TokenizerDefinition& definition) {
  constexpr uint64_t kBpe = 2;
  const std::string_view trainer = FindField(model, kTrainer).bytes;
  const std::string_view normalizer = FindField(model, kNormalizer).bytes;
  RequireValid(!trainer.empty() && !normalizer.empty(), "the file is cut short");
  Refuse(FindField(trainer, kAlgorithm).integer != kBpe, "a model_type other than BPE");
  Refuse(FindField(trainer, kSpaceIsSuffix).integer != 0, "treat_whitespace_as_suffix");
  Refuse(!FindField(normalizer, kCharacterMap).bytes.empty(), "normalization rules");
  Refuse(FindField(normalizer, kRemovesSpaces, 1).integer != 0, "remove_extra_whitespaces");
  Refuse(FindField(normalizer, kMarksSpaces, 1).integer == 0, "unescaped spaces");
  if (FindField(normalizer, kAddsSpace, 1).integer != 0) {
    definition.leading_space = LeadingSpace::kEach;
  }
  ForEachField(model, [&](const Field& field) {
    if (field.number == kPiece) AddPiece(field.bytes, definition);
  });
  // An id of -1 means none.
  Vocabulary& vocabulary = definition.vocabulary;
  const uint64_t begin = FindField(trainer, kBeginId, 1).integer;
  const uint64_t end = FindField(trainer, kEndId, 2).integer;
  if (begin < vocabulary.size()) vocabulary.SetBeginToken(begin);
  if (end < vocabulary.size()) vocabulary.AddEndToken(end);
}

// Fine-tuned models list their further tokens by id.
void ReadAddedTokens(const Metadata& config, TokenizerDefinition& definition) {
  const auto tokens = config.Find<Metadata>("added_tokens_decoder");
  while (tokens) {
    const auto token = tokens->Find<Metadata>(Concat(definition.vocabulary.size()));
    if (!token) break;
    definition.AddTyped(token->Get<std::string_view>("content"), token->Get("special", false)
                                                                     ? TokenType::kControl
                                                                     : TokenType::kUserDefined);
    definition.merges.scores.push_back(0);
  }
}

}  // namespace

// The first field is a piece, whose first field is its text.
bool LooksLikeSentencePiece(std::string_view contents) {
  return contents.size() > 4 && contents[0] == '\n' && contents[2] == '\n' &&
         contents[1] > contents[3] && contents[4] == '<';
}

TokenizerDefinition ReadSentencePiece(std::string_view contents, const std::string& path) {
  TokenizerDefinition definition = {.merges = {.alphabet = Alphabet::kSentencePiece}};
  WithContext([&] { ReadModel(contents, definition); }, path);
  const auto config_path = std::filesystem::path(path).replace_filename(kTokenizerConfigFile);
  if (const auto config = ReadJsonIfListed(config_path)) ReadAddedTokens(*config, definition);
  return definition;
}

}  // namespace weft
