// Reads a Python pickle as data. A call is recorded, never made.
#pragma once

#include <cstdint>
#include <deque>
#include <string_view>
#include <vector>

namespace weft {

// Objects may refer to each other in cycles.
struct PickleObject {
  enum class Kind : uint8_t {
    kOther,       // None or a float.
    kInteger,     // `integer`; also a bool.
    kString,      // `text`.
    kSequence,    // A tuple or a list of `items`.
    kDictionary,  // Keys and values alternate in `items`. An OrderedDict is one too.
    kGlobal,      // `text` of `module`.
    kCall,        // `items` are a global and the tuple of its arguments.
    kPersistent,  // The one item identifies something that is stored outside the pickle.
  };

  bool IsGlobal(std::string_view in_module, std::string_view name) const {
    return kind == Kind::kGlobal && module == in_module && text == name;
  }

  Kind kind;
  int64_t integer = 0;
  std::string_view module;
  std::string_view text;
  std::vector<const PickleObject*> items;
};

class Pickle {
 public:
  using GlobalFilter = bool (*)(const PickleObject& global);

  // Reads protocols 2 to 5. `bytes` must outlive the objects. A global other than OrderedDict that
  // `allows` rejects is a failure, weft_status_unsupported_parameter.
  Pickle(std::string_view bytes, GlobalFilter allows);
  Pickle(const Pickle&) = delete;
  Pickle& operator=(const Pickle&) = delete;

  const PickleObject& root() const { return *root_; }

 private:
  std::deque<PickleObject> objects_;
  const PickleObject* root_;
};

}  // namespace weft
