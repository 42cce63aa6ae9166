"""RWKV-7 with random weights in rwkv.cpp's format, for timing rwkv.h."""

import struct
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from gguf import GGMLQuantizationType as Type

from peers.random_weights import Tensor
from peers.shapes import Rwkv7, layer_norm, vector

MAGIC, VERSION = 0x67676D66, 101
BIN_TYPES = {
    0: Type.F32, 1: Type.F16, 2: Type.Q4_0, 3: Type.Q4_1, 7: Type.Q5_0, 8: Type.Q5_1, 9: Type.Q8_0,
}  # fmt: skip
TYPE_IDS = {kind: number for number, kind in BIN_TYPES.items()}


def bare(tensor: Tensor) -> Tensor:
    """Names a tensor that is no module's weight."""
    return replace(tensor, name=tensor.name.removesuffix(".weight"))


def layer(model: Rwkv7, index: int) -> Iterator[Tensor]:
    """Yields one layer's tensors, without the prefix of their names."""
    width = model.width
    for name in ("ln0",) * (index == 0) + ("ln1", "ln2", "att.ln_x"):
        yield from layer_norm(name, width)
    yield bare(vector("att.x_rwkvag", 6, 1, width, mean=0.5))
    for letter, rank in model.ranks.items():
        yield bare(model.matrix(f"att.{letter}1", rank, width))
        yield bare(model.matrix(f"att.{letter}2", width, rank))
    for name, mean in {"w0": -2, "a0": 0, "v0": 0, "k_k": 0.8, "k_a": 1}.items():
        yield bare(vector(f"att.{name}", 1, 1, width, mean=mean))
    yield bare(vector("att.r_k", width // model.head_size, model.head_size, mean=0))
    for name in ("receptance", "key", "value", "output"):
        yield model.matrix(f"att.{name}", width, width)
    yield bare(vector("ffn.x_k", 1, 1, width, mean=0.5))
    yield model.matrix("ffn.key", model.feed_forward, width)
    yield model.matrix("ffn.value", width, model.feed_forward)


def tensors(model: Rwkv7) -> Iterator[Tensor]:
    """Yields the whole model."""
    yield model.matrix("emb", model.vocabulary, model.width)
    for index in range(model.layers):
        for tensor in layer(model, index):
            if index > 0 or tensor.name not in ("att.v0", "att.v1", "att.v2"):
                yield replace(tensor, name=f"blocks.{index}.{tensor.name}")
    yield from layer_norm("ln_out", model.width)
    yield model.matrix("head", model.vocabulary, model.width)


def write_bin(path: Path, model: Rwkv7) -> None:
    """Writes the model with one tensor in memory at a time."""
    random = np.random.default_rng(0)
    with path.open("wb") as file:
        sizes = (model.vocabulary, model.width, model.layers)
        file.write(struct.pack("<6I", MAGIC, VERSION, *sizes, TYPE_IDS[model.kind]))
        for tensor in tensors(model):
            name = tensor.name.encode()
            head = (len(tensor.shape), len(name), TYPE_IDS[tensor.kind], *reversed(tensor.shape))
            file.write(struct.pack(f"<{len(head)}I", *head) + name)
            file.write(tensor.draw(random).tobytes())
