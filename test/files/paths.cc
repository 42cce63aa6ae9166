#include "test/files/paths.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>

namespace weft {
namespace {

namespace fs = std::filesystem;

std::string MakeFolderIn(const fs::path& parent) {
  std::string path = parent / "weft-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) throw std::runtime_error("cannot create " + path);
  return path;
}

struct TemporaryRoot {
  ~TemporaryRoot() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }
  std::string path = MakeFolderIn(testing::TempDir());
};

std::string TestDataFolder() {
  const char* folder = std::getenv("WEFT_TEST_DATA");
  return folder == nullptr ? "" : folder;
}

}  // namespace

bool HasTestData() { return !TestDataFolder().empty(); }

std::string TestDataPath(std::string_view name) {
  std::string path = fs::path(TestDataFolder()) / name;
  if (!fs::exists(path)) throw std::runtime_error("WEFT_TEST_DATA lacks " + path);
  return path;
}

std::string MakeTemporaryFolder() {
  static const TemporaryRoot root;
  return MakeFolderIn(root.path);
}

std::string WriteTemporaryFile(std::string_view name, std::string_view contents) {
  std::string path = fs::path(MakeTemporaryFolder()) / name;
  WriteFile(path, contents);
  return path;
}

void WriteFile(const std::string& path, std::string_view contents) {
  fs::create_directories(fs::path(path).parent_path());
  std::ofstream file(path, std::ios::binary);
  if (!(file << contents).flush()) throw std::runtime_error("cannot write " + path);
}

std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace weft
