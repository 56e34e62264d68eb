"""The files of measured times: bench/results.csv, and the peers' files."""

import csv
import math
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

Key = tuple[str, str, str]


@dataclass(frozen=True)
class Row:
    suite: str
    group: str
    case: str
    ms: float

    @property
    def key(self) -> Key:
        return self.suite, self.group, self.case


@dataclass(frozen=True)
class Result(Row):
    baseline_ms: float  # NaN if it was not timed.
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


@dataclass(frozen=True)
class PeerResult(Row):
    peer: str
    version: str
    arrangement: str
    gpu: str


AnyRow = TypeVar("AnyRow", bound=Row)


def read_rows(kind: type[AnyRow], path: Path) -> list[AnyRow]:
    """Lines that begin with # are comments."""
    lines = csv.DictReader(line for line in path.read_text().splitlines() if not line.startswith("#"))
    columns = [field.name for field in fields(kind)]
    if lines.fieldnames != columns:
        raise SystemExit(f"{path} must have the columns {','.join(columns)}")

    def values(line: dict[str, str]) -> list[Any]:
        return [float(line[each.name] or "nan") if each.type is float else line[each.name] for each in fields(kind)]

    return [kind(*values(line)) for line in lines]


def write_rows(kind: type[AnyRow], rows: Iterable[AnyRow], path: Path) -> None:
    def cell(value: float | str) -> str:
        return value if isinstance(value, str) else "" if math.isnan(value) else f"{value:.5g}"

    with path.open("w", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(field.name for field in fields(kind))
        writer.writerows(map(cell, astuple(row)) for row in rows)


Item = TypeVar("Item")
Label = TypeVar("Label")


def grouped(items: Iterable[Item], label: Callable[[Item], Label]) -> dict[Label, list[Item]]:
    """In the order in which the labels first occur."""
    groups: dict[Label, list[Item]] = {}
    for item in items:
        groups.setdefault(label(item), []).append(item)
    return groups
