"""One line of the benchmark's report."""

from collections.abc import Sequence
from typing import NamedTuple

SCALES = (1, 10)
"""The usual size, and ten times it."""


class Figure(NamedTuple):
    work: str
    ours: str
    beside: str = ""
    target: str = ""
    is_met: bool | None = None

    def __str__(self) -> str:
        verdict = {True: "met", False: "**missed**", None: ""}[self.is_met]
        return f"| {self.work} | {self.ours} | {self.beside} | {': '.join(filter(None, [self.target, verdict]))} |"


def faster(work: str, ours: float, peer: str, theirs: float, times: float) -> Figure:
    """Of two rates."""
    return Figure(
        work,
        f"{ours:,.0f}/s",
        f"{peer}: {theirs:,.0f}/s",
        f"{ours / theirs:.2f}x, of {times:.2g}",
        ours >= times * theirs,
    )


def within(work: str, ours: float, limit: float, unit: str) -> Figure:
    return Figure(work, f"{ours:,.1f} {unit}", "", f"under {limit:g}", ours < limit)


def costs(work: str, ours: float, other: str, theirs: float, most: float, unit: str) -> Figure:
    return Figure(
        work,
        f"{ours:,.1f} {unit}",
        f"{other}: {theirs:,.1f}",
        f"{ours / theirs:.2f}x, at most {most:g}",
        ours <= most * theirs,
    )


def p99(values: Sequence[float]) -> float:
    return sorted(values)[len(values) * 99 // 100]
