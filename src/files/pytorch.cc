// What torch.save writes: a zip archive with a pickle, whose tensors are views of other entries.
#include <algorithm>
#include <array>

#include "src/base/arithmetic.h"
#include "src/files/file_error.h"
#include "src/files/file_limits.h"
#include "src/files/pickle.h"
#include "src/files/readers.h"
#include "src/files/tensor_record.h"
#include "src/files/zip_archive.h"

namespace weft {
namespace {

using Kind = PickleObject::Kind;

struct StorageType {
  std::string_view python_name;
  std::string_view type_name;
  size_t element_bytes;
};

constexpr auto kStorageTypes = std::to_array<StorageType>({
    {"FloatStorage", "f32", 4},
    {"HalfStorage", "f16", 2},
    {"BFloat16Storage", "bf16", 2},
    {"DoubleStorage", "f64", 8},
    {"LongStorage", "i64", 8},
    {"IntStorage", "i32", 4},
    {"ShortStorage", "i16", 2},
    {"CharStorage", "i8", 1},
    {"ByteStorage", "u8", 1},
    {"BoolStorage", "bool", 1},
});

const StorageType* FindStorageType(const PickleObject& global) {
  for (const StorageType& type : kStorageTypes) {
    if (global.IsGlobal("torch", type.python_name)) return &type;
  }
  return nullptr;
}

bool MakesTensor(const PickleObject& global) {
  return global.IsGlobal("torch._utils", "_rebuild_tensor_v2");
}
bool MakesParameter(const PickleObject& global) {
  return global.IsGlobal("torch._utils", "_rebuild_parameter");
}
bool IsAllowed(const PickleObject& global) {
  return MakesTensor(global) || MakesParameter(global) || FindStorageType(global) != nullptr;
}

void RequireForm(bool condition) {
  RequireValid(condition, "the description is not one that torch.save writes");
}

const PickleObject& Item(const PickleObject& container, size_t index, Kind kind) {
  RequireForm(index < container.items.size() && container.items[index]->kind == kind);
  return *container.items[index];
}

size_t SizeItem(const PickleObject& container, size_t index) {
  const int64_t size = Item(container, index, Kind::kInteger).integer;
  RequireValid(size >= 0, "the size ", size, " is negative");
  return RequireAtMost(size, kMaxSize, "a size");
}

std::vector<size_t> Sizes(const PickleObject& tuple) {
  std::vector<size_t> sizes(RequireAtMost(tuple.items.size(), kMaxTensorRank, "the rank"));
  for (size_t i = 0; i < sizes.size(); ++i) sizes[i] = SizeItem(tuple, i);
  return sizes;
}

// The elements of a tensor within its storage, from the first one on.
struct View {
  bool IsRowMajor() const {
    size_t expected = 1;
    for (size_t axis = shape.size(); axis-- > 0; expected *= shape[axis]) {
      if (shape[axis] > 1 && strides[axis] != expected) return false;
    }
    return true;
  }

  // The distance in elements from the first one to the end of the last. The view is not empty.
  size_t Reach() const {
    size_t reach = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      RequireValid(strides[axis] <= kMaxSize / shape[axis], "a stride is too large");
      reach += (shape[axis] - 1) * strides[axis];
    }
    return reach;
  }

  // Copies the axes from `axis` on in row-major order, and returns the end of the copy.
  std::byte* Gather(size_t axis, const std::byte* from, std::byte* to) const {
    if (axis == shape.size()) return std::copy_n(from, element_bytes, to);
    for (size_t i = 0; i < shape[axis]; ++i) {
      to = Gather(axis + 1, from + i * strides[axis] * element_bytes, to);
    }
    return to;
  }

  size_t element_bytes;
  std::vector<size_t> shape;
  std::vector<size_t> strides;
};

class ArchiveReader {
 public:
  explicit ArchiveReader(const std::shared_ptr<const MappedFile>& file)
      : file_(file), archive_(file->text()), folder_(archive_.FirstName()) {
    folder_.resize(folder_.find('/') + 1);
  }

