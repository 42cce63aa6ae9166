// The `weft` command: parses flags, and turns a failure into one line and an exit code.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <exception>
#include <limits>
#include <new>
#include <optional>
#include <random>
#include <sstream>

#include "cli/commands.h"
#include "cli/io.h"
#include "src/base/error.h"
#include "src/files/printable.h"
#include "src/quantization/format.h"
#include "weft.hpp"
#include "weft_llm.h"

namespace weft::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kMaxThreads = 1024;
constexpr const char* kModelHelp =
    "A GGUF, safetensors, .pth or rwkv.cpp file, or a Hugging Face folder;\n"
    "hf:OWNER/NAME[/FILE] to download one; or bundled, a toy that cannot chat";
constexpr const char* kFirstSteps = R"(weft SUBCOMMAND --help lists its flags. Examples:
  weft run -m bundled -p "In the beginning"
  weft chat -m hf:HuggingFaceTB/SmolLM2-135M-Instruct

Environment:
  HF_HOME                     Where downloads go; by default ~/.cache/huggingface
  HF_TOKEN                    The token for a private or gated model
  HF_HUB_OFFLINE              1 uses only what has been downloaded
  WEFT_ISA                    Caps the instruction-set tier, as baseline does)";

// Ends a subcommand's help.
void AddExample(CLI::App& command, const char* arguments, const char* remarks = "") {
  command.footer(Concat(remarks, "Example:\n  weft ", command.get_name(), " ", arguments));
}

// CLI11 itself would read "" as 0 and "010" as 8, and let an unsigned -1 wrap.
template <class T>
T ParseDecimal(const CLI::Option& option, const std::string& text, T least, T most) {
  T number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || *end != '\0' || number < least || number > most) {
    throw UsageError(Concat(option.get_name(), ": ", Quoted(text), " is not a whole number from ",
                            least, " to ", most));
  }
  return number;
}

// `count` is a number, whose value the help shows as the default, or an optional one.
template <class Count>
CLI::Option* AddCount(CLI::App& app, const char* names, Count& count, const char* help,
                      uint64_t least = 0, uint64_t most = std::numeric_limits<int>::max()) {
  CLI::Option* option = app.add_option(names, CLI::callback_t(), help)->type_name("N");
  option->each(
      [=, &count](const std::string& text) { count = ParseDecimal(*option, text, least, most); });
  const uint64_t initial = std::optional<uint64_t>(count).value_or(0);
  return initial != 0 ? option->default_str(Concat(initial)) : option;
}

// CLI11 itself would read "" as no text.
CLI::Option* AddString(CLI::App& app, const char* names, std::optional<std::string>& string,
                       const char* help) {
  return app.add_option(names, CLI::callback_t(), help)
      ->type_name("TEXT")
      ->each([&string](const std::string& text) { string = text; });
}

// An empty path is mostly an unset variable, and must not pass for an absent flag.
template <class Paths>
CLI::Option* AddPath(CLI::App& app, const char* names, Paths& paths, const char* type,
                     const char* help) {
  return app.add_option(names, paths, help)->type_name(type)->check([](const std::string& path) {
    return std::string(path.empty() ? "the name is empty" : "");
  });
}

CLI::Option* AddWeightType(CLI::App& command, const char* name, std::string& type,
                           const char* help) {
  return command
      .add_option(name, type,
                  Concat(help, "; one of\n", FormatNames(),
                         ";\nq3_k_m, q4_k_m and q5_k_m are other names for q3_k, q4_k and q5_k"))
      ->type_name("TYPE")
      ->check([](const std::string& text) {
        weft_datatype found{};
        if (weft_find_weight_datatype(text.c_str(), &found) == weft_status_success) {
          return std::string();
        }
        return Concat(Quoted(text), " is not a weight type; those are ", FormatNames());
      });
}

// Takes commas, and the spaces that `weft tokenize` prints.
void AppendTokens(const CLI::Option& option, std::string list, std::vector<int32_t>& tokens) {
  std::replace(list.begin(), list.end(), ',', ' ');
  std::istringstream words(list);
  for (std::string word; words >> word;) {
    using Limits = std::numeric_limits<int32_t>;
    tokens.push_back(ParseDecimal(option, word, Limits::min(), Limits::max()));
  }
}

