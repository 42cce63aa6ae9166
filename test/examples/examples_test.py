"""Runs each example, and compares what it prints with the same formulas in NumPy."""

import math
import subprocess
import unittest
from pathlib import Path

import numpy as np

MODEL = "models/bundled.gguf"


def run(example, *arguments):
    command = [f"examples/{example}", *arguments]
    return subprocess.run(command, capture_output=True, check=False, timeout=250)


def output(example, *arguments):
    process = run(example, *arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout


class Series:
    """The numbers of Fill in support.h."""

    state = 1

    def take(self, limit, *shape):
        values = []
        for _ in range(math.prod(shape)):
            self.state = (self.state * 1664525 + 1013904223) % 2**32
            values.append(limit * (self.state / 2**31 - 1))
        return np.reshape(values, shape)


def rotate(x):
    """RoPE on [tokens, heads x 16]."""
    heads = x.reshape(len(x), -1, 2, 8)
    angles = np.arange(len(x))[:, None, None] * 10000 ** -(np.arange(8) / 8)
    turned = (heads[:, :, 0] + 1j * heads[:, :, 1]) * np.exp(1j * angles)
    return np.concatenate([turned.real, turned.imag], axis=-1)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def rms_norm(x):
    return x / np.sqrt((x**2).mean(axis=-1, keepdims=True) + 1e-5)


class ExamplesTest(unittest.TestCase):
    def check_rows(self, example, expected, tolerance):
        printed = np.loadtxt(output(example).decode().splitlines())
        np.testing.assert_allclose(printed, expected[:, :6], atol=tolerance)

    def test_operators(self):
        series = Series()
        matrix, x = series.take(0.25, 32, 64), series.take(1, 3, 64)
        self.check_rows("operators", rotate(x @ matrix.T)[:, 0], 0.015)  # Both are 8-bit.

    def test_transformer_block(self):
        series = Series()
        q, k, v, out = series.take(0.25, 4, 64, 64)
        gate, up = series.take(0.25, 2, 96, 64)
        down, x = series.take(0.25, 64, 96), series.take(1, 8, 64)

        n = rms_norm(x)
        scores = np.einsum("thc,shc->hts", rotate(n @ q.T), rotate(n @ k.T)) / 4
        weights = np.tril(np.exp(scores))
        weights /= weights.sum(axis=-1, keepdims=True)
        x += np.einsum("hts,shc->thc", weights, (n @ v.T).reshape(8, 4, 16)).reshape(8, 64) @ out.T
        n = rms_norm(x)
        x += (n @ gate.T * sigmoid(n @ gate.T) * (n @ up.T)) @ down.T
        self.check_rows("transformer_block", x, 0.005)  # The cache is f16.

    def test_recurrent_layer(self):
        series = Series()
        taps, rate = series.take(1, 4, 32), np.log1p(np.exp(series.take(1, 32) - 3))
        recur, admit, gate = series.take(0.25, 3, 32, 32)
        history, h, rows = np.zeros((2, 4, 32)), np.zeros((2, 32)), []
        for slot in [0] * 3 + [1] * 5 + [0, 1, 1]:
            x = series.take(1, 32)
            history[slot] = [*history[slot, 1:], x]
            u = (taps * history[slot]).sum(axis=0)
            a = np.exp(-8 * rate * sigmoid(recur @ u))
            h[slot] = a * h[slot] + np.sqrt(1 - a**2) * sigmoid(admit @ u) * u
            gelu = [g * (1 + math.erf(g / math.sqrt(2))) / 2 for g in gate @ x]
            rows.append(gelu * h[slot])
        self.check_rows("recurrent_layer", np.array(rows), 1e-4)

    def test_generate_follows_pytorch(self):
        prompt = Path("models/bundled_prompt.txt").read_bytes()
        best = np.load("models/bundled_logits.npy").argmax(axis=1)
        for length in (9, 30, len(prompt)):
            text = output("generate", MODEL, prompt[:length])
            self.assertEqual(len(text), 64 + len("\n"))
            self.assertEqual(text[0], best[length - 1])

    def test_generate_explains_a_missing_model(self):
        process = run("generate", "absent.gguf", "text")
        self.assertEqual(process.returncode, 1)
        self.assertIn(b"absent.gguf", process.stderr)

    def test_each_conversation_gets_the_answers_that_it_would_get_alone(self):
        printed = output("conversations", MODEL, "rwkv-world").decode()
        transcripts = printed.split("---- Conversation ")[1:]
        self.assertEqual(len(transcripts), 8)
        for transcript in transcripts:
            turns = [turn.split("\n", 1) for turn in transcript[:-1].split("\n> ")[1:]]
            self.assertEqual(len(turns), 2)
            prompt = ""
            for question, answer in turns:
                prompt += f"User: {question}\n\nAssistant:"
                alone = output("generate", MODEL, prompt).decode()[:32].partition("\n\n")[0]
                self.assertEqual(answer, alone.removeprefix(" "))
                prompt += f"{alone}\n\n"


if __name__ == "__main__":
    unittest.main()
