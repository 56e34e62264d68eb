"""The tables and numbers that the templates name."""

from collections.abc import Iterable
from statistics import geometric_mean

from case_lists import parse_problem
from report.measurements import Measurements, mean_shares, mean_speedup
from report.names import HEADLINE_GROUPS, label, title
from results import Result

WEAKEST_GROUPS = 4  # How many the README names.


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join("| " + " | ".join(cells) + " |" for cells in [header, ["---"] * len(header), *rows])


def headline_table(data: Measurements) -> str:
    def row(group: str, results: list[Result]) -> list[str]:
        over_best = [data.speedup_over_best(each) for each in results]
        return [
            title("kron_matmul", group),
            f"{mean_speedup(results):.2f}",
            f"{geometric_mean(over_best):.2f}",
            f"{min(over_best):.2f} to {max(over_best):.2f}",
            f"{len(data.losses(results))} of {len(results)}",
        ]

    return table(
        ["Shapes", "Over cuBLAS", "Over the best rival", "Its range", "Cases lost"],
        (row(group, results) for group in HEADLINE_GROUPS if (results := data.select("kron_matmul", group))),
    )


def weakest_groups(data: Measurements) -> str:
    """A list of the groups that hold the worst losses."""
    lines: dict[tuple[str, str], str] = {}
    for worst in data.losses(data.cases):
        group = worst.suite, worst.group
        results = data.select(*group)
        lines.setdefault(
            group,
            f"- {title(*group)}: {len(data.losses(results))} of {len(results)}. "
            f"{label(worst)} runs at {data.speedup_over_best(worst):.2f} times the rival's speed.",
        )
    return "\n".join(list(lines.values())[:WEAKEST_GROUPS])


def group_table(data: Measurements) -> str:
    return table(
        ["Cases", "Group", "Share of the floor", "The baseline's share", "Speed-up", "Least speed-up"],
        (
            [
                title(*group),
                f"`{'/'.join(group)}`",
                *(f"{share:.0%}" for share in mean_shares(results)),
                f"{mean_speedup(results):.2f}",
                f"{min(each.speedup for each in results):.2f}",
            ]
            for group, results in data.groups.items()
        ),
    )


def peer_table(data: Measurements) -> str:
    def cell(peer: str, results: list[Result]) -> str:
        speedups = [row.ms / each.ms for each in results if (row := data.peers[peer].get(each.key))]
        if not speedups:
            return "Not run"
        part = f" ({len(speedups)} of {len(results)} cases)" if len(speedups) < len(results) else ""
        return f"{geometric_mean(speedups):.2f}{part}"

    versions = {peer: " and ".join(sorted({row.version for row in rows.values()})) for peer, rows in data.peers.items()}
    return table(
        ["Group", "cuBLAS", *(f"{peer} {version}" for peer, version in versions.items()), "The best rival"],
        (
            [
                group,
                f"{mean_speedup(results):.2f}",
                *(cell(peer, results) for peer in data.peers),
                f"{geometric_mean(map(data.speedup_over_best, results)):.2f}",
            ]
            for (_, group), results in data.groups.items()
            if any(map(data.peer_times, results))
        ),
    )


def loss_table(data: Measurements) -> str:
    rows = [
        [f"`{each.suite}/{each.group}`", label(each), data.best_rival(each)[0], f"{data.speedup_over_best(each):.2f}"]
        for each in data.losses(data.cases)
    ]
    return table(["Group", "Case", "Best rival", "Speed-up over it"], rows) if rows else "It loses no case."


def case_table(data: Measurements, suite: str) -> str:
    results = data.select(suite)
    peers = [peer for peer, rows in data.peers.items() if any(each.key in rows for each in results)]

    def row(result: Result) -> list[str]:
        times = data.peer_times(result)
        ours = [result.group, label(result), f"{result.ms:.4g}", f"{result.share:.0%}", f"{result.speedup:.2f}"]
        return ours + [f"{times[peer] / result.ms:.2f}" if peer in times else "" for peer in peers]

    header = ["Group", "Case", "ms", "Share of the floor", "Speed-up", *(f"Over {peer}" for peer in peers)]
    return table(header, map(row, results))


def sweep_table(data: Measurements) -> str:
    def row(group: str) -> list[str]:
        sweep = data.select("sweep", group)
        lost = sorted(parse_problem(each.suite, each.case).ins[0] for each in data.losses(sweep))
        return [group, *(f"{share:.0%}" for share in mean_shares(sweep)), ", ".join(map(str, lost)) or "None"]

    return table(["Type", "kronkit's share", "cuBLAS's share", "Sizes that cuBLAS wins"], map(row, ("f32", "f64")))


def growth_table(data: Measurements) -> str:
    rows = data.select("sweep", "rows")
    return table(
        ["Case", "ms", "With ten times the rows", "Ratio"],
        (
            [label(few), f"{few.ms:.4g}", f"{many.ms:.4g}", f"{many.ms / few.ms:.1f}"]
            for few, many in zip(rows[::2], rows[1::2], strict=True)
        ),
    )


def figures(data: Measurements) -> dict[str, str]:
    return {suite: case_table(data, suite) for suite, _ in data.groups} | {
        "gpu": data.gpu,
        "peer_names": ", ".join(data.peers),
        "cases": str(len(data.cases)),
        "lost": str(len(data.losses(data.cases))),
        "chain_speedup": f"{mean_speedup(data.select('chain_reduce', 'headline')):.1f}",
        "headlines": headline_table(data),
        "weakest_groups": weakest_groups(data),
        "groups": group_table(data),
        "peers": peer_table(data),
        "losses": loss_table(data),
        "sweep": sweep_table(data),
        "growth": growth_table(data),
    }