void AddThreadsAndTokenizer(CLI::App& command, ModelFlags& flags) {
  AddCount(command, "-t,--threads", flags.threads, "Threads; by default, one for each usable core",
           1, kMaxThreads);
  AddPath(command, "--tokenizer", flags.tokenizer, "FILE",
          "A tokenizer.json, World vocabulary or GGUF file, in place of the model's own");
}

CLI::App& AddCommand(CLI::App& app, const char* name, const char* help, ModelFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, help);
  AddPath(command, "-m,--model", flags.model, "MODEL", kModelHelp)->required();
  AddThreadsAndTokenizer(command, flags);
  command.add_flag("--precise", flags.precise, "Keep activations and the KV cache in f32");
  AddWeightType(command, "--quantize", flags.quantize, "Convert the weights while loading");
  AddCount(command, "--chunk", flags.chunk,
           "Tokens that go through the model at once; results do not depend on it", 1);
  return command;
}

void AddText(CLI::App& command, TextFlags& flags) {
  CLI::Option* text = AddString(command, "-p,--prompt", flags.text,
                                "The text; without -p and -f, it comes from a pipe");
  AddPath(command, "-f,--file", flags.file, "FILE",
          "A file that holds the text, or - for standard input")
      ->excludes(text);
}

void AddGeneration(CLI::App& command, GenerationFlags& flags, uint64_t fewest_tokens) {
  AddCount(command, "-n,--max-tokens", flags.max_tokens, "The most tokens to generate",
           fewest_tokens);
  command.add_option("--stop", flags.stop_strings, "End before this text; may be repeated")
      ->allow_extra_args(false);
  command.option_defaults()->group(
      "Sampling (by default as the model recommends, or else as in brackets)");
  command.add_option("--temperature", flags.temperature,
                     "0 always takes the likeliest token [0.8]");
  AddCount(command, "--top-k", flags.top_k, "Keep this many tokens; 0 for all [40]");
  command.add_option("--top-p", flags.top_p, "Keep the tokens that hold this probability [0.95]");
  command.add_option("--min-p", flags.min_p,
                     "Keep those with this share of the best one's probability [0]");
  command.add_option("--repetition-penalty", flags.repetition_penalty,
                     "Above 1, discourages the tokens seen [1]");
  command.add_option("--presence-penalty", flags.presence_penalty,
                     "Lowers the logit of a token seen [0]");
  command.add_option("--frequency-penalty", flags.frequency_penalty,
                     "Lowers it for each time seen [0]");
  AddCount(command, "--penalty-window", flags.penalty_window,
           "How many of the last tokens count as seen; 0 for all [0]");
  AddCount(command, "--seed", flags.seed, "Repeats a sampled text [random]", 0,
           std::numeric_limits<uint64_t>::max());
  flags.seed = std::random_device()();
}

void AddRun(CLI::App& app, ModelFlags& model, RunFlags& flags) {
  CLI::App& command = AddCommand(
      app, "run", "Continue a text: the continuation goes to stdout, figures to stderr", model);
  AddText(command, flags.prompt);
  AddGeneration(command, flags.generation, 0);
  AddExample(command, "-m bundled -p \"In the beginning\" -n 100 --temperature 0");
  command.final_callback([&] { Run(model, flags); });
}

void AddChat(CLI::App& app, ModelFlags& model, ChatFlags& flags) {
  CLI::App& command =
      AddCommand(app, "chat", "Hold a conversation, in a terminal or from a pipe", model);
  AddString(command, "-s,--system", flags.system, "The system prompt");
  std::vector<std::string> formats;
  while (const char* name = weft_llm_get_chat_format(formats.size())) formats.emplace_back(name);
  command
      .add_option("--chat-format", flags.format,
                  "By default, the one that the model's template shows; one of\n" +
                      CLI::detail::join(formats, ", "))
      ->check(CLI::IsMember(formats).description(""))
      ->type_name("NAME");
  command.add_flag("--figures", flags.figures, "Print token counts and speeds after each answer");
  AddGeneration(command, flags.generation, 1);
  AddExample(command, "-m hf:HuggingFaceTB/SmolLM2-135M-Instruct --quantize q8_0 -s \"Be brief\"",
             "Each line is a turn. Ctrl-C stops an answer and keeps the conversation.\n"
             "The line /reset starts a new one; /exit or Ctrl-D leaves.\n\n");
  command.final_callback([&] { Chat(model, flags); });
}

