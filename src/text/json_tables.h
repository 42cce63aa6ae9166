// Parses a tokenizer.json. Its two large tables go into lists, since a tree of them takes several
// times as long to build.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "src/files/metadata.h"
#include "src/text/merge_table.h"

namespace weft {

struct JsonTables {
  struct Piece {
    std::string_view spelling;
    size_t id;
  };

  std::vector<Piece> pieces;             // From model.vocab, if that is an object.
  std::vector<MergeRules::Pair> merges;  // From model.merges, if that is an array.
  std::shared_ptr<std::string> text =
      std::make_shared<std::string>();  // What the views point into.
};

// Returns the file with those tables left empty. The bounds are in file_limits.h.
Metadata ParseTokenizerJson(std::string_view contents, const std::string& path, JsonTables& tables);

}  // namespace weft
