#include "src/files/metadata.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdint>

#include "src/files/file_limits.h"
#include "src/files/printable.h"
#include "test/files/failures.h"
#include "test/files/paths.h"

namespace weft {
namespace {

using testing::ElementsAre;

Metadata Load(std::string_view json) {
  return Metadata::FromJsonFile(WriteTemporaryFile("config.json", json));
}

void ExpectRefused(const std::string& json, const std::string& cause) {
  const std::string path = WriteTemporaryFile("config.json", json);
  ExpectFailure([&] { Metadata::FromJsonFile(path); }, weft_status_file_invalid, path, cause);
}

template <class T>
void ExpectBadLookup(const Metadata& metadata, const char* key, const std::string& cause) {
  ExpectFailure([&] { metadata.Get<T>(key); }, weft_status_file_invalid, metadata.path(), cause);
}

TEST(MetadataTest, LooksUpTypedValues) {
  const Metadata config = Load(R"({"a.b": -3, "tied": true, "eps": 0.5, "name": "\u00e9",
      "ids": [1, 2], "none": null, "layers": [{"width": 8}]})");
  EXPECT_EQ(config.Get<int64_t>("a.b"), -3);
  EXPECT_EQ(config.Get<double>("a.b"), -3);
  EXPECT_TRUE(config.Get<bool>("tied"));
  EXPECT_EQ(config.Get<float>("eps", 2), 0.5F);
  EXPECT_EQ(config.Get<float>("none", 2), 2);
  EXPECT_EQ(config.Find<std::string>("name"), "é");
  EXPECT_EQ(config.Find<std::string>("absent"), std::nullopt);
  EXPECT_THAT(config.Get<std::vector<size_t>>("ids"), ElementsAre(1, 2));
  EXPECT_EQ(config.Get<std::vector<Metadata>>("layers").at(0).Get<size_t>("width"), 8);
  EXPECT_TRUE(config.IsArray("ids"));
  EXPECT_FALSE(config.IsArray("eps"));
  EXPECT_EQ(config.Describe("ids"), "[1,2]");
  EXPECT_THAT(config.Keys(), ElementsAre("a.b", "eps", "ids", "layers", "name", "tied"));
}

TEST(MetadataTest, NestedObjectOutlivesItsParentAndNamesItsPlace) {
  const auto rope =
      Load(R"({"text": {"rope": {"factor": 8}}})").Get<Metadata>("text").Get<Metadata>("rope");
  EXPECT_EQ(rope.Get<float>("factor"), 8);
  ExpectBadLookup<std::string>(rope, "type", "'text.rope.type' is missing");
}

TEST(MetadataTest, RefusesValuesOfAnotherKindOrRange) {
  const Metadata config = Load(R"({"negative": -1, "huge": 18446744073709551615, "half": 0.5,
      "vast": 1e300, "text": "a\u001b[2J", "mixed": [1, "2"]})");
  ExpectBadLookup<size_t>(config, "negative", "'negative' has -1 where a non-negative integer");
  ExpectBadLookup<int64_t>(config, "huge", "where a 64-bit integer");
  ExpectBadLookup<int64_t>(config, "half", "has 0.5");
  ExpectBadLookup<float>(config, "vast", "where a finite number");
  ExpectBadLookup<bool>(config, "text", R"(has 'a\x1b[2J' where true or false)");
  ExpectBadLookup<std::string>(config, "half", "where a string");
  ExpectBadLookup<Metadata>(config, "mixed", "where an object");
  ExpectBadLookup<std::vector<float>>(config, "half", "where an array");
  ExpectBadLookup<std::vector<int64_t>>(config, "mixed", "'mixed' has '2'");
}

TEST(JsonTest, AcceptsAByteOrderMarkAndCrLf) {
  EXPECT_EQ(Load("\xef\xbb\xbf{\r\n\t\"n\": 4\r\n}\r\n").Get<size_t>("n"), 4);
}

TEST(JsonTest, BracketsInStringsAreNotNesting) {
  const std::string brackets(2 * kMaxNesting, '[');
  EXPECT_EQ(Load(R"({"a": "\\", "b": "\")" + brackets + "\"}").Get<std::string>("b"),
            '"' + brackets);
}

TEST(JsonTest, SaysWhatIsWrong) {
  ExpectRefused("", "empty");
  ExpectRefused("{\n\"a\": 1,\n}", "invalid JSON: parse error at line 3");
  ExpectRefused("{\"a\": \"\x1b\xff", "invalid JSON");
  ExpectRefused(R"({"a": 1e999})", "overflow");
  ExpectRefused("[1]", "expected a JSON object");
  ExpectRefused("\xff\xfe{", "UTF-16");
  ExpectRefused("version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer");
}

TEST(JsonTest, RefusesTextPastTheLimits) {
  const std::string stretch(kMaxStringBytes + 1, '\n');
  for (const std::string& text :
       {'"' + stretch + '"', '"' + stretch, stretch + "{}", "{\"a\"" + stretch + ":\"\"}"}) {
    ExpectRefused(text, "the size of a JSON string, or of the text between two");
  }
  ExpectRefused(std::string(kMaxJsonBytes + 1, '1'), "the size of the JSON text");
  ExpectRefused(std::string(1'000'000, '['), "nesting depth is 65, above the limit of 64");
  ExpectRefused("[" + std::string(kMaxJsonValues, ','), "number of JSON values");
}

TEST(PrintableTest, EscapesControlCharactersAndBrokenUtf8) {
  EXPECT_EQ(Printable("é 語\n\x7f\xc2\x9b\xe8\xaa"), R"(é 語\x0a\x7f\xc2\x9b\xe8\xaa)");
  // An overlong slash, a surrogate, and a code past the last.
  EXPECT_EQ(Printable("\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80😀"),
            R"(\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80😀)");
  EXPECT_EQ(Quoted(std::string(5000, 'x')), "'" + std::string(200, 'x') + "...'");
}

}  // namespace
}  // namespace weft
