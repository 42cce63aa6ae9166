// weft tokenize: prints a text's token ids.

#include <cstdio>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/loaded_model.h"
#include "cli/terminal/print.h"

namespace weft::cli {

void Tokenize(const ModelFlags& model, const TextFlags& flags) {
  const std::string text = ReadBytes(flags);
  const OwnedTokenizer tokenizer =
      OpenTokenizer(FindModel(model.tokenizer.empty() ? model.model : model.tokenizer));
  if (text.starts_with(kByteOrderMark)) Note("the ids include the text's byte-order mark");
  const char* separator = "";
  for (const int32_t token : Encode(tokenizer.get(), text, 0)) {
    std::printf("%s%d", separator, token);
    separator = " ";
  }
  std::putchar('\n');
}

}  // namespace weft::cli
