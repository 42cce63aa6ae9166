// Runs the `weft` command.
#pragma once

#include <string>

namespace weft::test {

constexpr const char* kBundledPath = "models/bundled.gguf";
constexpr const char* kBundled = " -m models/bundled.gguf ";

struct Outcome {
  int exit_code;
  std::string out;
  std::string err;
};

// Returns the exit code. A script that passes its deadline is killed.
int Shell(const std::string& script);

// `before` is shell text that goes in front of the command. Unless that is a pipe, the input is
// empty.
Outcome Weft(const std::string& arguments, const std::string& before = "");

void ExpectOneLine(const Outcome& outcome, int exit_code, const std::string& cause);

}  // namespace weft::test
