"""Fits the weights of kron_matmul's cost model to plans that bench_kron_matmul has timed with --plans."""

import argparse
import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import least_squares

Floats = NDArray[np.float64]
Integers = NDArray[np.intp]

TERMS = ("start", "latency", "exposed", "beta", "dram", "l2", "math", "access")
PASS = re.compile(r"(\w+) \((\w+)\): .*; work ([\d ]+)")

# Only the order of one case's plans counts, so most of an error that they share is forgiven.
FORGIVEN = 0.8
# Keeps a weight near 1 if the measurements say little about it.
PRIOR = 0.1


@dataclass
class Measurements:
    kernels: list[tuple[str, str]]
    groups: list[str]  # For each case.
    case: Integers  # For each plan.
    microseconds: Floats
    plan: Integers  # For each pass.
    kernel: Integers
    work: Floats


def read(paths: list[Path]) -> Measurements:
    cases: dict[tuple[str, str], int] = {}
    kernels: dict[tuple[str, str], int] = {}
    plans: list[tuple[int, float]] = []
    passes: list[list[int]] = []
    for line in (line for path in paths for line in path.read_text().splitlines()):
        group, case, milliseconds, *texts = line.split("|")
        for found in filter(None, map(PASS.fullmatch, texts)):
            kernel = kernels.setdefault((found[1], found[2]), len(kernels))
            passes.append([len(plans), kernel, *map(int, found[3].split())])
        plans.append((cases.setdefault((group, case), len(cases)), 1000 * float(milliseconds)))
    table = np.array(passes)
    return Measurements(
        kernels=list(kernels),
        groups=[group for group, _ in cases],
        case=np.array([case for case, _ in plans]),
        microseconds=np.array([time for _, time in plans]),
        plan=table[:, 0],
        kernel=table[:, 1],
        work=table[:, 2:].astype(np.float64),
    )


def clocks(data: Measurements, weights: Floats) -> Floats:
    """Of each plan, as clocks_of in tuning.hpp gives them."""
    start, latency, exposed, beta, dram, l2, math, access = (data.work * weights[data.kernel]).T
    each = start + latency + exposed + beta + np.cbrt(dram**3 + l2**3 + (math + access) ** 3)
    return np.bincount(data.plan, each).astype(np.float64)


def fit(data: Measurements, megahertz: float) -> Floats:
    """The last unknown is what a call costs besides its passes."""
    fastest = np.full(len(data.groups), np.inf)
    np.minimum.at(fastest, data.case, data.microseconds)
    importance = fastest[data.case] / data.microseconds

    def weights_of(unknowns: Floats) -> Floats:
        return np.exp(unknowns[:-1]).reshape(-1, len(TERMS))

    def residuals(unknowns: Floats) -> Floats:
        predicted = clocks(data, weights_of(unknowns)) / megahertz + np.exp(unknowns[-1])
        errors = np.log(predicted / data.microseconds)
        shared = np.bincount(data.case, importance * errors) / np.bincount(data.case, importance)
        return np.concatenate([importance * (errors - FORGIVEN * shared[data.case]), PRIOR * unknowns])

    guess = np.zeros(len(data.kernels) * len(TERMS) + 1)
    return weights_of(least_squares(residuals, guess, loss="soft_l1", f_scale=0.05).x)


def print_losses(data: Measurements, weights: Floats) -> None:
    """How much slower than the fastest measured plan the one is that these weights would choose."""
    prices = clocks(data, weights)
    losses = defaultdict(list)
    for case, group in enumerate(data.groups):
        times = data.microseconds[data.case == case]
        losses[group].append(times[prices[data.case == case].argmin()] / times.min())
    for group, ratios in losses.items():
        print(
            f"{group:12} loses {np.exp(np.log(ratios).mean()) - 1:5.1%} on average, and at worst {max(ratios) - 1:.0%}"
        )


def header(name: str, data: Measurements, weights: Floats) -> str:
    rows = sorted(
        f'    {{"{kernel}", tile::atom_kind::{atom}, {{{", ".join(f"{weight:.2f}" for weight in row)}}}}},\n'
        for (kernel, atom), row in zip(data.kernels, weights, strict=True)
    )
    return (
        "// Written by bench/fit.py.\n#pragma once\n\n#include <kronkit/detail/kron_matmul/tuning/tuning.hpp>\n\n"
        f"namespace kronkit::detail::kron_matmul {{\n\n// {', '.join(TERMS)}\n"
        f"inline constexpr kernel_weights {name}[] = {{\n{''.join(rows)}}};\n\n"
        "}  // namespace kronkit::detail::kron_matmul\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plans", type=Path, nargs="+")
    parser.add_argument("--output", type=Path, required=True, help="the header, which names the weights")
    parser.add_argument("--megahertz", type=float, default=1755, help="as in the card's tuning")
    arguments = parser.parse_args()
    data = read(arguments.plans)
    weights = fit(data, arguments.megahertz)
    print_losses(data, weights)
    arguments.output.write_text(header(arguments.output.stem, data, weights))


if __name__ == "__main__":
    main()
