#!/usr/bin/env python3
"""Quantizes a model to each type, and prints the table of docs/quantization.md.

The files and the figures stay in the folder. A later run reuses those that it does not measure
again, so speed can be retaken on its own.
"""

import argparse
import json
import re
import subprocess
import sys
from pathlib import Path

TYPES = (
    *("f16", "q8_0", "q6_k", "q5_1", "q5_k_m", "q5_0", "q4_k_m", "q4_1"),
    *("nuq", "iq4_nl", "q4_0", "iq4_xs", "mxfp4", "q3_k_m", "q2_k"),
)
# llama-quantize writes the same f16, has no NUQ, and keeps MXFP4 for experts.
NOT_COMPARED = ("f16", "nuq", "mxfp4")
LICENCES = ("Apache-2.0", "GPL-3", "GFDL-1.3", "LGPL-2.1", "MPL-1.1")
COLUMNS = {
    "bits": ("Bits per weight", ".2f"),
    "perplexity": ("Perplexity", ".2f"),
    "kl_divergence": ("KL divergence", ".4f"),
    "ratio": ("÷ llama-quantize's", ".2f"),
    "prefill_tps": ("Prefill", ".0f"),
    "decode_tps": ("Decode", ".0f"),
}

# By the name of a file, then of a figure.
Figures = dict[str, dict[str, float]]


def run(*command: object) -> str:
    """Returns a program's output. Its messages are shown only if it fails."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, check=False)
    if result.returncode != 0:
        sys.exit(f"{result.stderr.decode(errors='replace')}failed: {' '.join(words)}")
    return result.stdout.decode()


def write_licences(path: Path) -> Path:
    """Joins English texts that every Debian system has, with a line for each paragraph."""
    text = "\n\n".join(Path("/usr/share/common-licenses", name).read_text() for name in LICENCES)
    path.write_text("\n\n".join(" ".join(p.split()) for p in text.split("\n\n") if p.strip()))
    return path


def measure_quality(args: argparse.Namespace, figures: Figures) -> None:
    """Writes the files, and scores them all against one pass of the model."""
    files = []
    for name in args.types:
        files.append(args.folder / f"{name}.gguf")
        run(args.weft, "quantize", args.model, files[-1], "--type", name)
        if args.llama_quantize and name not in NOT_COMPARED:
            files.append(args.folder / f"llama-{name}.gguf")
            run(args.llama_quantize, args.model, files[-1], name)
    text = args.text or write_licences(args.folder / "licences.txt")
    options = ("--reference", args.model, "-f", text, "-n", args.tokens, "-t", args.threads)
    scores = run(args.weft, "perplexity", *options, "--json", "-m", *files)
    for file, line in zip(files, scores.splitlines(), strict=True):
        info = run(args.weft, "info", "-m", file)
        parameters, megabytes = re.findall(r"weights: (\d+) parameters, ([\d.]+) MB", info)[0]
        bits = 8e6 * float(megabytes) / int(parameters)
        figures.setdefault(file.stem, {}).update(json.loads(line), bits=bits)


def measure_speed(args: argparse.Namespace, figures: Figures) -> None:
    """Times the files that `measure_quality` wrote."""
    for name in args.types:
        file = args.folder / f"{name}.gguf"
        report = run(args.weft, "bench", "-m", file, "-t", args.threads, "-r", 3, "--json")
        figures.setdefault(name, {}).update(json.loads(report))


def print_table(figures: Figures) -> None:
    """Leaves a cell empty if its figure has not been measured."""
    print("| Type |", " | ".join(title for title, _ in COLUMNS.values()), "|")
    print("|---|" + "--:|" * len(COLUMNS))
    for name in (name for name in TYPES if name in figures):
        row = dict(figures[name])
        if peer := figures.get(f"llama-{name}"):
            row["ratio"] = row["kl_divergence"] / peer["kl_divergence"]
        cells = (format(row[key], spec) if key in row else "" for key, (_, spec) in COLUMNS.items())
        print(f"| `{name}` |", " | ".join(cells), "|")


def main() -> None:
    """Measures what is asked for, and prints all that is known."""
    steps = {"quality": measure_quality, "speed": measure_speed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weft", help="path of the weft command")
    parser.add_argument("model", help="an f32 GGUF file")
    parser.add_argument("folder", type=Path, help="for the quantized files and the figures")
    parser.add_argument("--llama-quantize", help="path of llama-quantize, to score its files too")
    parser.add_argument("--text", type=Path, help="what to predict; by default, licences")
    parser.add_argument("--tokens", type=int, default=20000)
    parser.add_argument("--types", nargs="+", choices=TYPES, default=TYPES)
    parser.add_argument("--measure", nargs="*", choices=steps, default=list(steps))
    parser.add_argument("-t", "--threads", type=int, default=2)
    args = parser.parse_args()

    args.folder.mkdir(parents=True, exist_ok=True)
    saved = args.folder / "figures.json"
    figures: Figures = json.loads(saved.read_text()) if saved.exists() else {}
    for step in args.measure:
        steps[step](args, figures)
        saved.write_text(json.dumps(figures, indent=1))
    print_table(figures)


if __name__ == "__main__":
    main()
