"""The rows of bench/results.csv."""

import csv
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from statistics import geometric_mean


@dataclass(frozen=True)
class Result:
    suite: str
    group: str
    case: str
    ms: float
    baseline_ms: float
    floor_ms: float
    gpu: str

    @property
    def share(self) -> float:
        return self.floor_ms / self.ms

    @property
    def baseline_share(self) -> float:
        return self.floor_ms / self.baseline_ms

    @property
    def speedup(self) -> float:
        return self.baseline_ms / self.ms

    @property
    def label(self) -> str:
        """The case, with a run of equal factors written as a power."""
        element, *words = self.case.split()
        shortened = [element]
        for word, run in groupby(words):
            count = len(list(run))
            is_factor = "x" in word and self.suite in {"kron_matmul", "operators", "sweep"}
            shortened += [f"({word})^{count}"] if is_factor and count > 1 else [word] * count
        return " ".join(shortened)

    @property
    def factor_size(self) -> int:
        return int(self.case.split()[2].split("x")[0])


def read_results(path: Path) -> list[Result]:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    if any(not row["baseline_ms"] for row in rows) or len({row["gpu"] for row in rows}) != 1:
        raise SystemExit(f"{path} must come from one card, and have every baseline")
    results = [
        Result(
            row["suite"],
            row["group"],
            row["case"],
            float(row["ms"]),
            float(row["baseline_ms"]),
            float(row["floor_ms"]),
            row["gpu"],
        )
        for row in rows
    ]
    if any(each.group == "small" and each.share > 1 for each in results):
        raise SystemExit(f"{path} has a call that beats an empty launch, so the host was busy; run bench/run again")
    return results


def select(results: list[Result], suite: str, group: str | None = None) -> list[Result]:
    return [each for each in results if each.suite == suite and group in {None, each.group}]


def mean_shares(results: list[Result]) -> tuple[float, float]:
    """The geometric mean shares of the floor, of kronkit and of the baseline."""
    return geometric_mean(each.share for each in results), geometric_mean(each.baseline_share for each in results)
