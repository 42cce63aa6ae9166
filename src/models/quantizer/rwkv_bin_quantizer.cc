#include "src/models/quantizer/rwkv_bin_quantizer.h"

#include <strings.h>

#include <algorithm>
#include <array>
#include <string>

#include "src/base/error.h"
#include "src/files/printable.h"
#include "src/files/rwkv_bin.h"
#include "src/quantization/retired_formats.h"

namespace weft::models {

// The two ends of the model, and version 7's small matrices, are sensitive to rounding.
bool KeepsPrecisionInRwkvBin(const FileTensor& tensor) {
  constexpr std::array kSmall = {"att.w1", "att.w2", "att.a1", "att.a2", "att.v1",
                                 "att.v2", "att.g1", "att.g2", "att.r_k"};
  const auto in_name = [&](const char* part) {
    return tensor.name.find(part) != std::string::npos;
  };
  return tensor.shape.size() != 2 || tensor.name == "emb.weight" || tensor.name == "head.weight" ||
         std::any_of(kSmall.begin(), kSmall.end(), in_name);
}

const Format& GetRwkvBinFormat(std::string_view name) {
  const auto is = [text = std::string(name)](const char* known) {
    return strcasecmp(text.c_str(), known) == 0;
  };
  // Programs of April 2023 ask for this one. It is retired, so the message does not offer it.
  if (is(OutlierFormat().name)) return OutlierFormat();
  std::string names;
  for (const char* known : {"Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0"}) {
    if (is(known)) return GetFormat(known);
    names += Concat(names.empty() ? "" : ", ", known);
  }
  Fail(weft_status_invalid_parameter, "cannot quantize an rwkv.cpp file to ", Quoted(name),
       "; the formats are ", names);
}

void RequireUnquantized(const ModelFile& file) {
  for (const FileTensor& tensor : file.tensors()) {
    if (tensor.type_name == "f32" || tensor.type_name == "f16") continue;
    Fail(weft_status_unsupported_parameter, file.path(), ": the tensor ", Quoted(tensor.name),
         " is already ", tensor.type_name, "; quantize the f16 or f32 model");
  }
}

void QuantizeRwkvBin(const ModelFile& input, const Format& format, const TensorObserver& observe,
                     TensorWriter& writer) {
  rwkv_bin::WriteHeader(input.metadata(), format.name, writer.output());
  for (const FileTensor& tensor : input.tensors()) {
    const bool converted =
        tensor.RowLength() % format.block_values == 0 && !KeepsPrecisionInRwkvBin(tensor);
    const Format& chosen = converted ? format : GetFormat(tensor.datatype);
    observe(tensor, chosen);
    rwkv_bin::WriteRecord(tensor.name, chosen.name, tensor.shape, writer.output());
    writer.Write(tensor, chosen);
  }
}

}  // namespace weft::models
