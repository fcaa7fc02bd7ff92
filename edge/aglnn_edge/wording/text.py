"""Counts, lists and users' own text, made safe and short for one line."""

from __future__ import annotations

from typing import Callable, Collection, SupportsInt

Say = Callable[[str], None]

MAX_LISTED = 20


def escaped(text: str) -> str:
    """Spell out the control codes, so that the text cannot drive a terminal or forge a line."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def printable(text: str, limit: int = 80) -> str:
    """A user's text on one short, safe line."""
    start = text[: 4 * limit]  # bounds the work on a huge text, with room for runs of spaces
    line = escaped(" ".join(start.split()))
    return line if len(line) <= limit else line[: limit - 3] + "..."


def plural(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def listed(names: Collection[str]) -> str:
    """The first few names, and a count of the rest."""
    more = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return ", ".join(map(printable, list(names)[:MAX_LISTED])) + more
