// What the command makes of strangers' models, and of files as people save and name them.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <pty.h>
#include <unistd.h>

#include <cmath>
#include <filesystem>

#include "src/base/error.h"
#include "test/cli/command.h"
#include "test/files/paths.h"
#include "test/models/chain_model.h"
#include "test/models/random_rwkv.h"
#include "test/models/random_transformer.h"

namespace weft::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

constexpr const char* kMark = "\xef\xbb\xbf";

// What reaches a terminal that is the command's standard output.
std::string ShownInTerminal(const std::string& arguments) {
  int screen = -1;
  int device = -1;
  termios unchanged{};
  cfmakeraw(&unchanged);
  Require(openpty(&screen, &device, nullptr, &unchanged, nullptr) == 0, "there is no terminal");
  Weft(Concat(arguments, " >", ttyname(device)));
  EXPECT_EQ(write(device, "$", 1), 1);
  std::string shown;
  pollfd readable = {screen, POLLIN};
  for (char byte = 0; poll(&readable, 1, 60'000) == 1 && read(screen, &byte, 1) == 1;) {
    if (byte == '$') break;
    shown += byte;
  }
  close(device);
  close(screen);
  return shown;
}

TEST(StrangersModel, CannotSteerATerminalWithItsText) {
  const std::string text = "\x1b[2J\a\xc2\x9b\té\r\nz";
  std::vector<int32_t> chain = {'a' + 1};
  for (const unsigned char byte : text) chain.push_back(byte + 1);
  chain.push_back(0);
  const std::string run = Concat("run -p a --temperature 0 --tokenizer ", WriteWorldBytes(), " -m ",
                                 WriteChainModel(chain));
  EXPECT_EQ(Weft(run).out, text);
  EXPECT_EQ(ShownInTerminal(run), "\\x1b[2J\\x07\\xc2\\x9b\té\nz");
}

TEST(StrangersModel, CannotSteerATerminalThroughAnError) {
  const std::string attack = "\x1b[2J\n";
  const std::string in_json = R"(\u001b[2J\n)";
  const TestTensor tensor = MakeTensor(attack, {1}, std::vector{1.0F});
  const std::string rope = Concat(R"("rope_scaling": {"rope_type": ")", in_json, R"("},)");
  for (const std::string& model :
       {WriteTemporaryFile("a.gguf", GgufBytes({{"general.architecture", attack}}, {tensor})),
        WriteTemporaryFile("b.gguf", GgufBytes({}, {tensor, tensor})),
        RandomLlama().WriteFolder("", in_json.c_str()), RandomLlama().WriteFolder(rope),
        WriteTemporaryFile(attack, "<html>")}) {
    ExpectOneLine(Weft(Concat("info -m '", model, "'")), 1, R"(\x1b[2J\x0a)");
  }
}

TEST(StrangersModel, WithLogitsThatAreNotFiniteGivesNoOutput) {
  const std::string folder = MakeTemporaryFolder();
  for (const float bad : {NAN, INFINITY}) {
    RandomRwkv rwkv(RwkvVersion::k7, 256);
    rwkv.weights.tensors["head.weight"].values.back() = bad;
    const std::string model = " -m " + rwkv.WriteBin();
    for (const std::string& command :
         std::vector<std::string>{"run -p a", "chat --chat-format rwkv-world", "perplexity -p ab",
                                  "bench -p 1 -n 1", "logits --tokens 1 -o " + folder + "/out"}) {
      ExpectOneLine(Weft(command + model, "echo a |"), 1, "are not finite");
    }
  }
  EXPECT_TRUE(fs::is_empty(folder));
}

TEST(StrangersModel, TooLargeForMemoryIsRefusedWithBothFigures) {
  constexpr size_t kSide = size_t{1} << 20;
  const std::string path = WriteTemporaryFile(
      "sparse.gguf", GgufBytes({{"general.architecture", std::string("llama")}},
                               {{"token_embd.weight", weft_datatype_fp32, {kSide, kSide}, ""}}));
  std::error_code error;
  fs::resize_file(path, 4 * kSide * kSide + kSide, error);
  if (error) GTEST_SKIP() << "the file system has no sparse files of this size";
  const Outcome outcome = Weft("info -m " + path);
  ExpectOneLine(outcome, 1, "need 4194304 MiB of memory");
  EXPECT_THAT(outcome.err, testing::ContainsRegex("only [0-9]+ MiB"));
}

TEST(TextFile, MayStartWithAByteOrderMark) {
  const auto output = [](const char* command, const std::string& text) {
    return Weft(Concat(command, kBundled, "<", WriteTemporaryFile("text", text))).out;
  };
  for (const char* command : {"run --temperature 0 -n 30", "perplexity",
                              "chat --chat-format rwkv-world --temperature 0 -n 30"}) {
    EXPECT_EQ(output(command, Concat(kMark, "And")), output(command, "And")) << command;
    EXPECT_NE(output(command, "And"), "");
  }
  const Outcome ids = Weft(Concat("tokenize", kBundled, "-p ", kMark, "a"));
  EXPECT_EQ(ids.out, "239 187 191 97\n");
  EXPECT_THAT(ids.err, HasSubstr("byte-order mark"));
}

TEST(TextFile, KeepsCrLfAndSaysSo) {
  const std::string file = " -f " + WriteTemporaryFile("text", "a\r\nb\r\n");
  EXPECT_THAT(Weft(Concat("run -n 1", kBundled, file)).err,
              testing::ContainsRegex("note: .*CRLF.*prompt: 6 tokens"));
  EXPECT_EQ(Weft(Concat("tokenize", kBundled, file)).out, "97 13 10 98 13 10\n");
}

TEST(TextFile, InUtf16IsRefused) {
  const std::string file = WriteTemporaryFile("text", {"\xff\xfeH\0i\0", 6});
  for (const char* command : {"run", "perplexity", "chat --chat-format rwkv-world"}) {
    ExpectOneLine(Weft(Concat(command, kBundled, "<", file)), 1, "UTF-16; save it as UTF-8");
  }
}

TEST(TextFile, OfTurnsMayHaveSpacesAfterCommandsAndOnBlankLines) {
  const std::string turns =
      WriteTemporaryFile("turns", Concat(kMark, "/reset \r\n \t\r\n/exit \r\na"));
  const Outcome outcome = Weft(Concat("chat --chat-format rwkv-world -n 1", kBundled, "<", turns));
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_EQ(outcome.out + outcome.err, "");
}

TEST(Paths, MayHaveSpacesLettersBeyondAsciiAndLinks) {
  const std::string folder = MakeTemporaryFolder() + "/mö dels 模型";
  WriteFile(folder + "/ä b.txt", "It was");
  fs::create_symlink(fs::absolute(kBundledPath), folder + "/é f.gguf");
  fs::create_directory_symlink(RandomLlama().WriteFolder(), folder + "/ll ama");
  fs::create_symlink("loop", folder + "/loop");
  const auto in = [&](const char* name) { return Concat(" '", folder, "/", name, "'"); };

  Weft(Concat("quantize --type q8_0", in("é f.gguf"), in("ø ut.gguf")), "LC_ALL=C");
  const std::string run = "run --temperature 0 -n 20";
  const Outcome outcome = Weft(Concat(run, " -m", in("ø ut.gguf"), " -f", in("ä b.txt")));
  EXPECT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.out, Weft(Concat(run, kBundled, "--quantize q8_0 -p 'It was'")).out);
  EXPECT_THAT(Weft("info -m" + in("ll ama")).out, HasSubstr("llama"));
  ExpectOneLine(Weft("info -m" + in("loop")), 1,
                "模型/loop: cannot open the file: Too many levels");
  ExpectOneLine(Weft(Concat("run", kBundled, "-f", in("ll ama"))), 1, "Is a directory");
}

