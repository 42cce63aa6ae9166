#include "src/text/json_pipeline.h"

#include <vector>

#include "src/base/error.h"
#include "src/files/printable.h"
#include "src/text/split_rules.h"

namespace weft {
namespace {

std::string_view Type(const Metadata& step) { return step.Get<std::string_view>("type"); }

// A stage is absent, one step, or a sequence that lists its steps under `list_key`.
std::vector<Metadata> ListSteps(const Metadata& parent, std::string_view stage,
                                std::string_view list_key) {
  const auto step = parent.Find<Metadata>(stage);
  if (!step) return {};
  if (Type(*step) != "Sequence") return {*step};
  return step->Get<std::vector<Metadata>>(list_key);
}

bool HasStringPattern(const Metadata& step, std::string_view text) {
  return step.Get<Metadata>("pattern").Find<std::string_view>("String") == text;
}

bool Replaces(const Metadata& step, std::string_view from, std::string_view to) {
  return Type(step) == "Replace" && HasStringPattern(step, from) &&
         step.Get<std::string_view>("content") == to;
}

// Reads steps in order, and refuses any order that TokenizerDefinition cannot express.
class PipelineReader {
 public:
  explicit PipelineReader(TokenizerDefinition& definition) : definition_(definition) {}

  void ReadNormalizer(const Metadata& step) {
    if (Type(step) == "NFC") {
      definition_.nfc = true;
    } else if (Replaces(step, " ", kSpaceMark)) {
      marks_spaces_ = true;
    } else if (Type(step) == "Prepend" && step.Get<std::string_view>("prepend") == kSpaceMark) {
      SetLeadingSpace(LeadingSpace::kEach, step, "prepend");
    } else {
      RefuseSetting(step, "normalizer", "type");
    }
  }

  void ReadPreTokenizer(const Metadata& step) {
    // Patterns here see plain text, so none may follow a step that changes the alphabet.
    const bool is_plain = !is_byte_level_ && !marks_spaces_;
    if (is_plain && Type(step) == "ByteLevel") {
      ReadByteLevel(step);
    } else if (is_plain && Type(step) == "Metaspace" && definition_.split_patterns.empty()) {
      ReadMetaspace(step);
    } else if (is_plain && Type(step) == "Digits") {
      definition_.split_patterns.emplace_back(
          step.Get("individual_digits", false) ? kDigitPattern : kDigitsPattern);
    } else if (is_plain && Type(step) == "Split") {
      ReadSplit(step);
    } else if (!IsIdleSplit(step)) {
      RefuseSetting(step, "pre_tokenizer", "type");
    }
  }

  void ReadAlphabet(const Metadata& file) {
    if (is_byte_level_ == marks_spaces_) {
      Fail(weft_status_unsupported_parameter, file.path(),
           ": BPE that is neither byte-level nor SentencePiece is not supported");
    }
    if (is_byte_level_ && definition_.leading_space == LeadingSpace::kEach) {
      RefuseSetting(file, "tokenizer", "normalizer");
    }
    definition_.merges.alphabet = is_byte_level_ ? Alphabet::kByteLevel : Alphabet::kSentencePiece;
  }

  void CheckDecoder(const Metadata& step) const {
    const std::string_view type = Type(step);
    // Strip removes the leading space of a whole text, which a continuation needs.
    const bool undoes_marks = type == "Metaspace" || type == "ByteFallback" || type == "Fuse" ||
                              type == "Strip" || Replaces(step, kSpaceMark, " ");
    if (is_byte_level_ ? type != "ByteLevel" : !undoes_marks) {
      RefuseSetting(step, "decoder", "type");
    }
  }

 private:
  // Gemma splits at spaces when none is left.
  bool IsIdleSplit(const Metadata& step) const {
    return marks_spaces_ && Type(step) == "Split" && HasStringPattern(step, " ") &&
           !step.Get("invert", false);
  }

  void SetLeadingSpace(LeadingSpace rule, const Metadata& step, std::string_view key) {
    if (definition_.leading_space != LeadingSpace::kNone || !definition_.split_patterns.empty()) {
      RefuseSetting(step, Type(step), key);
    }
    definition_.leading_space = rule;
  }

