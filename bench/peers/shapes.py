"""Each architecture's metadata and tensors, as llama.cpp's converter writes them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import gguf
from gguf import GGMLQuantizationType as Type

from peers.random_weights import Tensor

EPSILON = 1e-5


def vector(name: str, *shape: int, mean: float = 1) -> Tensor:
    """Returns per-channel weights."""
    return Tensor(f"{name}.weight", shape, Type.F32, mean, 0.1)


def bias(name: str, *shape: int) -> Tensor:
    """Returns the bias of a matrix or a norm."""
    return Tensor(f"{name}.bias", shape, Type.F32, 0, 0.1)


def layer_norm(name: str, width: int) -> Iterator[Tensor]:
    """Yields a norm's weight and bias."""
    yield vector(name, width)
    yield bias(name, width)


@dataclass(frozen=True, kw_only=True)
class Shape(ABC):
    """What all architectures share."""

    architecture: ClassVar[str]
    layers: int
    width: int
    feed_forward: int
    vocabulary: int = 8192  # Small, so that the head does not outweigh a few layers.
    context: int = 32768
    kind: Type = Type.Q4_0

    @abstractmethod
    def describe(self, writer: gguf.GGUFWriter) -> None:
        """Adds the architecture's own metadata."""

    @abstractmethod
    def outside_layers(self) -> Iterator[Tensor]:
        """Yields the tensors before and after the layers."""

    @abstractmethod
    def layer(self, index: int) -> Iterator[Tensor]:
        """Yields one layer's tensors, without the prefix of their names."""

    def matrix(self, name: str, *shape: int, kind: Type | None = None) -> Tensor:
        """Returns a matrix whose outputs are about as large as its inputs."""
        kind = self.kind if kind is None else kind
        return Tensor(f"{name}.weight", shape, kind, 0, shape[-1] ** -0.5)


@dataclass(frozen=True, kw_only=True)
class Llama(Shape):
    """A Llama with tied embeddings, and the base of its relatives."""

    architecture = "llama"
    norms: ClassVar[tuple[str, ...]] = ("attn_norm", "ffn_norm")
    head_norms: ClassVar[tuple[str, ...]] = ()
    biased: ClassVar[tuple[str, ...]] = ()
    heads: int
    kv_heads: int
    head_size: int
    rope_base: float = 1_000_000
    window: int = 0

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.kv_heads)
        writer.add_key_length(self.head_size)
        writer.add_value_length(self.head_size)
        writer.add_rope_freq_base(self.rope_base)
        writer.add_layer_norm_rms_eps(EPSILON)
        if self.window:
            writer.add_sliding_window(self.window)

    def outside_layers(self) -> Iterator[Tensor]:
        yield self.matrix("token_embd", self.vocabulary, self.width)
        yield vector("output_norm", self.width)

    def layer(self, index: int) -> Iterator[Tensor]:
        yield from (vector(name, self.width) for name in self.norms)
        yield from (vector(name, self.head_size) for name in self.head_norms)
        queries, keys = self.heads * self.head_size, self.kv_heads * self.head_size
        for name, outputs, inputs in (
            ("attn_q", queries, self.width),
            ("attn_k", keys, self.width),
            ("attn_v", keys, self.width),
            ("attn_output", self.width, queries),
        ):
            yield self.matrix(name, outputs, inputs)
            if name in self.biased:
                yield bias(name, outputs)
        yield from self._feed_forward()

    def _feed_forward(self) -> Iterator[Tensor]:
        yield self.matrix("ffn_gate", self.feed_forward, self.width)
        yield self.matrix("ffn_up", self.feed_forward, self.width)
        yield self.matrix("ffn_down", self.width, self.feed_forward)


class Qwen2(Llama):
    """Adds biases."""

    architecture = "qwen2"
    biased = ("attn_q", "attn_k", "attn_v")


class Qwen3(Llama):
    """Normalizes heads."""

    architecture = "qwen3"
    head_norms = ("attn_q_norm", "attn_k_norm")


class Gemma3(Qwen3):
    """Also normalizes each branch's output."""

    architecture = "gemma3"
    norms = (*Llama.norms, "post_attention_norm", "post_ffw_norm")


@dataclass(frozen=True, kw_only=True)
class GptOss(Llama):
    """Has sinks, YaRN and experts in MXFP4."""

    architecture = "gpt-oss"
    norms = ("attn_norm", "post_attention_norm")
    biased = (*Qwen2.biased, "attn_output")
    experts: int
    active_experts: int

    def describe(self, writer: gguf.GGUFWriter) -> None:
        super().describe(writer)
        writer.add_expert_count(self.experts)
        writer.add_expert_used_count(self.active_experts)
        writer.add_expert_feed_forward_length(self.feed_forward)
        writer.add_rope_scaling_type(gguf.RopeScalingType.YARN)
        writer.add_rope_scaling_factor(self.context / 4096)
        writer.add_rope_scaling_orig_ctx_len(4096)

    def outside_layers(self) -> Iterator[Tensor]:
        yield from super().outside_layers()
        yield self.matrix("output", self.vocabulary, self.width)

    def layer(self, index: int) -> Iterator[Tensor]:
        yield from super().layer(index)
        yield vector("attn_sinks", self.heads)

    def _feed_forward(self) -> Iterator[Tensor]:
        yield self.matrix("ffn_gate_inp", self.experts, self.width, kind=Type.F32)
        yield bias("ffn_gate_inp", self.experts)
        up = (self.feed_forward, self.width)
        for name, shape in {"gate": up, "up": up, "down": up[::-1]}.items():
            yield self.matrix(f"ffn_{name}_exps", self.experts, *shape, kind=Type.MXFP4)
            yield bias(f"ffn_{name}_exps", self.experts, shape[0])


