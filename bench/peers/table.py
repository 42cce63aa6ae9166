"""A comparison as Markdown."""

from collections.abc import Iterator
from statistics import median

from peers.programs import WEFT
from peers.results import Comparison, Result

CEILING_UNITS = {"memory": "GB/s", "f32": "Gop/s", "int8": "Gop/s"}
VERDICTS = {True: "met", False: "**missed**", None: "not judged"}


def number(value: float) -> str:
    """Formats three digits, or a whole number."""
    return f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")


def summarize(samples: list[float]) -> str:
    """Formats the median and, for several samples, half their range."""
    middle = median(samples)
    spread = (max(samples) - min(samples)) / 2 / middle
    return number(middle) + (f" ± {spread:.0%}" if len(samples) > 1 else "")


def describe_target(result: Result) -> str:
    """Formats the target and whether it is met."""
    target, parts = result.target, []
    if target.ratio is not None:
        parts.append(f"{target.ratio:g}×" + (f" {target.against}" if target.against else ""))
    if target.share is not None:
        parts.append(f"{target.share:.0%} of {target.resource}")
    if target.figure is not None:
        parts.append(number(target.figure))
    return f"{' or '.join(parts)}: {VERDICTS[result.verdict()]}" if parts else ""


def describe_program(result: Result, program: str) -> str:
    """Formats a figure, with its share of the nearest ceiling."""
    if program not in result.samples:
        return "failed" if program in result.failures else ""
    resource = result.bottleneck()
    share = f" ({result.share(program, resource):.0%})" if resource else ""
    return summarize(result.samples[program]) + share


def row(result: Result, programs: list[str]) -> str:
    """Formats one case."""
    ratio = result.ratio()
    cells = [result.name, result.unit, *(describe_program(result, p) for p in programs)]
    cells += [result.bottleneck() or "", f"{ratio:.2f}" if ratio else "", describe_target(result)]
    return f"| {' | '.join(cells)} |"


def programs_of(results: list[Result]) -> list[str]:
    """Lists Weft, then the peers that took part."""
    return list(dict.fromkeys([WEFT, *(p for r in results for p in (*r.samples, *r.failures))]))


def markdown(comparison: Comparison) -> Iterator[str]:
    """Yields the lines of the machine, its ceilings, and a table for each group."""
    results = list(comparison.results.values())
    yield from (f"- {key}: {value}" for key, value in comparison.machine.items())
    for resource, unit in CEILING_UNITS.items():
        if samples := [x / 1e9 for r in results for x in r.ceilings.get(resource, [])]:
            spread = f"{number(min(samples))} to {number(max(samples))}"
            yield f"- {resource} ceiling: {number(median(samples))} {unit} ({spread})"
    yield ""
    yield "A figure is the median of alternating rounds, ± half their range, then its share of the"
    yield "case's nearest ceiling. The ratio is Weft's advantage over the best peer."

    for group in dict.fromkeys(result.group for result in results):
        members = [result for result in results if result.group == group]
        programs = programs_of(members)
        yield f"\n### {group}\n"
        yield f"| Case | Unit | {' | '.join(programs)} | Ceiling | Ratio | Target |"
        yield f"|---|---|{'--:|' * len(programs)}---|--:|---|"
        yield from (row(result, programs) for result in members)
