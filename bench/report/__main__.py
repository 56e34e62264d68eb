"""Writes docs/performance.md, its charts and the README's figures from bench/results.csv."""

import argparse
import re
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path
from string import Template

from charts import draw_shares, draw_sweep
from results import Result, mean_shares, read_results, select

ROOT = Path(__file__).resolve().parents[2]

# What the summary shows: a suite, and one of its groups or all of them.
JOBS = {
    "kron_matmul, large": ("kron_matmul", "large"),
    "kron_matmul, left side, beta or padding": ("kron_matmul", "forms"),
    "kron_matmul, odd and rectangular": ("kron_matmul", "odd"),
    "kron_matmul, complex and 16-bit": ("kron_matmul", "types"),
    "kron_matmul, two big factors": ("kron_matmul", "gemm"),
    "kron_matmul, small calls": ("kron_matmul", "small"),
    "One-qubit gates": ("operators", "gates"),
    "Sums, batches and grids": ("operators", "mixed"),
    "kron": ("kron", None),
    "multiply": ("multiply", None),
    "diag_embed": ("diag_embed", None),
    "chain_reduce": ("chain_reduce", None),
    "chain_prefix": ("chain_scan", None),
}

LOSS = 0.98  # A smaller difference is noise.
CLIFF = 0.7


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows])


def case_table(results: list[Result]) -> str:
    return table(
        ["Group", "Case", "ms", "Share of the floor", "Speed-up"],
        ([r.group, f"`{r.label}`", f"{r.ms:.4g}", f"{r.share:.0%}", f"{r.speedup:.2f}"] for r in results),
    )


def losses(results: list[Result]) -> list[Result]:
    return sorted((each for each in results if each.speedup < LOSS), key=lambda each: each.speedup)


def loss_table(results: list[Result]) -> str:
    rows = [[each.suite, f"`{each.label}`", f"{each.speedup:.2f}"] for each in losses(results)]
    return table(["Suite", "Case", "Speed-up"], rows) if rows else "It loses no case."


def sweep_row(results: list[Result], group: str) -> list[str]:
    sweep = select(results, "sweep", group)
    steps = [sorted(pair, key=lambda each: each.share) for pair in pairwise(sweep)]
    low, high = min(steps, key=lambda step: step[0].share / step[1].share)
    cliffs = sorted({low.factor_size for low, high in steps if low.share < CLIFF * high.share})
    return [
        group,
        *(f"{share:.0%}" for share in mean_shares(sweep)),
        f"{low.share / high.share:.2f}, size {low.factor_size} against {high.factor_size}",
        ", ".join(map(str, cliffs)) or "None",
        ", ".join(str(size) for size in sorted(each.factor_size for each in losses(sweep))) or "None",
    ]


def growth_table(results: list[Result]) -> str:
    rows = select(results, "sweep", "rows")
    return table(
        ["Case", "ms", "With ten times the rows", "Ratio"],
        (
            [f"`{few.label}`", f"{few.ms:.4g}", f"{many.ms:.4g}", f"{many.ms / few.ms:.1f}"]
            for few, many in zip(rows[::2], rows[1::2], strict=True)
        ),
    )


def figures(results: list[Result]) -> dict[str, str]:
    """The values that the templates name."""
    cases = [each for each in results if each.suite != "sweep"]
    lost = losses(cases)
    values = {
        "gpu": results[0].gpu,
        "cases": str(len(cases)),
        "lost": str(len(lost)),
        "worst_speedup": f"{min(each.speedup for each in cases):.2f}",
        "losses": loss_table(cases),
        "growth": growth_table(results),
        "sweep": table(
            ["Type", "kronkit", "cuBLAS", "Steepest step", f"Under {CLIFF} of a neighbour", "Slower than cuBLAS"],
            (sweep_row(results, group) for group in ("f32", "f64")),
        ),
    }
    for suite, group in {(each.suite, each.group) for each in cases}:
        ours, baseline = mean_shares(select(cases, suite, group))
        values[suite] = case_table(select(cases, suite))
        values[f"{suite}_{group}"] = f"{ours:.0%}"
        values[f"{suite}_{group}_baseline"] = f"{baseline:.0%}"
        values[f"{suite}_{group}_speedup"] = f"{ours / baseline:.1f}"
    return values


def pages(results: list[Result]) -> dict[Path, str]:
    values = figures(results)

    def fill(template: str) -> str:
        return Template((Path(__file__).parent / template).read_text()).substitute(values)

    readme = ROOT / "README.md"
    return {
        ROOT / "docs/performance.md": fill("performance.md.in"),
        readme: re.sub(r"(?s)## Speed\n.*?\n(?=## )", lambda _: fill("headlines.md.in") + "\n", readme.read_text()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/report", description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    check_only = parser.parse_args().check
    results = read_results(ROOT / "bench/results.csv")

    for path, text in pages(results).items():
        if not check_only:
            path.write_text(text)
        elif path.read_text() != text:
            raise SystemExit(f"{path} is out of date; run python3 bench/report")
    if not check_only:
        jobs = {name: select(results, *which) for name, which in JOBS.items()}
        draw_shares(jobs, results[0].gpu, ROOT / "docs/shares.svg")
        draw_sweep(results, ROOT / "docs/sweep.svg")


if __name__ == "__main__":
    main()