  std::vector<FileTensor> ReadTensors() {
    const auto program = archive_.Find(folder_ + "data.pkl");
    RequireValid(program.has_value(), "the file is a zip archive, but not PyTorch's; unpack it");
    if (archive_.Find(folder_ + "byteorder").value_or("little") != "little") {
      Fail(weft_status_unsupported_parameter, "big-endian tensors are not supported");
    }
    const Pickle pickle(*program, IsAllowed);
    const PickleObject& root = pickle.root();
    RequireValid(root.kind == Kind::kDictionary, "the pickle is not a dictionary of tensors");

    std::vector<FileTensor> tensors;
    for (size_t i = 0; i < root.items.size(); i += 2) {
      const PickleObject& value = *root.items[i + 1];
      if (value.kind != Kind::kCall) continue;  // Such as the number of a training step.
      const std::string_view name = root.items[i]->text;
      RequireAtMost(name.size(), kMaxNameBytes, "the length of a name");
      RequireAtMost(tensors.size() + 1, kMaxTensors, "the tensor count");
      InTensor(name, [&] { tensors.push_back(ReadTensor(name, value)); });
    }
    return tensors;
  }

 private:
  // The arguments are a storage, an offset, a shape, strides, requires_grad and hooks.
  FileTensor ReadTensor(std::string_view name, const PickleObject& value) {
    const bool wrapped = MakesParameter(*value.items[0]);
    const PickleObject& call = wrapped ? Item(*value.items[1], 0, Kind::kCall) : value;
    const PickleObject& arguments = *call.items[1];
    RequireForm(MakesTensor(*call.items[0]) && arguments.items.size() == 6);

    // "storage", the type, the key, the device and the number of elements.
    const PickleObject& storage = Item(Item(arguments, 0, Kind::kPersistent), 0, Kind::kSequence);
    const StorageType* type = FindStorageType(Item(storage, 1, Kind::kGlobal));
    RequireForm(type != nullptr);
    const View view = {type->element_bytes, Sizes(Item(arguments, 2, Kind::kSequence)),
                       Sizes(Item(arguments, 3, Kind::kSequence))};
    RequireForm(view.shape.size() == view.strides.size());

    FileTensor tensor =
        DescribeTensor({std::string(name), std::string(type->type_name), view.shape}, file_);
    if (tensor.ElementCount() == 0) return tensor;
    // Views may share and repeat elements, which would let a small file claim any memory.
    viewed_bytes_ += tensor.ElementCount() * view.element_bytes;
    RequireAtMost(viewed_bytes_, kMaxViewedTimes * file_->bytes().size(), "the size of all views");
    const std::span<const std::byte> stored = FindStorage(Item(storage, 2, Kind::kString).text);
    const size_t start = SizeItem(arguments, 1) * view.element_bytes;
    const size_t reach = view.Reach() * view.element_bytes;
    RequireValid(start + reach <= stored.size(), "the data needs ", start + reach,
                 " bytes, but its storage has only ", stored.size());
    tensor.data = stored.subspan(start, reach);
    if (!view.IsRowMajor()) {
      tensor.compute = [view, first = tensor.data.data()](std::span<std::byte> values) {
        view.Gather(0, first, values.data());
      };
    }
    return tensor;
  }

  std::span<const std::byte> FindStorage(std::string_view key) const {
    RequireAtMost(key.size(), kMaxNameBytes, "the length of a name");
    const auto entry = archive_.Find(Concat(folder_, "data/", key));
    RequireValid(entry.has_value(), "the storage ", Quoted(key), " is missing");
    return std::as_bytes(std::span(*entry));
  }

  std::shared_ptr<const MappedFile> file_;
  ZipArchive archive_;
  std::string folder_;  // Of every entry, with its slash.
  size_t viewed_bytes_ = 0;
};

}  // namespace

std::vector<FileTensor> ReadPyTorch(const std::shared_ptr<const MappedFile>& file) {
  auto tensors = WithContext([&] { return ArchiveReader(file).ReadTensors(); }, file->path());
  file->DropPages(file->bytes());
  return tensors;
}

}  // namespace weft
