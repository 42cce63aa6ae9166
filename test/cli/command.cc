#include "test/cli/command.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>

#include "src/base/error.h"
#include "test/files/paths.h"

namespace weft::test {

int Shell(const std::string& script) {
  // Half of Bazel's limit, so that a command that hangs fails its own case.
  const std::string command = Concat("timeout -s KILL $((${TEST_TIMEOUT:-600} / 2)) sh '",
                                     WriteTemporaryFile("script", script), "' </dev/null");
  const int status = std::system(command.c_str());
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

Outcome Weft(const std::string& arguments, const std::string& before) {
  const std::string folder = MakeTemporaryFolder();
  const int exit_code =
      Shell(Concat(before, " ./weft >'", folder, "/out' 2>'", folder, "/err' ", arguments));
  return {exit_code, ReadFile(folder + "/out"), ReadFile(folder + "/err")};
}

void ExpectOneLine(const Outcome& outcome, int exit_code, const std::string& cause) {
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, testing::MatchesRegex("weft: [^\n]*\n"));
  EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
}

}  // namespace weft::test
