"""The order in which people are shown a station's channels."""

from __future__ import annotations

from typing import Sequence

from aglnn_edge.channels import CHANNELS, SATURATION, quantity_of
from aglnn_edge.detect.levels import measured_channel


def display_order(channels: Sequence[str]) -> list[int]:
    """Columns in the order of the channel table. A quantity's other channels follow it; a site's own come last."""
    known = list(CHANNELS)

    def place(column: int) -> tuple[int, bool]:
        quantity = quantity_of(measured_channel(channels[column]))
        quantity = "do" if quantity == SATURATION else quantity
        return known.index(quantity) if quantity in known else len(known), channels[
            column
        ] != quantity

    return sorted(range(len(channels)), key=place)
