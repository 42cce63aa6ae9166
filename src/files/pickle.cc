// A pickle is a program for a stack machine. The opcodes are those of Python's pickletools.
#include "src/files/pickle.h"

#include <cstring>
#include <map>
#include <string>
#include <utility>

#include "src/files/byte_reader.h"
#include "src/files/printable.h"

namespace weft {
namespace {

using Kind = PickleObject::Kind;
using Items = std::vector<const PickleObject*>;

enum class Opcode : uint8_t {
  kMark = '(',
  kEmptyTuple = ')',
  kStop = '.',
  kBinFloat = 'G',
  kBinInt = 'J',
  kBinInt1 = 'K',
  kBinInt2 = 'M',
  kNone = 'N',
  kBinPersId = 'Q',
  kReduce = 'R',
  kBinUnicode = 'X',
  kEmptyList = ']',
  kAppend = 'a',
  kBuild = 'b',
  kGlobal = 'c',
  kAppends = 'e',
  kBinGet = 'h',
  kLongBinGet = 'j',
  kBinPut = 'q',
  kLongBinPut = 'r',
  kSetItem = 's',
  kTuple = 't',
  kSetItems = 'u',
  kEmptyDict = '}',
  kProto = 0x80,
  kTuple1 = 0x85,
  kTuple2 = 0x86,
  kTuple3 = 0x87,
  kNewTrue = 0x88,
  kNewFalse = 0x89,
  kLong1 = 0x8a,
  kShortBinUnicode = 0x8c,
  kStackGlobal = 0x93,
  kMemoize = 0x94,
  kFrame = 0x95,
};

bool IsOrderedDict(const PickleObject& object) {
  return object.IsGlobal("collections", "OrderedDict");
}

class Machine {
 public:
  Machine(std::string_view bytes, Pickle::GlobalFilter allows, std::deque<PickleObject>& objects)
      : bytes_(bytes), allows_(allows), objects_(objects) {}

  const PickleObject* Run() {
    for (size_t steps = 1;; ++steps) {
      RequireAtMost(steps, kMaxPickleSteps, "the number of instructions");
      const auto opcode = bytes_.Read<Opcode>();
      if (opcode == Opcode::kStop) return Pop();
      if (!PushScalar(opcode) && !Combine(opcode) && !KeepBooks(opcode)) {
        Fail(weft_status_unsupported_parameter, "the instruction ", static_cast<int>(opcode),
             " has no place in a file of tensors");
      }
    }
  }

 private:
  // These three return whether the opcode is theirs.
  bool PushScalar(Opcode opcode) {
    switch (opcode) {
      case Opcode::kBinFloat:
        bytes_.Read<double>();
        return Push({Kind::kOther});
      case Opcode::kNone:
        return Push({Kind::kOther});
      case Opcode::kNewFalse:
      case Opcode::kNewTrue:
        return Push({Kind::kInteger, opcode == Opcode::kNewTrue ? 1 : 0});
      case Opcode::kBinInt1:
        return Push({Kind::kInteger, bytes_.Read<uint8_t>()});
      case Opcode::kBinInt2:
        return Push({Kind::kInteger, bytes_.Read<uint16_t>()});
      case Opcode::kBinInt:
        return Push({Kind::kInteger, bytes_.Read<int32_t>()});
      case Opcode::kLong1:
        return Push({Kind::kInteger, ReadLong()});
      case Opcode::kShortBinUnicode:
        return PushString(bytes_.Read<uint8_t>());
      case Opcode::kBinUnicode:
        return PushString(bytes_.Read<uint32_t>());
      case Opcode::kGlobal: {
        const std::string_view module = ReadLine();
        return PushGlobal(module, ReadLine());
      }
      default:
        return false;
    }
  }

  bool Combine(Opcode opcode) {
    switch (opcode) {
      case Opcode::kEmptyDict:
        return Push({Kind::kDictionary});
      case Opcode::kEmptyList:
      case Opcode::kEmptyTuple:
        return Push({Kind::kSequence});
      case Opcode::kTuple1:
      case Opcode::kTuple2:
      case Opcode::kTuple3: {
        const size_t count = 1 + static_cast<int>(opcode) - static_cast<int>(Opcode::kTuple1);
        return Push({.kind = Kind::kSequence, .items = PopItems(count)});
      }
      case Opcode::kTuple:
        return Push({.kind = Kind::kSequence, .items = PopToMark()});
      case Opcode::kAppend:
        return Extend(Kind::kSequence, PopItems(1));
      case Opcode::kAppends:
        return Extend(Kind::kSequence, PopToMark());
      case Opcode::kSetItem:
        return Extend(Kind::kDictionary, PopItems(2));
      case Opcode::kSetItems:
        return Extend(Kind::kDictionary, PopToMark());
      case Opcode::kBuild:  // A state dictionary has an attribute that lists its modules' versions.
        Pop();
        return Extend(Kind::kDictionary, {});
      case Opcode::kBinPersId:
        return Push({.kind = Kind::kPersistent, .items = PopItems(1)});
      case Opcode::kStackGlobal: {
        const Items names = PopItems(2);
        return PushGlobal(names[0]->text, names[1]->text);
      }
      case Opcode::kReduce: {
        Items call = PopItems(2);
        const bool empty_dictionary = IsOrderedDict(*call[0]) && call[1]->items.empty();
        if (empty_dictionary) return Push({Kind::kDictionary});
        return Push({.kind = Kind::kCall, .items = std::move(call)});
      }
      default:
        return false;
    }
  }

