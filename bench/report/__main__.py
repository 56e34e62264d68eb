"""Writes docs/performance.md, its charts and the README's figures from the CSV files in bench."""

import argparse
import re
import sys
from pathlib import Path
from string import Template

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from report.charts import draw_shares, draw_speedups, draw_sweep
from report.figures import figures
from report.measurements import Measurements, read_measurements

ROOT = Path(__file__).resolve().parents[2]


def pages(data: Measurements) -> dict[Path, str]:
    values = figures(data)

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
    data = read_measurements(ROOT / "bench")

    for path, text in pages(data).items():
        if not check_only:
            path.write_text(text)
        elif path.read_text() != text:
            raise SystemExit(f"{path} is out of date; run python3 bench/report")
    if not check_only:
        draw_speedups(data, ROOT / "docs/speedups.svg")
        draw_shares(data, ROOT / "docs/shares.svg")
        draw_sweep(data, ROOT / "docs/sweep.svg")


if __name__ == "__main__":
    main()
