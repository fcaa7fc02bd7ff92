"""Channels and their values as a person reads them, in each channel's own unit."""

from __future__ import annotations

import math
from typing import Sequence

from aglnn_edge.channels import describe, quantity_of

# The quantities that can be under zero. None stands for a channel of no known quantity.
SIGNED = ("temperature", "orp", "level", None)
SIGNIFICANT_DIGITS = 3
MAX_DECIMALS = 4
EXPONENT_FROM = 1e9  # a number this large is written as 1e+09


def number(value: float, beside: float = 0.0, resolution: float = 0.0001) -> str:
    """Write a value to three significant digits, but no finer than the resolution.

    It gets more digits if those are needed to show a difference of `beside`.
    """
    if not math.isfinite(value) or abs(value) >= EXPONENT_FROM:
        return f"{value:g}"
    decimals = 0
    if value:
        decimals = min(_decimals(value) + SIGNIFICANT_DIGITS - 1, _decimals(resolution))
    if beside:
        decimals = max(decimals, min(_decimals(beside), MAX_DECIMALS))
    decimals = max(decimals, 0)
    rounded = round(value, decimals) + 0.0  # the sum turns -0.0 into 0.0
    text = f"{rounded:.{decimals}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _decimals(value: float) -> int:
    """How many decimals it takes to show the first digit."""
    return -math.floor(math.log10(abs(value)))


def figure(channel: str, value: float, beside: float = 0.0) -> str:
    """A reading, rounded to what its sensor can tell."""
    quantity = quantity_of(channel)
    if quantity is None:
        return number(value, beside)
    sensor = describe(quantity)
    # A sound probe may read a little under zero. A value far under it is a fault, and is shown.
    if quantity not in SIGNED and value > sensor.low - 1:
        value = max(value, 0.0)
    return number(value, beside, sensor.resolution)


def amount(channel: str, value: float, beside: float = 0.0) -> str:
    """A reading with its unit."""
    return f"{figure(channel, value, beside)} {describe(channel).unit}".rstrip()


def listing(parts: Sequence[str]) -> str:
    """Join as "a, b and c"."""
    all_but_last = ", ".join(parts[:-1])
    return " and ".join(filter(None, [all_but_last, *parts[-1:]]))


def labels(channels: Sequence[str]) -> str:
    return listing([describe(name).label for name in channels])


def sentence(text: str) -> str:
    """Add a full stop, and a capital unless the first word is a name such as pH or do_2."""
    word = text.split(" ", 1)[0].rstrip(",")
    if word.replace("-", "").isalpha() and word.islower():
        text = text[0].upper() + text[1:]
    return f"{text}."
