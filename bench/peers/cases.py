"""What is compared, with which programs and settings, and to what target."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from peers import programs
from peers.model_cost import ModelCost
from peers.programs import IK, LLAMA, RWKV, WEFT, XNNPACK, Engine, Workload
from peers.results import Result, Target

PROMPT, DECODE, LONG = 512, 64, 4096
AT_MEMORY_RATE = 0.92  # Counts as meeting any target for decoding.
LAYER_WEIGHTS = 2048 * 8192  # As in timing.h.
BITS_PER_WEIGHT = {"f32": 32, "q8_0": 8.5, "q4_0": 4.5, "nuq": 4.5625}
NUQ_VALUES = 65536

IK_REPACKED, IK_PLAIN = (tuple(f"-rtr {rtr} -fa {fa}" for fa in (1, 0)) for rtr in (1, 0))
SETTINGS = {WEFT: ("",), LLAMA: ("-fa on", "-fa off"), IK: IK_REPACKED + IK_PLAIN}
IK_CANNOT_RUN = ("rwkv", "gpt2")
RWKV_CHUNKS = ("32", "64", "128")

# The model, its workload, and the ratio to reach with AVX2 and with AVX-512.
MODEL_TARGETS: list[tuple[str, dict[str, int], float, float]] = [
    ("llama-1b-q4_0", {"prompt": PROMPT}, 2.0, 1.9),
    ("llama-1b-q4_k_m", {"prompt": PROMPT}, 1.75, 1.9),
    ("llama-1b-q8_0", {"prompt": PROMPT}, 1.3, 1.75),
    ("llama-135m-q4_0", {"prompt": PROMPT}, 2.0, 2.0),
    ("llama-135m-f16", {"prompt": PROMPT}, 1.25, 1.4),
    ("llama-135m-q4_0", {"prompt": LONG}, 2.0, 1.8),
    ("rwkv7-0.4b-q4_0", {"prompt": PROMPT}, 2.5, 2.5),
    ("llama-1b-q4_0", {"decode": DECODE}, 1.3, 1.3),
    ("llama-1b-q4_k_m", {"decode": DECODE}, 1.3, 1.3),
    ("llama-135m-q4_0", {"decode": DECODE}, 1.7, 1.7),
    ("rwkv7-0.4b-q4_0", {"decode": DECODE}, 1.8, 2.0),
    ("llama-135m-q4_0", {"decode": DECODE, "depth": LONG}, 3.0, 3.0),
    ("llama-1b-q4_0", {"decode": DECODE // 2, "sequences": 8}, 1.75, 2.5),
    ("rwkv7-0.4b-q4_0", {"decode": DECODE // 2, "sequences": 8}, 3.0, 2.5),
]


@dataclass(frozen=True)
class Entrant:
    """A program in a case. `measure` takes a setting and the share of the work to do."""

    measure: Callable[[str, float], float]
    settings: tuple[str, ...] = ("",)


@dataclass(frozen=True)
class Case:
    """A result to fill in, and the programs that do so."""

    result: Result
    entrants: dict[str, Entrant]


@dataclass(frozen=True)
class Setup:
    """Where the programs are. `peers` holds those that were given."""

    build: Path
    peers: dict[str, Path]
    threads: int
    wide: bool  # Whether the CPU has AVX-512 with VNNI.
    _ceilings: dict[str, float] = field(default_factory=dict)

    def rate(self, tool: str, *arguments: object) -> float:
        """Runs one of the programs of this folder."""
        return float(programs.run(self.build / "bench/peers" / tool, *arguments).output)

    def ceiling(self, resource: str) -> float:
        """Measures bytes or operations per second. Only memory's rate changes during a run."""
        if resource == "memory" or resource not in self._ceilings:
            isa = "avx512vnni" if self.wide else "avx2"
            self._ceilings[resource] = self.rate("ceilings", resource, isa, self.threads)
        return self._ceilings[resource]


@functools.cache
def cost_of(model: Path) -> ModelCost:
    """Reads each file once."""
    return ModelCost(model)


