#include "test/cli/command.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdlib>

#include "src/base/error.h"
#include "test/files/paths.h"

namespace weft::test {

Outcome Weft(const std::string& arguments, const std::string& before) {
  const std::string folder = MakeTemporaryFolder();
  const int status = std::system(Concat("exec </dev/null; ", before, " ./weft >", folder, "/out 2>",
                                        folder, "/err ", arguments)
                                     .c_str());
  return {WEXITSTATUS(status), ReadFile(folder + "/out"), ReadFile(folder + "/err")};
}

void ExpectOneLine(const Outcome& outcome, int exit_code, const std::string& cause) {
  EXPECT_EQ(outcome.exit_code, exit_code) << outcome.err;
  EXPECT_EQ(outcome.out, "");
  EXPECT_THAT(outcome.err, testing::MatchesRegex("weft: [^\n]*\n"));
  EXPECT_THAT(outcome.err, testing::HasSubstr(cause));
}

}  // namespace weft::test
