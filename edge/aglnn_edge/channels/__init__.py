"""What a station measures: the channels, and what a name says of one.

`tables` has the channels with their aliases and units, and `vocabulary` the other words of a name.
`words` cuts a name into words, and `meanings` says what those mean together.
"""

from __future__ import annotations

from functools import lru_cache

from aglnn_edge.channels.meanings import interpret, quantity_of, units_of
from aglnn_edge.channels.tables import (
    ALIASES,
    CHANNELS,
    DERIVED,
    MAX_CHANNELS,
    PAPER_CHANNELS,
    SATURATION,
    SENTINELS,
    SENTINELS_OUT_OF_RANGE,
    UNITS,
    Channel,
    Unit,
)
from aglnn_edge.channels.words import squash
from aglnn_edge.errors import InputError

__all__ = [
    "ALIASES",
    "CHANNELS",
    "MAX_CHANNELS",
    "PAPER_CHANNELS",
    "SATURATION",
    "SENTINELS",
    "SENTINELS_OUT_OF_RANGE",
    "UNITS",
    "Channel",
    "Unit",
    "check_channel_count",
    "describe",
    "find_unit",
    "quantity_of",
]

_KNOWN = {**CHANNELS, **DERIVED}


@lru_cache(maxsize=1024)
def describe(name: str) -> Channel:
    """A channel's label, unit and range.

    Only the table's own channels have a range. A second probe takes its quantity's label and unit.
    """
    if name in _KNOWN:
        return _KNOWN[name]
    quantity = quantity_of(name)
    if quantity is None:
        return Channel(name, name)
    known = _KNOWN[quantity]
    probe = interpret(name).probe
    if not probe and quantity != SATURATION:
        # A name such as ph_corrected would get the same label as the quantity's own channel.
        return Channel(name, name, known.unit)
    label = " ".join([known.label, *probe])
    return Channel(name, label, known.unit)


def check_channel_count(count: int, what: str = "a station", advice: str = "") -> None:
    if count > MAX_CHANNELS:
        cause = f"{count} is more than the {MAX_CHANNELS} channels that {what} may have"
        raise InputError(f"{cause}; {advice}" if advice else cause)


def find_unit(channel: str, text: str) -> Unit | None:
    """The unit that a user names for a channel. None if the channel has no units to convert."""
    units = units_of(channel)
    found = units.get(squash(text.lower()))
    if units and found is None:
        labels = ", ".join(unit.label for unit in dict.fromkeys(units.values()))
        raise InputError(f"{text!r} is not a unit of {channel}; use {labels}")
    return found
