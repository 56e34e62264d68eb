"""How a peer is tried on one case: the operands, the timing and the check. PyTorch holds the data for every peer."""
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from dataclasses import dataclass
from math import prod, sqrt
from statistics import median
from time import perf_counter
from typing import Any, Protocol

import torch

from case_lists import Problem

DTYPES = {
    "f16": "float16",
    "bf16": "bfloat16",
    "f32": "float32",
    "f64": "float64",
    "c64": "complex64",
    "c128": "complex128",
}
FLAGS = {"left", "beta"}

# A batch is long enough to hide the one wait at its end.
BATCH_MS = 4
BATCHES = 3
FINALISTS = 2

Call = Callable[[], Any]


@dataclass(frozen=True)
class Operands:
    problem: Problem
    factors: list[torch.Tensor]  # (in, out)
    x: torch.Tensor  # Flat.
    old_y: torch.Tensor  # Flat, and empty if beta is 0.


class Peer(Protocol):
    name: str
    version: str

    def arrangements(self, operands: Operands) -> dict[str, Call]:
        """The ways to compute Y, by name. A call returns Y without waiting for it."""

    def wait(self, y: Any) -> None: ...  # noqa: ANN401

    def fresh_result(self, call: Call, operands: Operands) -> torch.Tensor:
        """The flat Y of one call, untouched by the calls before it."""


def random_operands(problem: Problem, device: str) -> Operands:
    def random(count: int, scale: float = 1) -> torch.Tensor:
        return torch.empty(count, dtype=getattr(torch, DTYPES[problem.element]), device=device).uniform_(-scale, scale)

    factors = [random(p * q, sqrt(3 / p)).view(p, q) for p, q in zip(problem.ins, problem.outs, strict=True)]
    return Operands(problem, factors, random(problem.x_elements), random(problem.y_elements if problem.beta else 0))


def check(y: torch.Tensor, operands: Operands) -> None:
    """Compares three of the vectors with a reference in double precision, closely enough to notice TF32."""
    problem = operands.problem
    wide = torch.complex128 if y.is_complex() else torch.float64
    stored = torch.finfo(y.dtype).eps
    accumulated = min(stored, torch.finfo(torch.float32).eps)
    tolerance = stored * (len(problem.ins) + 2) + 4 * accumulated * sqrt(sum(problem.ins))

    def vector(data: torch.Tensor, i: int) -> torch.Tensor:
        rows = data.view(-1, problem.vectors).T if problem.vectors_are_inner else data.view(problem.vectors, -1)
        return rows[i].to(wide)

    for i in {0, problem.vectors // 2, problem.vectors - 1}:
        expected = vector(operands.x, i).reshape(problem.ins)
        for factor in operands.factors:
            expected = torch.tensordot(expected, factor.to(wide), dims=([0], [0]))
        expected = expected.reshape(prod(problem.outs))
        if problem.beta:
            expected = expected + problem.beta * vector(operands.old_y, i)
        error = float((vector(y, i) - expected).abs().max() / expected.abs().max())
        if not error <= tolerance:
            raise ArithmeticError(f"wrong result: a relative error of {error:.2g}, where {tolerance:.2g} is allowed")


def batch_ms(peer: Peer, call: Call, calls: int) -> float:
    """The time for each of some calls that are queued back to back. It is the host's clock, as JAX hides its stream."""
    start = perf_counter()
    for _ in range(calls - 1):
        call()
    peer.wait(call())
    return 1000 * (perf_counter() - start) / calls


def rough_ms(peer: Peer, call: Call) -> float:
    peer.wait(call())
    alone = batch_ms(peer, call, 1)
    return min(alone, batch_ms(peer, call, 8)) if alone < BATCH_MS / 16 else alone


def best_arrangement(peer: Peer, operands: Operands) -> tuple[float, str]:
    """Its median time and its name. Its result is checked."""
    calls = peer.arrangements(operands)
    finalists = sorted((rough_ms(peer, call), name) for name, call in calls.items())[:FINALISTS]
    ms, name = min(
        (median(batch_ms(peer, calls[name], max(1, round(BATCH_MS / rough))) for _ in range(BATCHES)), name)
        for rough, name in finalists
    )
    check(peer.fresh_result(calls[name], operands), operands)
    return ms, name
