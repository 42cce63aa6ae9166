// The `weft` command, end to end.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <set>

#include "src/quantization/format.h"
#include "test/cli/command.h"
#include "test/files/paths.h"
#include "test/models/random_transformer.h"
#include "test/models/test_model.h"
#include "test/support/compare.h"

namespace weft::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::MatchesRegex;
using testing::StartsWith;

TEST(Run, StreamsTheContinuationAndItsFigures) {
  const std::string greedy = Concat("run", kBundled, "-n 60 --temperature 0 ");
  const Outcome outcome = Weft(greedy + "-p 'It was the'");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out, MatchesRegex("[[:print:][:space:]]{60}"));
  EXPECT_THAT(outcome.err, ContainsRegex("prompt: 10 tokens, .* generated: 60 tokens"));

  EXPECT_EQ(Weft(greedy + "-t 3 -f " + WriteTemporaryFile("prompt", "It was the")).out,
            outcome.out);
  EXPECT_EQ(Weft(greedy + "-t 1 -f -", "printf 'It was the' |").out, outcome.out);
  EXPECT_EQ(Weft(greedy, "printf 'It was the' |").out, outcome.out);
  const std::string sampled = Concat("run", kBundled, "-n 60 -p 'It was the' --temperature 2 ");
  EXPECT_EQ(Weft(sampled + "--top-k 1").out, outcome.out);
  EXPECT_EQ(Weft(sampled + "--top-p 0").out, outcome.out);
  EXPECT_EQ(Weft(sampled + "--min-p 1").out, outcome.out);
  EXPECT_EQ(Weft(sampled + "--seed 4").out, Weft(sampled + "--seed 4").out);
  EXPECT_NE(Weft(sampled + "--seed 4").out, Weft(sampled + "--seed 5").out);
}

TEST(Run, StopsBeforeAStringAndAppliesPenalties) {
  const std::string greedy = Concat("run", kBundled, "-n 20 --temperature 0 -p 'It was' ");
  const std::string text = Weft(greedy).out;
  const std::string stop = text.substr(12, 3);
  EXPECT_EQ(Weft(Concat(greedy, "--stop @ --stop '", stop, "'")).out,
            text.substr(0, text.find(stop)));
  // What only begins a stop string comes out in the end.
  EXPECT_EQ(Weft(Concat(greedy, "--stop '", text.substr(17), "@'")).out, text);
  for (const char* penalty : {"--presence-penalty 100", "--frequency-penalty 100"}) {
    const std::string all = "It was" + Weft(greedy + penalty).out;
    EXPECT_EQ(std::set(all.begin(), all.end()).size(), 26) << all;
  }
  const std::string penalized = Weft(greedy + "--repetition-penalty 9").out;
  EXPECT_NE(penalized, text);
  EXPECT_NE(Weft(greedy + "--repetition-penalty 9 --penalty-window 1").out, penalized);
}

TEST(Quantize, WritesWhatLoadingWouldConvertTo) {
  const std::string output = MakeTemporaryFolder() + "/out.gguf";
  const std::string input = RandomLlama().WriteGguf();
  const Outcome outcome = Weft(Concat("quantize ", input, " ", output, " --type Q8_0"));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_THAT(outcome.out, ContainsRegex("parameters: .* MB, 8\\.[0-9]+ bits"));
  const std::vector<int32_t> tokens = {1, 2, 3};
  EXPECT_TRUE(SameBits(TestModel(output).Logits(tokens),
                       TestModel(input, {.weight_type = weft_datatype_q8_0}).Logits(tokens)));
  ExpectOneLine(Weft(Concat("quantize ", input, " ", output, " --type q9")), 2, "q9");
  ExpectOneLine(Weft(Concat("quantize ", input, " ", output)), 2, "--type");
  ExpectOneLine(Weft(Concat("quantize ", input, " ", input, " --type q4_0")), 1, input);
}