  void ReadByteLevel(const Metadata& step) {
    is_byte_level_ = true;
    if (step.Get("add_prefix_space", true)) {
      SetLeadingSpace(LeadingSpace::kEachIfAbsent, step, "add_prefix_space");
    }
    if (step.Get("use_regex", true)) definition_.split_patterns.emplace_back(kGpt2Pattern);
  }

  void ReadMetaspace(const Metadata& step) {
    marks_spaces_ = true;
    if (step.Get<std::string_view>("replacement") != kSpaceMark) {
      RefuseSetting(step, "Metaspace", "replacement");
    }
    const auto scheme = step.Get<std::string_view>(
        "prepend_scheme", step.Get("add_prefix_space", true) ? "always" : "never");
    if (scheme == "always") {
      SetLeadingSpace(LeadingSpace::kEachIfAbsent, step, "prepend_scheme");
    } else if (scheme == "first") {
      SetLeadingSpace(LeadingSpace::kFirstIfAbsent, step, "prepend_scheme");
    } else if (scheme != "never") {
      RefuseSetting(step, "Metaspace", "prepend_scheme");
    }
    // Added tokens are found before this step, where a space and its mark still differ.
    for (const AddedToken& added : definition_.added_tokens) {
      if (added.normalized && (added.text.find(' ') != std::string_view::npos ||
                               added.text.find(kSpaceMark) != std::string_view::npos)) {
        Fail(weft_status_unsupported_parameter, step.path(),
             ": Metaspace with the normalized added token ", Quoted(added.text),
             " is not supported");
      }
    }
    if (step.Get("split", true)) definition_.split_patterns.emplace_back(kMetaspacePattern);
  }

  void ReadSplit(const Metadata& step) {
    // With this behavior, "invert" changes nothing.
    if (step.Get<std::string_view>("behavior") != "Isolated") {
      RefuseSetting(step, "Split", "behavior");
    }
    const auto pattern = step.Get<Metadata>("pattern");
    if (!pattern.Has("Regex")) RefuseSetting(pattern, "Split", "String");
    definition_.split_patterns.push_back(pattern.Get<std::string>("Regex"));
  }

  TokenizerDefinition& definition_;
  bool is_byte_level_ = false;
  bool marks_spaces_ = false;
};

std::optional<size_t> ReadTemplate(const Metadata& step) {
  const auto items = step.Get<std::vector<Metadata>>("single");
  if (items.empty() || items.size() > 2 || !items.back().Has("Sequence")) {
    RefuseSetting(step, "TemplateProcessing", "single");
  }
  if (items.size() == 1) return std::nullopt;
  const auto name = items[0].Get<Metadata>("SpecialToken").Get<std::string_view>("id");
  const auto token = step.Get<Metadata>("special_tokens").Get<Metadata>(name);
  const auto ids = token.Get<std::vector<size_t>>("ids");
  if (ids.size() != 1) RefuseSetting(token, "TemplateProcessing", "ids");
  return ids[0];
}

}  // namespace

void RefuseSetting(const Metadata& object, std::string_view owner, std::string_view key) {
  Fail(weft_status_unsupported_parameter, object.path(), ": ", owner, " with ", key, " ",
       object.Describe(key), " is not supported");
}

void ReadPipeline(const Metadata& file, TokenizerDefinition& definition) {
  PipelineReader reader(definition);
  for (const Metadata& step : ListSteps(file, "normalizer", "normalizers")) {
    reader.ReadNormalizer(step);
  }
  for (const Metadata& step : ListSteps(file, "pre_tokenizer", "pretokenizers")) {
    reader.ReadPreTokenizer(step);
  }
  reader.ReadAlphabet(file);
  for (const Metadata& step : ListSteps(file, "decoder", "decoders")) reader.CheckDecoder(step);
}

std::optional<size_t> ReadBeginId(const Metadata& file) {
  std::optional<size_t> id;
  for (const Metadata& step : ListSteps(file, "post_processor", "processors")) {
    if (Type(step) == "TemplateProcessing" && !id) {
      id = ReadTemplate(step);
    } else if (Type(step) != "ByteLevel") {  // That one only adjusts offsets.
      RefuseSetting(step, "post_processor", "type");
    }
  }
  return id;
}

}  // namespace weft
