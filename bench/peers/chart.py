"""A comparison as an SVG chart of ratios."""

import math
from collections.abc import Iterator
from html import escape

from peers.results import Comparison, Result

WIDTH, LEFT, RIGHT, TOP, ROW = 860, 300, 150, 64, 19
INK, GRID, WIN, LOSS = "#1f2328", "#d8dee4", "#2f6fb7", "#c8502e"


def text(x: float, y: float, content: str, anchor: str = "start", weight: str = "normal") -> str:
    """Returns a label, centred on `y`."""
    position = f'x="{x:.1f}" y="{y + 4:.1f}" text-anchor="{anchor}"'
    return f'<text {position} font-weight="{weight}">{escape(content)}</text>'


def line(x: float, top: float, bottom: float, colour: str, width: int = 1) -> str:
    """Returns a vertical line."""
    path = f"M{x:.1f} {top:.1f}V{bottom:.1f}"
    return f'<path d="{path}" stroke="{colour}" stroke-width="{width}"/>'


class Chart:
    """Bars grow from a ratio of 1 on a logarithmic axis, so that losses look like wins."""

    def __init__(self, comparison: Comparison, groups: list[str]) -> None:
        self._machine = comparison.machine
        self._groups: dict[str, list[tuple[Result, float]]] = {}
        values = [1.0, 2.0]
        for result in comparison.results.values():
            if (ratio := result.ratio()) and (not groups or result.group in groups):
                self._groups.setdefault(result.group, []).append((result, ratio))
                values += [ratio, result.target.ratio or 1]
        self._low = math.floor(math.log2(min(values)))
        self._high = math.ceil(math.log2(max(values)))
        self._bottom = TOP + ROW * sum(len(bars) + 1 for bars in self._groups.values())

    def svg(self) -> str:
        """Returns the file's text."""
        size = f'width="{WIDTH}" height="{self._bottom + ROW}"'
        style = f'font-family="sans-serif" font-size="12" fill="{INK}"'
        head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>'
        return "\n".join([head, f'<rect {size} fill="white"/>', *self._elements(), "</svg>\n"])

    def _x(self, ratio: float) -> float:
        share = (math.log2(ratio) - self._low) / (self._high - self._low)
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    def _elements(self) -> Iterator[str]:
        yield text(12, 16, "Weft's advantage over the best peer; a mark is a target", weight="bold")
        yield text(12, 34, f"{self._machine['CPU']}, {self._machine['threads']} threads")
        for ratio in (2.0**power for power in range(self._low, self._high + 1)):
            yield line(self._x(ratio), TOP, self._bottom, INK if ratio == 1 else GRID)
            yield text(self._x(ratio), TOP - 10, f"{ratio:g}×", "middle")
        y = TOP - ROW / 2
        for group, bars in self._groups.items():
            y += ROW
            yield text(12, y, group, weight="bold")
            for result, ratio in bars:
                y += ROW
                yield from self._bar(y, result, ratio)

    def _bar(self, y: float, result: Result, ratio: float) -> Iterator[str]:
        left, right = sorted((self._x(1), self._x(ratio)))
        box = f'x="{left:.1f}" y="{y - 6:.1f}" width="{right - left:.1f}" height="12"'
        yield text(LEFT - 8, y, result.name, "end")
        yield f'<rect {box} fill="{WIN if ratio >= 1 else LOSS}"/>'
        if result.target.ratio and not result.target.against:
            yield line(self._x(result.target.ratio), y - 8, y + 8, INK, 2)
        yield text(WIDTH - RIGHT + 10, y, f"{ratio:.2f}× {result.best_peer()}")
