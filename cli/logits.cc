// weft logits: writes the logits after each token to a NumPy file.

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <span>
#include <system_error>

#include "cli/commands.h"
#include "cli/io.h"
#include "cli/loaded_model.h"
#include "src/base/arithmetic.h"

namespace weft::cli {
namespace {

// Version 1.0: a magic string, a 16-bit length, and a dictionary padded to align the data.
std::string NpyHeader(size_t rows, size_t columns) {
  constexpr std::string_view kMagic("\x93NUMPY\x01\x00", 8);
  constexpr size_t kStart = kMagic.size() + 2;
  constexpr size_t kAlignment = 64;
  std::string text =
      Concat("{'descr': '<f4', 'fortran_order': False, 'shape': (", rows, ", ", columns, "), }");
  text.resize(RoundUp(kStart + text.size() + 1, kAlignment) - kStart, ' ');
  text.back() = '\n';
  const std::string length = {static_cast<char>(text.size()), static_cast<char>(text.size() >> 8)};
  return Concat(kMagic, length, text);
}

// Opens its file at the first write, and removes it unless it is finished.
class Output {
 public:
  Output(const std::string& path, std::string header) : path_(path), header_(std::move(header)) {}
  ~Output() {
    std::error_code ignored;
    if (file_ &&
        std::filesystem::is_regular_file(std::filesystem::symlink_status(path_, ignored))) {
      std::filesystem::remove(path_, ignored);
    }
  }

  void Write(std::span<const float> values) {
    if (!file_) {
      file_ = OpenFile(path_, "wb");
      std::fwrite(header_.data(), 1, header_.size(), file_.get());
    }
    std::fwrite(values.data(), sizeof(float), values.size(), file_.get());
    if (std::fflush(file_.get()) != 0 || std::ferror(file_.get()) != 0) FailFile(path_, "write");
  }
  void Finish() { file_.reset(); }

 private:
  std::filesystem::path path_;
  std::string header_;
  File file_{nullptr, std::fclose};
};

}  // namespace

void Logits(const ModelFlags& model, const LogitsFlags& flags) {
  const LoadedModel loaded(model);
  const OwnedSequence sequence = loaded.NewSequence();
  const size_t vocabulary = loaded.info().vocabulary_size;
  Output output(flags.output, NpyHeader(flags.tokens.size(), vocabulary));
  // A chunk at a time, since all the logits may not fit in memory.
  std::vector<float> logits;
  for (std::span<const int32_t> rest = flags.tokens; !rest.empty();) {
    const size_t count = std::min(rest.size(), loaded.info().chunk_tokens);
    logits.resize(count * vocabulary);
    const weft_llm_request request = {sequence.get(), count, rest.data(), weft_llm_output_all,
                                      logits.data()};
    ThrowIfFailed(weft_llm_evaluate(loaded.get(), 1, &request));
    output.Write(logits);
    rest = rest.subspan(count);
  }
  output.Finish();
}

}  // namespace weft::cli
