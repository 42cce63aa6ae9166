#!/usr/bin/env python3
"""Times Weft and peers that you built, in turns, and prints Markdown tables.

First run `bazel build //bench/peers`. A short probe finds each peer's best settings for each case.
Settings and figures are saved after every case; a later run keeps the settings, and replaces the
figures of the cases that it measures.
"""

import argparse
import contextlib
import os
import re
import sys
import time
from pathlib import Path

from peers import cases, programs, table
from peers.cases import Case, Entrant, Setup
from peers.programs import IK, LLAMA, RWKV, WEFT, XNNPACK, ProgramError
from peers.results import Comparison, Result

ROOT = Path(__file__).resolve().parent.parent


def best_setting(entrant: Entrant, result: Result, share: float) -> str:
    """Tries each setting on a share of the work. One that fails is not chosen."""
    scores = {}
    for setting in entrant.settings if len(entrant.settings) > 1 else ():
        with contextlib.suppress(ProgramError):
            scores[setting] = result.advantage(entrant.measure(setting, share), 1)
    return max(scores, key=lambda setting: scores[setting], default=entrant.settings[0])


def measure(case: Case, setup: Setup, known: dict[str, str], args: argparse.Namespace) -> None:
    """Fills in the case's result, with the `known` settings where they still apply."""
    result = case.result
    for name, entrant in case.entrants.items():
        remembered = known.get(name) in entrant.settings
        result.settings[name] = (
            known[name] if remembered else best_setting(entrant, result, args.probe)
        )
    for resource in result.demands.keys() - {"memory"}:
        result.ceilings[resource] = [setup.ceiling(resource)]

    deadline = time.monotonic() + args.seconds
    for index in range(args.rounds):
        if result.demands and (index == 0 or result.bottleneck() == "memory"):
            result.ceilings.setdefault("memory", []).append(setup.ceiling("memory"))
        for name, entrant in case.entrants.items():
            try:
                if name not in result.failures:
                    figure = entrant.measure(result.settings[name], 1)
                    result.samples.setdefault(name, []).append(figure)
            except ProgramError as error:
                result.failures[name] = str(error)
                print(f"{result.name}: {name}: {error}", file=sys.stderr)
        if time.monotonic() > deadline:
            break


def describe_machine(setup: Setup, cpuinfo: str) -> dict[str, str]:
    """Names the CPU, Weft's tier, and the commit of each program that lies in a Git checkout."""
    name = re.search(r"^model name\s*: (.*)", cpuinfo, re.MULTILINE)
    tier = re.search(r"tier: (.*)", programs.run(setup.build / "weft", "info").output)
    machine = {
        "CPU": name[1] if name else "unknown",
        "threads": str(setup.threads),
        "tier": tier[1] if tier else "unknown",
    }
    for program, path in ({WEFT: ROOT} | setup.peers).items():
        folder = path if path.is_dir() else path.parent
        with contextlib.suppress(ProgramError):
            commit = programs.run("git", "-C", folder, "rev-parse", "--short", "HEAD")
            machine[program] = commit.output.strip()
    return machine


def select_cases(setup: Setup, args: argparse.Namespace) -> list[Case]:
    """Lists the chosen cases. Of two with one name, the first has the target."""
    missing: set[Path] = set()
    found = list(cases.model_cases(setup, args.models, missing)) if args.models else []
    found += cases.operator_cases(setup)
    for model in args.extra:
        found += cases.extra_cases(setup, model, args.prompts)
    for path in sorted(missing):
        print(f"{path} is missing; its cases are left out", file=sys.stderr)

    chosen: dict[str, Case] = {}
    for case in found:
        if args.only.search(f"{case.result.group}: {case.result.name}"):
            chosen.setdefault(case.result.name, case)
    return list(chosen.values())


def existing(text: str) -> Path:
    """Parses a path that must exist."""
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()


def positive(text: str) -> int:
    """Parses a count."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def pattern(text: str) -> re.Pattern[str]:
    """Parses a regular expression."""
    try:
        return re.compile(text)
    except re.error as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def parse_arguments() -> argparse.Namespace:
    """Reads the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON file to write or update")
    add = parser.add_argument_group("programs, compiled for this CPU; any peer is optional")
    add.add_argument("--build", type=existing, default=str(ROOT / "bazel-bin"), metavar="DIR")
    for flag, peer, metavar, content in (
        ("--llama", LLAMA, "DIR", "llama-bench and llama-batched-bench"),
        ("--ik", IK, "DIR", "llama-bench and llama-batched-bench"),
        ("--rwkv", RWKV, "FILE", "librwkv.so"),
        ("--xnnpack", XNNPACK, "FILE", "libXNNPACK.so"),
    ):
        add.add_argument(
            flag, dest=peer, type=existing, metavar=metavar, help=f"{peer}'s {content}"
        )

    add = parser.add_argument_group("cases")
    add.add_argument("--models", type=existing, metavar="DIR", help="the standard timing models")
    add.add_argument("--extra", type=existing, nargs="+", default=[], metavar="GGUF")
    add.add_argument(
        "--prompts", type=positive, nargs="+", default=[cases.PROMPT], help="for the extra files"
    )
    add.add_argument("--only", type=pattern, default="", help='a regex, for "GROUP: CASE"')
    add.add_argument("--list", action="store_true", help="name the cases, and run nothing")

    add = parser.add_argument_group("method")
    add.add_argument("-t", "--threads", type=positive, default=len(os.sched_getaffinity(0)))
    add.add_argument("--rounds", type=positive, default=3, help="at most, for each case")
    add.add_argument("--seconds", type=float, default=25, help="after which no round starts")
    add.add_argument("--probe", type=float, default=0.25, help="the share of the work to probe")
    return parser.parse_args()


def compare(args: argparse.Namespace) -> None:
    """Measures and saves each case, then prints all that the file holds."""
    cpuinfo = Path("/proc/cpuinfo").read_text(encoding="utf-8")
    wide = "avx512_vnni" in cpuinfo and os.environ.get("WEFT_ISA") in (None, "", "avx512vnni")
    peers = {peer: path for peer in (LLAMA, IK, RWKV, XNNPACK) if (path := vars(args)[peer])}
    setup = Setup(args.build, peers, args.threads, wide)
    chosen = select_cases(setup, args)
    if not chosen:
        sys.exit("no case matches --only")
    if args.list:
        print("\n".join(f"{case.result.group}: {case.result.name}" for case in chosen))
        return

    machine = describe_machine(setup, cpuinfo)
    comparison = Comparison.load(args.results) if args.results.exists() else Comparison(machine)
    if any(comparison.machine[key] != machine[key] for key in ("CPU", "threads", "tier")):
        sys.exit(f"{args.results} is for another CPU, thread count or tier; name a new file")
    comparison.machine |= machine
    for count, case in enumerate(chosen, 1):
        result = case.result
        earlier = comparison.results.get(result.name)
        measure(case, setup, earlier.settings if earlier else {}, args)
        comparison.results[result.name] = result
        comparison.save(args.results)
        progress = table.row(result, table.programs_of([result]))
        print(f"{count}/{len(chosen)} {progress}", file=sys.stderr)
    print("\n".join(table.markdown(comparison)))
    if any(WEFT in case.result.failures for case in chosen):
        sys.exit("Weft failed in some cases")


if __name__ == "__main__":
    try:
        compare(parse_arguments())
    except (ProgramError, OSError, ValueError) as failure:
        sys.exit(str(failure))
