"""RWKV-7 in PyTorch. Parameters carry the names of their GGUF tensors."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

CHUNK = 32  # Keeps the inverse of a chunk's decay under exp(20), well within f32.
DECAY_SCALE = 0.606531
LAYER_NORM_EPSILON = 1e-5
GROUP_NORM_EPSILON = 64e-5


@dataclass(frozen=True)
class Config:
    """The model's dimensions."""

    vocabulary: int = 256
    layers: int = 4
    width: int = 128
    head_size: int = 32
    feed_forward: int = 512
    rank: int = 32


# Maps r, log w, k, v, kappa and a to the output, all [batch, heads, tokens, head_size].
Wkv = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor], Tensor]


def recurrent_wkv(
    r: Tensor, log_w: Tensor, k: Tensor, v: Tensor, kappa: Tensor, a: Tensor
) -> Tensor:
    """Runs the recurrence as it is defined, one token at a time."""
    state = r.new_zeros(*r.shape[:2], r.shape[3], r.shape[3])  # [value, key]
    outputs = []
    for t in range(r.shape[2]):
        row = (..., slice(t, t + 1), slice(None))
        recalled = state @ kappa[row].mT
        state = state * log_w[row].exp() - recalled * (kappa[row] * a[row]) + v[row].mT * k[row]
        outputs.append(r[row] @ state.mT)
    return torch.cat(outputs, dim=2)


def chunked_wkv(r: Tensor, log_w: Tensor, k: Tensor, v: Tensor, kappa: Tensor, a: Tensor) -> Tensor:
    """Gives the same result by matrix products. The token count is a multiple of CHUNK.

    With the decay since the chunk's start divided out, the state is a plain sum of outer
    products, and the values that the tokens recall from it solve a triangular system.
    """
    r, log_w, k, v, kappa, a = (x.unflatten(2, (-1, CHUNK)) for x in (r, log_w, k, v, kappa, a))
    log_decay = log_w.cumsum(dim=-2)
    decay = log_decay.exp()
    read, recall = r * decay, kappa * (log_decay - log_w).exp()
    write, erase = k / decay, kappa * a / decay

    inverse = torch.linalg.solve_triangular(
        recall @ erase.mT, torch.eye(CHUNK, dtype=r.dtype), upper=False, unitriangular=True
    )
    recall_from_chunk = inverse @ ((recall @ write.mT).tril(-1) @ v)
    per_chunk = (inverse @ recall, recall_from_chunk, write.mT @ v, erase.mT, decay[..., -1, :])

    state = r.new_zeros(*r.shape[:2], r.shape[4], r.shape[4])  # [key, value]
    states, recalled = [], []
    for query, own, written, erased, kept in zip(*(x.unbind(2) for x in per_chunk), strict=True):
        states.append(state)
        recalled.append(query @ state + own)
        state = (state + written - erased @ recalled[-1]) * kept[..., None]

    output = read @ torch.stack(states, dim=2) + (read @ write.mT).tril() @ v
    return (output - (read @ erase.mT).tril() @ torch.stack(recalled, dim=2)).flatten(2, 3)


def _linear(inputs: int, outputs: int, gain: float) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.normal_(layer.weight, std=gain * inputs**-0.5)
    return layer


def _previous(x: Tensor) -> Tensor:
    return functional.pad(x, (0, 0, 1, -1))