TEST(Quantize, LeavesNoFileIfItsCallerCancels) {
  ASSERT_EQ(weft_initialize(nullptr), weft_status_success);
  const std::string folder = MakeTemporaryFolder();
  const weft_llm_quantization quantization = {
      .type = "q4_0",
      .progress = [](void*, size_t done, size_t total) { return 2 * done > total ? 1 : 0; }};
  EXPECT_EQ(
      weft_llm_quantize(kBundledPath, (folder + "/out").c_str(), &quantization, nullptr, nullptr),
      weft_status_cancelled);
  EXPECT_TRUE(std::filesystem::is_empty(folder));
}

TEST(Logits, WritesWhatTheLibraryComputes) {
  const std::string path = MakeTemporaryFolder() + "/logits.npy";
  const std::vector<int32_t> tokens = {1, 2, 3, 4, 5};
  const std::string model = RandomLlama().WriteGguf();  // It has no tokenizer.
  const Outcome outcome = Weft(Concat(
      "logits -m ", model, " --tokens 1,2,3,4,5 --chunk 2 --quantize Q8_0 --precise -o ", path));
  ASSERT_EQ(outcome.exit_code, 0) << outcome.err;
  EXPECT_EQ(outcome.out + outcome.err, "");
  const std::string bytes = ReadFile(path);
  EXPECT_EQ(bytes.substr(0, 10), std::string("\x93NUMPY\x01\x00\x76\x00", 10));
  EXPECT_THAT(bytes.substr(10),
              StartsWith("{'descr': '<f4', 'fortran_order': False, 'shape': (5, 70), } "));
  EXPECT_EQ(bytes[127], '\n');
  const TestModel expected(model, {.weight_type = weft_datatype_q8_0, .flags = WEFT_FLAG_PRECISE});
  EXPECT_TRUE(SameBits(ReadFloats(path), expected.Logits(tokens)));
}

TEST(Logits, LeavesNoPartialFile) {
  const std::string path = MakeTemporaryFolder() + "/logits.npy";
  ExpectOneLine(Weft(Concat("logits", kBundled, "--tokens 1,2,256 --chunk 1 -o ", path)), 1,
                "token 256 at position 2 is outside the vocabulary of 256");
  EXPECT_TRUE(std::filesystem::is_empty(std::filesystem::path(path).parent_path()));

  WriteFile(path, "old");
  EXPECT_EQ(Weft(Concat("logits", kBundled, "--tokens 1,256 --chunk 1 -o ", path)).exit_code, 1);
  EXPECT_EQ(ReadFile(path), "old");
}

TEST(Logits, RefusesToReplaceItsModel) {
  const std::string model = WriteTemporaryFile("own.gguf", ReadFile(kBundledPath));
  ExpectOneLine(Weft(Concat("logits --tokens 1 -m ", model, " -o ", model)), 2, "model itself");
  EXPECT_EQ(std::filesystem::file_size(model), std::filesystem::file_size(kBundledPath));
}

TEST(Logits, ReadsDecimalIdsAndWritesToAPipe) {
  const auto through_pipe = [](const char* ids) {
    const std::string path = MakeTemporaryFolder() + "/piped.npy";
    const std::string command =
        Concat("./weft logits", kBundled, "--tokens ", ids, " -o /dev/stdout | cat >", path);
    EXPECT_EQ(Shell(command), 0);
    return ReadFloats(path);
  };
  const std::vector<float> expected = TestModel(kBundledPath).Logits(std::vector{10, 2});
  for (const char* ids : {"010,2", "'10 2'", "10 2"}) {
    EXPECT_TRUE(SameBits(through_pipe(ids), expected)) << ids;
  }
}

TEST(Tokenize, PrintsIdsOnOneLine) {
  EXPECT_EQ(Weft(Concat("tokenize", kBundled, "-f ", WriteTemporaryFile("text", "ab\n"))).out,
            "97 98 10\n");
  EXPECT_EQ(Weft(Concat("tokenize", kBundled, "-f ", WriteTemporaryFile("empty", ""))).out, "\n");
}

TEST(Tokenize, AddsNoBeginTokenAndReadsNoControlTokens) {
  WEFT_SKIP_WITHOUT_TEST_DATA();
  const std::string llama = "tokenize -m " + TestDataPath("tokenizers/ggml-vocab-llama-spm.gguf");
  EXPECT_EQ(Weft(llama + " -p Hello").out, "15043\n");
  EXPECT_EQ(Weft(llama + " -p '</s>'").out, "1533 29879 29958\n");
}

