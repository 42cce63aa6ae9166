// libFuzzer's entry points, for the target that $WEFT_FUZZ_TARGET names. Its seeds are written to
// the folder $WEFT_FUZZ_SEEDS.
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "src/base/error.h"
#include "test/files/paths.h"
#include "test/fuzz/target.h"

namespace {

const weft::fuzz::Target& FindTarget() {
  const char* name = std::getenv("WEFT_FUZZ_TARGET");
  std::string names;
  for (const weft::fuzz::Target* target : weft::fuzz::Targets()) {
    if (name != nullptr && std::string_view(name) == target->name) return *target;
    names += weft::Concat(" ", target->name);
  }
  std::fprintf(stderr, "the targets are:%s\n", names.c_str());
  std::exit(2);
}

const weft::fuzz::Target* chosen = nullptr;

}  // namespace

extern "C" [[gnu::visibility("default")]] int LLVMFuzzerInitialize(int* /*argc*/,
                                                                   char*** /*argv*/) {
  chosen = &FindTarget();
  weft::fuzz::Initialize();
  if (const char* folder = std::getenv("WEFT_FUZZ_SEEDS")) {
    size_t number = 0;
    for (const std::string& seed : chosen->seeds()) {
      weft::WriteFile(weft::Concat(folder, "/seed-", number++), seed);
    }
  }
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