  bool KeepBooks(Opcode opcode) {
    switch (opcode) {
      case Opcode::kProto:
        bytes_.Read<uint8_t>();
        return true;
      case Opcode::kFrame:
        bytes_.Read<uint64_t>();
        return true;
      case Opcode::kMark:
        marks_.push_back(stack_.size());
        return true;
      case Opcode::kBinPut:
        return Remember(bytes_.Read<uint8_t>());
      case Opcode::kLongBinPut:
        return Remember(bytes_.Read<uint32_t>());
      case Opcode::kMemoize:
        return Remember(memo_.size());
      case Opcode::kBinGet:
        return Recall(bytes_.Read<uint8_t>());
      case Opcode::kLongBinGet:
        return Recall(bytes_.Read<uint32_t>());
      default:
        return false;
    }
  }

  int64_t ReadLong() {
    const std::string_view digits = bytes_.ReadBytes(
        RequireAtMost(bytes_.Read<uint8_t>(), sizeof(int64_t), "the size of an integer"));
    int64_t number = !digits.empty() && static_cast<int8_t>(digits.back()) < 0 ? -1 : 0;
    std::memcpy(&number, digits.data(), digits.size());
    return number;
  }

  std::string_view ReadLine() {
    const size_t size = bytes_.rest().substr(0, kMaxNameBytes).find('\n');
    RequireValid(size != std::string_view::npos, "a global's name has no end");
    return bytes_.ReadBytes(size + 1).substr(0, size);
  }

  bool Push(PickleObject object) {
    stack_.push_back(&objects_.emplace_back(std::move(object)));
    return true;
  }

  bool PushString(size_t size) {
    RequireAtMost(size, kMaxStringBytes, "a string's size");
    return Push({.kind = Kind::kString, .text = bytes_.ReadBytes(size)});
  }

  bool PushGlobal(std::string_view module, std::string_view name) {
    Push({.kind = Kind::kGlobal, .module = module, .text = name});
    if (IsOrderedDict(Top()) || allows_(Top())) return true;
    Fail(weft_status_unsupported_parameter, "it names ", Quoted(Concat(module, ".", name)),
         ", which does not construct a tensor; nothing was executed");
  }

  bool Extend(Kind kind, const Items& items) {
    PickleObject& container = Top();
    RequireValid(container.kind == kind && (kind != Kind::kDictionary || items.size() % 2 == 0),
                 "items are added to an object that cannot hold them");
    container.items.insert(container.items.end(), items.begin(), items.end());
    return true;
  }

  bool Remember(size_t key) {
    memo_[key] = &Top();
    return true;
  }

  bool Recall(size_t key) {
    const auto found = memo_.find(key);
    RequireValid(found != memo_.end(), "the object ", key, " is used before it is defined");
    stack_.push_back(found->second);
    return true;
  }

  void RequireDepth(size_t count) const {
    RequireValid(count <= stack_.size(), "an instruction lacks its operands");
  }

  PickleObject& Top() const {
    RequireDepth(1);
    return *stack_.back();
  }

  const PickleObject* Pop() { return PopItems(1).front(); }

  Items PopItems(size_t count) {
    RequireDepth(count);
    Items items(stack_.end() - static_cast<ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return items;
  }

  Items PopToMark() {
    RequireValid(!marks_.empty(), "an instruction lacks its mark");
    const size_t mark = marks_.back();
    marks_.pop_back();
    RequireDepth(mark);
    return PopItems(stack_.size() - mark);
  }

  ByteReader bytes_;
  Pickle::GlobalFilter allows_;
  std::deque<PickleObject>& objects_;
  std::vector<PickleObject*> stack_;
  std::vector<size_t> marks_;
  std::map<size_t, PickleObject*> memo_;
};

}  // namespace

Pickle::Pickle(std::string_view bytes, GlobalFilter allows)
    : root_(WithContext([&] { return Machine(bytes, allows, objects_).Run(); }, "the pickle")) {}

}  // namespace weft