TEST(Bench, ReportsBothRates) {
  const std::string bench =
      "bench -p 9 -n 3 -d 70 --sequences 2 -r 2 -m " + RandomLlama().WriteGguf();
  EXPECT_THAT(Weft(bench).out, MatchesRegex("prefill_tps: [0-9.]+\ndecode_tps: [0-9.]+\n"));
  EXPECT_THAT(Weft(bench + " --json").out,
              MatchesRegex(R"(\{"prefill_tps": [0-9.e+]+, "decode_tps": [0-9.e+]+, .*"depth": 70, )"
                           R"("sequences": 2, .*\})"
                           "\n"));
  EXPECT_THAT(Weft(Concat("bench", kBundled, "-p 0 -n 1 --json")).out,
              HasSubstr(R"("prefill_tps": null)"));
}

TEST(Bench, ProfilesKindsOfNodesOrEachNode) {
  const std::string bench =
      "bench -p 9 -n 3 -r 1 --no-warmup --profile -m " + RandomLlama().WriteGguf();
  const char* table = ": [0-9.]+ ms for each call.*Gop/s +GB/s.* 2 +[0-9]+  attention.*all nodes\n";
  EXPECT_THAT(Weft(bench).out, ContainsRegex(Concat("\nprefill", table, "\ndecode", table)));
  EXPECT_THAT(Weft(bench + " --nodes").out, ContainsRegex("tasks  node\n[^\n]*  0 "));
}

TEST(Bundled, IsFoundBesideAnInstalledOrABuiltCommand) {
  const std::string prefix = MakeTemporaryFolder();
  std::filesystem::create_directory(prefix + "/bin");
  std::filesystem::copy_file("weft", prefix + "/bin/weft");
  const std::string installed = Concat("cd ", prefix, "/bin &&");
  ExpectOneLine(Weft("info -m bundled", installed), 1, "not installed");
  WriteFile(prefix + "/share/weft/bundled.gguf", ReadFile(kBundledPath));
  EXPECT_THAT(Weft("info -m bundled", installed).out, HasSubstr("rwkv7"));
  std::filesystem::remove_all(prefix + "/share");
  WriteFile(prefix + "/bin/weft.runfiles/weft/models/bundled.gguf", ReadFile(kBundledPath));
  EXPECT_THAT(Weft("info -m bundled", installed).out, HasSubstr("rwkv7"));
}

TEST(Info, DescribesTheMachineAndAModel) {
  EXPECT_EQ(Weft("info -t 3", "WEFT_ISA=baseline").out, "tier: baseline\nthreads: 3\n");
  const Outcome outcome = Weft("info --quantize q4_k -m " + RandomLlama().WriteFolder());
  EXPECT_THAT(outcome.out,
              ContainsRegex("architecture: llama\n.*  q4_k: 16384 .*  q6_k: 16384 .*KV cache"));
  EXPECT_THAT(outcome.err, MatchesRegex("weft: note: [^\n]* q5_0 for q4_k [^\n]*\n"));
}

TEST(Help, GoesToStandardOutput) {
  const Outcome outcome = Weft("run --help");
  EXPECT_EQ(outcome.exit_code, 0);
  EXPECT_THAT(outcome.out, HasSubstr("--temperature"));
  EXPECT_THAT(Weft("--help").out, HasSubstr("tokenize"));
}

TEST(Help, ListsEveryWeightType) {
  const std::string help = Weft("quantize --help").out;
  for (const Format& format : Formats()) EXPECT_THAT(help, HasSubstr(Concat(" ", format.name)));
}

TEST(Version, IsThatOfThePackages) {
  EXPECT_EQ(Weft("--version").out, "weft " + ReadFile("VERSION"));
}

