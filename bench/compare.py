#!/usr/bin/env python3
"""Times Weft and llama.cpp in turns on the same files, and prints a Markdown table.

A figure is the median over the rounds, in tokens per second, ± half the range. llama.cpp runs with
flash attention off and on, and the setting with the higher median counts.
"""

import argparse
import json
import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from statistics import median
from typing import Any

PHASES = ("prefill", "decode")

# Tokens per second by phase.
Speeds = dict[str, float]


def run_json(*command: object) -> Any:
    """Runs a benchmark and parses its output. Its messages are shown only if it fails."""
    words = [str(word) for word in command]
    try:
        return json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
    except subprocess.CalledProcessError as error:
        sys.exit(f"{error.stderr.decode(errors='replace')}failed: {' '.join(words)}")
    except OSError as error:
        sys.exit(f"cannot run {words[0]}: {error.strerror}")


def time_weft(program: str, workload: list[object]) -> Speeds:
    """Runs `weft bench` once."""
    report = run_json(program, "bench", *workload, "--json")
    return {phase: report[f"{phase}_tps"] for phase in PHASES}


def time_llama(program: str, workload: list[object], flash_attention: int) -> Speeds:
    """Runs llama-bench once. Takes the median of the repetitions, as Weft does."""
    tests = run_json(program, *workload, "-fa", flash_attention, "-o", "json")
    return {"prefill" if t["n_prompt"] else "decode": median(t["samples_ts"]) for t in tests}


def summarize(samples: list[float]) -> str:
    """Formats the median and the spread."""
    middle = median(samples)
    return f"{middle:.1f} ± {(max(samples) - min(samples)) / 2 / middle:.0%}"


def compare(model: Path, args: argparse.Namespace) -> None:
    """Prints the rows of one model."""
    workload = ["-m", model, "-t", args.threads, "-p", args.prompt, "-n", args.generate]
    workload += ["-d", args.depth, "-r", args.repetitions]
    runs = defaultdict(list)
    for _ in range(args.rounds):
        runs["weft"].append(time_weft(args.weft, workload))
        runs["off"].append(time_llama(args.llama_bench, workload, flash_attention=0))
        runs["on"].append(time_llama(args.llama_bench, workload, flash_attention=1))

    for phase, tokens in zip(PHASES, (args.prompt, args.generate), strict=True):
        if tokens == 0:
            continue
        weft, *settings = ([run[phase] for run in series] for series in runs.values())
        peer = max(settings, key=median)
        figures = f"{summarize(weft)} | {summarize(peer)} | {median(weft) / median(peer):.2f}"
        print(f"| {model.stem} | {phase} {tokens} | {figures} |", flush=True)


def main() -> None:
    """Compares the programs on each model."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weft", help="path of the weft command")
    parser.add_argument("llama_bench", help="path of llama-bench, compiled for this CPU")
    parser.add_argument("models", nargs="+", type=Path, help="GGUF files")
    parser.add_argument("-t", "--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("-p", "--prompt", type=int, default=512, help="tokens to prefill")
    parser.add_argument("-n", "--generate", type=int, default=64, help="tokens to decode")
    parser.add_argument("-d", "--depth", type=int, default=0, help="tokens of context before")
    parser.add_argument("-r", "--repetitions", type=int, default=1, help="within each round")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    print(f"Tokens per second (threads: {args.threads}, depth: {args.depth})\n")
    print("| Model | Test | Weft | llama.cpp | Ratio |\n|---|---|--:|--:|--:|", flush=True)
    for model in args.models:
        compare(model, args)


if __name__ == "__main__":
    main()
