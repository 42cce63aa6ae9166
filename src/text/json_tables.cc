#include "src/text/json_tables.h"

#include <algorithm>
#include <cstdint>
#include <nlohmann/json.hpp>
#include <utility>

#include "src/base/error.h"
#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/json.h"
#include "src/files/printable.h"

namespace weft {
namespace {

using Json = nlohmann::json;

class TableReader final : public Json::json_sax_t {
 public:
  explicit TableReader(JsonTables& tables) : tables_(tables) {}

  Json TakeTree() { return std::move(tree_); }

  bool null() override { return Add(nullptr); }
  bool boolean(bool value) override { return Add(value); }
  bool number_integer(int64_t value) override { return Add(value); }
  bool number_float(double value, const std::string& /*text*/) override { return Add(value); }
  bool binary(Json::binary_t& /*value*/) override { return false; }  // Text has none.

  bool number_unsigned(uint64_t value) override {
    if (place_ != kPieces) return Add(value);
    RequireAtMost(tables_.pieces.size() + 1, kMaxVocabularySize, "the number of tokens");
    piece_bytes_ =
        RequireAtMost(piece_bytes_ + key_.size(), kMaxVocabularyBytes, "the size of all tokens");
    Hold(sizeof(tables_.pieces[0]));
    tables_.pieces.push_back({Keep(key_), value});
    return true;
  }

  bool string(std::string& value) override {
    if (place_ == kMerges) {
      AddMerge(ParseMergePair(Keep(value)));
    } else if (place_ == kLeft) {
      AddMerge({Keep(value)});
      place_ = kRight;
    } else if (place_ == kRight) {
      tables_.merges.back().right = Keep(value);
      place_ = kPairEnd;
    } else {
      Hold(value.size());
      Add(value);
    }
    return true;
  }

  bool key(std::string& name) override {
    key_ = name;
    return true;
  }

  bool start_object(size_t /*size*/) override {
    return Open(Json::object(), IsInModel() && key_ == "vocab" ? kPieces : kTree);
  }

  bool start_array(size_t /*size*/) override {
    if (place_ != kMerges)
      return Open(Json::array(), IsInModel() && key_ == "merges" ? kMerges : kTree);
    place_ = kLeft;
    return true;
  }

  bool end_object() override { return Close(); }

  bool end_array() override {
    if (place_ == kLeft || place_ == kRight) RefuseEntry();
    if (place_ != kPairEnd) return Close();
    place_ = kMerges;
    return true;
  }

  bool parse_error(size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    FailWithJsonError(error);
  }

 private:
  // Where the next value goes.
  enum Place : uint8_t { kTree, kPieces, kMerges, kLeft, kRight, kPairEnd };

  [[noreturn]] void RefuseEntry() const {
    RequireValid(place_ != kPieces, "the token ", Quoted(key_), " has no valid id");
    Fail(weft_status_file_invalid, "a merge is neither a string nor a pair of strings");
  }

  // Counts memory that is about to be taken.
  void Hold(size_t bytes) {
    held_ = RequireAtMost(held_ + bytes, kMaxMetadataBytes, "the memory that the tokenizer needs");
  }

  std::string_view Keep(std::string_view value) {
    Hold(value.size());
    const std::string_view all = tables_.text->append(value);
    return all.substr(all.size() - value.size());
  }

  void AddMerge(MergeRules::Pair pair) {
    Hold(sizeof(pair));
    tables_.merges.push_back(pair);
  }

  bool IsInModel() const { return open_.size() == 2 && section_ == "model"; }

  Json& Insert(Json value) {
    if (place_ != kTree) RefuseEntry();
    constexpr size_t kNodeBytes = 192;
    Hold(kNodeBytes + key_.size());
    if (open_.empty()) return tree_ = std::move(value);
    Json& parent = *open_.back();
    return parent.is_array() ? parent.emplace_back(std::move(value))
                             : parent[key_] = std::move(value);
  }

  bool Add(Json value) {
    Insert(std::move(value));
    return true;
  }

  bool Open(Json container, Place place) {
    if (open_.size() == 1) section_ = key_;
    open_.push_back(&Insert(std::move(container)));
    place_ = place;
    return true;
  }

  bool Close() {
    open_.pop_back();
    place_ = kTree;
    return true;
  }

  JsonTables& tables_;
  Json tree_;
  std::vector<Json*> open_;
  std::string section_;  // The last key of the outermost object.
  std::string key_;
  Place place_ = kTree;
  size_t piece_bytes_ = 0;
  size_t held_ = 0;
};

}  // namespace

Metadata ParseTokenizerJson(std::string_view contents, const std::string& path,
                            JsonTables& tables) {
  TableReader reader(tables);
  WithContext(
      [&] {
        // Reserved memory counts only once it is used, whereas growing would make copies.
        tables.merges.reserve(
            std::min(OutlineJson(contents).values, kMaxMetadataBytes / sizeof(MergeRules::Pair)));
        // No string is longer than its source, so the views stay valid.
        tables.text->reserve(contents.size());
        Json::sax_parse(contents, &reader);
      },
      path);
  return {reader.TakeTree(), path};
}

}  // namespace weft
