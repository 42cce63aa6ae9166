"""Random tensors in GGUF's types, made without quantizing anything."""

import functools
import math
from dataclasses import dataclass

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from numpy.typing import NDArray

Bytes = NDArray[np.uint8]

DISTINCT_BLOCKS = 1 << 12
BLOCKS_PER_DRAW = 1 << 16

# Where a block keeps the f16 factor of its codes and, if it has one, that of its offsets.
FACTOR_OFFSETS = {
    Type.Q4_0: (0,), Type.Q4_1: (0, 2), Type.Q5_0: (0,), Type.Q5_1: (0, 2), Type.Q8_0: (0,),
    Type.Q2_K: (80, 82), Type.Q3_K: (108,), Type.Q4_K: (0, 2), Type.Q5_K: (0, 2),
    Type.Q6_K: (208,), Type.IQ4_NL: (0,), Type.IQ4_XS: (0,),
}  # fmt: skip
MXFP4_CODE_DEVIATION = 2.9


def set_factors(blocks: Bytes, kind: Type, factors: NDArray[np.float64]) -> NDArray[np.float32]:
    """Gives every block the same factors, and returns the decoded values."""
    for offset, factor in zip(FACTOR_OFFSETS[kind], factors, strict=False):
        blocks[:, offset : offset + 2] = np.array([factor], np.float16).view(np.uint8)
    return gguf.dequantize(blocks, kind)


@functools.cache
def block_table(kind: Type, mean: float, deviation: float) -> Bytes:
    """Returns blocks whose values have about this deviation. Only float types take a mean."""
    random = np.random.default_rng(0)
    if kind in (Type.F32, Type.F16):
        values = random.normal(mean, deviation, (DISTINCT_BLOCKS, 1))
        return values.astype(np.float32 if kind == Type.F32 else np.float16).view(np.uint8)

    block_bytes = gguf.GGML_QUANT_SIZES[kind][1]
    blocks = random.integers(256, size=(DISTINCT_BLOCKS, block_bytes), dtype=np.uint8)
    if kind == Type.MXFP4:
        blocks[:, 0] = 127 + round(math.log2(deviation / MXFP4_CODE_DEVIATION))
        return blocks
    # Values are linear in the two factors, so the second can cancel the mean of the codes.
    factors = np.array([1.0, 0.0])
    if len(FACTOR_OFFSETS[kind]) == 2:
        codes, offsets = (set_factors(blocks, kind, unit).mean() for unit in np.eye(2))
        factors[1] = -codes / offsets
    set_factors(blocks, kind, factors * deviation / set_factors(blocks, kind, factors).std())
    return blocks


@dataclass(frozen=True)
class Tensor:
    """Random weights. The shape is outermost first."""

    name: str
    shape: tuple[int, ...]
    kind: Type
    mean: float
    deviation: float

    def byte_shape(self) -> tuple[int, ...]:
        """Returns the shape with its last axis in bytes."""
        return gguf.quant_shape_to_byte_shape(self.shape, self.kind)

    def draw(self, random: np.random.Generator) -> Bytes:
        """Picks blocks from a table, which is far quicker than drawing and rounding each value."""
        table = block_table(self.kind, self.mean, self.deviation)
        blocks = np.empty(self.byte_shape(), np.uint8).reshape(-1, table.shape[1])
        for start in range(0, len(blocks), BLOCKS_PER_DRAW):
            part = blocks[start : start + BLOCKS_PER_DRAW]
            table.take(random.integers(len(table), size=len(part)), axis=0, out=part, mode="clip")
        return blocks.reshape(self.byte_shape())
