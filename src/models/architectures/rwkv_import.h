// RWKV's layouts: its own .pth, whose names the imports use; Hugging Face's and fla's, which rename
// the tensors; and rwkv.cpp's .bin, which holds them ready to use, as GGUF does.
#pragma once

#include <functional>
#include <string_view>

#include "src/models/architectures/rwkv.h"
#include "src/models/checkpoint/transforms.h"

namespace weft::models {

// Reads the layout that a source of RWKV has, and returns the architecture's name. Returns nothing
// for any other source. ImportRwkv follows it.
std::string_view DetectRwkv(Importer& importer);

// The two mixers of a block, from "att." to "time_mix_" and from "ffn." to "channel_mix_".
struct Mixers {
  // Stacks the time mix's vectors `prefix`LETTER as "lerp_fused", unless `fused` has them already.
  void FuseShares(std::string_view prefix, std::string_view letters,
                  std::string_view fused = {}) const;
  // Takes the time mix's head norm, and the head size. `per_head` has a row for each head.
  void ImportHeads(std::string_view per_head) const;
  // Takes a low-rank factor of the time mix, which a .pth holds as [inputs, outputs].
  void CopyFactor(std::string_view gguf, std::string_view source) const;
  // Takes what versions 4 to 6 add to the channel mix. `prefix` is that of its shares.
  void ImportGatedChannelMix(std::string_view prefix) const;

  Mapping att;
  Mapping ffn;
  size_t layer;
  size_t width;
  bool ready;  // The source is a .bin.
};

// Takes the vectors `prefix`LETTER, as "lerp_"LETTER.
void CopyShares(const Mapping& mixer, std::string_view prefix, std::string_view letters);

// Takes what all versions have, and calls `import_mixers` for the rest of each block.
void ImportRwkv(Importer& importer, const std::function<void(const Mixers&)>& import_mixers);

}  // namespace weft::models
