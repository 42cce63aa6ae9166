"""The arithmetic and the memory traffic that a model's file implies, for shares of ceilings."""

import math
import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import gguf
from gguf import GGMLQuantizationType as Type

from peers.programs import Workload
from peers.rwkv_bin import BIN_TYPES

BIN_HEADER_BYTES = 24
EMBEDDINGS = ("token_embd.weight", "emb.weight", "position_embd.weight")
HEADS = ("output.weight", "head.weight")
CACHE_ELEMENT_BYTES = 2


@dataclass(frozen=True)
class Weights:
    """A tensor of a file."""

    name: str
    kind: Type
    count: int

    def size(self) -> int:
        """Returns its bytes."""
        values, block_bytes = gguf.GGML_QUANT_SIZES[self.kind]
        return self.count // values * block_bytes


def read_bin(path: Path) -> Iterator[Weights]:
    """Lists the tensors of an rwkv.cpp file."""
    with path.open("rb") as file:
        file.seek(BIN_HEADER_BYTES)
        while record := file.read(12):
            rank, name_bytes, type_id = struct.unpack("<3I", record)
            count = math.prod(struct.unpack(f"<{rank}I", file.read(4 * rank)))
            tensor = Weights(file.read(name_bytes).decode(), BIN_TYPES[type_id], count)
            file.seek(tensor.size(), 1)
            yield tensor


class ModelCost:
    """Counts matrix products and attention, and neither recurrences nor elementwise work."""

    def __init__(self, path: Path) -> None:
        self.architecture = "rwkv"
        self._settings: dict[str, int] = {}
        self._tensors = list(read_bin(path)) if path.suffix == ".bin" else self._read_gguf(path)
        names = {tensor.name for tensor in self._tensors}
        self._heads = HEADS if names.intersection(HEADS) else EMBEDDINGS[:1]
        self._layers = 1 + max(int(n.split(".")[1]) for n in names if n.startswith("bl"))

    def _read_gguf(self, path: Path) -> list[Weights]:
        reader = gguf.GGUFReader(path)
        self.architecture = reader.fields["general.architecture"].contents()
        for key, field in reader.fields.items():
            if key.startswith(f"{self.architecture}.") and isinstance(field.contents(), int):
                self._settings[key.partition(".")[2]] = field.contents()
        return [Weights(t.name, t.tensor_type, int(t.n_elements)) for t in reader.tensors]

    def cache_bytes(self, positions: int) -> int:
        """Returns the size of an f16 KV cache."""
        return 2 * self._layers * self._width("head_count_kv") * positions * CACHE_ELEMENT_BYTES

    def demands(self, work: Workload) -> dict[str, float]:
        """Returns bytes from "memory", and "f32" and "int8" operations, for each token."""
        length = work.prompt or 1
        rows = length * work.sequences
        total: Counter[str] = Counter()
        for tensor in self._tensors:
            if tensor.name in EMBEDDINGS and tensor.name not in self._heads:
                continue
            used = self._active_share(tensor)
            products = work.sequences if self._after_last_state(tensor) else rows
            arithmetic = "f32" if tensor.kind in (Type.F32, Type.F16, Type.BF16) else "int8"
            total[arithmetic] += round(2 * tensor.count * used * products)
            total["memory"] += round(tensor.size() * (1 - (1 - used) ** products))
        # Windows count as whole, which overstates long contexts of the models that have them.
        keys = work.depth + (work.prompt + work.decode) // 2
        total["f32"] += 4 * self._layers * self._width("head_count") * keys * rows
        total["memory"] += self.cache_bytes(keys) * work.sequences
        return {resource: amount / rows for resource, amount in total.items()}

    def _width(self, heads_key: str) -> int:
        heads = self._settings.get("attention.head_count", 0)
        if heads == 0:
            return 0
        size = self._settings.get(
            "attention.key_length", self._settings["embedding_length"] // heads
        )
        return size * self._settings.get(f"attention.{heads_key}", heads)

    def _active_share(self, tensor: Weights) -> float:
        if "_exps." not in tensor.name:
            return 1
        return self._settings["expert_used_count"] / self._settings["expert_count"]

    def _after_last_state(self, tensor: Weights) -> bool:
        """Tells whether only the last token of a prompt needs the tensor."""
        if tensor.name in self._heads:
            return True
        _, layer, part = (*tensor.name.split("."), "")[:3]
        late = part.startswith(("ffn", "channel_mix"))
        return late and layer == str(self._layers - 1)
