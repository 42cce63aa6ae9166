#pragma once

#include <memory>
#include <string>

#include "src/text/tokenizer.h"

namespace weft {

// From a file of Hugging Face's tokenizers library. If its name is tokenizer.json, the
// configuration files beside it add their end tokens.
std::unique_ptr<Tokenizer> LoadJsonTokenizer(const std::string& path);

}  // namespace weft
