"""Runs Weft and its peers once, and reads their figures."""

import json
import os
import subprocess
import tempfile
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

WEFT, LLAMA, IK, RWKV, XNNPACK = "Weft", "llama.cpp", "ik_llama.cpp", "rwkv.cpp", "XNNPACK"

TIME_LIMIT_SECONDS = 1800
WARM_UP_TOKENS = 8
SHORTEST_PROBE = 512  # Of a prompt: a shorter one favours other settings for attention.
# A shorter prompt is warmed up in full and repeated; a longer one is timed once.
LONG_PROMPT = 128
REPETITIONS = 5


class ProgramError(Exception):
    """A program could not run, or failed."""


@dataclass(frozen=True)
class Process:
    """A finished run."""

    output: str
    messages: str
    seconds: float
    peak_bytes: int


def run(*command: object) -> Process:
    """Runs a program, outside the checkout, since a peer may leave a log behind."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as messages:
        start = time.monotonic()
        try:
            child = subprocess.Popen(
                words,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=messages,
                cwd=tempfile.gettempdir(),
            )
        except OSError as error:
            raise ProgramError(f"cannot run {words[0]}: {error.strerror}") from error
        timer = threading.Timer(TIME_LIMIT_SECONDS, child.kill)
        timer.daemon = True
        timer.start()
        _, status, usage = os.wait4(child.pid, 0)  # Popen.wait would lose the peak memory.
        seconds = time.monotonic() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        timer.cancel()

        output.seek(0)
        messages.seek(0)
        out, log = (file.read().decode(errors="replace") for file in (output, messages))
    if child.returncode != 0:
        lines = log.splitlines() or [""]
        cause = next((line for line in lines if "error" in line or "ASSERT" in line), lines[-1])
        raise ProgramError(f"{Path(words[0]).name} ended with {child.returncode}: {cause}")
    return Process(out, log, seconds, usage.ru_maxrss * 1024)


@dataclass(frozen=True)
class Workload:
    """Either a prompt, or tokens to decode for each sequence after `depth` others."""

    model: Path
    threads: int
    prompt: int = 0
    decode: int = 0
    depth: int = 0
    sequences: int = 1

    def scaled(self, share: float) -> "Workload":
        """Returns a part of this work. Decoding one sequence is short already, and noisy."""
        prompt, decode, depth = (
            min(count, max(WARM_UP_TOKENS, round(count * share)))
            for count in (self.prompt, self.decode, self.depth)
        )
        prompt = max(prompt, min(self.prompt, SHORTEST_PROBE))
        decode = decode if self.sequences > 1 else self.decode
        return replace(self, prompt=prompt, decode=decode, depth=depth)

    def repetitions(self) -> int:
        """Returns how often one run times the work."""
        return REPETITIONS if 0 < self.prompt < LONG_PROMPT else 1


@dataclass(frozen=True)
class Engine(ABC):
    """A program that runs GGUF files. `flags` is one of its settings."""

    folder: Path

    @abstractmethod
    def speed(self, work: Workload, flags: str) -> float:
        """Returns tokens per second, over all sequences."""

    @abstractmethod
    def first_token(self, work: Workload, flags: str) -> Process:
        """Loads the model, evaluates one token and exits."""


class Weft(Engine):
    """`weft bench`."""

    def speed(self, work: Workload, flags: str) -> float:
        report = json.loads(self._bench(work).output)
        return float(report["prefill_tps" if work.prompt else "decode_tps"])

    def first_token(self, work: Workload, flags: str) -> Process:
        return self._bench(replace(work, decode=1), "--no-warmup")

    def _bench(self, work: Workload, *flags: str) -> Process:
        if work.prompt >= LONG_PROMPT:
            flags = ("--no-warmup",)
        return run(
            self.folder / "weft", "bench", "-m", work.model, "-t", work.threads,
            "-p", work.prompt, "-n", work.decode, "-d", work.depth,
            "--sequences", work.sequences, "-r", work.repetitions(), "--json", *flags,
        )  # fmt: skip


class LlamaCpp(Engine):
    """llama-bench, and llama-batched-bench for several sequences."""

    def speed(self, work: Workload, flags: str) -> float:
        if work.sequences > 1:
            return self._batched_speed(work, flags)
        tests = json.loads(self._bench(work, flags, *self._test(work)).output)
        return float(median(tests[-1]["samples_ts"]))

    def first_token(self, work: Workload, flags: str) -> Process:
        return self._bench(work, flags, "-p", 0, "-n", 1, *self._no_warm_up())

    def _no_warm_up(self) -> tuple[object, ...]:
        return ("--no-warmup",)

    def _test(self, work: Workload) -> tuple[object, ...]:
        if work.prompt >= LONG_PROMPT:
            # Its own warm-up would run the whole prompt; a short test pages the weights in.
            return "-p", f"{WARM_UP_TOKENS},{work.prompt}", "-n", 0, *self._no_warm_up()
        return "-p", work.prompt, "-n", work.decode, "-d", work.depth

    def _bench(self, work: Workload, flags: str, *test: object) -> Process:
        return run(
            self.folder / "llama-bench", "-m", work.model, "-t", work.threads,
            "-r", work.repetitions(), "-o", "json", *test, *flags.split(),
        )  # fmt: skip

    def _batched_flags(self, flags: str) -> list[str]:
        return flags.split()

    def _batched_speed(self, work: Workload, flags: str) -> float:
        depth = max(work.depth, 1)
        context = work.sequences * max(256, depth + work.decode)
        process = run(
            self.folder / "llama-batched-bench", "-m", work.model, "-t", work.threads,
            "-c", context, "-npp", depth, "-ntg", work.decode, "-npl", work.sequences,
            *self._batched_flags(flags),
        )  # fmt: skip
        table = process.output + process.messages  # ik_llama.cpp prints it as messages.
        rows = [[cell.strip() for cell in line.split("|")] for line in table.splitlines()]
        rows = [row for row in rows if len(row) > 8]
        if len(rows) != 3:
            raise ProgramError("llama-batched-bench printed no result")
        return float(rows[-1][rows[0].index("S_TG t/s")])


class IkLlamaCpp(LlamaCpp):
    """The same programs, with older flags. Their warm-up is one token."""

    def _no_warm_up(self) -> tuple[object, ...]:
        return "-w", 0

    def _test(self, work: Workload) -> tuple[object, ...]:
        if work.depth:
            return "-p", 0, "-n", 0, "-gp", f"{work.depth},{work.decode}"
        return "-p", work.prompt, "-n", work.decode

    def _batched_flags(self, flags: str) -> list[str]:
        return flags.replace("-rtr 0", "").replace("-rtr 1", "-rtr").split()
