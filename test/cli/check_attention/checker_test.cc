// The checker and the kernel, against dumps that NumPy writes.
#include "cli/check_attention/checker.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>

#include "cli/check_attention/kernel.h"
#include "src/base/error.h"
#include "test/equivalence/api.h"
#include "test/files/paths.h"

namespace weft::xqa {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

constexpr const char* kFiles[] = {
    "q_8x32x32_f16.bin",       "k_8x4x64x32_f16.bin",          "v_8x4x32x64_f16.bin",
    "qk_4x32x64_f32.bin",      "tileRowMax_4x32_f32.bin",      "x_4x32x64_f16.bin",
    "tileRowSum_4x32_f32.bin", "acc1PerStep_4x32x256_f32.bin", "out_32x256_f16.bin"};

// The system's interpreter is the one that sees the package python3-numpy.
std::string Generate(const std::string& options = "") {
  std::string folder = MakeTemporaryFolder();
  const std::string command =
      Concat("timeout 250 /usr/bin/python3 test/cli/check_attention/make_dump.py '", folder, "' ",
             options);
  Require(std::system(command.c_str()) == 0, "this failed: ", command);
  return folder;
}

// The message of the failure, or "ok".
std::string Outcome(const auto& action) {
  return Guard(action) == weft_status_success ? "ok" : weft_last_error();
}

std::string Verdict(const Dump& dump, double kv_scale = 1) {
  return Outcome([&] { CheckDump(dump, kv_scale, [](Stage, double) {}); });
}

struct CheckerTest : TierTest {
  static const std::string& GoldenFolder() {
    static const std::string kFolder = Generate();
    return kFolder;
  }

