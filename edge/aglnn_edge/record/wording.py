"""A station's levels in words. It needs no numpy, so that `status` starts quickly."""

from __future__ import annotations

from typing import Sequence

from aglnn_edge.channels import describe
from aglnn_edge.messages import FixedLevel

LEVEL_WORDS = {
    "harmful": "harmful level",
    "critical": "critical limit",
    "warning": "warning level",
    "limit": "limit",
}


def level_phrases(levels: Sequence[FixedLevel]) -> dict[str, str]:
    """By reason, gravest first, a phrase such as "DO under 3 mg/L; pH under 5.5 or over 10.5"."""
    phrases = {}
    for reason in LEVEL_WORDS:
        if of_reason := [level for level in levels if level.reason == reason]:
            phrases[reason] = _phrase(of_reason)
    return phrases


def _phrase(levels: Sequence[FixedLevel]) -> str:
    bounds: dict[str, list[str]] = {level.channel: [] for level in levels}
    for level in sorted(levels, key=lambda level: level.bound):
        side = "over" if level.direction == "rise" else "under"
        bounds[level.channel].append(f"{side} {level.bound:g}")
    parts = []
    for name, words in bounds.items():
        channel = describe(name)
        parts.append(f"{channel.label} {' or '.join(words)} {channel.unit}".rstrip())
    return "; ".join(parts)
