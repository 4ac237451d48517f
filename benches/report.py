"""Turns the benchmarks' rounds into ratios: a Markdown table, and a chart beside the rounds.

Each line of each `.jsonl` file in the folder is one comparison: its `case`, what it is `beside`,
and the pairs per second in each round for `ours` and `theirs`.
"""

import json
import math
import statistics
import sys
from dataclasses import dataclass
from html import escape
from pathlib import Path

TIMES = "\N{MULTIPLICATION SIGN}"


@dataclass
class Comparison:
    case: str
    beside: str
    ours: list[float]
    theirs: list[float]

    @property
    def quartiles(self) -> list[float]:
        """Of the ratio within each round, so that the machine's drift cancels out."""
        ratios = [ours / theirs for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        return statistics.quantiles(ratios, n=4, method="inclusive")


def table(comparisons: list[Comparison]) -> str:
    rows = ["| Case | Beside | Ratio | Middle half | Our pairs/s |", "|---|---|--:|--:|--:|"]
    for each in comparisons:
        low, median, high = each.quartiles
        figures = f"{median:.2f}{TIMES} | {low:.2f} to {high:.2f}"
        rate = statistics.median(each.ours)
        rows.append(f"| {each.case} | {each.beside} | {figures} | {rate:,.0f} |")
    return "\n".join(rows)


def chart(comparisons: list[Comparison]) -> str:
    """Bars on a logarithmic scale, leftwards from parity where tslock is slower."""

    def x(ratio: float) -> float:
        return round(600 + 70 * math.log2(ratio), 1)

    bottom = 30 + 24 * len(comparisons)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 920 {bottom + 24}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        '<text x="8" y="18" font-weight="bold">'
        "Lock plus unlock: tslock's rate over the other's</text>",
    ]
    for ratio in (0.25, 0.5, 1, 2, 4, 8, 16):
        colour = "black" if ratio == 1 else "gainsboro"
        parts += [
            f'<path d="M{x(ratio)} 28V{bottom}" stroke="{colour}"/>',
            f'<text x="{x(ratio)}" y="{bottom + 16}" text-anchor="middle">{ratio}{TIMES}</text>',
        ]
    for row, each in enumerate(comparisons):
        (low, median, high), y = each.quartiles, 42 + 24 * row
        colour = "steelblue" if median >= 1 else "darkorange"
        parts += [
            f'<text x="8" y="{y + 4}">{escape(each.case)}'
            f' <tspan fill="dimgray">beside {escape(each.beside)}</tspan></text>',
            f'<path d="M{x(1)} {y}H{x(median)}" stroke="{colour}" stroke-width="14"/>',
            f'<path d="M{x(low)} {y}H{x(high)}" stroke="black"/>',
            f'<text x="{x(max(high, 1)) + 6}" y="{y + 4}">{median:.2f}{TIMES}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    folder = Path(sys.argv[1])
    lines = [line for path in folder.glob("*.jsonl") for line in path.read_text().splitlines()]
    comparisons = [Comparison(**json.loads(line)) for line in lines]
    comparisons.sort(key=lambda each: (each.case, each.beside))
    (folder / "performance.svg").write_text(chart(comparisons), encoding="utf-8")
    print(table(comparisons))


if __name__ == "__main__":
    main()
