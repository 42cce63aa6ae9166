// Text to tokens and back. A tokenizer is immutable, so any number of threads may share one.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "src/text/conventions.h"
#include "src/text/token.h"
#include "src/text/vocabulary.h"

namespace weft {

class ModelFile;

struct EncodeOptions {
  // Starts with the begin token, if the model wants one and the text does not spell it.
  bool add_begin = false;
  // Reads text such as "<|im_end|>" as the control token that it spells. Not for users' text.
  bool parse_control = false;
  // Where the tokenizer puts a space before a text, one that is already there serves.
  bool shares_leading_space = false;
};

class Tokenizer {
 public:
  Tokenizer(Vocabulary vocabulary, Conventions conventions)
      : vocabulary_(std::move(vocabulary)), conventions_(std::move(conventions)) {}
  virtual ~Tokenizer() = default;

  // `text` may hold any bytes. One that no token can spell is dropped, as it was in training.
  std::vector<Token> Encode(std::string_view text, EncodeOptions options = {}) const;

  // Encode for a text that follows `tokens`. It adds no begin token.
  virtual void Append(std::string_view text, EncodeOptions options,
                      std::vector<Token>& tokens) const = 0;

  // What `token` adds to a text, which may be part of a character. Control tokens and ids without
  // an entry, inside the vocabulary or past it, add nothing.
  std::string_view Bytes(Token token) const;

  // One more than the highest id. A model may have more embedding rows, or a few less.
  size_t size() const { return vocabulary_.size(); }

  // The token that the model wants before a text, if it wants one.
  std::optional<Token> begin_token() const { return vocabulary_.begin_token(); }

  // The tokens with which the model ends a text or its turn.
  std::span<const Token> end_tokens() const { return vocabulary_.end_tokens(); }

  const Conventions& conventions() const { return conventions_; }
  const Vocabulary& vocabulary() const { return vocabulary_; }

 private:
  Vocabulary vocabulary_;
  Conventions conventions_;
};

// The vocabulary inside a model file, the tokenizer of its folder, or RWKV's vocabulary beside it;
// null if there is none.
std::unique_ptr<Tokenizer> LoadTokenizer(const ModelFile& model);

// From a tokenizer's own file, recognized by its content, or from a folder that has one. Null for a
// model's file and for any other folder: open those as a ModelFile.
std::unique_ptr<Tokenizer> LoadTokenizer(const std::string& path);

// Token n is byte n.
std::unique_ptr<Tokenizer> MakeByteTokenizer();

}  // namespace weft
