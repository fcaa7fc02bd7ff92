"""The values of one reading in a message: which fields are channels, and in which units."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import Any, Dict, Sequence, Tuple

from aglnn_edge.channels import quantity_of
from aglnn_edge.channels.meanings import NESTED, WHERE, Meaning, interpret
from aglnn_edge.channels.words import KIND_OF, role_of, words_of
from aglnn_edge.config.sources import Field, Source
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.flags import rejects, subjects_of
from aglnn_edge.inputs.names import as_further_probe, assign, choose, is_one_of_several
from aglnn_edge.inputs.numbers import sentinels, to_channel_unit
from aglnn_edge.inputs.payloads.records import (
    MAX_NAME_LENGTH,
    Leaf,
    find_leaves,
    to_number,
    why_not_inside,
)
from aglnn_edge.wording.text import printable

LeftOut = Dict[str, str]  # the name of each number that gave no value, with the reason
Layout = Tuple[Tuple[str, str, str], ...]  # the path, name and unit of each leaf

# A number, perhaps with text round it, but not a date or a clock.
_LIKE_A_NUMBER = re.compile(r"[-+<>\[ ]*[.,]?\d[\d.,]*(?:[eE][-+]?\d+|[^\d:/-].*)?")
_AS_SENT = Field()
_HOUSEKEEPING = Meaning(kind="housekeeping")


class FieldReader:
    """Reads a source's fields. With `own`, it reads them as the columns of a clean file."""

    def __init__(self, source: Source, prefixes: Sequence[str], *, own: bool) -> None:
        """A path in the source may start with one of `prefixes`, the paths at which values lie."""
        self._prefixes = prefixes
        self._own = own
        self._ignored = set(map(str.lower, source.ignore))
        self._fields = {assign(channel).channel: field for channel, field in source.fields.items()}
        self._named = {
            (field.path or channel).lower(): channel for channel, field in self._fields.items()
        }
        # A gateway sends the same few layouts, so each is worked out once.
        self._flags = lru_cache(maxsize=256)(self._find_flags)
        self.meanings = lru_cache(maxsize=256)(self._interpret)

    def read(
        self, holder: Any, name: str, temperature_unit: str, left_out: LeftOut
    ) -> dict[str, float]:
        """The values in an object, in the channels' units. `name` names a lone {"value": 7.1}."""
        leaves = find_leaves(holder, name[:MAX_NAME_LENGTH])
        layout = tuple(leaf[:3] for leaf in leaves)
        rejected = self._rejected(leaves, layout)
        values = {}
        unreadable = []
        meanings = self.meanings(layout, temperature_unit)
        for index, (leaf, (meaning, field)) in enumerate(zip(leaves, meanings)):
            number = to_number(leaf.value) if meaning.channel else None
            if number is None:
                if index not in rejected and _is_measurement(leaf, meaning):
                    why_not = meaning.why_not or f"{printable(str(leaf.value), 40)!r}, not a number"
                    left_out[leaf.label] = why_not
                    if meaning.plain:
                        unreadable.append(f"{printable(leaf.label)} is {why_not}")
            elif index in rejected:
                left_out[leaf.label] = "its flag rejects it"
            elif not self._own and number in sentinels(meaning.channel, meaning.unit):
                left_out[leaf.label] = f"{number:g}, a code for no value"
            elif math.isfinite(value := _converted(number, meaning, field)):
                values[meaning.channel] = value
        if unreadable and not values:
            raise InputError(unreadable[0])
        return values

    def _rejected(self, leaves: list[Leaf], layout: Layout) -> set[int]:
        rejected: set[int] = set()
        for flag, judged in self._flags(layout):
            if rejects(leaves[flag].name, str(leaves[flag].value)[:MAX_NAME_LENGTH].strip()):
                rejected |= judged
        return rejected

    def _find_flags(self, leaves: Layout) -> list[tuple[int, set[int]]]:
        """Each flag's position, with those of the values that it judges in its own object."""
        objects: dict[str, list[int]] = {}
        for index, (path, name, _) in enumerate(leaves):
            if role_of(name) != "status":
                objects.setdefault(_parents(path, name), []).append(index)
        names = [name for _, name, _ in leaves]
        found = []
        for members in objects.values():
            flagging = [index for index in members if self._meaning(*leaves[index]).kind == "flag"]
            others = sorted(set(members) - set(flagging))
            for flag, judged in subjects_of(names, flagging, others).items():
                found.append((flag, set(others) if judged is None else {judged} & set(others)))
        return found

    def _interpret(self, leaves: Layout, temperature_unit: str) -> list[tuple[Meaning, Field]]:
        meanings = [self._meaning(*leaf) for leaf in leaves]
        chosen = choose([name or path for path, name, _ in leaves], meanings, own_names=self._own)
        alone = not self._own and sum(bool(meaning.channel) for meaning in chosen) == 1
        message_units = {"temperature": temperature_unit}
        results = []
        for (_, name, stated), meaning in zip(leaves, chosen):
            # Probes that send a message each must not share a channel.
            if alone and is_one_of_several(meaning):
                meaning = as_further_probe(meaning, {meaning.channel})
            channel = meaning.channel
            quantity = quantity_of(channel) or ""
            # A second probe with no settings of its own has the first one's.
            field = self._fields.get(channel, self._fields.get(quantity, _AS_SENT))
            if unit := field.unit or message_units.get(quantity):
                meaning = assign(channel, unit, header=f"{name} {stated}")
            results.append((meaning, field))
        return results

    def _meaning(self, path: str, name: str, unit: str) -> Meaning:
        paths = [path, *(f"{prefix}.{path}" for prefix in self._prefixes)]
        spellings = {spelling.lower() for spelling in (name, *paths)}
        if spellings & self._ignored:
            return _HOUSEKEEPING
        for spelling in spellings & self._named.keys():
            return assign(self._named[spelling], header=f"{name} {unit}")
        meaning = interpret(name, unit)
        parents = _parents(path, name)
        if name and not meaning.may_be_measured:
            return meaning
        if why_not := why_not_inside(parents):
            worth_a_word = meaning.channel or why_not != "housekeeping"
            return Meaning(kind=NESTED, why_not=why_not) if worth_a_word else _HOUSEKEEPING
        if not name:
            return Meaning(kind=NESTED, why_not="it has no name of its own")
        places = tuple(word for word in words_of(parents) if KIND_OF.get(word) in WHERE)
        meaning = meaning._replace(probe=places + meaning.probe)
        if self._fields.get(meaning.channel, _AS_SENT).path:
            if is_one_of_several(meaning):
                return as_further_probe(meaning, self._fields)
            return Meaning(why_not=f"{meaning.channel} has a path of its own")
        return meaning._replace(kind=NESTED) if parents and not meaning.channel else meaning


def _converted(number: float, meaning: Meaning, field: Field) -> float:
    scaled = number if field is _AS_SENT else round(number * field.scale + field.offset, 9)
    return float(to_channel_unit(scaled, meaning.unit))


def _parents(path: str, name: str) -> str:
    return "" if path == name else path.rpartition(".")[0]  # "pm2.5" is a name, not a path


def _is_measurement(leaf: Leaf, meaning: Meaning) -> bool:
    """Whether a field should give a value: it is a channel, or a number that is no housekeeping."""
    like_a_number = _LIKE_A_NUMBER.fullmatch(str(leaf.value)[:100])
    return bool(quantity_of(meaning.channel) or (like_a_number and meaning.may_be_measured))
