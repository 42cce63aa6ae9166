#include "src/files/file_error.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>

namespace weft {
namespace {

struct ForeignKind {
  std::string_view start;
  const char* description;
  weft_status status = weft_status_file_invalid;
};

constexpr const char* kWebPage = "an HTML page; download the raw file instead";
constexpr const char* kUtf16 = "UTF-16 text; save it as UTF-8";
constexpr const char* kOldGgml = "in a GGML format older than GGUF; convert it to GGUF";

constexpr std::array<ForeignKind, 9> kForeignKinds = {{
    {"<!doctype html", kWebPage},
    {"<html", kWebPage},
    {"version https://git-lfs", "a Git LFS pointer; run 'git lfs pull' to get its contents"},
    {"\x80\x02\x8a\x0a", "in the format of PyTorch before 1.6; save it again, or as safetensors",
     weft_status_unsupported_parameter},
    {"\x1f\x8b", "compressed with gzip; unpack it first"},
    {"\xff\xfe", kUtf16},
    {"\xfe\xff", kUtf16},
    {"lmgg", kOldGgml, weft_status_unsupported_parameter},
    {"tjgg", kOldGgml, weft_status_unsupported_parameter},
}};

}  // namespace

void FailWithErrno(const std::string& path, const char* action) {
  const int code = errno;
  Fail(code == ENOMEM ? weft_status_out_of_memory : weft_status_file_unreadable, path, ": cannot ",
       action, " the file: ", std::generic_category().message(code));
}

void RefuseKnownForeignFile(std::string_view contents) {
  RequireValid(!contents.empty(), "the file is empty");
  contents.remove_prefix(std::min(contents.find_first_not_of(" \t\r\n"), contents.size()));
  for (const ForeignKind& kind : kForeignKinds) {
    if (contents.size() >= kind.start.size() &&
        strncasecmp(contents.data(), kind.start.data(), kind.start.size()) == 0) {
      Fail(kind.status, "the file is ", kind.description);
    }
  }
}

}  // namespace weft
