#!/usr/bin/env python3
"""Writes GGUF models of real widths with random weights and no tokenizer, for timing.

The whole models are F16, for llama-quantize; RWKV-7 also comes in rwkv.cpp's format. Those named
"few-" have only a few layers and a small vocabulary, and all their large matrices are already of
the named type.
"""

import argparse
import math
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from peers.random_weights import FACTOR_OFFSETS
from peers.rwkv_bin import write_bin
from peers.shapes import Gemma3, Gpt2, GptOss, Llama, Qwen2, Qwen3, Rwkv6, Rwkv7, Shape

FEW_LLAMA_1B = Llama(
    layers=3, width=2048, feed_forward=8192, heads=32, kv_heads=8, head_size=64,
    rope_base=500_000, context=131072,
)  # fmt: skip

MODELS: dict[str, Shape] = {
    "llama-135m-f16": Llama(
        layers=30, width=576, feed_forward=1536, heads=9, kv_heads=3, head_size=64,
        rope_base=100_000, vocabulary=49152, context=8192, kind=Type.F16,
    ),
    "llama-1b-f16": replace(FEW_LLAMA_1B, layers=16, vocabulary=128256, kind=Type.F16),
    "rwkv7-0.4b-f16": Rwkv7(
        layers=24, width=1024, feed_forward=4096, ranks={"w": 64, "a": 64, "v": 32, "g": 128},
        vocabulary=65536, context=1048576, kind=Type.F16,
    ),
    "few-qwen2-1.5b-q4_0": Qwen2(
        layers=4, width=1536, feed_forward=8960, heads=12, kv_heads=2, head_size=128,
    ),
    "few-qwen3-1.7b-q4_0": Qwen3(
        layers=4, width=2048, feed_forward=6144, heads=16, kv_heads=8, head_size=128,
    ),
    "few-gemma3-1b-q4_0": Gemma3(
        layers=6, width=1152, feed_forward=6912, heads=4, kv_heads=1, head_size=256, window=512,
    ),
    "few-gpt-oss-20b-mxfp4": GptOss(
        layers=2, width=2880, feed_forward=2880, heads=64, kv_heads=8, head_size=64, window=128,
        experts=32, active_experts=4, rope_base=150_000, context=131072, kind=Type.Q8_0,
    ),
    "few-rwkv6-1.6b-q4_0": Rwkv6(
        layers=3, width=2048, feed_forward=7168, ranks={"mix": 32, "decay": 64},
    ),
    "few-gpt2-xl-q4_0": Gpt2(layers=5, width=1600, feed_forward=6400, heads=25, context=1024),
    **{
        f"few-llama-1b-{kind.name.lower()}": replace(FEW_LLAMA_1B, kind=kind)
        for kind in FACTOR_OFFSETS
    },
}  # fmt: skip


def write_model(path: Path, model: Shape) -> None:
    """Writes the model with one tensor in memory at a time."""
    writer = gguf.GGUFWriter(path, model.architecture)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(model.vocabulary)
    writer.add_context_length(model.context)
    writer.add_block_count(model.layers)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.feed_forward)
    model.describe(writer)

    tensors = list(model.outside_layers())
    for index in range(model.layers):
        tensors += (replace(t, name=f"blk.{index}.{t.name}") for t in model.layer(index))
    for tensor in tensors:
        shape = tensor.byte_shape()
        writer.add_tensor_info(tensor.name, shape, np.dtype("u1"), math.prod(shape), tensor.kind)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    random = np.random.default_rng(0)
    for tensor in tensors:
        writer.write_tensor_data(tensor.draw(random))
    writer.close()


def main() -> None:
    """Writes FOLDER/NAME.gguf for each chosen model."""
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"models: {', '.join(MODELS)}")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", default="", help="write the models whose names contain this")
    args = parser.parse_args()
    names = [name for name in MODELS if args.only in name]
    if not names:
        parser.error(f"no model's name contains {args.only}")

    args.folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        path = args.folder / f"{name}.gguf"
        write_model(path, model := MODELS[name])
        print(path)
        if isinstance(model, Rwkv7):
            write_bin(path.with_suffix(".bin"), model)
            print(path.with_suffix(".bin"))


if __name__ == "__main__":
    main()