  const Dump golden = ReadDump(GoldenFolder(), kAllStages);
};

TEST_F(CheckerTest, AGoldenDumpPassesEveryStageInOrder) {
  for (const double score : golden[kQk].values) ASSERT_LT(std::abs(score), 4);
  std::string names;
  CheckDump(golden, 1, [&](Stage stage, double difference) {
    names += Concat(NameOf(stage), " ");
    EXPECT_LT(difference, stage < kX ? 1e-5 : 2e-3) << NameOf(stage);
  });
  EXPECT_EQ(names, "qk tileRowMax x tileRowSum acc1PerStep out ");
}

// Up to scores whose weights are subnormal, and with roundings that do not average out.
TEST_F(CheckerTest, RoundingAloneIsNeverOff) {
  for (const char* options : {"--seed 2", "--largest-score 0", "--largest-score 10", "--flat",
                              "--flat --largest-score 10"}) {
    EXPECT_EQ(Verdict(ReadDump(Generate(options), kAllStages)), "ok") << options;
  }
}

TEST_F(CheckerTest, TheKvScaleMustBeTheDumps) {
  const Dump dump = ReadDump(Generate("--kv-scale 0.25"), kAllStages);
  EXPECT_EQ(Verdict(dump, 0.25), "ok");
  EXPECT_THAT(Verdict(dump, 1), StartsWith("x is off"));
}

TEST_F(CheckerTest, EachStageSpoiltByOnePercentIsNamed) {
  for (const Stage stage : kAllStages) {
    for (const double factor : {0.99, 1.01}) {
      Dump spoilt = golden;
      for (double& value : spoilt[stage].values) value *= factor;
      const std::string folder = MakeTemporaryFolder();
      WriteDump(spoilt, folder);
      // A spoilt input shows in the first result that reads it.
      const Stage first = stage == kV ? kAcc1PerStep : std::max(stage, kQk);
      EXPECT_THAT(Verdict(ReadDump(folder, kAllStages)),
                  StartsWith(Concat(NameOf(first), " is off at ")));
    }
  }
}

TEST_F(CheckerTest, TheFirstElementThatIsOffIsNamed) {
  const struct {
    Stage stage;
    size_t tile, row, column;
    const char* message;
  } faults[] = {{kOut, 0, 30, 201, "out is off at row 30, column 201: "},
                {kAcc1PerStep, 3, 0, 255, "acc1PerStep is off at tile 3, row 0, column 255: "},
                {kAcc1PerStep, 2, 9, 100, "acc1PerStep is off at tile 2, row 9, column 100: "},
                {kTileRowSum, 3, 31, 0, "tileRowSum is off at tile 3, row 31: "},
                {kX, 1, 17, 63, "x is off at tile 1, row 17, column 63: "},
                {kTileRowMax, 2, 5, 0, "tileRowMax is off at tile 2, row 5: "},
                {kQk, 3, 8, 40, "qk is off at tile 3, row 8, column 40: "}};
  for (const double factor : {1.01, double{NAN}, double{INFINITY}}) {
    Dump spoilt = golden;  // Each fault comes before those that it joins.
    for (const auto& fault : faults) {
      spoilt[fault.stage](fault.tile, fault.row, fault.column) *= factor;
      EXPECT_THAT(Verdict(spoilt), StartsWith(fault.message)) << factor;
    }
  }
}

TEST_F(CheckerTest, AnUnderflowedDumpIsUncheckableAfterItsScores) {
  Dump dump = ReadDump(Generate("--largest-score 40"), kAllStages);
  EXPECT_THAT(Verdict(dump), HasSubstr("uncheckable from x on: x underflows f16 at tile 0, row 0"));
  dump[kTileRowMax](1, 2) *= 1.01;
  EXPECT_THAT(Verdict(dump), StartsWith("tileRowMax is off at tile 1, row 2"));
}

TEST_F(CheckerTest, AnOverflowedDumpIsUncheckable) {
  Dump inputs;
  inputs[kQ](0, 3, 0) = -20;
  for (size_t key = 0; key < kKeys; ++key) inputs[kK](0, key, 0) = 1;
  EXPECT_THAT(Verdict(RunKernel(inputs, 1)), HasSubstr("x overflows f16 at tile 0, row 3"));
}

TEST_F(CheckerTest, ZerosThatNoUnderflowExplainsAreOff) {
  Dump spoilt = golden;
  std::ranges::fill(spoilt[kX].values, 0);
  EXPECT_THAT(Verdict(spoilt), StartsWith("x is off at tile 0, row 0, column 0"));
}

TEST_F(CheckerTest, WritingGivesBackTheFilesThatWereRead) {
  const std::string folder = MakeTemporaryFolder() + "/new";
  WriteDump(golden, folder);
  for (const char* file : kFiles) {
    EXPECT_TRUE(ReadFile(Concat(folder, "/", file)) == ReadFile(Concat(GoldenFolder(), "/", file)))
        << file;
  }
  EXPECT_THAT(Outcome([&] { WriteDump(golden, Concat(folder, "/", kFiles[0])); }),
              HasSubstr("cannot create the folder"));
}

TEST_F(CheckerTest, TheKernelsOwnDumpPasses) {
  const std::string folder = MakeTemporaryFolder();
  WriteDump(RunKernel(ReadDump(GoldenFolder(), kInputs), 0.3), folder);
  EXPECT_EQ(Verdict(ReadDump(folder, kAllStages), 0.3), "ok");
}

TEST_F(CheckerTest, AMissingOrWronglySizedFileIsAnError) {
  const std::string folder = MakeTemporaryFolder();
  WriteDump(golden, folder);
  const auto read = [&] { ReadDump(folder, kAllStages); };
  for (const char* file : kFiles) {
    const std::string path = Concat(folder, "/", file);
    const std::string contents = ReadFile(path);
    for (const size_t size : {size_t{0}, contents.size() - 1, contents.size() + 1}) {
      std::filesystem::resize_file(path, size);
      EXPECT_EQ(Outcome(read),
                Concat(path, ": the file has ", size, " bytes, not ", contents.size()));
    }
    std::filesystem::remove(path);
    EXPECT_THAT(Outcome(read), AllOf(StartsWith(path), HasSubstr("No such file")));
    WriteFile(path, contents);
  }
}

TEST_F(CheckerTest, AnInputThatIsNotFiniteIsAnError) {
  for (const Stage stage : kInputs) {
    Dump dump = golden;
    dump[stage].values.back() = INFINITY;
    const std::string folder = MakeTemporaryFolder();
    WriteDump(dump, folder);
    EXPECT_THAT(Outcome([&] { ReadDump(folder, kInputs); }),
                HasSubstr(Concat(kFiles[stage], ": the file holds NaN or infinity")));
  }
}

}  // namespace
}  // namespace weft::xqa
