#include "src/files/atomic_file.h"

#include <gtest/gtest.h>
#include <sys/stat.h>

#include <csignal>
#include <filesystem>
#include <iterator>
#include <string_view>

#include "test/files/failures.h"
#include "test/files/paths.h"

namespace weft {
namespace {

namespace fs = std::filesystem;

void Write(AtomicFile& file, std::string_view text) { file.Write(std::as_bytes(std::span(text))); }

size_t FilesBeside(const fs::path& path) {
  return std::distance(fs::directory_iterator(path.parent_path()), {});
}

TEST(AtomicFileTest, ReplacesTheFileBehindALinkAtCommitAndKeepsItsPermissions) {
  const std::string path = WriteTemporaryFile("model", "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  const std::string link = MakeTemporaryFolder() + "/link";
  fs::create_symlink(path, link);

  AtomicFile file(link);
  Write(file, std::string(100000, 'x'));
  EXPECT_EQ(ReadFile(path), "old");
  file.Commit();
  EXPECT_EQ(ReadFile(path), std::string(100000, 'x'));
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(path).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_EQ(FilesBeside(path), 1);
}

TEST(AtomicFileTest, APrivateFileOfTheLongestNameStaysPrivateWhileItIsReplaced) {
  const fs::path path = WriteTemporaryFile(std::string(255, 'n'), "old");
  fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
  AtomicFile file(path);
  EXPECT_EQ(FilesBeside(path), 2);
  for (const fs::directory_entry& entry : fs::directory_iterator(path.parent_path())) {
    EXPECT_EQ(entry.status().permissions(), fs::perms::owner_read | fs::perms::owner_write);
  }
  file.Commit();
  EXPECT_EQ(ReadFile(path), "");
}

TEST(AtomicFileTest, LeavesNothingWithoutACommit) {
  const std::string path = MakeTemporaryFolder() + "/model";
  {
    AtomicFile file(path);
    Write(file, "new");
  }
  EXPECT_EQ(FilesBeside(path), 0);
}

TEST(AtomicFileTest, AKillLeavesTheOldFile) {
  const std::string path = WriteTemporaryFile("model", "old");
  const auto write_and_die = [&] {
    AtomicFile file(path);
    Write(file, std::string(100000, 'x'));
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(write_and_die(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(ReadFile(path), "old");
}

TEST(AtomicFileTest, RefusesWhatIsNotAFileInAFolder) {
  const std::string folder = MakeTemporaryFolder();
  ASSERT_EQ(mkfifo((folder + "/pipe").c_str(), 0600), 0);
  for (const std::string& path : {folder, folder + "/pipe", folder + "/absent/model"}) {
    ExpectFailure([&] { AtomicFile file(path); }, weft_status_file_unreadable, path,
                  "cannot create");
  }
  EXPECT_TRUE(fs::is_fifo(folder + "/pipe"));
}

}  // namespace
}  // namespace weft
