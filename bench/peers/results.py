"""What a comparison found, and its JSON file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from statistics import median

from peers.programs import WEFT


@dataclass(frozen=True)
class Target:
    """Met if any of its parts is."""

    ratio: float | None = None
    against: str | None = None  # The peer for `ratio`; by default the best.
    share: float | None = None
    resource: str = "memory"  # The ceiling for `share`.
    figure: float | None = None  # Weft's own, to reach or better.


@dataclass
class Result:
    """One case. Every rate is in `unit`, and every ceiling in bytes or operations per second."""

    name: str
    group: str
    unit: str
    lower_is_better: bool = False
    target: Target = field(default_factory=Target)
    demands: dict[str, float] = field(default_factory=dict)  # On each ceiling, for one of `unit`.
    samples: dict[str, list[float]] = field(default_factory=dict)
    ceilings: dict[str, list[float]] = field(default_factory=dict)
    settings: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def figure(self, program: str) -> float:
        """Returns a program's median."""
        return median(self.samples[program])

    def advantage(self, figure: float, other: float) -> float:
        """Returns how many times better the first figure is."""
        return other / figure if self.lower_is_better else figure / other

    def best_peer(self) -> str | None:
        """Names the peer with the best median, if any ran."""
        peers = [program for program in self.samples if program != WEFT]
        return max(peers, key=lambda peer: self.advantage(self.figure(peer), 1), default=None)

    def ratio(self, peer: str | None = None) -> float | None:
        """Returns Weft's advantage over a peer, by default the best, if both ran."""
        peer = peer or self.best_peer()
        if peer is None or not {WEFT, peer} <= self.samples.keys():
            return None
        return self.advantage(self.figure(WEFT), self.figure(peer))

    def share(self, program: str, resource: str) -> float:
        """Returns how much of a ceiling a program uses."""
        return self.figure(program) * self.demands[resource] / median(self.ceilings[resource])

    def bottleneck(self) -> str | None:
        """Names the ceiling that the case would reach first."""
        return max(
            self.demands, key=lambda r: self.demands[r] / median(self.ceilings[r]), default=None
        )

    def verdict(self) -> bool | None:
        """Tells whether the target is met, or None if what it needs did not run."""
        if WEFT not in self.samples:
            return None
        target = self.target
        parts: list[bool | None] = []
        if target.ratio is not None:
            ratio = self.ratio(target.against)
            parts.append(None if ratio is None else ratio >= target.ratio)
        if target.share is not None:
            parts.append(self.share(WEFT, target.resource) >= target.share)
        if target.figure is not None:
            parts.append(self.advantage(self.figure(WEFT), target.figure) >= 1)
        if any(parts):
            return True
        return False if parts and None not in parts else None


@dataclass
class Comparison:
    """The cases measured on one machine."""

    machine: dict[str, str]
    results: dict[str, Result] = field(default_factory=dict)

    @classmethod
    def load(cls, path: Path) -> "Comparison":
        """Reads what `save` wrote."""
        saved = json.loads(path.read_text(encoding="utf-8"))
        results = (Result(**r | {"target": Target(**r["target"])}) for r in saved["results"])
        return cls(saved["machine"], {result.name: result for result in results})

    def save(self, path: Path) -> None:
        """Replaces the file in one step, with a line for each case."""
        lines = ",\n".join(json.dumps(asdict(result)) for result in self.results.values())
        partial = path.with_name(f"{path.name}.partial")
        text = f'{{"machine": {json.dumps(self.machine)}, "results": [\n{lines}\n]}}\n'
        partial.write_text(text, encoding="utf-8")
        partial.replace(path)