TEST(Paths, ThatAreEmptyOrMeantForTheHubAreExplained) {
  ExpectOneLine(Weft("info -m ''"), 2, "--model: the name is empty");
  ExpectOneLine(Weft(Concat("run", kBundled, "-f ''"), "echo a |"), 2, "--file: the name is empty");
  for (const char* name : {"owner/name", "https://huggingface.co/owner/name"}) {
    ExpectOneLine(Weft(Concat("info -m ", name)), 1, "is named hf:OWNER/NAME");
  }
}

TEST(OutputFile, NeverReplacesAPartOfTheModelOrItsTokenizer) {
  const std::string model = WriteChainModel({});
  const std::string tokenizer = WriteWorldBytes();
  const std::string flags = Concat(" -m ", model, " --tokenizer ", tokenizer);
  for (const std::string& input :
       {model + "/model.safetensors", model + "/config.json", tokenizer}) {
    ExpectOneLine(Weft(Concat("logits --tokens 1 -o ", input, flags)), 2, "model itself");
    ExpectOneLine(Weft(Concat("perplexity -p abcd -c 4 --second-half --save ", input, flags)), 2,
                  "one of the inputs");
  }
  WriteFile(model + "/logits.npy", "old");
  EXPECT_EQ(Weft(Concat("logits --tokens 1 -o ", model, "/logits.npy", flags)).exit_code, 0);
}

TEST(OutputFile, IsNotLeftBehindByCtrlC) {
  const std::string folder = MakeTemporaryFolder();
  const std::string endless = WriteTemporaryFile("text", std::string(1 << 22, 'a'));
  const Outcome outcome =
      Weft(Concat("perplexity --second-half", kBundled, "-f ", endless, " --save ", folder,
                  "/base & until [ -e ", folder, "/*.partial ]; do sleep 0.01; done; ",
                  "kill -INT $!; wait $!"));
  ExpectOneLine(outcome, 1, "interrupted");
  EXPECT_TRUE(fs::is_empty(folder));
}

}  // namespace
}  // namespace weft::test
