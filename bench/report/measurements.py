"""kronkit's results beside those of its peers."""

import math
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean

from report.names import TITLES
from results import Key, PeerResult, Result, grouped, read_rows

LOSS = 0.98  # A smaller difference is noise.


@dataclass(frozen=True)
class Measurements:
    gpu: str
    results: list[Result]
    peers: dict[str, dict[Key, PeerResult]]

    def select(self, suite: str, group: str | None = None) -> list[Result]:
        return [each for each in self.results if each.suite == suite and group in {None, each.group}]

    @property
    def cases(self) -> list[Result]:
        """The sweep is reported apart, since its many similar cases would outweigh the others."""
        return [each for each in self.results if each.suite != "sweep"]

    @property
    def groups(self) -> dict[tuple[str, str], list[Result]]:
        found = grouped(self.cases, lambda each: (each.suite, each.group))
        return {group: found[group] for group in [*TITLES, *found] if group in found}

    def peer_times(self, result: Result) -> dict[str, float]:
        return {peer: rows[result.key].ms for peer, rows in self.peers.items() if result.key in rows}

    def best_rival(self, result: Result) -> tuple[str, float]:
        """The fastest of the baseline and the peers, and kronkit's speed-up over it."""
        times = {"baseline": result.baseline_ms} | self.peer_times(result)
        name = min(times, key=lambda name: times[name])
        return name, times[name] / result.ms

    def speedup_over_best(self, result: Result) -> float:
        return self.best_rival(result)[1]

    def losses(self, results: list[Result]) -> list[Result]:
        """The worst comes first."""
        return sorted((each for each in results if self.speedup_over_best(each) < LOSS), key=self.speedup_over_best)


def read_measurements(folder: Path) -> Measurements:
    path = folder / "results.csv"
    results = read_rows(Result, path)
    peers = [row for name in ("peers.csv", "fastkron.csv") for row in read_rows(PeerResult, folder / name)]
    gpus = {each.gpu for each in results} | {each.gpu for each in peers}
    if len(gpus) != 1:
        raise SystemExit(f"The CSV files in {folder} must come from one card, but name {', '.join(sorted(gpus))}")
    if any(math.isnan(each.baseline_ms) for each in results):
        raise SystemExit(f"{path} must have every baseline")
    if any(each.group == "small" and each.share > 1 for each in results):
        raise SystemExit(f"{path} has a call that beats an empty launch, so the host was busy; run bench/run again")
    by_peer = grouped(peers, lambda row: row.peer)
    return Measurements(gpus.pop(), results, {peer: {row.key: row for row in rows} for peer, rows in by_peer.items()})


def mean_speedup(results: list[Result]) -> float:
    return geometric_mean(each.speedup for each in results)


def mean_shares(results: list[Result]) -> tuple[float, float]:
    """The geometric mean shares of the floor, of kronkit and of the baseline."""
    return geometric_mean(each.share for each in results), geometric_mean(each.baseline_share for each in results)
