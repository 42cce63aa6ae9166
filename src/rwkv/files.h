// Loading and quantizing, with the flags that rwkv.cpp gives each kind of bad file.
#pragma once

#include <memory>
#include <string>

#include "src/models/model.h"
#include "weft.h"

namespace weft::rwkv {

std::shared_ptr<const models::Model> LoadModel(const std::string& path, pthreadpool_t pool);

// `verbose` lists the tensors on stderr.
void QuantizeFile(const std::string& input_path, const std::string& output_path,
                  const std::string& format_name, bool verbose);

}  // namespace weft::rwkv