void AddQuantize(CLI::App& app, ModelFlags& model, QuantizeFlags& flags) {
  CLI::App& command = *app.add_subcommand("quantize", "Write a model with weights of another type");
  AddPath(command, "IN", model.model, "", kModelHelp)->required();
  AddPath(command, "OUT", flags.output, "", "A GGUF file, or an rwkv.cpp file if IN is one")
      ->required();
  AddWeightType(command, "--type", model.quantize,
                "q4_k_m for a small file, q8_0 to stay close to the original")
      ->required();
  AddThreadsAndTokenizer(command, model);
  AddExample(command, "hf:HuggingFaceTB/SmolLM2-135M-Instruct smollm.gguf --type q4_k_m");
  command.final_callback([&] { Quantize(model, flags); });
}

void AddLogits(CLI::App& app, ModelFlags& model, LogitsFlags& flags) {
  CLI::App& command = AddCommand(app, "logits", "Write the logits after each token", model);
  CLI::Option* tokens =
      command.add_option("--tokens", CLI::callback_t(), "Token ids, such as 1,2,3");
  tokens->type_name("IDS")->required()->expected(1, -1)->allow_extra_args()->take_all();
  tokens->each(
      [tokens, &flags](const std::string& list) { AppendTokens(*tokens, list, flags.tokens); });
  AddPath(command, "-o,--output", flags.output, "FILE.npy",
          "A NumPy file of f32 [tokens, vocabulary]")
      ->required();
  AddExample(command, "-m bundled --tokens 73,110,32 -o logits.npy");
  command.final_callback([&] { Logits(model, flags); });
}

void AddTokenize(CLI::App& app, ModelFlags& model, TextFlags& flags) {
  CLI::App& command =
      AddCommand(app, "tokenize",
                 "Print a text's token ids, with no begin token and no control tokens", model);
  command.get_option("-m")->description("A model, or a tokenizer's file");
  // Every model command takes these, but here they change nothing.
  for (const char* name : {"--threads", "--precise", "--quantize", "--chunk"}) {
    command.get_option(name)->group("");
  }
  AddText(command, flags);
  AddExample(command, "-m hf:HuggingFaceTB/SmolLM2-135M-Instruct -p \"Hello, world\"");
  command.final_callback([&] { Tokenize(model, flags); });
}

void AddBench(CLI::App& app, ModelFlags& model, BenchFlags& flags) {
  CLI::App& command =
      AddCommand(app, "bench", "Time prefill and decode, in tokens a second", model);
  AddCount(command, "-p,--prompt-tokens", flags.prompt_tokens, "Tokens to prefill; 0 for none");
  AddCount(command, "-n,--decode-tokens", flags.decode_tokens, "Tokens to decode; 0 for none");
  AddCount(command, "-d,--depth", flags.depth, "Tokens of context before each measurement");
  AddCount(command, "--sequences", flags.sequences, "Sequences in a batch; speeds are summed", 1);
  AddCount(command, "-r,--repetitions", flags.repetitions, "Runs to take the median of", 1);
  command.add_flag("--no-warmup", flags.no_warmup, "Leave out the untimed first run");
  CLI::Option* json = command.add_flag("--json", flags.json, "Print one JSON object");
  CLI::Option* profile =
      command
          .add_flag("--profile", model.profile,
                    "Show the time, Gop/s, GB/s and waiting of each kind of node")
          ->excludes(json);
  command.add_flag("--nodes", flags.nodes, "Profile each node, with its task count")
      ->needs(profile);
  AddExample(command, "-m bundled -p 128 -n 32 --quantize q4_0");
  command.final_callback([&] { Bench(model, flags); });
}

void AddPerplexity(CLI::App& app, ModelFlags& model, PerplexityFlags& flags) {
  CLI::App& command =
      AddCommand(app, "perplexity", "Measure how well models predict a text", model);
  command.remove_option(command.get_option("-m"));
  AddPath(command, "-m,--model", flags.models, "MODEL",
          "One or more models with the same vocabulary, named as for `weft run`")
      ->required();
  AddText(command, flags.text);
  AddPath(command, "--reference", flags.reference, "MODEL",
          "Adds KL divergence and top-1 agreement; runs precise, and --quantize does not "
          "apply to it");
  AddCount(command, "-c,--context", flags.context,
           "Tokens in each window of the text; by default 512, or the model's limit", 2);
  AddCount(command, "-n,--max-tokens", flags.max_tokens, "Read only this many tokens of the text",
           2);
  CLI::Option* half =
      command.add_flag("--second-half", flags.second_half,
                       "Score only the second half of whole windows, as llama-perplexity does");
  AddPath(command, "--save", flags.save, "FILE",
          "Write the predictions of the reference, or else of the first model, for "
          "llama-perplexity's --kl-divergence-base")
      ->needs(half);
  command.add_flag("--json", flags.json, "Print a line of JSON for each model, in order");
  AddExample(command, "-m bundled --quantize q4_0 --reference bundled -f text.txt");
  command.final_callback([&] { Perplexity(model, flags); });
}

