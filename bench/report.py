#!/usr/bin/env python3
"""Prints the results that compare.py saved as Markdown, and draws their chart."""

import argparse
from pathlib import Path

from peers.chart import Chart
from peers.results import Comparison
from peers.table import markdown


def main() -> None:
    """Reads the results, and writes what was asked for."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="compare.py's JSON file")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="where to write the chart")
    parser.add_argument("--groups", nargs="+", default=[], help="the chart's tables; default: all")
    args = parser.parse_args()

    try:
        comparison = Comparison.load(args.results)
        if args.chart:
            args.chart.write_text(Chart(comparison, args.groups).svg(), encoding="utf-8")
    except (OSError, ValueError) as error:
        parser.exit(1, f"{error}\n")
    print("\n".join(markdown(comparison)))


if __name__ == "__main__":
    main()