TEST(CheckAttention, WritesADumpAndChecksIt) {
  const std::string folder = MakeTemporaryFolder();
  const std::string command = "check-attention " + folder;
  WriteFile(folder + "/q_8x32x32_f16.bin", std::string(2 * 32 * 256, ' '));
  WriteFile(folder + "/k_8x4x64x32_f16.bin", std::string(2 * 256 * 256, '0'));
  WriteFile(folder + "/v_8x4x32x64_f16.bin", std::string(2 * 256 * 256, '@'));
  ExpectOneLine(Weft(command), 1, "qk_4x32x64_f32.bin: cannot open");
  ExpectOneLine(Weft(command + " --kv-scale 0"), 2, "--kv-scale");

  ASSERT_EQ(Weft(command + " --kv-scale 0.25 --write " + folder).exit_code, 0);
  const Outcome passed = Weft(command + " --kv-scale 0.25");
  EXPECT_EQ(passed.exit_code, 0) << passed.err;
  EXPECT_THAT(passed.out, MatchesRegex("([[:alnum:]]+ +ok, within [^\n]+\n){6}"));
  const Outcome failed = Weft(command);
  EXPECT_EQ(failed.exit_code, 1);
  EXPECT_THAT(failed.err, StartsWith("weft: x is off at tile 0, row 0, column 0: "));
}

TEST(Failure, WrongUsageExitsWith2) {
  ExpectOneLine(Weft(""), 2, "subcommand");
  ExpectOneLine(Weft("walk -m a"), 2, "'walk' is not a subcommand");
  ExpectOneLine(Weft("run -p a"), 2, "--model");
  const std::pair<const char*, const char*> cases[] = {
      {"", "-p or -f"},
      {"-p a -f b", "--file"},
      {"-p a --bogus 1", "unexpected flag '--bogus' (see weft run --help)"},
      {"hello", "unexpected argument 'hello'"},
      {"-p a -n -1", "--max-tokens"},
      {"-p a -n ''", "--max-tokens"},
      {"-p a --seed -1", "--seed"},
      {"-p a -t 0", "--threads"},
      {"-p a --quantize q3_x", "q3_x"},
      {"-p a --min-p 2", "min"},
      {"-p a --stop ''", "--stop"},
      {"-p a --temperature nan", "temperature"},
      {"-p a --top-k nan", "top-k"},
      {"-p a --top-p nan", "top-p"},
  };
  for (const auto& [flags, cause] : cases) {
    ExpectOneLine(Weft(Concat("run", kBundled, flags)), 2, cause);
  }
  ExpectOneLine(Weft(Concat("logits", kBundled, "--tokens 1,x -o unused")), 2, "--tokens");
  ExpectOneLine(Weft(Concat("logits", kBundled, "--tokens '' -o unused")), 2, "--tokens");
}

TEST(Failure, AnythingElseExitsWith1) {
  std::string cut = ReadFile(kBundledPath);
  cut.resize(cut.size() / 2);
  ExpectOneLine(Weft("info -m " + WriteTemporaryFile("cut.gguf", cut)), 1, "tensor '");
  ExpectOneLine(Weft("info -m absent.gguf"), 1, "absent.gguf");
  ExpectOneLine(Weft("info -m " + WriteTemporaryFile("page.bin", "<html>")), 1, "HTML");
  ExpectOneLine(Weft("info -m " + RandomLlama().WriteFolder("", "bert")), 1, "'bert'");
  ExpectOneLine(Weft("run -p a -m " + RandomLlama().WriteGguf()), 1, "--tokenizer FILE");
  ExpectOneLine(
      Weft(Concat("run -p a --tokenizer ", kBundledPath, " -m ", RandomLlama().WriteGguf())), 1,
      "cannot belong");
  ExpectOneLine(Weft(Concat("run", kBundled, "-f absent.txt")), 1, "absent.txt: cannot open");
  ExpectOneLine(Weft(Concat("run", kBundled, "-p ''")), 1, "the prompt has no tokens");
  ExpectOneLine(Weft(Concat("run", kBundled, "-p a >/dev/full")), 1, "cannot write");
  ExpectOneLine(Weft(Concat("logits", kBundled, "--tokens 1 -o absent/x.npy")), 1, "cannot create");
  ExpectOneLine(Weft(Concat("logits", kBundled, "--tokens 1 -o /dev/full")), 1, "cannot write");
}

}  // namespace
}  // namespace weft::test