void AddInfo(CLI::App& app, ModelFlags& model) {
  CLI::App& command =
      AddCommand(app, "info",
                 "Show the tier and threads, and a model's architecture, types and memory", model);
  command.get_option("-m")->required(false);
  AddExample(command, "-m bundled --quantize q4_k_m");
  command.final_callback([&] { Info(model); });
}

void AddCheckAttention(CLI::App& app, CheckAttentionFlags& flags) {
  CLI::App& command = *app.add_subcommand(
      "check-attention", "Compare a dump of attention's stages with the kernel's own");
  AddPath(command, "DIR", flags.folder, "",
          "The nine files that RefChecker writes in TensorRT-LLM's XQA, such "
          "as\nq_8x32x32_f16.bin; --write needs only those of q, k and v")
      ->required();
  command.add_option("--kv-scale", flags.kv_scale, "What 1 stands for in the files of k and v")
      ->capture_default_str();
  AddPath(command, "--write", flags.write, "FOLDER",
          "Do not compare, but write the kernel's dump here");
  AddExample(command, "dump");
  command.final_callback([&] { CheckAttention(flags); });
}

// Runs the subcommand too.
void Parse(CLI::App& app, int argc, char** argv) {
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError("a subcommand is required");
  } catch (const CLI::Success& request_for_help) {
    app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty()) throw UsageError(Quoted(argv[1]) + " is not a subcommand");
    if (std::string_view(error.what()) == "--model is required") {
      throw UsageError("--model is required: give -m FILE, -m FOLDER or -m hf:OWNER/NAME");
    }
    if (const std::vector<std::string> extras = app.remaining(true); !extras.empty()) {
      throw UsageError(Concat("unexpected ", extras[0].starts_with('-') ? "flag " : "argument ",
                              Quoted(extras[0])));
    }
    throw UsageError(error.what());
  }
}

void ParseAndRun(int argc, char** argv) {
  CLI::App app("Runs language models on the CPU.", "weft");
  app.footer(kFirstSteps);
  app.set_version_flag("--version", "weft 0.1.0");
  app.require_subcommand(0, 1);
  ModelFlags model;
  RunFlags run;
  ChatFlags chat;
  QuantizeFlags quantize;
  LogitsFlags logits;
  TextFlags tokenize;
  BenchFlags bench;
  PerplexityFlags perplexity;
  CheckAttentionFlags check_attention;
  AddRun(app, model, run);
  AddChat(app, model, chat);
  AddQuantize(app, model, quantize);
  AddLogits(app, model, logits);
  AddTokenize(app, model, tokenize);
  AddBench(app, model, bench);
  AddPerplexity(app, model, perplexity);
  AddInfo(app, model);
  AddCheckAttention(app, check_attention);
  ThrowIfFailed(weft_initialize(nullptr));
  try {
    Parse(app, argc, argv);
  } catch (const UsageError& error) {
    std::string command = "weft";
    for (const CLI::App* chosen : app.get_subcommands()) command += " " + chosen->get_name();
    throw UsageError(Concat(error.what(), " (see ", command, " --help)"));
  }
  FlushOutput();
}

}  // namespace
}  // namespace weft::cli

int main(int argc, char** argv) {
  try {
    weft::cli::ParseAndRun(argc, argv);
    return 0;
  } catch (const weft::cli::UsageError& error) {
    std::fprintf(stderr, "weft: %s\n", weft::Printable(error.what()).c_str());
    return weft::cli::kExitUsage;
  } catch (const std::bad_alloc&) {
    std::fputs("weft: out of memory\n", stderr);
    return weft::cli::kExitFailure;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: %s\n", weft::Printable(error.what()).c_str());
    return weft::cli::kExitFailure;
  }
}