def engines(
    setup: Setup, work: Workload, measure: Callable[[Engine, Workload, str], float]
) -> dict[str, Entrant]:
    """Enters every program that runs the workload's model."""
    found: dict[str, Engine] = {WEFT: programs.Weft(setup.build)}
    if LLAMA in setup.peers:
        found[LLAMA] = programs.LlamaCpp(setup.peers[LLAMA])
    if IK in setup.peers and not cost_of(work.model).architecture.startswith(IK_CANNOT_RUN):
        found[IK] = programs.IkLlamaCpp(setup.peers[IK])

    def entrant(name: str, engine: Engine) -> Entrant:
        return Entrant(
            lambda flags, part: measure(engine, work.scaled(part), flags), SETTINGS[name]
        )

    return {name: entrant(name, engine) for name, engine in found.items()}


def speed_result(work: Workload, group: str, ratio: float, suffix: str = "") -> Result:
    """Names a workload, and gives it its target."""
    name = work.model.stem + (f" prefill {work.prompt}" if work.prompt else " decode")
    name += f" after {work.depth}" if work.depth else ""
    name += f", {work.sequences} sequences" if work.sequences > 1 else ""
    target = Target(ratio, share=None if work.prompt > 1 else AT_MEMORY_RATE)
    demands = cost_of(work.model).demands(work)
    return Result(name + suffix, group, "tokens/s", target=target, demands=demands)


def speed_cases(setup: Setup, work: Workload, group: str, ratio: float) -> Iterator[Case]:
    """Yields a workload's case."""
    result = speed_result(work, group, ratio)
    entrants = engines(setup, work, lambda engine, part, flags: engine.speed(part, flags))
    if IK not in entrants or not work.model.stem.endswith("-f16"):
        yield Case(result, entrants)
        return
    # Repacking may round f16 weights to bf16, so it is shown apart.
    repacked, exact = (replace(entrants[IK], settings=s) for s in (IK_REPACKED, IK_PLAIN))
    yield Case(result, entrants | {IK: exact})
    apart = replace(speed_result(work, group, ratio, ", peer repacked"), target=Target())
    yield Case(apart, {WEFT: entrants[WEFT], IK: repacked})


def rwkv_api_cases(setup: Setup, model: Path) -> Iterator[Case]:
    """Yields prefill and decode through rwkv.h."""

    def entrant(library: Path, work: Workload, chunks: tuple[str, ...]) -> Entrant:
        def measure(chunk: str, share: float) -> float:
            part = work.scaled(share)
            tokens = part.prompt or part.decode
            return setup.rate("time_rwkv", library, model, setup.threads, tokens, chunk)

        return Entrant(measure, chunks)

    for work, ratio, chunks in (
        (Workload(model, setup.threads, prompt=PROMPT), 10 if setup.wide else 6, RWKV_CHUNKS),
        (Workload(model, setup.threads, decode=DECODE), 2.2, ("1",)),
    ):
        entrants = {WEFT: entrant(setup.build / "librwkv.so", work, chunks[:1])}
        if RWKV in setup.peers:
            entrants[RWKV] = entrant(setup.peers[RWKV], work, chunks)
        yield Case(speed_result(work, "rwkv.h", ratio, " by rwkv.h"), entrants)


def start_cases(setup: Setup, model: Path) -> Iterator[Case]:
    """Yields the memory and the time of a process that evaluates one token."""
    work = Workload(model, setup.threads)
    limit = (1.1 * model.stat().st_size + cost_of(model).cache_bytes(DECODE)) / 1e6
    yield Case(
        Result(f"{model.stem} peak memory", "Resources", "MB", True, Target(figure=limit)),
        engines(setup, work, lambda e, part, flags: e.first_token(part, flags).peak_bytes / 1e6),
    )
    yield Case(
        Result(f"{model.stem} first token", "Resources", "s", True, Target(1, against=LLAMA)),
        engines(setup, work, lambda e, part, flags: e.first_token(part, flags).seconds),
    )


def crowded_case(setup: Setup, model: Path) -> Case:
    """Returns the speed that decoding keeps with four times the threads."""

    def kept(engine: Engine, work: Workload, flags: str) -> float:
        crowded = replace(work, threads=4 * work.threads)
        return 100 * engine.speed(crowded, flags) / engine.speed(work, flags)

    entrants = engines(setup, Workload(model, setup.threads, decode=DECODE), kept)
    name = f"{model.stem} decode, {4 * setup.threads} threads"
    return Case(Result(name, "Resources", "% kept", target=Target(figure=80)), entrants)


