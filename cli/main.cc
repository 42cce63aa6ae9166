// The `weft` command: parses flags, and turns a failure into one line and an exit code.

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <charconv>
#include <cstdio>
#include <exception>
#include <limits>
#include <random>
#include <sstream>

#include "cli/commands.h"
#include "cli/io.h"
#include "src/files/printable.h"
#include "src/models/graph/c_api.h"
#include "weft.h"

namespace weft::cli {
namespace {

constexpr int kExitFailure = 1;
constexpr int kExitUsage = 2;
constexpr int kMaxThreads = 1024;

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

CLI::Option* AddCount(CLI::App& app, const char* names, uint64_t& count, const char* help,
                      uint64_t least = 0, uint64_t most = std::numeric_limits<int>::max()) {
  CLI::Option* option = app.add_option(names, CLI::callback_t(), help)->type_name("N");
  option->each(
      [=, &count](const std::string& text) { count = ParseDecimal(*option, text, least, most); });
  return count != 0 ? option->default_str(Concat(count)) : option;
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

CLI::App& AddCommand(CLI::App& app, const char* name, const char* help, ModelFlags& flags) {
  CLI::App& command = *app.add_subcommand(name, help);
  command
      .add_option("-m,--model", flags.model,
                  "A GGUF or rwkv.cpp file, a Hugging Face folder, or hf:OWNER/NAME[/FILE]")
      ->type_name("MODEL")
      ->required();
  AddCount(command, "-t,--threads", flags.threads, "Threads; by default, one for each usable core",
           1, kMaxThreads);
  command.add_flag("--precise", flags.precise, "Keep activations and the KV cache in f32");
  command
      .add_option("--tokenizer", flags.tokenizer,
                  "A tokenizer.json, World vocabulary or GGUF file, in place of the model's own")
      ->type_name("FILE");
  command
      .add_option(
          "--quantize", flags.quantize,
          "Convert the weights while loading, to a type such as q8_0, q4_k, q4_0, nuq or f16")
      ->type_name("TYPE");
  AddCount(command, "--chunk", flags.chunk,
           "Tokens that go through the model at once; results do not depend on it", 1);
  return command;
}

void AddText(CLI::App& command, TextFlags& flags) {
  CLI::Option* text = command.add_option("-p,--prompt", flags.text, "The text");
  command
      .add_option("-f,--file", flags.file, "A file that holds the text, or - for standard input")
      ->type_name("FILE")
      ->excludes(text);
  command.parse_complete_callback([&command] {
    if (command.count("-p") + command.count("-f") == 0) throw UsageError("-p or -f is required");
  });
}

void AddRun(CLI::App& app, ModelFlags& model, RunFlags& flags) {
  CLI::App& command = AddCommand(
      app, "run", "Continue a text: the continuation goes to stdout, figures to stderr", model);
  AddText(command, flags.prompt);
  AddCount(command, "-n,--max-tokens", flags.max_tokens, "The most tokens to generate");
  command.add_option("--temperature", flags.temperature, "0 always takes the likeliest token")
      ->capture_default_str();
  AddCount(command, "--top-k", flags.top_k, "Sample among this many tokens; 0 for all");
  command.add_option("--top-p", flags.top_p, "Sample among the tokens that hold this probability")
      ->capture_default_str();
  AddCount(command, "--seed", flags.seed, "By default, a random one", 0,
           std::numeric_limits<uint64_t>::max());
  flags.seed = std::random_device()();
  command.final_callback([&] { Run(model, flags); });
}

void AddLogits(CLI::App& app, ModelFlags& model, LogitsFlags& flags) {
  CLI::App& command = AddCommand(app, "logits", "Write the logits after each token", model);
  CLI::Option* tokens =
      command.add_option("--tokens", CLI::callback_t(), "Token ids, such as 1,2,3");
  tokens->type_name("IDS")->required()->expected(1, -1)->allow_extra_args()->take_all();
  tokens->each(
      [tokens, &flags](const std::string& list) { AppendTokens(*tokens, list, flags.tokens); });
  command.add_option("-o,--output", flags.output, "A NumPy file of f32 [tokens, vocabulary]")
      ->type_name("FILE.npy")
      ->required();
  command.final_callback([&] { Logits(model, flags); });
}

void AddTokenize(CLI::App& app, ModelFlags& model, TextFlags& flags) {
  CLI::App& command =
      AddCommand(app, "tokenize",
                 "Print a text's token ids, with no begin token and no control tokens", model);
  command.get_option("-m")->description("A model, or a tokenizer's file");
  AddText(command, flags);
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
  CLI::Option* json = command.add_flag("--json", flags.json, "Print one JSON object");
  CLI::Option* profile =
      command
          .add_flag("--profile", model.profile,
                    "Show the time, Gop/s, GB/s and waiting of each kind of node")
          ->excludes(json);
  command.add_flag("--nodes", flags.nodes, "Profile each node, with its task count")
      ->needs(profile);
  command.final_callback([&] { Bench(model, flags); });
}

void AddPerplexity(CLI::App& app, ModelFlags& model, PerplexityFlags& flags) {
  CLI::App& command =
      AddCommand(app, "perplexity", "Measure how well models predict a text", model);
  command.remove_option(command.get_option("-m"));
  command.add_option("-m,--model", flags.models, "One or more models with the same vocabulary")
      ->type_name("MODEL")
      ->required();
  AddText(command, flags.text);
  command
      .add_option("--reference", flags.reference,
                  "Adds KL divergence and top-1 agreement; runs precise, and --quantize does not "
                  "apply to it")
      ->type_name("MODEL");
  AddCount(command, "-c,--context", flags.context,
           "Tokens in each window of the text; by default 512, or the model's limit", 2);
  AddCount(command, "-n,--max-tokens", flags.max_tokens, "Read only this many tokens of the text",
           2);
  CLI::Option* half =
      command.add_flag("--second-half", flags.second_half,
                       "Score only the second half of whole windows, as llama-perplexity does");
  command
      .add_option("--save", flags.save,
                  "Write the predictions of the reference, or else of the first model, for "
                  "llama-perplexity's --kl-divergence-base")
      ->type_name("FILE")
      ->needs(half);
  command.add_flag("--json", flags.json, "Print a line of JSON for each model, in order");
  command.final_callback([&] { Perplexity(model, flags); });
}

void AddInfo(CLI::App& app, ModelFlags& model) {
  CLI::App& command =
      AddCommand(app, "info",
                 "Show the tier and threads, and a model's architecture, types and memory", model);
  command.get_option("-m")->required(false);
  command.final_callback([&] { Info(model); });
}

void AddCheckAttention(CLI::App& app, CheckAttentionFlags& flags) {
  CLI::App& command = *app.add_subcommand(
      "check-attention", "Compare a dump of attention's stages with the kernel's own");
  command.add_option("DIR", flags.folder, "A folder of XQA's raw files")->type_name("")->required();
  command.add_option("--kv-scale", flags.kv_scale, "What 1 stands for in the files of k and v")
      ->capture_default_str();
  command.add_option("--write", flags.write, "Do not compare, but write the kernel's dump here")
      ->type_name("FOLDER");
  command.final_callback([&] { CheckAttention(flags); });
}

void ParseAndRun(int argc, char** argv) {
  CLI::App app("Runs language models on the CPU.", "weft");
  app.footer("The environment variable WEFT_ISA caps the instruction-set tier.");
  app.require_subcommand(0, 1);
  ModelFlags model;
  RunFlags run;
  LogitsFlags logits;
  TextFlags tokenize;
  BenchFlags bench;
  PerplexityFlags perplexity;
  CheckAttentionFlags check_attention;
  AddRun(app, model, run);
  AddLogits(app, model, logits);
  AddTokenize(app, model, tokenize);
  AddBench(app, model, bench);
  AddPerplexity(app, model, perplexity);
  AddInfo(app, model);
  AddCheckAttention(app, check_attention);
  ThrowIfFailed(weft_initialize(nullptr));
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw UsageError("a subcommand is required");
  } catch (const CLI::Success& request_for_help) {
    app.exit(request_for_help);
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty()) throw UsageError(Quoted(argv[1]) + " is not a subcommand");
    throw UsageError(error.what());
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
    std::fprintf(stderr, "weft: %s (see weft --help)\n", weft::Printable(error.what()).c_str());
    return weft::cli::kExitUsage;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "weft: %s\n", weft::Printable(error.what()).c_str());
    return weft::cli::kExitFailure;
  }
}
