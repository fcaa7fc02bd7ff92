"""What the lines above a header say of single columns.

They say it in rows that line up with the header, or in a line for each column.
"""

from __future__ import annotations

import re
from collections import defaultdict
from typing import Callable, NamedTuple, Sequence

from aglnn_edge.channels.vocabulary import WATER_WORDS
from aglnn_edge.channels.words import (
    KIND_OF,
    is_unit,
    kinds_of,
    ranked_role,
    role_of,
    squash,
    words_of,
)

_ROLES = ("unit", "parameter", "medium")


class Note(NamedTuple):
    unit: str = ""
    variable: str = ""  # what the column holds, in words
    medium: str = ""  # what it was measured in

    def is_elsewhere(self, channel: str) -> bool:
        """Whether the column was measured in something other than the water."""
        # Anything has a temperature, so a medium that is stated for one must be water.
        if (
            channel == "temperature"
            and self.medium
            and WATER_WORDS.isdisjoint(words_of(self.medium))
        ):
            return True
        return "elsewhere" in kinds_of(f"{self.variable} {self.medium}")


def read_notes(
    names: Sequence[str], lines: Sequence[str], split: Callable[[str], list[str]]
) -> tuple[Note, ...]:
    """A note for each name. `split` cuts a line into cells, as the header was cut."""
    columns = {squash(name): index for index, name in enumerate(names) if squash(name)}
    facts: list[list[tuple[str, str]]] = [[] for _ in names]
    for line in lines:
        row = split(line)
        if len(row) == len(names) and 2 * sum(map(bool, row)) > len(names):
            key = _label_of(row)
            for own, cell in zip(facts, row):
                own.append((key, cell))
            continue
        pairs = _pairs(line)
        subjects = columns.keys() & {squash(text) for pair in pairs for text in pair}
        if len(subjects) == 1:
            (subject,) = subjects
            facts[columns[subject]] += [
                ("" if squash(key) == subject else key, value) for key, value in pairs
            ]
    return tuple(map(_note, facts))


def _label_of(row: Sequence[str]) -> str:
    """The key of a row of the legend, such as "Unit". It is "" if the row has only values."""
    first = row[0]
    is_value = _role_of_bare(first) or squash(first) in WATER_WORDS
    return next((cell for cell in row if role_of(cell) in _ROLES), "" if is_value else first)


def _pairs(line: str) -> list[tuple[str, str]]:
    """The keys and values in "Code: D1 | Unit: mm". In "D1, mm" the keys are empty."""
    cells = re.split(r"\|" if "|" in line else r"[,;\t]", line[:2000])
    parts = (re.split("[:=]", cell, maxsplit=1) for cell in cells)
    return [("".join(key).strip(' #"'), value.strip(' #",;\t')) for *key, value in parts]


def _note(facts: list[tuple[str, str]]) -> Note:
    """The note that a column's keys and values make."""
    by_role: dict[str, list[str]] = defaultdict(list)
    for key, value in sorted(facts, key=lambda fact: ranked_role(fact[0])):
        by_role[role_of(key) if key else _role_of_bare(value)].append(value)
    return Note(
        unit=" ".join(by_role["unit"]).strip(),
        variable="".join(by_role["parameter"][:1]),
        medium=" ".join(by_role["medium"]).strip(),
    )


def _role_of_bare(value: str) -> str:
    """What a value with no key is, if it is plain to see."""
    if KIND_OF.get(squash(value)) == "elsewhere":
        return "medium"
    return "unit" if is_unit(value) else ""
