// Finds models by their Hugging Face names.
#pragma once

#include <string>

namespace weft {

// Returns a plain path unchanged. Turns "hf:OWNER/NAME" into a folder and "hf:OWNER/NAME/FILE" into
// a file, both in the Hugging Face cache, downloading what is missing. Throws weft::Error.
std::string ResolveModelPath(const std::string& model);

}  // namespace weft
