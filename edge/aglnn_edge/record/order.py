"""The order in which people are shown a station's channels."""

from __future__ import annotations

from typing import Sequence

from aglnn_edge.channels import CHANNELS, SATURATION, quantity_of
from aglnn_edge.detect.levels import measured_channel


def display_order(channels: Sequence[str]) -> list[int]:
    """The columns, in the order of the channel table.

    A quantity's other channels, such as `do2`, follow it. A site's own channels come last.
    """
    known = list(CHANNELS)

    def place(column: int) -> tuple[int, bool]:
        name = channels[column]
        quantity = quantity_of(measured_channel(name))
        if quantity == SATURATION:
            quantity = "do"
        rank = known.index(quantity) if quantity in known else len(known)
        return rank, name != quantity

    return sorted(range(len(channels)), key=place)
