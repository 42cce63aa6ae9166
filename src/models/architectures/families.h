// What the file of each family defines, for the table in architecture.cc.
#pragma once

#include <string_view>

#include "src/models/architectures/architecture.h"
#include "src/models/checkpoint/importer.h"
#include "src/models/graph/layers.h"

namespace weft::models {

void ImportGpt2(Importer& importer);
Dimensions BuildGpt2(const Module& model);

void ImportLlama(Importer& importer);
void ImportMistral(Importer& importer);
Dimensions BuildLlama(const Module& model);

void ImportQwen2(Importer& importer);
void ImportQwen3(Importer& importer);
Dimensions BuildQwen2(const Module& model);
Dimensions BuildQwen3(const Module& model);

void ImportGemma3(Importer& importer);
void ImportMultimodalGemma3(Importer& importer);
Dimensions BuildGemma3(const Module& model);

void ImportGptOss(Importer& importer);
Dimensions BuildGptOss(const Module& model);

// Reads the layout that a source of RWKV has, and returns the architecture's name. Returns nothing
// for any other source. The imports below follow it.
std::string_view DetectRwkv(Importer& importer);
void ImportRwkv4(Importer& importer);
void ImportRwkv5(Importer& importer);
void ImportRwkv6(Importer& importer);
void ImportRwkv7(Importer& importer);
Dimensions BuildRwkv4(const Module& model);
Dimensions BuildRwkv5(const Module& model);
Dimensions BuildRwkv6(const Module& model);
Dimensions BuildRwkv7(const Module& model);

}  // namespace weft::models
