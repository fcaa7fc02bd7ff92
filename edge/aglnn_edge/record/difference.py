"""Two values of a channel and the difference between them, rounded so that the three agree."""

from __future__ import annotations

from typing import NamedTuple

from aglnn_edge.wording.figures import figure


class Difference(NamedTuple):
    before: str
    after: str
    sign: str  # "+", "-", or empty if they are the same
    size: str


def difference(channel: str, before: float, after: float) -> Difference:
    shown_before = figure(channel, before, after - before)
    shown_after = figure(channel, after, after - before)
    change = float(shown_after) - float(shown_before)
    if change == 0:
        return Difference(shown_before, shown_after, "", "0")
    return Difference(shown_before, shown_after, "+" if change > 0 else "-", f"{abs(change):g}")
