#include "src/text/stream_decoder.h"

#include <random>

#include "test/text/checks.h"

namespace weft {
namespace {

// What each part lets out, until a stop string, which shows as "STOP".
Strings Stream(const Strings& parts, const Strings& stop_strings = {}) {
  StreamDecoder decoder;
  decoder.SetStopStrings(stop_strings);
  Strings results;
  for (const std::string& part : parts) {
    results.emplace_back(decoder.Push(part));
    if (!decoder.stopped()) continue;
    results.emplace_back("STOP");
    break;
  }
  if (const std::string_view rest = decoder.Finish(); !rest.empty()) results.emplace_back(rest);
  return results;
}

TEST(StreamDecoder, HoldsBackHalfACharacter) {
  EXPECT_EQ(Stream({"a\xF0", "\x9F", "", "\xA6", "\x99\xC3", "\xA9"}),
            (Strings{"a", "", "", "", "🦙", "é"}));
  EXPECT_EQ(Stream({"\xE0", "\xA4\x95\xED", "\x95\x98"}), (Strings{"", "क", "하"}));
  EXPECT_EQ(Stream({"a\xE2\x82"}), (Strings{"a"}));
}

TEST(StreamDecoder, PassesOnWhatCanBecomeNoCharacter) {
  EXPECT_EQ(Stream({"\x80", "\xFF", "\xC0", "\xED\xA0", "\xE2", "x"}),
            (Strings{"\x80", "\xFF", "\xC0", "\xED\xA0", "", "\xE2x"}));
}

TEST(StreamDecoder, LetsOutEverythingButTheStopStringOnce) {
  EXPECT_EQ(Stream({"a\n", "Us"}, {"\nUser:"}), (Strings{"a", "", "\nUs"}));
  EXPECT_EQ(Stream({"a\n", "Us", "\nUser", ": b"}, {"\nUser:"}),
            (Strings{"a", "", "\nUs", "", "STOP"}));
  EXPECT_EQ(Stream({"?\n"}, {"\n"}), (Strings{"?", "STOP"}));
  EXPECT_EQ(Stream({"\xC3", "\xA8\xC3", "\xA9"}, {"é"}), (Strings{"", "è", "", "STOP"}));
  ExpectFailure([] { Stream({}, {""}); }, weft_status_invalid_parameter, "stop string is empty");
}

TEST(StreamDecoder, StopsAtTheSamePlaceHoweverTheTextIsCut) {
  const Strings stops = {"aabab", "bbbb", "abbbba"};
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    Strings parts(8);
    std::string whole;
    for (std::string& part : parts) {
      while (random() % 3 != 0) part += "ab"[random() % 2];
      whole += part;
    }
    std::string expected = whole;
    for (size_t end = whole.size(); end > 0; --end) {
      for (const std::string& stop : stops) {
        if (whole.substr(0, end).ends_with(stop))
          expected = whole.substr(0, end - stop.size()) + "STOP";
      }
    }
    std::string text;
    for (const std::string& result : Stream(parts, stops)) text += result;
    ASSERT_EQ(text, expected) << whole;
  }
}

TEST(StreamDecoder, FollowsWorldsTokens) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const auto world = LoadTokenizer(TestDataPath("tokenizers/rwkv_vocab_v20230424.txt"));
  const auto stream = [&](const Tokens& tokens) {
    Strings parts;
    for (const Token token : tokens) parts.emplace_back(world->Bytes(token));
    return Stream(parts, {"\n\n"});
  };
  const Tokens greeting = {18815, 3266, 150, 19052, 18777, 18862};
  EXPECT_EQ(world->Encode("안녕하세요"), greeting);
  EXPECT_EQ(stream(greeting), (Strings{"안", "", "녕", "하", "세", "요"}));
  for (const Tokens& blank_line : {Tokens{261}, {3328}, {3329}, {3336}, {11, 11}}) {
    EXPECT_EQ(stream(blank_line).back(), "STOP");
  }
}

}  // namespace
}  // namespace weft