class Block(nn.Module):
    """One layer: time mixing, then channel mixing."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width, rank = config.width, config.rank
        self.heads = width // config.head_size
        ramp = torch.linspace(0, 1, width)

        self.attn_norm = nn.LayerNorm(width, LAYER_NORM_EPSILON)
        self.time_mix_lerp_fused = nn.Parameter((1 - ramp.sqrt()).repeat(6, 1, 1, 1))
        self.time_mix_receptance = _linear(width, width, 0.3)
        self.time_mix_key = _linear(width, width, 0.1)
        self.time_mix_value = _linear(width, width, 0.3)
        self.time_mix_w0 = nn.Parameter(torch.linspace(-4, 2, config.head_size).repeat(self.heads))
        self.time_mix_w1 = _linear(width, rank, 0.1)
        self.time_mix_w2 = _linear(rank, width, 0.3)
        self.time_mix_a0 = nn.Parameter(torch.zeros(width))
        self.time_mix_a1 = _linear(width, rank, 0.1)
        self.time_mix_a2 = _linear(rank, width, 0.3)
        # The first layer never reads these three, but a GGUF file must hold them.
        self.time_mix_v0 = nn.Parameter(torch.zeros(width))
        self.time_mix_v1 = _linear(width, rank, 0.1)
        self.time_mix_v2 = _linear(rank, width, 0.3)
        self.time_mix_g1 = _linear(width, rank, 0.1)
        self.time_mix_g2 = _linear(rank, width, 1)
        self.time_mix_k_k = nn.Parameter(torch.full([width], 0.8))
        self.time_mix_k_a = nn.Parameter(torch.ones(width))
        self.time_mix_r_k = nn.Parameter(torch.zeros(width))
        self.time_mix_ln = nn.GroupNorm(self.heads, width, GROUP_NORM_EPSILON)
        self.time_mix_output = _linear(width, width, 0)

        self.attn_norm_2 = nn.LayerNorm(width, LAYER_NORM_EPSILON)
        self.channel_mix_lerp_k = nn.Parameter(1 - ramp)
        self.channel_mix_key = _linear(width, config.feed_forward, 0.5)
        self.channel_mix_value = _linear(config.feed_forward, width, 0)

    def forward(self, x: Tensor, first_v: Tensor | None, wkv: Wkv) -> tuple[Tensor, Tensor]:
        """Returns the layer's output and the first layer's values."""
        mixed, first_v = self._time_mix(self.attn_norm(x), first_v, wkv)
        x = x + mixed
        return x + self._channel_mix(self.attn_norm_2(x)), first_v

    def _time_mix(self, n: Tensor, first_v: Tensor | None, wkv: Wkv) -> tuple[Tensor, Tensor]:
        shift = _previous(n) - n
        x_r, x_w, x_k, x_v, x_a, x_g = (n.addcmul(shift, mu) for mu in self.time_mix_lerp_fused)
        r, k, v = self.time_mix_receptance(x_r), self.time_mix_key(x_k), self.time_mix_value(x_v)
        w = torch.sigmoid(self.time_mix_w0 + self.time_mix_w2(self.time_mix_w1(x_w).tanh()))
        a = torch.sigmoid(self.time_mix_a0 + self.time_mix_a2(self.time_mix_a1(x_a)))
        gate = self.time_mix_g2(self.time_mix_g1(x_g).sigmoid())
        kappa = functional.normalize(self._split(k * self.time_mix_k_k), dim=-1).flatten(2)
        k = k * (1 + (a - 1) * self.time_mix_k_a)
        if first_v is None:
            first_v = v
        else:
            share = torch.sigmoid(self.time_mix_v0 + self.time_mix_v2(self.time_mix_v1(x_v)))
            v = v.lerp(first_v, share)

        operands = (r, -DECAY_SCALE * w, k, v, kappa, a)
        o = wkv(*(self._split(x).transpose(1, 2).contiguous() for x in operands))
        o = self.time_mix_ln(o.transpose(1, 2).reshape(-1, n.shape[2])).view_as(n)
        bonus = self._split(r * k * self.time_mix_r_k).sum(-1, keepdim=True) * self._split(v)
        return self.time_mix_output((o + bonus.flatten(2)) * gate), first_v

    def _channel_mix(self, n: Tensor) -> Tensor:
        hidden = self.channel_mix_key(n.lerp(_previous(n), self.channel_mix_lerp_k))
        output: Tensor = self.channel_mix_value(hidden.relu().square())
        return output

    def _split(self, x: Tensor) -> Tensor:
        return torch.unflatten(x, 2, (self.heads, -1))


class Rwkv7(nn.Module):
    """Maps tokens [batch, tokens] to logits [batch, tokens, vocabulary], from a zero state."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        self.token_embd = nn.Embedding(config.vocabulary, config.width)
        nn.init.normal_(self.token_embd.weight, std=0.02)
        self.token_embd_norm = nn.LayerNorm(config.width, LAYER_NORM_EPSILON)
        self.blk = nn.ModuleList(Block(config) for _ in range(config.layers))
        self.output_norm = nn.LayerNorm(config.width, LAYER_NORM_EPSILON)
        self.output = _linear(config.width, config.vocabulary, 0.5)

    def forward(self, tokens: Tensor, wkv: Wkv) -> Tensor:
        """Runs every layer with the given form of the recurrence."""
        x, first_v = self.token_embd_norm(self.token_embd(tokens)), None
        for block in self.blk:
            x, first_v = block(x, first_v, wkv)
        logits: Tensor = self.output(self.output_norm(x))
        return logits
