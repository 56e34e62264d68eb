"""The cases of kron_matmul, operators and sweep. The top of each list in bench/cases gives its format."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import prod
from pathlib import Path

SUITES = ("kron_matmul", "operators", "sweep")
ELEMENT_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "f64": 8, "c64": 8, "c128": 16}


@dataclass(frozen=True)
class Problem:
    """X has an index of size ins[i] for factor i, and Y one of size outs[i]."""

    element: str
    vectors: int
    ins: tuple[int, ...]
    outs: tuple[int, ...]
    flags: frozenset[str]

    @property
    def vectors_are_inner(self) -> bool:
        """Otherwise each vector is contiguous."""
        return "left" in self.flags and self.vectors > 1

    @property
    def beta(self) -> float:
        return 0.5 if "beta" in self.flags else 0

    @property
    def x_elements(self) -> int:
        return self.vectors * prod(self.ins)

    @property
    def y_elements(self) -> int:
        return self.vectors * prod(self.outs)

    @property
    def megabytes(self) -> float:
        """Of the larger of X and Y."""
        return max(self.x_elements, self.y_elements) * ELEMENT_BYTES[self.element] / 1e6

    def cheapest_order(self) -> list[int]:
        """The factors that shrink the data come first, and of equals the last."""
        return sorted(range(len(self.ins)), key=lambda i: (1 / self.ins[i] - 1 / self.outs[i], -i))


def parse_problem(suite: str, case: str) -> Problem:
    element, vectors, *words = case.split()
    flags = frozenset(word for word in words if word[0].islower())
    shapes = [word.lstrip("ID").split("x") for word in words if word not in flags]
    rows, columns = (tuple(int(shape[side]) for shape in shapes) for side in (0, -1))
    ins, outs = (columns, rows) if "left" in flags or suite == "operators" else (rows, columns)
    return Problem(element, int(vectors), ins, outs, flags)


def read_cases(path: Path) -> Iterator[tuple[str, str]]:
    """Each case, after its group."""
    group = "ungrouped"
    for line in path.read_text().splitlines():
        if line.startswith("# group "):
            group = line.removeprefix("# group ").partition(":")[0]
        elif line and not line.startswith("#"):
            yield group, line
