// Serves references_test.py. Usage: driver TOKENIZER JOBS.json
// Prints a line of ids for each job: {"text", "parse_control"} or {"messages"}.
#include <cstdio>
#include <ctime>
#include <exception>
#include <string>
#include <vector>

#include "src/files/metadata.h"
#include "src/text/chat.h"
#include "src/text/tokenizer.h"

namespace weft {
namespace {

std::vector<Token> Run(const Tokenizer& tokenizer, const Metadata& job) {
  if (job.Has("text")) {
    return tokenizer.Encode(job.Get<std::string_view>("text"),
                            {.parse_control = job.Get("parse_control", false)});
  }
  std::vector<ChatMessage> messages;
  for (const Metadata& message : job.Get<std::vector<Metadata>>("messages")) {
    const auto name = message.Get<std::string_view>("role");
    const Role role = name == "system" ? Role::kSystem
                      : name == "user" ? Role::kUser
                                       : Role::kAssistant;
    messages.push_back({role, message.Get<std::string_view>("content")});
  }
  return Chat(tokenizer, "", std::time(nullptr)).Encode(messages);
}

}  // namespace
}  // namespace weft

int main(int argc, char** argv) try {
  if (argc != 3) return 2;
  const auto tokenizer = weft::LoadTokenizer(std::string(argv[1]));
  if (tokenizer == nullptr) return 2;
  const auto file = weft::Metadata::FromJsonFile(argv[2]);
  for (const weft::Metadata& job : file.Get<std::vector<weft::Metadata>>("jobs")) {
    for (const weft::Token token : weft::Run(*tokenizer, job)) std::printf("%d ", token);
    std::puts("");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
