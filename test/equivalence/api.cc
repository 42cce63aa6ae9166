#include "test/equivalence/api.h"

#include <cstdio>
#include <cstdlib>
#include <map>

#include "src/base/error.h"

namespace weft {

void TierTest::SetUp() {
  Check(weft_initialize(nullptr));
  const char* wanted = std::getenv("WEFT_ISA");
  if (wanted != nullptr && *wanted != '\0' && std::string_view(wanted) != weft_get_isa()) {
    GTEST_SKIP() << "this CPU lacks " << wanted;
  }
}

pthreadpool_t Pool(size_t threads) {
  static std::map<size_t, Owner<pthreadpool_t, pthreadpool_destroy>> pools;
  auto& pool = pools[threads];
  if (pool == nullptr && threads > 1) *pool.out() = pthreadpool_create(threads);
  return pool;
}

void Check(weft_status status) {
  if (status != weft_status_success) throw Error(status, weft_last_error());
}

testing::AssertionResult Rejects(weft_status status, std::string_view cause, weft_status expected) {
  const std::string_view message = status == weft_status_success ? "" : weft_last_error();
  if (status == expected && message.find(cause) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "the status is " << status << ", with '" << message << "'";
}

void ForEachSeed(size_t count, const std::function<void(Random&)>& body) {
  const char* given = std::getenv("WEFT_SEED");
  const size_t first = given == nullptr ? 1 : std::strtoull(given, nullptr, 10);
  for (size_t seed = first; seed - first < count && !testing::Test::HasFailure(); ++seed) {
    // Beforehand, since a fault at a guard page ends the process.
    std::printf("To replay: --test_env=WEFT_SEED=%zu\n", seed);
    std::fflush(stdout);
    Random random(seed);
    body(random);
  }
}

}  // namespace weft