def model_cases(setup: Setup, folder: Path, missing: set[Path]) -> Iterator[Case]:
    """Yields the cases of those standard models that exist, and notes the others."""

    def find(name: str) -> Iterator[Path]:
        if (folder / name).exists():
            yield folder / name
        else:
            missing.add(folder / name)

    for name, sizes, *ratios in MODEL_TARGETS:
        for model in find(f"{name}.gguf"):
            work = Workload(model, setup.threads, **sizes)
            yield from speed_cases(setup, work, "Models", ratios[setup.wide])
    for model in find("rwkv7-0.4b-q4_0.bin"):
        yield from rwkv_api_cases(setup, model)
    for model in find("llama-1b-q4_0.gguf"):
        yield from start_cases(setup, model)
    for model in find("llama-135m-q4_0.gguf"):
        yield crowded_case(setup, model)


def extra_cases(setup: Setup, model: Path, prompts: list[int]) -> Iterator[Case]:
    """Yields prefill at each length, and decode. None should be slower than its best peer."""
    work = Workload(model, setup.threads)
    for part in (*(replace(work, prompt=n) for n in prompts), replace(work, decode=DECODE)):
        yield from speed_cases(setup, part, "More models", 1)


def operator(
    setup: Setup, name: str, size: int, figure: Callable[[float], float], *, peer: bool = True
) -> dict[str, Entrant]:
    """Enters Weft and XNNPACK. `figure` converts their calls per second."""

    def entrant(*command: object, threads: tuple[int, ...]) -> Entrant:
        def measure(count: str, _: float) -> float:
            return figure(setup.rate(str(command[0]), *command[1:], name, size, count))

        return Entrant(measure, tuple(str(count) for count in dict.fromkeys(threads)))

    entrants = {WEFT: entrant("time_weft", threads=(setup.threads,))}
    if peer and XNNPACK in setup.peers:
        # Small rotations are faster on one thread, which Weft finds out by itself.
        threads = (setup.threads, 1) if name == "rope" else (setup.threads,)
        entrants[XNNPACK] = entrant("time_xnnpack", setup.peers[XNNPACK], threads=threads)
    return entrants


def layer_case(setup: Setup, kind: str, rows: int, target: Target) -> Case:
    """Returns a fully connected layer: in weights read for one row, otherwise in operations."""
    unit, operations = ("G weights/s", 2) if rows == 1 else ("Gop/s", 1)
    demands = {
        "f32" if kind == "f32" else "int8": 1e9 * operations,
        "memory": 1e9 * operations / (2 * rows) * BITS_PER_WEIGHT[kind] / 8,
    }
    amount = 2 * rows * LAYER_WEIGHTS / operations / 1e9
    name = f"fully connected {kind}, {rows} row{'s' * (rows > 1)}"
    entrants = operator(setup, kind, rows, lambda calls: calls * amount, peer=kind != "nuq")
    return Case(Result(name, "Operators", unit, target=target, demands=demands), entrants)


def operator_cases(setup: Setup) -> Iterator[Case]:
    """Yields fully connected layers, RoPE and NUQ."""
    for kind, rows, target in (
        ("q4_0", 512, Target(share=0.72, resource="int8")),
        ("q4_0", 8, Target(share=0.55, resource="int8")),
        ("q8_0", 512, Target(share=0.7 if setup.wide else 0.44, resource="int8")),
        ("f32", 512, Target(share=0.92, resource="f32")),
        ("f32", 8, Target(1.3)),
        *((kind, 1, Target(share=AT_MEMORY_RATE)) for kind in ("q4_0", "q8_0", "f32")),
        ("nuq", 1, Target(share=0.85)),
    ):
        yield layer_case(setup, kind, rows, target)
    nuq = layer_case(setup, "nuq", 512, Target(0.9))
    nuq.entrants["Weft, q8_0"] = layer_case(setup, "q8_0", 512, Target()).entrants[WEFT]
    yield nuq

    for tokens in (1, 32, 512):
        name = f"RoPE, {tokens} token{'s' * (tokens > 1)}"
        entrants = operator(setup, "rope", tokens, lambda calls: 1e6 / calls)
        yield Case(Result(name, "Operators", "µs", True, Target(1)), entrants)

    # gemma.cpp has no library to load. These are 4 and 1.5 times its figures on a Zen 3.
    for step, figure in (("encode", 4 * 1.95), ("decode", 1.5 * 5800)):
        result = Result(f"NUQ {step}", "Operators", "M weights/s", target=Target(figure=figure))
        rate = operator(
            setup, f"nuq_{step}", NUQ_VALUES, lambda c: c * NUQ_VALUES / 1e6, peer=False
        )
        yield Case(result, rate)
