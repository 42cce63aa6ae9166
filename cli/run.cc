// weft run: streams the continuation of a prompt.

#include <cstdio>

#include "cli/commands.h"
#include "cli/generator.h"
#include "cli/io.h"
#include "cli/loaded_model.h"
#include "cli/terminal/print.h"

namespace weft::cli {

void Run(const ModelFlags& model, const RunFlags& flags) {
  Validate(flags.generation);
  const std::string text = ReadText(flags.prompt);
  const LoadedModel loaded(model, LoadedModel::Use::kText);
  const std::vector<int32_t> prompt = Encode(loaded.Tokenizer(), text, WEFT_LLM_FLAG_ADD_BEGIN);
  if (flags.generation.max_tokens == 0) return;  // To the library, 0 means no limit.

  Generator generator(loaded, flags.generation,
                      CreateOwned<OwnedStream>(weft_llm_create_stream, loaded.Tokenizer()));
  const Generated generated = generator.Generate(prompt);
  if (generated.in_line) std::fputc('\n', stderr);
  generator.PrintFigures(generated);
  if (generated.stop == weft_llm_stop_context_limit) {
    Note(
        Concat("stopped at the model's context limit of ", loaded.info().context_limit, " tokens"));
  }
}

}  // namespace weft::cli
