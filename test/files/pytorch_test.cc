#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <numeric>
#include <random>
#include <string_view>

#include "src/files/model_file.h"
#include "src/quantization/format.h"
#include "test/files/failures.h"
#include "test/files/paths.h"
#include "test/files/writers.h"

namespace weft {
namespace {

using namespace std::string_view_literals;
using testing::ElementsAre;

constexpr weft_status kInvalid = weft_status_file_invalid;
constexpr weft_status kUnsupported = weft_status_unsupported_parameter;

// What torch.save 2.16 pickles, in protocols 2 and 4, for base = torch.arange(24.0) and
//   {"emb.weight": base[:6].view(2, 3), "turned": base[6:12].view(2, 3).t(),
//    "sparse": Parameter(base[12:].view(1, 3, 4)[:, ::2, 1:3]),
//    "half": torch.tensor(1.5, dtype=torch.bfloat16).expand(2), "step": 2**40}
constexpr std::string_view kProtocol2 =
    "\200\002ccollections\nOrderedDict\nq\000)Rq\001(X\n\000\000\000emb.weightq\002ctorch._utils"
    "\n_rebuild_tensor_v2\nq\003((X\007\000\000\000storageq\004ctorch\nFloatStorage\nq\005X\001"
    "\000\000\0000q\006X\003\000\000\000cpuq\007K\030tq\010QK\000K\002K\003\206q\011K\003K\001"
    "\206q\n\211h\000)Rq\013tq\014Rq\015X\006\000\000\000turnedq\016h\003((h\004h\005h\006h\007K"
    "\030tq\017QK\006K\003K\002\206q\020K\001K\003\206q\021\211h\000)Rq\022tq\023Rq\024X\006\000"
    "\000\000sparseq\025ctorch._utils\n_rebuild_parameter\nq\026h\003((h\004h\005h\006h\007K\030t"
    "q\027QK\015K\001K\002K\002\207q\030K\014K\010K\001\207q\031\211h\000)Rq\032tq\033Rq\034\210h"
    "\000)Rq\035\207q\036Rq\037X\004\000\000\000halfq h\003((h\004ctorch\nBFloat16Storage\nq!X"
    "\001\000\000\0001q\042h\007K\001tq#QK\000K\002\205q$K\000\205q%\211h\000)Rq&tq'Rq(X\004\000"
    "\000\000stepq)\212\006\000\000\000\000\000\001u}q*X\011\000\000\000_metadataq+}q,X\000\000"
    "\000\000q-}q.X\007\000\000\000versionq/K\001sssb."sv;
constexpr std::string_view kProtocol4 =
    "\200\004\225\244\001\000\000\000\000\000\000\214\013collections\224\214\013OrderedDict\224"
    "\223\224)R\224(\214\nemb.weight\224\214\014torch._utils\224\214\022_rebuild_tensor_v2\224"
    "\223\224((\214\007storage\224\214\005torch\224\214\014FloatStorage\224\223\224\214\0010\224"
    "\214\003cpu\224K\030t\224QK\000K\002K\003\206\224K\003K\001\206\224\211h\002)R\224t\224R\224"
    "\214\006turned\224h\007((h\010h\013h\014h\015K\030t\224QK\006K\003K\002\206\224K\001K\003"
    "\206\224\211h\002)R\224t\224R\224\214\006sparse\224h\005\214\022_rebuild_parameter\224\223"
    "\224h\007((h\010h\013h\014h\015K\030t\224QK\015K\001K\002K\002\207\224K\014K\010K\001\207"
    "\224\211h\002)R\224t\224R\224\210h\002)R\224\207\224R\224\214\004half\224h\007((h\010h\011"
    "\214\017BFloat16Storage\224\223\224\214\0011\224h\015K\001t\224QK\000K\002\205\224K\000\205"
    "\224\211h\002)R\224t\224R\224\214\004step\224\212\006\000\000\000\000\000\001u}\224\214\011_"
    "metadata\224}\224\214\000\224}\224\214\007version\224K\001sssb."sv;

std::vector<ZipEntry> Entries(std::string_view pickle, size_t base_values = 24) {
  std::vector<float> base(base_values);
  std::iota(base.begin(), base.end(), 0);
  return {{"m/data.pkl", std::string(pickle)},
          {"m/data/0", MakeTensor("", {}, base).data},
          {"m/data/1", "\xc0\x3f"}};
}

std::vector<float> Values(const FileTensor& tensor) {
  std::vector<std::byte> storage;
  std::vector<float> values(tensor.ElementCount());
  GetFormat(tensor.datatype).decode(tensor.Read(storage).data(), values.size(), values.data());
  return values;
}

void ExpectRefused(const std::string& contents, weft_status status, const std::string& cause) {
  const std::string path = WriteTemporaryFile("model", contents);
  ExpectFailure([&] { ModelFile::Open(path); }, status, path, cause);
}

std::string Replaced(std::string_view text, std::string_view from, std::string_view to) {
  return std::string(text).replace(text.find(from), from.size(), to);
}

TEST(PyTorchTest, ViewsOfSharedStoragesHaveTheValuesThatPyTorchLoads) {
  for (const std::string_view pickle : {kProtocol2, kProtocol4}) {
    const ModelFile file = ModelFile::Open(WriteTemporaryFile("model", ZipBytes(Entries(pickle))));
    EXPECT_EQ(file.container(), Container::kStateDictionary);
    EXPECT_EQ(file.tensors().size(), 4);
    EXPECT_THAT(Values(file.GetTensor("emb.weight")), ElementsAre(0, 1, 2, 3, 4, 5));
    EXPECT_THAT(file.GetTensor("turned").shape, ElementsAre(3, 2));
    EXPECT_THAT(Values(file.GetTensor("turned")), ElementsAre(6, 9, 7, 10, 8, 11));
    EXPECT_THAT(Values(file.GetTensor("sparse")), ElementsAre(13, 14, 21, 22));
    EXPECT_THAT(Values(file.GetTensor("half")), ElementsAre(1.5, 1.5));
  }
}

TEST(PyTorchTest, RefusesAnythingButTensorConstruction) {
  ExpectRefused(ZipBytes(Entries(
                    Replaced(kProtocol2, "torch._utils\n_rebuild_parameter", "builtins\nprint"))),
                kUnsupported, "names 'builtins.print'");
  ExpectRefused(ZipBytes(Entries("\x80\x04\x8c\x02os\x8c\x06getcwd\x93)R.")), kUnsupported,
                "names 'os.getcwd'");
  ExpectRefused(ZipBytes(Entries("(ios\ngetcwd\n.")), kUnsupported, "the instruction 105");
  ExpectRefused(ZipBytes(Entries("].")), kInvalid, "not a dictionary");
}

TEST(PyTorchTest, SaysWhatIsWrongWithTheArchive) {
  const std::string whole = ZipBytes(Entries(kProtocol2));
  ExpectRefused(whole.substr(0, whole.size() - 1), kInvalid, "cut short or damaged");
  ExpectRefused(ZipBytes(Entries(kProtocol2), /*compressed=*/true), kUnsupported, "is compressed");
  ExpectRefused(ZipBytes(Entries(kProtocol2, 22)), kInvalid,
                "tensor 'sparse': the data needs 92 bytes, but its storage has only 88");
  std::vector<ZipEntry> entries = Entries(kProtocol2);
  entries.pop_back();
  ExpectRefused(ZipBytes(entries), kInvalid, "tensor 'half': the storage '1' is missing");
  entries.push_back({"m/byteorder", "big"});
  ExpectRefused(ZipBytes(entries), kUnsupported, "big-endian");
}

TEST(PyTorchTest, ASmallFileCannotClaimMuchTimeOrMemory) {
  // The one value of "half" is repeated two billion times.
  ExpectRefused(ZipBytes(Entries(Replaced(kProtocol2, "K\002\205", "J\377\377\377\177\205"))),
                kInvalid, "the size of all views");
  ExpectRefused(ZipBytes(Entries(")" + std::string(1 << 20, '\x85') + ".")), kInvalid,
                "the number of instructions");
  // Each tuple holds the one before it twice, which must not be unfolded.
  std::string doubling = ")";
  for (int i = 0; i < 100; ++i) doubling += "q\1h\1\x86";
  ExpectRefused(ZipBytes(Entries(doubling + ".")), kInvalid, "not a dictionary");
  ExpectRefused(ZipBytes(Entries("X\xff\xff\xff\x7f")), kInvalid, "a string's size");
  ExpectRefused(ZipBytes(Entries("ctorch")), kInvalid, "a global's name has no end");
}

TEST(PyTorchTest, TheZipDirectoryHasLimits) {
  // The end record has the number of entries at 10, and the directory's size at 12.
  const std::string whole = ZipBytes(Entries(kProtocol2));
  const size_t end = whole.size() - 22;
  ExpectRefused(std::string(whole).replace(end + 10, 2, "\xff\xff"), kInvalid,
                "the number of zip entries is 65535");
  ExpectRefused(std::string(whole).replace(end + 15, 1, "\1"), kInvalid,
                "the size of the zip directory");
  ExpectRefused(whole + whole.substr(end), kInvalid, "more than one directory");

  // A 64-bit end record at 4, with 2^32 entries, and the locator that points to it.
  std::string large = "PK\3\4PK\6\6" + std::string(52, '\0') + "PK\6\7" + std::string(16, '\0');
  large[4 + 36] = 1;
  large[60 + 8] = 4;
  ExpectRefused(large + whole.substr(end), kInvalid, "the number of zip entries is 4294967296");
}

TEST(PyTorchTest, DamagedFilesFailCleanlyOrStayWithinTheirStorages) {
  std::mt19937 random(1);
  const std::string whole = ZipBytes(Entries(kProtocol2));
  const std::string path = WriteTemporaryFile("model", "");
  for (int trial = 0; trial < 1500; ++trial) {
    std::string damaged = whole;
    damaged[random() % damaged.size()] = static_cast<char>(random());
    std::filesystem::remove(path);  // Overwriting would wait for the disk.
    WriteFile(path, damaged);
    try {
      const ModelFile file = ModelFile::Open(path);
      for (const FileTensor& tensor : file.tensors()) {
        EXPECT_LE(tensor.data.size(), 24 * sizeof(float));
        EXPECT_EQ(Values(tensor).size(), tensor.ElementCount());
      }
    } catch (const Error& error) {
      ExpectFailure([] { throw; }, error.status(), path, "");
    }
  }
}

}  // namespace
}  // namespace weft
