#!/usr/bin/env python3
"""Writes F16 GGUF models of real shapes with random weights and no tokenizer, for timing."""

import argparse
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray

VALUES_PER_DRAW = 1 << 16


@dataclass(frozen=True)
class Tensor:
    """Normally distributed weights. The shape is outermost first."""

    name: str
    shape: tuple[int, ...]
    dtype: type[np.float16 | np.float32]
    mean: float
    deviation: float

    def draw(self, random: np.random.Generator) -> NDArray[np.floating]:
        """Picks from a table of values, which is far quicker than drawing and rounding each."""
        table = random.normal(self.mean, self.deviation, 1 << 16).astype(self.dtype)
        values = np.empty(math.prod(self.shape), self.dtype)
        for start in range(0, values.size, VALUES_PER_DRAW):
            part = values[start : start + VALUES_PER_DRAW]
            table.take(random.integers(table.size, size=part.size, dtype=np.uint16), out=part)
        return values.reshape(self.shape)


def matrix(name: str, outputs: int, inputs: int, *, f32: bool = False) -> Tensor:
    """Returns a matrix whose outputs are about as large as its inputs."""
    dtype = np.float32 if f32 else np.float16
    return Tensor(f"{name}.weight", (outputs, inputs), dtype, 0, inputs**-0.5)


def vector(name: str, *shape: int, mean: float) -> Tensor:
    """Returns per-channel weights."""
    return Tensor(f"{name}.weight", shape, np.float32, mean, 0.1)


def layer_norm(name: str, width: int) -> Iterator[Tensor]:
    """Yields a norm's weight and bias."""
    yield vector(name, width, mean=1)
    yield Tensor(f"{name}.bias", (width,), np.float32, 0, 0.1)


@dataclass(frozen=True, kw_only=True)
class Dimensions:
    """What all architectures share."""

    layers: int
    width: int
    feed_forward: int
    vocabulary: int
    context: int