@dataclass(frozen=True, kw_only=True)
class Gpt2(Shape):
    """A GPT-2."""

    architecture = "gpt2"
    heads: int

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_head_count(self.heads)
        writer.add_layer_norm_eps(EPSILON)

    def outside_layers(self) -> Iterator[Tensor]:
        yield self.matrix("token_embd", self.vocabulary, self.width)
        yield self.matrix("position_embd", self.context, self.width, kind=Type.F32)
        yield from layer_norm("output_norm", self.width)

    def layer(self, index: int) -> Iterator[Tensor]:
        yield from layer_norm("attn_norm", self.width)
        yield from layer_norm("ffn_norm", self.width)
        for name, outputs, inputs in (
            ("attn_qkv", 3 * self.width, self.width),
            ("attn_output", self.width, self.width),
            ("ffn_up", self.feed_forward, self.width),
            ("ffn_down", self.width, self.feed_forward),
        ):
            yield self.matrix(name, outputs, inputs)
            yield bias(name, outputs)


@dataclass(frozen=True, kw_only=True)
class Rwkv(Shape):
    """What the versions of RWKV share."""

    head_size: int = 64
    ranks: dict[str, int]

    def describe(self, writer: gguf.GGUFWriter) -> None:
        writer.add_head_count(0)
        writer.add_wkv_head_size(self.head_size)
        writer.add_layer_norm_eps(EPSILON)

    def outside_layers(self) -> Iterator[Tensor]:
        for name in ("token_embd", "output"):
            yield self.matrix(name, self.vocabulary, self.width)
            yield from layer_norm(f"{name}_norm", self.width)

    def layer(self, index: int) -> Iterator[Tensor]:
        for name in ("attn_norm", "attn_norm_2", "time_mix_ln"):
            yield from layer_norm(name, self.width)
        for name in ("receptance", "key", "value", "output"):
            yield self.matrix(f"time_mix_{name}", self.width, self.width)
        yield vector("channel_mix_lerp_k", self.width, mean=0.5)
        yield self.matrix("channel_mix_key", self.feed_forward, self.width)
        yield self.matrix("channel_mix_value", self.width, self.feed_forward)


class Rwkv6(Rwkv):
    """The ranks are those of "mix" and "decay"."""

    architecture = "rwkv6"

    def describe(self, writer: gguf.GGUFWriter) -> None:
        super().describe(writer)
        writer.add_time_mix_extra_dim(self.ranks["mix"])
        writer.add_time_decay_extra_dim(self.ranks["decay"])

    def layer(self, index: int) -> Iterator[Tensor]:
        yield from super().layer(index)
        width, mix, decay = self.width, self.ranks["mix"], self.ranks["decay"]
        yield vector("time_mix_lerp_x", width, mean=0.5)
        yield vector("time_mix_lerp_fused", 5, 1, 1, width, mean=0.5)
        yield self.matrix("time_mix_w1", 5 * mix, width, kind=Type.F32)
        yield self.matrix("time_mix_w2", 5, width, mix, kind=Type.F32)
        yield self.matrix("time_mix_decay_w1", decay, width, kind=Type.F32)
        yield self.matrix("time_mix_decay_w2", width, decay, kind=Type.F32)
        yield vector("time_mix_decay", width, mean=-2)
        yield vector("time_mix_first", width // self.head_size, self.head_size, mean=0)
        yield self.matrix("time_mix_gate", width, width)
        yield vector("channel_mix_lerp_r", width, mean=0.5)
        yield self.matrix("channel_mix_receptance", width, width)


class Rwkv7(Rwkv):
    """The ranks are those of the pairs "w", "a", "v" and "g"."""

    architecture = "rwkv7"

    def describe(self, writer: gguf.GGUFWriter) -> None:
        super().describe(writer)
        writer.add_decay_lora_rank(self.ranks["w"])
        writer.add_iclr_lora_rank(self.ranks["a"])
        writer.add_value_residual_mix_lora_rank(self.ranks["v"])
        writer.add_gate_lora_rank(self.ranks["g"])

    def layer(self, index: int) -> Iterator[Tensor]:
        yield from super().layer(index)
        yield vector("time_mix_lerp_fused", 6, 1, 1, self.width, mean=0.5)
        # The first layer's unused v has a's rank, and w stays in f32.
        ranks = self.ranks | {"v": self.ranks["a"]} if index == 0 else self.ranks
        for letter, rank in ranks.items():
            kind = Type.F32 if letter == "w" else Type.F16
            yield self.matrix(f"time_mix_{letter}1", rank, self.width, kind=kind)
            yield self.matrix(f"time_mix_{letter}2", self.width, rank, kind=kind)
        for name, mean in {"w0": -2, "a0": 0, "v0": 0, "k_k": 0.8, "k_a": 1, "r_k": 0}.items():
            yield vector(f"time_mix_{name}", self.width, mean=mean)
