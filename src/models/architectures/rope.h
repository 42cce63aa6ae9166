// Rotary position embedding (Su et al., 2021), with linear, Llama 3 and YaRN scaling.
#pragma once

#include <cstddef>
#include <string_view>

#include "src/models/checkpoint/importer.h"
#include "src/models/graph/functions.h"
#include "src/models/graph/layers.h"

namespace weft::models {

// Ends the keys of a second rotation, for the layers that have a window.
constexpr std::string_view kWindowedRope = "_swa";

// The defaults are for the keys that a GGUF file leaves out.
struct RopeOptions {
  bool interleaved = false;  // Pairs channels 2i and 2i + 1, rather than i and i + head_size / 2.
  bool rounds_yarn_bounds = true;
  std::string_view suffix = {};
};

Rotation DefineRotation(const Module& model, size_t head_size, const RopeOptions& options = {});

// The object that holds RoPE's settings, under its older or its newer name.
Settings FindRopeConfig(const Settings& config);

// `base` counts unless `rope` has its own. Needs the context length to be set.
void ImportRope(Importer& importer, const Settings& rope, float base, size_t head_size,
                std::string_view suffix = {});

}  // namespace weft::models
