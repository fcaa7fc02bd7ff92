"""Channels and their values as a person reads them, in each channel's own unit."""

from __future__ import annotations

import math
from typing import Sequence

from aglnn_edge.channels import describe, quantity_of

SIGNED = (
    "temperature",
    "orp",
    "level",
    None,
)  # no other quantity can be under zero, though its probe may read so


def number(value: float, beside: float = 0.0, resolution: float = 0.0001) -> str:
    """Three significant digits, down to the resolution; or more, if that is needed to show a difference of `beside`."""
    if not math.isfinite(value) or abs(value) >= 1e9:
        return f"{value:g}"
    decimals = min(_decimals(value) + 2, _decimals(resolution)) if value else 0
    if beside:
        decimals = max(decimals, min(_decimals(beside), 4))
    text = f"{round(value, max(decimals, 0)) + 0.0:.{max(decimals, 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def _decimals(value: float) -> int:
    """How many it takes to show the first digit."""
    return -math.floor(math.log10(abs(value)))


def figure(channel: str, value: float, beside: float = 0.0) -> str:
    """A reading, rounded to what its sensor can tell."""
    quantity = quantity_of(channel)
    if quantity not in SIGNED and value > describe(quantity or channel).low - 1:
        value = max(value, 0.0)
    return (
        number(value, beside, describe(quantity).resolution) if quantity else number(value, beside)
    )


def amount(channel: str, value: float, beside: float = 0.0) -> str:
    return f"{figure(channel, value, beside)} {describe(channel).unit}".rstrip()


def listing(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def labels(channels: Sequence[str]) -> str:
    return listing([describe(name).label for name in channels])


def sentence(text: str) -> str:
    """Capitalised, unless it starts with a name such as pH or a site's own."""
    word = text.split(" ", 1)[0].rstrip(",")
    return (
        text[0].upper() + text[1:] if word.replace("-", "").isalpha() and word.islower() else text
    ) + "."
