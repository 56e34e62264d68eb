"""PyTorch as a peer: one mm or bmm for each factor, on views and buffers that are made before the clock starts."""
# mypy: disable-error-code="import-not-found"

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import pairwise
from math import prod

import torch

from case_lists import Problem
from peer_trial import Call, Operands

# Each is tried as the largest size to which neighbouring factors are multiplied out.
MERGE_LIMITS = (1, 24, 64, 160, 512)

# From the flat data to the two operands of a product, which may be batched.
Step = Callable[[torch.Tensor], tuple[torch.Tensor, torch.Tensor]]


def merge_bounds(problem: Problem, limit: int) -> tuple[int, ...]:
    """Where the runs of factors begin and end: as few runs as the limit allows, with the least sum of sizes."""
    count = len(problem.ins)

    @cache
    def best(start: int) -> tuple[int, int, tuple[int, ...]]:
        choices = []
        for end in range(start + 1, count + 1):
            size = max(prod(problem.ins[start:end]), prod(problem.outs[start:end]))
            if size <= limit or end == start + 1:
                runs, total, bounds = best(end)
                choices.append((runs + 1, total + size, (start, *bounds)))
        return min(choices, default=(0, 0, (count,)))

    return best(0)[2]


def merged(operands: Operands, bounds: tuple[int, ...]) -> Operands:
    factors = [reduce(torch.kron, operands.factors[start:end]) for start, end in pairwise(bounds)]
    ins, outs = zip(*(factor.shape for factor in factors), strict=True)
    return replace(operands, problem=replace(operands.problem, ins=ins, outs=outs), factors=factors)


def in_position(factor: torch.Tensor, inner: int) -> Step:
    """From (outer, in, inner) to (outer, out, inner)."""
    if inner == 1:
        return lambda data: (data.view(-1, len(factor)), factor)
    return lambda data: (factor.T, data.view(-1, len(factor), inner))


def last_to_front(factor: torch.Tensor, batch: int) -> Step:
    """From (batch, rest, in) to (batch, out, rest)."""
    return lambda data: (factor.T, data.view(batch, -1, len(factor)).mT)


def first_to_back(factor: torch.Tensor, batch: int) -> Step:
    """From (batch, in, rest) to (batch, rest, out)."""
    return lambda data: (data.view(batch, len(factor), -1).mT, factor)


def layouts(operands: Operands) -> Iterator[tuple[str, list[Step], bool]]:
    """A name, the steps, and whether they leave Y transposed. Only that last kind costs a copy."""
    problem, factors = operands.problem, operands.factors
    sizes = [*problem.ins, problem.vectors if problem.vectors_are_inner else 1]
    steps = []
    for i in problem.cheapest_order():
        steps.append(in_position(factors[i], prod(sizes[i + 1 :])))
        sizes[i] = problem.outs[i]
    yield "in position", steps, False

    if problem.vectors_are_inner:
        yield "rotating all", [first_to_back(factor, 1) for factor in factors], True
        return
    yield "rotating right", [last_to_front(factor, problem.vectors) for factor in reversed(factors)], False
    yield "rotating left", [first_to_back(factor, problem.vectors) for factor in factors], False
    if problem.vectors > 1:
        yield "rotating all", [last_to_front(factor, 1) for factor in reversed(factors)], True


def bind(a: torch.Tensor, b: torch.Tensor, space: torch.Tensor, beta: float) -> tuple[Call, torch.Tensor]:
    """The call that puts a b, plus beta times what was there, at the start of `space`; and that part of it."""
    batch = max(prod(a.shape[:-2]), prod(b.shape[:-2]))
    result = space[: batch * a.shape[-2] * b.shape[-1]]
    # The factor gets a batch stride of 0, which cuBLAS takes as it is.
    a, b, c = a.expand(batch, -1, -1), b.expand(batch, -1, -1), result.view(batch, a.shape[-2], b.shape[-1])
    if batch == 1:
        call = partial(c[0].addmm_, a[0], b[0], beta=beta) if beta else partial(torch.mm, a[0], b[0], out=c[0])
    else:
        call = partial(c.baddbmm_, a, b, beta=beta) if beta else partial(torch.bmm, a, b, out=c)
    return call, result


def chain(operands: Operands, steps: list[Step], transposes: bool, buffers: torch.Tensor, y: torch.Tensor) -> Call:
    problem = operands.problem
    calls = []
    data = operands.x
    for i, step in enumerate(steps):
        space, beta = (y, problem.beta) if i + 1 == len(steps) and not transposes else (buffers[i % 2], 0)
        call, data = bind(*step(data), space, beta)
        calls.append(call)
    if transposes:
        source = (data.view(problem.vectors, -1) if problem.vectors_are_inner else data.view(-1, problem.vectors)).T
        target = y.view(source.shape)
        if problem.beta:
            calls.append(partial(torch.add, source, target, alpha=problem.beta, out=target))
        else:
            calls.append(partial(target.copy_, source))

    def run() -> torch.Tensor:
        for call in calls:
            call()
        return y

    return run


class PyTorch:
    name = "PyTorch"
    version = str(torch.__version__)

    def __init__(self) -> None:
        torch.set_float32_matmul_precision("highest")

    def arrangements(self, operands: Operands) -> dict[str, Call]:
        problem = operands.problem
        longest = problem.vectors * prod(map(max, problem.ins, problem.outs))
        # Rounded up, since cuBLAS is slower on a second buffer that is not aligned.
        buffers = operands.x.new_empty(2, -(-longest // 256) * 256)
        y = operands.x.new_zeros(problem.y_elements)
        calls = {}
        for bounds in dict.fromkeys(merge_bounds(problem, limit) for limit in MERGE_LIMITS):
            fewer = merged(operands, bounds)
            runs = "+".join(str(end - start) for start, end in pairwise(bounds))
            for name, steps, transposes in layouts(fewer):
                calls[f"{name} {runs}"] = chain(fewer, steps, transposes, buffers, y)
        return calls

    def wait(self, y: torch.Tensor) -> None:
        if y.is_cuda:
            torch.cuda.synchronize()

    def fresh_result(self, call: Call, operands: Operands) -> torch.Tensor:
        y = call()
        if operands.problem.beta:
            y.copy_(operands.old_y)
        else:
            y.fill_(torch.nan)
        return call()