@dataclass(frozen=True, kw_only=True)
class Llama(Dimensions):
    """A Llama with tied embeddings."""

    architecture = "llama"
    heads: int
    kv_heads: int
    rope_base: float

    def describe(self, writer: gguf.GGUFWriter) -> None:
        """Adds the architecture's own metadata."""
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_rope_dimension_count(self.width // self.heads)
        writer.add_rope_freq_base(self.rope_base)
        writer.add_layer_norm_rms_eps(1e-5)

    def tensors(self) -> Iterator[Tensor]:
        """Yields every tensor."""
        width, kv_width = self.width, self.width // self.heads * self.kv_heads
        yield matrix("token_embd", self.vocabulary, width)
        for block in (f"blk.{layer}" for layer in range(self.layers)):
            yield vector(f"{block}.attn_norm", width, mean=1)
            yield matrix(f"{block}.attn_q", width, width)
            yield matrix(f"{block}.attn_k", kv_width, width)
            yield matrix(f"{block}.attn_v", kv_width, width)
            yield matrix(f"{block}.attn_output", width, width)
            yield vector(f"{block}.ffn_norm", width, mean=1)
            yield matrix(f"{block}.ffn_gate", self.feed_forward, width)
            yield matrix(f"{block}.ffn_up", self.feed_forward, width)
            yield matrix(f"{block}.ffn_down", width, self.feed_forward)
        yield vector("output_norm", width, mean=1)


@dataclass(frozen=True, kw_only=True)
class Rwkv7(Dimensions):
    """An RWKV-7."""

    architecture = "rwkv7"
    head_size: int
    ranks: dict[str, int]  # Of the low-rank pairs w, a, v and g.

    def describe(self, writer: gguf.GGUFWriter) -> None:
        """Adds the architecture's own metadata."""
        writer.add_head_count(0)
        writer.add_wkv_head_size(self.head_size)
        writer.add_decay_lora_rank(self.ranks["w"])
        writer.add_iclr_lora_rank(self.ranks["a"])
        writer.add_value_residual_mix_lora_rank(self.ranks["v"])
        writer.add_gate_lora_rank(self.ranks["g"])
        writer.add_layer_norm_eps(1e-5)

    def tensors(self) -> Iterator[Tensor]:
        """Yields every tensor."""
        width = self.width
        yield matrix("token_embd", self.vocabulary, width)
        yield from layer_norm("token_embd_norm", width)
        for layer in range(self.layers):
            block = f"blk.{layer}"
            yield from layer_norm(f"{block}.attn_norm", width)
            yield from self._time_mix(layer)
            yield from layer_norm(f"{block}.attn_norm_2", width)
            yield vector(f"{block}.channel_mix_lerp_k", width, mean=0.5)
            yield matrix(f"{block}.channel_mix_key", self.feed_forward, width)
            yield matrix(f"{block}.channel_mix_value", width, self.feed_forward)
        yield from layer_norm("output_norm", width)
        yield matrix("output", self.vocabulary, width)

    def _time_mix(self, layer: int) -> Iterator[Tensor]:
        prefix, width = f"blk.{layer}.time_mix_", self.width
        yield vector(f"{prefix}lerp_fused", 6, 1, 1, width, mean=0.5)
        for name in ("receptance", "key", "value", "output"):
            yield matrix(prefix + name, width, width)
        # As in llama.cpp's converter, the first layer's unused v has a's rank, and w stays in f32.
        ranks = self.ranks | {"v": self.ranks["a"]} if layer == 0 else self.ranks
        for letter, rank in ranks.items():
            yield matrix(f"{prefix}{letter}1", rank, width, f32=letter == "w")
            yield matrix(f"{prefix}{letter}2", width, rank, f32=letter == "w")
        for name, mean in {"w0": -2, "a0": 0, "v0": 0, "k_k": 0.8, "k_a": 1, "r_k": 0}.items():
            yield vector(prefix + name, width, mean=mean)
        yield from layer_norm(f"{prefix}ln", width)


MODELS: dict[str, Llama | Rwkv7] = {
    "llama-135m": Llama(
        layers=30, width=576, feed_forward=1536, vocabulary=49152, context=8192,
        heads=9, kv_heads=3, rope_base=100_000,
    ),
    "llama-1b": Llama(
        layers=16, width=2048, feed_forward=8192, vocabulary=128256, context=131072,
        heads=32, kv_heads=8, rope_base=500_000,
    ),
    "rwkv7-0.4b": Rwkv7(
        layers=24, width=1024, feed_forward=4096, vocabulary=65536, context=1048576,
        head_size=64, ranks={"w": 64, "a": 64, "v": 32, "g": 128},
    ),
}  # fmt: skip


def write_model(path: Path, model: Llama | Rwkv7) -> None:
    """Writes the model with one tensor in memory at a time."""
    writer = gguf.GGUFWriter(path, model.architecture)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(model.vocabulary)
    writer.add_context_length(model.context)
    writer.add_block_count(model.layers)
    writer.add_embedding_length(model.width)
    writer.add_feed_forward_length(model.feed_forward)
    model.describe(writer)
    for tensor in model.tensors():
        dtype = np.dtype(tensor.dtype)
        size = math.prod(tensor.shape) * dtype.itemsize
        writer.add_tensor_info(tensor.name, tensor.shape, dtype, size)

    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    random = np.random.default_rng(0)
    for tensor in model.tensors():
        writer.write_tensor_data(tensor.draw(random))
    writer.close()


def main() -> None:
    """Writes FOLDER/SHAPE-f16.gguf for each shape."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--shapes", nargs="+", choices=MODELS, default=MODELS, help="default: all")
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    for shape in args.shapes:
        path = args.folder / f"{shape}-f16.gguf"
        write_model(path, MODELS[shape])
        print(path)


if __name__ == "__main__":
    main()
