#!/usr/bin/env python3
"""Trains the bundled byte-level RWKV-7, and writes it with its reference logits."""

import argparse
import math
import subprocess
import time
from pathlib import Path

import gguf
import numpy as np
import torch
from rwkv7 import CHUNK, LAYER_NORM_EPSILON, Config, Rwkv7, chunked_wkv, recurrent_wkv
from torch import Tensor
from torch.nn import functional

MODELS = Path(__file__).resolve().parent.parent / "models"
BATCH = 6
CONTEXT = 8 * CHUNK
PEAK_LEARNING_RATE = 4e-3
WARMUP_SHARE = 0.02
COOLDOWN_SHARE = 0.6
HELD_OUT_STRIDE = 100
STEPS_PER_REPORT = 100


class Corpus:
    """Verses as bytes, one per line."""

    def __init__(self, verses: list[bytes]) -> None:
        self.tokens = torch.tensor(list(b"\n".join(verses)))
        self.starts = (self.tokens[: -CONTEXT - 1] == ord("\n")).nonzero() + 1

    def sample(self, count: int) -> Tensor:
        """Returns random windows of CONTEXT + 1 bytes, each from the start of a verse."""
        starts = self.starts[torch.randint(len(self.starts), [count])]
        return self.tokens[starts + torch.arange(CONTEXT + 1)]


def read_bible() -> tuple[Corpus, Corpus]:
    """Returns the training and the held-out verses, without their references."""
    listing = subprocess.check_output(["bible", "-f", "Gen1:1-Rev22:21"])
    verses = [line.partition(b" ")[2] for line in listing.splitlines()]
    held_out = verses[::HELD_OUT_STRIDE]
    del verses[::HELD_OUT_STRIDE]
    return Corpus(verses), Corpus(held_out)


def bits_per_byte(model: Rwkv7, windows: Tensor) -> Tensor:
    """Returns the loss of predicting each byte from those before it."""
    logits = model(windows[:, :-1], chunked_wkv)
    return functional.cross_entropy(logits.flatten(0, 1), windows[:, 1:].flatten()) / math.log(2)


def train(model: Rwkv7, corpus: Corpus, seconds: float) -> None:
    """Trains with a schedule that follows the clock, so that it ends on time on any CPU."""
    matrices = [p for p in model.parameters() if p.ndim == 2]
    vectors = [p for p in model.parameters() if p.ndim != 2]
    groups = [{"params": matrices, "weight_decay": 0.1}, {"params": vectors, "weight_decay": 0}]
    optimizer = torch.optim.AdamW(groups, betas=(0.9, 0.98), fused=True)
    start, losses = time.monotonic(), []
    while (progress := (time.monotonic() - start) / seconds) < 1:
        rate = PEAK_LEARNING_RATE * min(progress / WARMUP_SHARE, 1, (1 - progress) / COOLDOWN_SHARE)
        for group in optimizer.param_groups:
            group["lr"] = rate
        loss = bits_per_byte(model, corpus.sample(BATCH))
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimizer.step()
        losses.append(loss.item())
        if len(losses) % STEPS_PER_REPORT == 0:
            recent = np.mean(losses[-STEPS_PER_REPORT:])
            print(f"{progress:4.0%}  step {len(losses)}  {recent:.3f} bits per byte", flush=True)


def check_chunked_form(model: Rwkv7, tokens: Tensor) -> None:
    """Fails unless both forms of the recurrence give the same logits."""
    torch.testing.assert_close(
        model(tokens, chunked_wkv), model(tokens, recurrent_wkv), atol=1e-3, rtol=0
    )


def round_for_storage(model: Rwkv7) -> dict[str, Tensor]:
    """Rounds the model's matrices to f16 in place, and returns its tensors by GGUF name."""
    tensors = {}
    for name, value in model.state_dict().items():
        # llama.cpp's converter keeps the decay's low-rank pair in f32.
        is_half = value.ndim == 2 and "time_mix_w" not in name
        full_name = name if name.endswith((".weight", ".bias")) else f"{name}.weight"
        tensors[full_name] = value.half() if is_half else value
        value.copy_(tensors[full_name])
    return tensors


def write_gguf(path: Path, config: Config, tensors: dict[str, Tensor]) -> None:
    """Writes an `rwkv7` file without a tokenizer."""
    writer = gguf.GGUFWriter(path, "rwkv7")
    writer.add_name("Weft bundled model")
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_tokenizer_model("no_vocab")
    writer.add_vocab_size(config.vocabulary)
    writer.add_context_length(1 << 20)
    writer.add_block_count(config.layers)
    writer.add_embedding_length(config.width)
    writer.add_feed_forward_length(config.feed_forward)
    writer.add_head_count(0)
    writer.add_wkv_head_size(config.head_size)
    writer.add_layer_norm_eps(LAYER_NORM_EPSILON)
    for role in ("decay", "iclr", "value_residual_mix", "gate"):
        writer.add_uint32(f"rwkv7.attention.{role}_lora_rank", config.rank)
    for name, value in tensors.items():
        writer.add_tensor(name, value.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    """Trains, exports and evaluates the model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20, help="training time")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--output", type=Path, default=MODELS, help="an existing folder")
    args = parser.parse_args()

    torch.manual_seed(0)
    torch.set_num_threads(args.threads)
    torch.set_flush_denormal(True)
    prompt = torch.tensor([list((MODELS / "bundled_prompt.txt").read_bytes())])
    training, held_out = read_bible()
    model = Rwkv7(Config())
    train(model, training, 60 * args.minutes)

    with torch.no_grad():
        write_gguf(args.output / "bundled.gguf", model.config, round_for_storage(model))
        np.save(args.output / "bundled_logits.npy", model(prompt, recurrent_wkv)[0].numpy())
        check_chunked_form(model, held_out.sample(2)[:, :CONTEXT])
        print(f"held out: {bits_per_byte(model, held_out.sample(128)):.3f} bits per byte")


if __name__ == "__main__":
    main()
