"""What each column of a table is for."""

from __future__ import annotations

import re
from dataclasses import dataclass
from datetime import timezone
from itertools import zip_longest
from operator import attrgetter
from typing import Callable, NamedTuple, Sequence

from aglnn_edge.channels.meanings import interpret
from aglnn_edge.channels.tables import NERRS_COLUMNS, NERRS_UNITS
from aglnn_edge.channels.words import has_unit, squash, words_of
from aglnn_edge.errors import InputError
from aglnn_edge.inputs import stamps
from aglnn_edge.inputs.files.grid import sample_rows
from aglnn_edge.inputs.files.layout import Section, is_time_name
from aglnn_edge.inputs.files.legend import Note
from aglnn_edge.inputs.files.mapping import ColumnMap, column_role
from aglnn_edge.inputs.files.preamble import Preamble
from aglnn_edge.inputs.flags import subjects_of
from aglnn_edge.inputs.zones import zone_in

_COUNTED_TIME = re.compile(
    r"\d{9}[\d.,]*|\d+[.,]\d*[1-9][\deE+]*"
)  # seconds since 1970, or days with a fraction
_ROW_ROLES = ("station", "label", "maintenance", "status", "zone")
_LONG_ROLES = ("parameter", "value", "unit", "statistic")


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    notes: list[Note]  # with each column's unit, wherever the file states it
    preamble: Preamble
    times: list[int]  # the column of dates or whole times, and then that of clocks if it is another
    roles: dict[str, int]  # by the keys of `channels.vocabulary.ROLES`
    flags: dict[
        int, int | None
    ]  # each flag column, with the column that it judges, or None for the whole row
    measured: list[int]  # every other column
    clean: bool  # our own format, in which unknown numbers are channels too
    date_order: str | None
    zones: Sequence[str]  # as the header states them, or else the preamble

    @property
    def texts(self) -> set[int]:
        values = {self.roles.get("value"), *self.measured}
        return set(range(len(self.names))) - values


def plan_columns(section: Section, mapping: ColumnMap) -> Columns:
    names = section.header.names
    preamble = section.preamble
    described = list(map(" ".join, zip_longest(names, *section.header.under, fillvalue="")))
    times = _time_columns(section, described, mapping)
    date = times[0]
    rest = sorted(set(range(len(names))) - set(times))
    roles = _roles(names, rest, mapping, titled=bool(preamble.parameter))
    zones = [described[index] for index in times if zone_in(described[index])][:1]
    in_utc = list(map(zone_in, preamble.zones[:1])) == [timezone.utc] and "local" not in squash(
        names[date]
    )
    if zones or in_utc:  # so a column of offsets only says what the local time was
        roles.pop("zone", None)
    rest = sorted(set(rest) - set(roles.values()))
    flagging = [index for index in rest if mapping.interpret(names[index]).kind == "flag"]
    flags = subjects_of(names, flagging, sorted(set(rest) - set(flagging)))
    chinese = bool(re.search("[一-龥]", names[date]))
    return Columns(
        names=names,
        notes=_notes(section),
        preamble=preamble,
        times=times,
        roles=roles,
        flags=flags,
        measured=sorted(set(rest) - set(flags)),
        clean="value" not in roles
        and _is_clean(described[date], names[date], [names[index] for index in rest]),
        date_order=stamps.stated_order(described[date])
        or preamble.date_order
        or ("ymd" if chinese else None),
        zones=zones or preamble.zones,
    )


def _notes(section: Section) -> list[Note]:
    names = section.header.names
    squashed = set(map(squash, names))
    usual_units = NERRS_UNITS if all(map(squashed.intersection, NERRS_COLUMNS)) else {}
    # A name may end with its sensor's serial number, and a barometer on the bank has a thermometer too.
    barometers = {_serial(name) for name in names if {"baro", "barometric"} & set(words_of(name))}
    barometers -= {
        _serial(name) for name in names if interpret(name).channel not in ("", "temperature")
    } | {""}
    return [
        note._replace(
            unit=under
            or note.unit
            or section.preamble.units_of(name)
            or usual_units.get(squash(name), ""),
            medium="air" if _serial(name) in barometers else note.medium,
        )
        for name, under, note in zip(names, section.units, section.notes)
    ]


def _serial(name: str) -> str:
    return "".join(re.findall(r"\((\d+)\)$", name))


