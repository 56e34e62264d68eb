"""The charts, as SVG files that are the same on every run."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from case_lists import parse_problem
from report.measurements import Measurements, mean_shares
from report.names import HEADLINE_GROUPS, title
from results import Result

OURS = "#1f6fb2"
BASELINE = "#a6a6a6"
HEADLINE_STYLES = ((OURS, "o"), ("#e69f00", "s"), ("#009e73", "^"), ("#d55e00", "D"), ("#9a5fb4", "v"))


def save(figure: Figure, path: Path) -> None:
    with rc_context({"svg.hashsalt": "kronkit", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.set_axisbelow(True)
    axes.grid(color="#e8e8e8")


def draw_speedups(data: Measurements, path: Path) -> None:
    figure = Figure(figsize=(9, 4.6), layout="constrained")
    over_cublas = figure.add_subplot(1, 2, 1, title="Over cuBLAS", ylabel=f"Speed-up, {data.gpu}")
    over_best = figure.add_subplot(1, 2, 2, title="Over the best rival", sharex=over_cublas, sharey=over_cublas)

    def sizes(results: list[Result]) -> list[float]:
        return [parse_problem(each.suite, each.case).megabytes for each in results]

    def scatter(results: list[Result], name: str, colour: str, marker: str) -> None:
        for axes, speedups in (
            (over_cublas, [each.speedup for each in results]),
            (over_best, [data.speedup_over_best(each) for each in results]),
        ):
            axes.plot(sizes(results), speedups, marker, color=colour, markersize=4, alpha=0.8, label=name)

    others = [each for each in data.select("kron_matmul") if each.group not in HEADLINE_GROUPS]
    scatter(others + data.select("operators"), "Other shapes and operators", BASELINE, ".")
    for group, style in zip(HEADLINE_GROUPS, HEADLINE_STYLES, strict=True):
        if results := data.select("kron_matmul", group):
            scatter(results, title("kron_matmul", group), *style)

    for axes in (over_cublas, over_best):
        axes.set(xscale="log", yscale="log", xlabel="MB of X or Y, whichever is larger")
        axes.axhline(1, color="black", linewidth=0.8)
        tidy(axes)
    over_cublas.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    for axis in (over_cublas.xaxis, over_cublas.yaxis):
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())
    figure.legend(
        *over_cublas.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False, fontsize=9
    )
    save(figure, path)


def draw_shares(data: Measurements, path: Path) -> None:
    jobs = {title(*group): results for group, results in data.groups.items()}
    figure = Figure(figsize=(8, 0.36 * len(jobs) + 1), layout="constrained")
    axes = figure.subplots()
    means = [mean_shares(results) for results in jobs.values()]
    for side, (name, colour) in enumerate((("kronkit", OURS), ("the toolkit's best", BASELINE))):
        rows = [row + 0.4 * side - 0.2 for row in range(len(jobs))]
        bars = axes.barh(rows, [mean[side] for mean in means], height=0.4, color=colour, label=name)
        axes.bar_label(bars, fmt="{:.0%}", padding=2, fontsize=8)
    axes.set_yticks(range(len(jobs)), list(jobs))
    axes.set(ylim=(len(jobs) - 0.5, -0.5), xlabel=f"Share of the floor, {data.gpu}")
    axes.margins(x=0.08)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    tidy(axes)
    save(figure, path)


def draw_sweep(data: Measurements, path: Path) -> None:
    figure = Figure(figsize=(8, 5.5), layout="constrained")
    for number, (group, name) in enumerate((("f32", "float"), ("f64", "double")), start=1):
        axes = figure.add_subplot(2, 1, number)
        sweep = data.select("sweep", group)
        sizes = [parse_problem(each.suite, each.case).ins[0] for each in sweep]
        axes.plot(sizes, [each.share for each in sweep], color=OURS, label="kronkit")
        axes.plot(sizes, [each.baseline_share for each in sweep], color=BASELINE, label="cuBLAS")
        axes.set(title=name, xlim=(0, max(sizes)), xlabel="Size of the factors", ylabel="Share of the floor")
        axes.set_ylim(bottom=0)
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.legend(loc="upper left", frameon=False)
        tidy(axes)
    save(figure, path)
