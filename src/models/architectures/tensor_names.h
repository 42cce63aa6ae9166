// Each architecture uses the tensor names of its original checkpoints. These tables give the names
// in other files.
#pragma once

#include <array>

#include "src/models/graph/checkpoint.h"

namespace weft::models {

inline constexpr auto kLlamaGgufNames = std::to_array<Rename>({
    {"model.embed_tokens", "token_embd"},
    {"model.norm", "output_norm"},
    {"lm_head", "output"},
    {"model.layers.", "blk."},
    {"input_layernorm", "attn_norm"},
    {"self_attn.q_proj", "attn_q"},
    {"self_attn.k_proj", "attn_k"},
    {"self_attn.v_proj", "attn_v"},
    {"self_attn.o_proj", "attn_output"},
    {"post_attention_layernorm", "ffn_norm"},
    {"mlp.gate_proj", "ffn_gate"},
    {"mlp.up_proj", "ffn_up"},
    {"mlp.down_proj", "ffn_down"},
});

inline constexpr auto kGpt2GgufNames = std::to_array<Rename>({
    {"transformer.wte", "token_embd"},
    {"transformer.wpe", "position_embd"},
    {"transformer.ln_f", "output_norm"},
    {"lm_head", "output"},
    {"transformer.h.", "blk."},
    {"ln_1", "attn_norm"},
    {"attn.c_attn", "attn_qkv"},
    {"attn.c_proj", "attn_output"},
    {"ln_2", "ffn_norm"},
    {"mlp.c_fc", "ffn_up"},
    {"mlp.c_proj", "ffn_down"},
});

// A checkpoint that was saved without its head, as OpenAI's were.
inline constexpr auto kBareGpt2Names = std::to_array<Rename>({{"transformer.", ""}});

inline constexpr auto kRwkv7GgufNames = std::to_array<Rename>({
    {"emb.", "token_embd."},
    {"blocks.0.ln0", "token_embd_norm"},
    {"ln_out", "output_norm"},
    {"head.", "output."},
    {"blocks.", "blk."},
    {"ln1", "attn_norm"},
    {"ln2", "attn_norm_2"},
    {"att.ln_x", "time_mix_ln"},
    {"att.x_rwkvag", "time_mix_lerp_fused"},
    {"att.", "time_mix_"},
    {"ffn.x_k", "channel_mix_lerp_k"},
    {"ffn.", "channel_mix_"},
});

}  // namespace weft::models
