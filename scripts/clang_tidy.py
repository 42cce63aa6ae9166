"""Runs clang-tidy on C++ sources with Bazel's flags, skipping what it has found clean before.

Runs in the repository's root.
"""

import argparse
import functools
import hashlib
import json
import os
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# Only flags that change the meaning of the source are kept; the others may be GCC's alone.
FLAGS_WITH_OPERAND = ("-iquote", "-isystem", "-include")
FLAG_PREFIXES = ("-D", "-U", "-I", "-O", "-std=c++")


def capture(*command: str) -> subprocess.CompletedProcess[bytes]:
    """Runs a command and keeps its output, whatever its status."""
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)


@functools.cache
def clang_accepts(flag: str) -> bool:
    """Tells whether Clang knows a machine flag."""
    return capture("clang++", flag, "-fsyntax-only", "-xc++", "-").returncode == 0


def clang_flags(command: list[str]) -> list[str]:
    """Translates a GCC command."""
    flags = []
    arguments = iter(command)
    for flag in arguments:
        if flag in FLAGS_WITH_OPERAND:
            flags += [flag, next(arguments)]
        elif flag.startswith(FLAG_PREFIXES) or (flag.startswith("-m") and clang_accepts(flag)):
            flags.append(flag)
    return flags


def tier_preference(command: list[str]) -> tuple[bool, int, list[str]]:
    """Orders the commands of a source that is compiled once per tier: plain AVX2 comes first."""
    return "-mavx2" not in command, sum(flag.startswith("-m") for flag in command), command


def flags_by_source() -> dict[str, list[str]]:
    """Asks Bazel how it compiles each source."""
    options = ("--output=jsonproto", "--noinclude_artifacts", "--keep_going")
    query = capture("bazel", "aquery", "mnemonic(CppCompile, //...)", *options)
    if query.returncode != 0:
        sys.stderr.buffer.write(query.stderr)
    commands = defaultdict(list)
    for action in json.loads(query.stdout or "{}").get("actions", []):
        command = action["arguments"]
        commands[command[command.index("-c") + 1]].append(command)
    return {
        source: clang_flags(min(choices, key=tier_preference))
        for source, choices in commands.items()
    }


def fingerprint(source: str, flags: list[str]) -> str:
    """Hashes all that decides the findings."""
    digest = hashlib.sha256(repr(flags).encode())
    # The version text goes on to name the host's CPU.
    digest.update(capture("clang-tidy", "--version").stdout.partition(b"Host CPU")[0])
    digest.update(capture("clang-tidy", "--dump-config", source, "--").stdout)
    # Unlike plain preprocessing, this keeps macros and NOLINT comments.
    digest.update(capture("clang++", "-E", "-frewrite-includes", *flags, source).stdout)
    return digest.hexdigest()


def find_problems(source: str, flags: list[str] | None, cache: Path) -> str:
    """Returns the findings for one source, which are empty if it is clean."""
    if flags is None:
        return f"{source}: no Bazel target compiles this file\n"
    stamp = cache / fingerprint(source, flags)
    if stamp.exists():
        return ""
    result = capture("clang-tidy", "--quiet", source, "--", *flags)
    if result.returncode != 0:
        findings = (result.stdout or result.stderr).decode(errors="replace")
        return f"{findings}{source}: clang-tidy failed\n"
    stamp.touch()
    return ""


def main() -> None:
    """Lints one source per core at a time."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, required=True, help="a folder for clean results")
    parser.add_argument("sources", nargs="+")
    args = parser.parse_args()

    args.cache.mkdir(parents=True, exist_ok=True)
    flags = flags_by_source()
    failed = False
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for problems in pool.map(
            lambda s: find_problems(s, flags.get(s), args.cache), args.sources
        ):
            print(problems, end="", flush=True)
            failed |= bool(problems)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
