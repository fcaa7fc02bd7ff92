"""Which channel each name in a table or a message gets, where several stand for one quantity."""

from __future__ import annotations

import re
import unicodedata
from itertools import chain, count
from typing import Collection, Sequence

from aglnn_edge.channels import MAX_CHANNELS, SATURATION, UNITS, find_unit, quantity_of
from aglnn_edge.channels.meanings import Meaning, family_of, unit_among, units_of
from aglnn_edge.channels.words import KIND_OF, words_of
from aglnn_edge.errors import InputError
from aglnn_edge.wording.text import printable

MAX_NAME_LENGTH = 64
_GIVEN_RANK = (-9, 0)  # before every name that only the tables give a meaning


def assign(channel: str, unit: str = "", *, header: str = "") -> Meaning:
    """The meaning that a user gives to a name. With no unit, the header's own holds if it fits."""
    channel = channel.lower() if channel.lower() in UNITS else _own_name(channel)
    found = find_unit(channel, unit) if unit else unit_among(words_of(header), units_of(channel))
    return Meaning(channel, found, _GIVEN_RANK, plain=True)


def choose(names: Sequence[str], meanings: Sequence[Meaning], *, own_names: bool) -> list[Meaning]:
    """Give each channel to its best name. With `own_names`, other numbers are channels too."""
    chosen = _under_own_names(names, meanings) if own_names else _by_probe(names, meanings)
    taken = {meaning.channel for meaning in chosen}
    return [
        meaning._replace(resembles="") if meaning.resembles in taken else meaning
        for meaning in chosen
    ]


def is_one_of_several(meaning: Meaning) -> bool:
    """Whether a name implies another probe: do2 and ph_inlet do, pond_ph and temp_pt100 do not."""
    return any(
        KIND_OF.get(word) == "position" or re.fullmatch("[2-9]", word) for word in meaning.probe
    )


def as_further_probe(meaning: Meaning, taken: Collection[str]) -> Meaning:
    """The meaning under a free name that still tells its quantity, such as do_bottom or do2."""
    quantity = meaning.channel
    worded = re.sub(r"_(?=\d+$)", "", "_".join([quantity, *meaning.probe]))[:MAX_NAME_LENGTH]
    numbered = (f"{quantity}{number}" for number in count(2))
    names = chain([worded], numbered) if quantity_of(worded) == quantity else numbered
    return meaning._replace(channel=next(name for name in names if name not in taken))


def _by_probe(names: Sequence[str], meanings: Sequence[Meaning]) -> list[Meaning]:
    """Give each probe one channel.

    A probe's mean and sample, its raw and corrected values, or its mg/L and %, count as one.
    """
    chosen = list(meanings)
    taken: set[str] = set()
    best_names: dict[tuple[str, tuple[str, ...]], int] = {}  # by quantity and probe
    further = []
    rivals = [index for index, meaning in enumerate(meanings) if meaning.channel]
    for index in sorted(rivals, key=lambda index: _precedence(meanings[index])):
        meaning = meanings[index]
        family = family_of(meaning.channel)
        best = best_names.setdefault((family, meaning.probe), index)
        # A later name that says nothing of its probe is taken for the best probe's.
        best_names.setdefault((family, ()), index)
        if (names[best], meanings[best].channel) != (names[index], meaning.channel):
            why_not = f"{chosen[best].channel} comes from {printable(names[best])}"
            chosen[index] = Meaning(why_not=why_not)
        elif meaning.channel in taken:
            chosen[index] = as_further_probe(meaning, taken)
            further.append(index)
        taken.add(chosen[index].channel)
    # Where there is no room for all, the further probes of pH and DO give way last.
    order = {channel: place for place, channel in enumerate(UNITS)}
    further.sort(key=lambda index: order.get(meanings[index].channel, 0))
    first_probes = len(taken - {""}) - len(further)
    room = max(MAX_CHANNELS - first_probes, 0)
    for index in further[room:]:
        chosen[index] = Meaning(why_not=f"a station has {MAX_CHANNELS} channels at most")
    return chosen


def _precedence(meaning: Meaning) -> tuple[object, ...]:
    return meaning.channel == SATURATION, meaning.rank, bool(meaning.probe)


def _under_own_names(names: Sequence[str], meanings: Sequence[Meaning]) -> list[Meaning]:
    """Give each known channel to its best plain name, and keep other numbers under their own."""
    chosen = list(meanings)
    taken: set[str] = set()
    inexact = [name.strip().lower() != meaning.channel for name, meaning in zip(names, meanings)]
    best_first = sorted(range(len(names)), key=lambda index: (inexact[index], meanings[index].rank))
    for index in best_first:
        meaning = meanings[index]
        if meaning.may_be_scored and (meaning.channel in taken or not meaning.plain):
            chosen[index] = _under_own_name(_own_name(names[index]), meaning, taken)
        taken.add(chosen[index].channel)
    return chosen


def _under_own_name(name: str, meaning: Meaning, taken: set[str]) -> Meaning:
    """The meaning under that name, unless the name would tell another quantity or unit."""
    quantity = quantity_of(name)
    if {name, name.lower()} & taken:
        return Meaning(why_not="an earlier column has this name")
    if quantity == meaning.channel:
        return Meaning(name, meaning.unit)
    if meaning.channel and meaning.unit:
        return as_further_probe(meaning, taken)
    return meaning if quantity else Meaning(name)


def _own_name(text: str) -> str:
    name = printable(unicodedata.normalize("NFC", text), MAX_NAME_LENGTH + 4)
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise InputError(
            f"a channel's name must have 1 to {MAX_NAME_LENGTH} characters, not {name!r}"
        )
    return name