def _is_clean(time_described: str, time_name: str, names: list[str]) -> bool:
    """Whether the header is ours: `timestamp`, and channels with no unit in their names."""
    meanings = {name: interpret(name) for name in names}
    if any(
        meaning.unit and (meaning.plain or has_unit(name.partition("(")[2]))
        for name, meaning in meanings.items()
    ):
        return False
    # In other letter cases it is ours only with our own names for the channels, and with no row of units under it.
    own_spelling = {
        name.lower() == meaning.channel for name, meaning in meanings.items() if meaning.plain
    } == {True}
    return time_name == "timestamp" or (
        time_described.strip().lower() == "timestamp" and own_spelling
    )


class _Sampled(NamedTuple):
    """A column that may hold the times, with its first few cells."""

    column: int
    named: bool  # its name is a time's
    cells: list[str]

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * len(list(filter(test, self.cells))) > len(self.cells)

    @property
    def has_dates(self) -> bool:
        """Only under a time's name is a plain number taken for a date."""
        return any(map(stamps.looks_like_time if self.named else stamps.is_dated, self.cells[:3]))

    @property
    def has_clocks(self) -> bool:
        """Whether its dates have a time of day other than midnight."""
        clocks = filter(
            None, (stamps.parse_clock(stamps.split_stamp(cell)[1]) for cell in self.cells)
        )
        return any(map(_COUNTED_TIME.fullmatch, self.cells)) or any(
            clock.seconds for clock in clocks
        )

    @property
    def is_clocks(self) -> bool:
        """Only under a time's name is a plain number taken for a clock."""
        return self.mostly(
            stamps.parse_lone_clock if self.named else lambda c: ":" in c and stamps.parse_clock(c)
        )


def _time_columns(section: Section, described: list[str], mapping: ColumnMap) -> list[int]:
    """The column of dates or whole times, and the column of clocks if that is another."""
    names = section.header.names
    rows = [
        row for row in sample_rows(section) if any(map(stamps.looks_like_time, row))
    ]  # without notes between them
    sampled = [
        _Sampled(index, is_time_name(name, mapping), list(filter(None, cells))[:10])
        for index, (name, *cells) in enumerate(zip(names, *rows))
        if is_time_name(name, mapping) or not mapping.covers(name)
    ]
    sampled.sort(key=attrgetter("named"), reverse=True)

    def preference(each: _Sampled) -> tuple[bool, ...]:
        name = names[each.column]
        zoned = zone_in(described[each.column]) or each.mostly(
            lambda c: not stamps.is_dated(c) or c[-1] == "Z"
        )
        return (
            each.named,
            mapping.covers(name),
            name == "timestamp",
            bool(zoned) and each.has_clocks,
        )

    date = max((each for each in sampled if each.has_dates), key=preference, default=None)
    if date is None:
        raise InputError('no column holds dates; name it with --map "Header=timestamp"')
    if date.has_clocks:
        return [date.column]
    reach = (
        1 if ":" in "".join(date.cells) else len(names)
    )  # midnights are whole times, unless a clock is beside them
    clocks = [
        each.column
        for each in sampled
        if 0 < abs(each.column - date.column) <= reach and each.is_clocks
    ]
    return [date.column, *clocks[:1]]


def _roles(
    names: tuple[str, ...], indices: list[int], mapping: ColumnMap, *, titled: bool
) -> dict[str, int]:
    """A table is long if it has a column of values, and another column or its title says what each is."""
    roles: dict[str, int] = {}
    for index in sorted(
        indices, key=lambda index: (not mapping.covers(names[index]), column_role(names[index])[1])
    ):
        roles.setdefault(mapping.role(names[index]), index)
    has_channels = any(
        mapping.interpret(names[index]).channel for index in indices if index != roles.get("value")
    )
    if (
        roles.keys() & {"parameter", "status", "value"} == {"parameter", "status"}
        and not has_channels
    ):
        roles["value"] = roles.pop("status")  # home automation calls a sensor's value its state
    named_otherwise = not has_channels and (titled or "unit" in roles)
    long = "value" in roles and ("parameter" in roles or named_otherwise)
    return {
        role: roles[role] for role in roles.keys() & {*_ROW_ROLES, *(_LONG_ROLES if long else ())}
    }
