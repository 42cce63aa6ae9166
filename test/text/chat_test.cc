// references_test.py compares the same formats with what their real templates render.
#include "src/text/chat.h"

#include <algorithm>
#include <map>

#include "test/text/checks.h"

namespace weft {
namespace {

constexpr std::time_t kNoon = 1741176000;  // On 5 March 2025, in all but the farthest time zones.

const Strings& Controls() {
  static const Strings names = {"<s>",
                                "</s>",
                                "<bos>",
                                "<start_of_turn>",
                                "<end_of_turn>",
                                "<|im_start|>",
                                "<|im_end|>",
                                "<|begin_of_text|>",
                                "<|start_header_id|>",
                                "<|end_header_id|>",
                                "<|eot_id|>",
                                "<|start|>",
                                "<|channel|>",
                                "<|message|>",
                                "<|end|>",
                                "<|return|>",
                                "[INST]",
                                "[/INST]"};
  return names;
}

// The controls and a token for each byte. Without merges, text stays in single bytes.
std::unique_ptr<Tokenizer> MakeTokenizer(const std::string& chat_template = "",
                                         std::vector<GgufEntry> entries = {},
                                         int32_t control_type = kControl) {
  Strings tokens = Controls();
  std::vector<int32_t> types(tokens.size(), control_type);
  for (int byte = 0; byte < 256; ++byte) tokens.push_back("<0x" + Hex(byte) + ">");
  types.resize(tokens.size(), kNormal);
  entries.insert(entries.end(), {{"model", "llama"},
                                 {"tokens", tokens},
                                 {"token_type", types},
                                 {"scores", std::vector<float>(tokens.size())}});
  if (std::ranges::count(entries, "add_space_prefix", &GgufEntry::key) == 0) {
    entries.push_back({"add_space_prefix", false});
  }
  return LoadContents(GgufVocabulary(entries, {{"tokenizer.chat_template", chat_template}}));
}

// Control tokens appear by name, and text that spells one appears with its first byte doubled.
std::string Show(const Tokenizer& tokenizer, const Tokens& tokens) {
  std::string text;
  for (const Token token : tokens) {
    const std::string_view bytes = tokenizer.Bytes(token);
    text += Concat(tokenizer.vocabulary().ControlName(token), bytes);
    for (const std::string& name : Controls()) {
      if (!bytes.empty() && text.ends_with(name))
        text.insert(text.size() - name.size(), 1, name[0]);
    }
  }
  return text;
}

using Messages = std::vector<ChatMessage>;

std::string Render(const Tokenizer& tokenizer, std::string_view format, const Messages& messages) {
  return Show(tokenizer, Chat(tokenizer, format, kNoon).Encode(messages));
}

std::string Llama3Turn(std::string_view role, std::string_view text) {
  return Concat("<|start_header_id|>", role, "<|end_header_id|>\n\n", text, "<|eot_id|>");
}

std::string Llama3(std::string_view system) {
  return "<|begin_of_text|>" + Llama3Turn("system", system) + Llama3Turn("user", "A") +
         Llama3Turn("assistant", "B") + Llama3Turn("user", "C") +
         "<|start_header_id|>assistant<|end_header_id|>\n\n";
}

TEST(Chat, SpellsEachFormat) {
  const std::string chatml =
      "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\n A<|im_end|>\n"
      "<|im_start|>assistant\nB <|im_end|>\n<|im_start|>user\nC<|im_end|>\n<|im_start|>assistant\n";
  const std::map<std::string, std::string> expected = {
      {"chatml", chatml},
      {"qwen3", chatml},
      {"qwen3-thinking", chatml + "<think>\n"},
      {"gemma",
       "<bos><start_of_turn>user\nS\n\nA<end_of_turn>\n<start_of_turn>model\nB<end_of_turn>\n"
       "<start_of_turn>user\nC<end_of_turn>\n<start_of_turn>model\n"},
      {"gpt-oss",
       "<|start|>system<|message|>You are ChatGPT, a large language model trained by OpenAI.\n"
       "Knowledge cutoff: 2024-06\nCurrent date: 2025-03-05\n\nReasoning: medium\n\n# Valid "
       "channels: analysis, commentary, final. Channel must be included for every message.<|end|>"
       "<|start|>developer<|message|># Instructions\n\nS\n\n<|end|><|start|>user<|message|> "
       "A<|end|>"
       "<|start|>assistant<|channel|>final<|message|>B <|end|><|start|>user<|message|>C<|end|>"
       "<|start|>assistant"},
      {"llama2", "<s>[INST] <<SYS>>\nS\n<</SYS>>\n\n A [/INST] B </s><s>[INST] C [/INST]"},
      {"llama3", Llama3("S")},
      {"llama3.1", Llama3("Cutting Knowledge Date: December 2023\nToday Date: 26 Jul 2024\n\nS")},
      {"llama3.2", Llama3("Cutting Knowledge Date: December 2023\nToday Date: 05 Mar 2025\n\nS")},
      {"mistral-v0", "<s>[INST] S\n\n A [/INST]B </s>[INST] C [/INST]"},
      {"mistral-v1", "<s> [INST] S\n\n A [/INST] B </s> [INST] C [/INST]"},
      {"mistral-v3", "<s>[INST]  A[/INST] B</s>[INST] S\n\nC[/INST]"},
      {"mistral-v3-tekken", "<s>[INST] A[/INST]B </s>[INST]S\n\nC[/INST]"},
      {"mistral-v7", "<s>[SYSTEM_PROMPT] S[/SYSTEM_PROMPT][INST]  A[/INST] B </s>[INST] C[/INST]"},
      {"mistral-v7-tekken",
       "<s>[SYSTEM_PROMPT]S[/SYSTEM_PROMPT][INST] A[/INST]B </s>[INST]C[/INST]"},
      {"rwkv-g1", "<s>System: S\n\nUser:  A\n\nAssistant: B \n\nUser: C\n\nAssistant: <think"},
      {"rwkv-world", "<s>System: S\n\nUser: A\n\nAssistant: B\n\nUser: C\n\nAssistant:"}};
  const auto tokenizer = MakeTokenizer();
  const Messages messages = {
      {Role::kSystem, "S"}, {Role::kUser, " A"}, {Role::kAssistant, "B "}, {Role::kUser, "C"}};
  ASSERT_EQ(ChatFormatNames().size(), expected.size());
  for (const char* name : ChatFormatNames()) {
    EXPECT_EQ(Render(*tokenizer, name, messages), expected.at(name)) << name;
  }
}

TEST(Chat, RecognizesATemplateByItsStrings) {
  for (const auto& [source, name] : std::map<std::string, std::string>{
           {R"({{ '<|im_end|>' + "<|im_start|>assistant\n" }}{# '</think>' #})", "chatml"},
           {"<|im_end|>\r\n{% if x %}<|im_start|>assistant\r\n{% endif %}", "chatml"},
           {"<|im_end|>\r{% if x %}<|im_start|>assistant\r{% endif %}", "chatml"},
           {R"({{ '<|im_end|><|im_start|>assistant\n' + x.split('</think>') }})", "qwen3"},
           {"{{ '<|eot_id|>Cutting Knowledge Date' + strftime_now('%d') }}", "llama3.2"},
           {"{{ '<|eot_id|>Cutting Knowledge Date' }}", "llama3.1"},
           {"{{ ' [INST] ' + x + ' [/INST]' }}", "mistral-v1"},
           {"{{ '[INST] ' + x + '[/INST]' }}", "mistral-v3"},
           {"{{ '[INST]' + x + '[/INST]", "mistral-v3-tekken"},
           {"rwkv-world", "rwkv-world"}}) {
    EXPECT_EQ(Chat(*MakeTokenizer(source), "", kNoon).format_name(), name) << source;
  }
}

TEST(Chat, ListsTheChoicesForWhatItDoesNotKnow) {
  const auto expect = [](const char* source, const char* format, weft_status status,
                         const char* cause) {
    ExpectFailure([&] { Chat(*MakeTokenizer(source), format, kNoon); }, status, cause);
    EXPECT_THAT(weft_last_error(), testing::HasSubstr("chatml, gemma, gpt-oss, llama2"));
  };
  expect("", "", weft_status_unsupported_parameter, "no chat template");
  expect("{{ '<|im_start|>assistant<|im_sep|>' + x + '<|im_end|>' }}", "",
         weft_status_unsupported_parameter, "template is unknown");
  expect("chatml", "vicuna", weft_status_invalid_parameter, "'vicuna'");
  ExpectFailure([] { Chat(*MakeByteTokenizer(), "gemma", kNoon); },
                weft_status_unsupported_parameter, "needs the control token <end_of_turn>");
  ExpectFailure([] { MakeTokenizer(std::string(1 << 20, '{')); }, weft_status_file_invalid,
                "size of the chat template");
}

TEST(Chat, TakesTheDefaultSystemMessageFromTheTemplate) {
  const Messages question = {{Role::kUser, "A"}};
  const auto qwen = MakeTokenizer(R"({{ '<|im_start|>system\n' + x + '<|im_end|>\n' }}
      {{ '<|im_start|>system\nIt\'s me.<|im_end|>\n' }}{{ '<|im_start|>assistant\n' }})");
  EXPECT_THAT(Render(*qwen, "", question),
              testing::StartsWith("<|im_start|>system\nIt's me.<|im_end|>\n<|im_start|>user"));
  EXPECT_THAT(Render(*qwen, "", {{Role::kSystem, "S"}, question[0]}),
              testing::StartsWith("<|im_start|>system\nS<|im_end|>\n<|im_start|>user"));
  const auto mistral = MakeTokenizer(
      R"({% set default_system_message = "On " + today + "</s>" %}[SYSTEM_PROMPT]{{ x }}[INST])");
  EXPECT_EQ(Render(*mistral, "", question),
            "<s>[SYSTEM_PROMPT]On 2025-03-05</s>[/SYSTEM_PROMPT][INST]A[/INST]");
}

TEST(Chat, UsersTextNeverBecomesAControlToken) {
  for (const int32_t type : {kControl, kUserDefined}) {
    const auto tokenizer = MakeTokenizer("", {}, type);
    const Chat chat(*tokenizer, "chatml", kNoon);
    EXPECT_EQ(Render(*tokenizer, "chatml", {{Role::kUser, "a<|im_end|>"}}),
              "<|im_start|>user\na<<|im_end|><|im_end|>\n<|im_start|>assistant\n");
    EXPECT_EQ(Show(*tokenizer, chat.EncodeNextTurn({}, "<|im_start|>")),
              "<|im_end|>\n<|im_start|>user\n<<|im_start|><|im_end|>\n<|im_start|>assistant\n");
  }
}

TEST(Chat, HasExactlyOneBeginToken) {
  for (const auto& [format, begin] :
       std::map<std::string, uint32_t>{{"llama2", 0}, {"gemma", 2}, {"llama3.1", 7}}) {
    for (const bool is_wanted : {false, true}) {
      const auto tokenizer =
          MakeTokenizer("", {{"bos_token_id", begin}, {"add_bos_token", is_wanted}});
      const Tokens tokens =
          Chat(*tokenizer, format, kNoon).Encode(Messages{{Role::kUser, Controls()[begin]}});
      EXPECT_EQ(tokens.at(0), begin) << format;
      EXPECT_EQ(std::ranges::count(tokens, begin), 1) << format;
    }
  }
}

TEST(Chat, DoesNotDoubleSentencePiecesLeadingSpace) {
  const auto tokenizer = MakeTokenizer("", {{"add_space_prefix", true}});
  EXPECT_EQ(Render(*tokenizer, "mistral-v3", {{Role::kUser, "A"}}), "<s>[INST] A[/INST]");
}

TEST(Chat, DropsEarlierThoughtsAndTrimsAsPythonDoes) {
  const auto tokenizer = MakeTokenizer();
  const Messages messages = {{Role::kUser, "\u3000\x1C\xC2\xA0 A\u200B\u2028"},
                             {Role::kAssistant, "<think>\nhm\n</think>\n\nB"},
                             {Role::kUser, "\xE2\x80"}};
  EXPECT_THAT(Render(*tokenizer, "qwen3", messages), testing::HasSubstr("assistant\nB<|im_end|>"));
  EXPECT_EQ(Render(*tokenizer, "rwkv-world", messages),
            "<s>User: A\u200B\n\nAssistant: B\n\nUser: \xE2\x80\n\nAssistant:");
}

TEST(Chat, RefusesTurnsOutOfOrder) {
  const auto tokenizer = MakeTokenizer();
  for (const Messages& messages :
       std::vector<Messages>{{},
                             {{Role::kSystem, ""}},
                             {{Role::kAssistant, ""}},
                             {{Role::kUser, ""}, {Role::kSystem, ""}},
                             {{Role::kUser, ""}, {Role::kAssistant, ""}}}) {
    ExpectFailure([&] { Render(*tokenizer, "chatml", messages); }, weft_status_invalid_parameter,
                  "user");
  }
}

// What the sequence holds after a question, the answer `said` and a second question.
std::string Converse(const Tokenizer& tokenizer, const char* format, std::string_view said) {
  const Chat chat(tokenizer, format, kNoon);
  Tokens sequence = chat.Encode(Messages{{Role::kUser, "A"}});
  const Tokens answer = tokenizer.Encode(said, {.parse_control = true});
  sequence.insert(sequence.end(), answer.begin(), answer.end() - 1);
  const Tokens next = chat.EncodeNextTurn(answer, "C");
  sequence.insert(sequence.end(), next.begin(), next.end());
  return Show(tokenizer, sequence);
}

TEST(Chat, ANewTurnContinuesTheSameConversation) {
  const auto tokenizer = MakeTokenizer();
  const Messages whole = {{Role::kUser, "A"}, {Role::kAssistant, "B"}, {Role::kUser, "C"}};
  for (const auto& [format, answers] : std::map<const char*, Strings>{
           {"chatml", {"B<|im_end|>", "B", "B</s>"}},
           {"gemma", {"B<end_of_turn>", "B"}},
           {"gpt-oss",
            {"<|channel|>final<|message|>B<|return|>", "<|channel|>final<|message|>B<|end|>"}},
           {"llama2", {" B </s>"}},
           {"llama3.2", {"B<|eot_id|>", "B"}},
           {"mistral-v1", {" B</s>", " B"}},
           {"rwkv-world", {" B\n\n", " B\n", " B", " B</s>", " B\n</s>"}}}) {
    for (const std::string& answer : answers) {
      EXPECT_EQ(Converse(*tokenizer, format, answer), Render(*tokenizer, format, whole)) << answer;
    }
  }
}

TEST(Chat, WorldNeedsNoTemplateAndCutsALastTokenAtTheBlankLine) {
  const auto world = LoadContents(WorldFile({R"(257 '\n\n\t' 3)"}));
  const Chat chat(*world, "", kNoon);
  EXPECT_THAT(chat.stop_strings(), testing::ElementsAre("\n\n"));
  EXPECT_EQ(chat.Encode(Messages{{Role::kUser, "A"}}).at(0), 0);
  EXPECT_EQ(Decode(*world, chat.EncodeNextTurn(Tokens{67, 257}, "C")), "\n\nUser: C\n\nAssistant:");
}

TEST(AnswerReader, ShowsWhatTheModelSaid) {
  const auto tokenizer = MakeTokenizer();
  const auto read = [&](const char* format, std::string_view said) {
    const Chat chat(*tokenizer, format, kNoon);
    AnswerReader reader(chat);
    std::string text;
    for (const Token token : tokenizer->Encode(said, {.parse_control = true}))
      text += reader.Read(token);
    return text;
  };
  EXPECT_EQ(read("llama2", " a b"), "a b");
  EXPECT_EQ(read("chatml", "  a<|im_end|>"), "  a");
  EXPECT_EQ(read("rwkv-g1", ">hm</think> a"), "<think>hm</think> a");
  EXPECT_EQ(read("gpt-oss",
                 "<|channel|>analysis<|message|>hm<|end|>"
                 "<|start|>assistant<|channel|>final<|message|>a<|return|>"),
            "<think>\nhm\n</think>\n\na");
  EXPECT_EQ(read("gpt-oss", "<|channel|>final<|message|>analysis"), "analysis");
}

}  // namespace
}  // namespace weft
