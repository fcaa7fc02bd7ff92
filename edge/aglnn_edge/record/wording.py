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
    """For each reason that has any, gravest first, its levels: "DO under 3 mg/L; pH under 5.5 or over 10.5"."""
    phrases = {
        reason: _phrase([level for level in levels if level.reason == reason])
        for reason in LEVEL_WORDS
    }
    return {reason: phrase for reason, phrase in phrases.items() if phrase}


def _phrase(levels: Sequence[FixedLevel]) -> str:
    sides: dict[str, list[str]] = {level.channel: [] for level in levels}
    for level in sorted(levels, key=lambda level: level.bound):
        sides[level.channel].append(
            f"{'over' if level.direction == 'rise' else 'under'} {level.bound:g}"
        )
    channels = {describe(name): " or ".join(words) for name, words in sides.items()}
    return "; ".join(
        f"{channel.label} {words} {channel.unit}".rstrip() for channel, words in channels.items()
    )
