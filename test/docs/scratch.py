"""A built checkout in which a page's commands can run without a network or a long wait."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

CHECKOUT = Path("VERSION").resolve().parent
ARCHIVE = Path("packaging/weft.tar").resolve()

HUB_MODELS = ["HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"]
# The scripts find everything installed and built.
STAND_INS = {"bazel": "", "dpkg-query": "echo install ok installed"}


class Scratch:
    def __init__(self, online):
        home = Path(tempfile.mkdtemp(dir=os.environ["TEST_TMPDIR"]))
        self.folder = home / "checkout"
        prefix = home / "prefix"
        prefix.mkdir()
        subprocess.run(["tar", "-xmf", ARCHIVE, "-C", prefix], check=True, timeout=120)
        for name, body in STAND_INS.items():
            (prefix / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
            (prefix / "bin" / name).chmod(0o755)

        # A copy, since the scripts find the checkout from their own real path.
        shutil.copytree(CHECKOUT / "scripts", self.folder / "scripts")
        links = {
            name: CHECKOUT / name for name in ("LICENSE", "examples", "include", "models", "test")
        }
        links |= {
            "bazel-bin/weft": prefix / "bin/weft",
            "bazel-bin/librwkv.so": prefix / "lib/librwkv.so",
            "bazel-bin/packaging/weft.tar": ARCHIVE,
            "model.gguf": CHECKOUT / "models/bundled.gguf",
        }
        for name, target in links.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).symlink_to(target)
        (self.folder / "text.txt").write_bytes((CHECKOUT / "LICENSE").read_bytes()[:1100])

        hub = os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")
        self.environment = {"HF_HOME": f"{hub}/huggingface"} | os.environ
        self.environment |= {
            "HOME": str(home),
            "PATH": f"{prefix}/bin:{os.environ['PATH']}",
            "PREFIX": str(prefix),
        }
        if not online:
            self.environment |= {"HF_HUB_CACHE": str(home / "hub"), "HF_HUB_OFFLINE": "1"}
            for name in HUB_MODELS:
                cache_tiny_model(home / "hub", name)

    def run(self, script):
        """Returns the standard output. A chat gets one turn."""
        process = subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", script],
            cwd=self.folder,
            env=self.environment,
            input=b"Hello\n",
            capture_output=True,
            check=False,
            timeout=int(os.environ["TEST_TIMEOUT"]) // 2,
        )
        assert process.returncode == 0, f"{script}\n{process.stderr.decode(errors='replace')}"
        return process.stdout.decode(errors="replace")


def cache_tiny_model(cache, name):
    """Puts a random Llama of one layer, with ChatML and a token for each byte, under `name`."""
    repository = cache / f"models--{name.replace('/', '--')}"
    snapshot = repository / "snapshots/tiny"
    snapshot.mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("tiny")

    # GPT-2's alphabet: printable bytes as they are, and the other 68 from U+0100 on.
    letters = [*range(33, 127), *range(161, 173), *range(174, 256 + 68)]
    markers = ["<|im_start|>", "<|im_end|>"]
    width = 32
    files = {
        "config.json": {
            "model_type": "llama",
            "hidden_size": width,
            "num_hidden_layers": 1,
            "num_attention_heads": 1,
            "max_position_embeddings": 256,
            "tie_word_embeddings": True,
        },
        "tokenizer.json": {
            "added_tokens": [
                {"id": 256 + i, "content": marker, "special": True}
                for i, marker in enumerate(markers)
            ],
            "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": False},
            "decoder": {"type": "ByteLevel"},
            "model": {
                "type": "BPE",
                "merges": [],
                "vocab": {chr(c): i for i, c in enumerate(letters)},
            },
        },
        "tokenizer_config.json": {"chat_template": "<|im_start|>assistant\n<|im_end|>"},
    }
    for file, contents in files.items():
        (snapshot / file).write_text(json.dumps(contents))

    layer = {f"self_attn.{part}_proj": (width, width) for part in "qkvo"}
    layer |= {f"mlp.{part}_proj": (width, width) for part in ("gate", "up", "down")}
    layer |= {"input_layernorm": (width,), "post_attention_layernorm": (width,)}
    shapes = {f"layers.0.{part}": shape for part, shape in layer.items()}
    shapes |= {"embed_tokens": (256 + len(markers), width), "norm": (width,)}
    write_safetensors(snapshot / "model.safetensors", shapes)


def write_safetensors(path, shapes):
    random = np.random.default_rng(1)
    header, data = {}, b""
    for part, shape in shapes.items():
        start = len(data)
        data += random.uniform(-0.3, 0.3, shape).astype("<f4").tobytes()
        header[f"model.{part}.weight"] = {
            "dtype": "F32",
            "shape": shape,
            "data_offsets": [start, len(data)],
        }
    text = json.dumps(header).encode()
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)
