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

# Seconds since 1970, or days with a fraction.
_COUNTED_TIME = re.compile(r"\d{9}[\d.,]*|\d+[.,]\d*[1-9][\deE+]*")
_SAMPLE_CELLS = 10
_ROW_ROLES = ("station", "label", "maintenance", "status", "zone")
_LONG_ROLES = ("parameter", "value", "unit", "statistic")


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    notes: list[Note]  # with each column's unit, wherever the file states it
    preamble: Preamble
    times: list[int]  # the column of dates or whole times, and then that of clocks if it is another
    roles: dict[str, int]  # by the keys of `channels.vocabulary.ROLES`
    flags: dict[int, int | None]  # each flag column, and the one that it judges; None is the row
    measured: list[int]  # every other column
    clean: bool  # our own format, in which unknown numbers are channels too
    date_order: str | None
    zones: Sequence[str]  # as the header states them, or else the preamble

    @property
    def texts(self) -> set[int]:
        """The columns that hold no measurements."""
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
    preamble_says_utc = bool(preamble.zones) and zone_in(preamble.zones[0]) == timezone.utc
    in_utc = preamble_says_utc and "local" not in squash(names[date])
    if zones or in_utc:  # so a column of offsets only says what the local time was
        roles.pop("zone", None)
    rest = sorted(set(rest) - set(roles.values()))
    flagging = [index for index in rest if mapping.interpret(names[index]).kind == "flag"]
    flags = subjects_of(names, flagging, sorted(set(rest) - set(flagging)))
    usual_order = "ymd" if re.search("[一-龥]", names[date]) else None  # as Chinese has it
    rest_names = [names[index] for index in rest]
    return Columns(
        names=names,
        notes=_notes(section),
        preamble=preamble,
        times=times,
        roles=roles,
        flags=flags,
        measured=sorted(set(rest) - set(flags)),
        clean="value" not in roles and _is_clean(described[date], names[date], rest_names),
        date_order=stamps.stated_order(described[date]) or preamble.date_order or usual_order,
        zones=zones or preamble.zones,
    )


def _notes(section: Section) -> list[Note]:
    """Each column's note, with its unit from wherever the file states it."""
    names = section.header.names
    squashed = set(map(squash, names))
    usual_units = NERRS_UNITS if all(map(squashed.intersection, NERRS_COLUMNS)) else {}
    barometers = _barometers(names)
    notes = []
    for name, under, note in zip(names, section.units, section.notes):
        stated = under or note.unit or section.preamble.units_of(name)
        unit = stated or usual_units.get(squash(name), "")
        medium = "air" if _serial(name) in barometers else note.medium
        notes.append(note._replace(unit=unit, medium=medium))
    return notes


def _barometers(names: Sequence[str]) -> set[str]:
    """The serial numbers of barometers on the bank, whose temperature is not the water's."""
    with_baro = {_serial(name) for name in names if {"baro", "barometric"} & set(words_of(name))}
    wet = {_serial(name) for name in names if interpret(name).channel not in ("", "temperature")}
    return with_baro - wet - {""}


def _serial(name: str) -> str:
    """The sensor's serial number in a name such as "Temperature (°C) (519767)", or ""."""
    return "".join(re.findall(r"\((\d+)\)$", name))


def _is_clean(time_described: str, time_name: str, names: list[str]) -> bool:
    """Whether the header is ours: `timestamp`, and channels with no unit in their names."""
    meanings = {name: interpret(name) for name in names}
    for name, meaning in meanings.items():
        if meaning.unit and (meaning.plain or has_unit(name.partition("(")[2])):
            return False
    if time_name == "timestamp":
        return True
    # In another letter case, it needs our own names for the channels, and no row of units.
    ours = [name.lower() == meaning.channel for name, meaning in meanings.items() if meaning.plain]
    return time_described.strip().lower() == "timestamp" and bool(ours) and all(ours)


class _Sampled(NamedTuple):
    """A column that may hold the times, with its first few cells."""

    column: int
    named: bool  # its name is a time's
    cells: list[str]

    def mostly(self, test: Callable[[str], object]) -> bool:
        return 2 * len(list(filter(test, self.cells))) > len(self.cells)

    @property
    def has_dates(self) -> bool:
        """Whether it starts with dates. A plain number is one only under a time's name."""
        return any(map(stamps.looks_like_time if self.named else stamps.is_dated, self.cells[:3]))

    @property
    def has_clocks(self) -> bool:
        """Whether its dates have a time of day other than midnight."""
        if any(map(_COUNTED_TIME.fullmatch, self.cells)):
            return True
        clocks = (stamps.parse_clock(stamps.split_stamp(cell)[1]) for cell in self.cells)
        return any(clock and clock.seconds for clock in clocks)

    @property
    def is_clocks(self) -> bool:
        """Whether it holds clocks alone. A plain number is one only under a time's name."""
        if self.named:
            return self.mostly(stamps.parse_lone_clock)
        return self.mostly(lambda cell: ":" in cell and stamps.parse_clock(cell))

    @property
    def is_in_utc(self) -> bool:
        """Whether its times are counts, or end in Z."""
        return self.mostly(lambda cell: not stamps.is_dated(cell) or cell.endswith("Z"))


def _time_columns(section: Section, described: list[str], mapping: ColumnMap) -> list[int]:
    """The column of dates or whole times, and the column of clocks if that is another."""
    names = section.header.names
    rows = [row for row in sample_rows(section) if any(map(stamps.looks_like_time, row))]
    sampled = [
        _Sampled(index, is_time_name(name, mapping), list(filter(None, cells))[:_SAMPLE_CELLS])
        for index, (name, *cells) in enumerate(zip(names, *rows))
        if is_time_name(name, mapping) or not mapping.covers(name)
    ]
    sampled.sort(key=attrgetter("named"), reverse=True)

    def preference(each: _Sampled) -> tuple[bool, ...]:
        name = names[each.column]
        has_zone = bool(zone_in(described[each.column])) or each.is_in_utc
        return each.named, mapping.covers(name), name == "timestamp", has_zone and each.has_clocks

    date = max((each for each in sampled if each.has_dates), key=preference, default=None)
    if date is None:
        raise InputError('no column holds dates; name it with --map "Header=timestamp"')
    if date.has_clocks:
        return [date.column]
    # Times that are all at midnight are whole, unless a column of clocks is right beside them.
    reach = 1 if ":" in "".join(date.cells) else len(names)
    near = [each for each in sampled if 0 < abs(each.column - date.column) <= reach]
    clocks = [each.column for each in near if each.is_clocks]
    return [date.column, *clocks[:1]]


def _roles(
    names: tuple[str, ...], indices: list[int], mapping: ColumnMap, *, titled: bool
) -> dict[str, int]:
    """The best column for each role. The roles of a long table are given only if it is one.

    A table is long if it has a column of values, and another column or its title says what each is.
    """

    def precedence(index: int) -> tuple[bool, int]:
        return not mapping.covers(names[index]), column_role(names[index])[1]

    roles: dict[str, int] = {}
    for index in sorted(indices, key=precedence):
        roles.setdefault(mapping.role(names[index]), index)
    others = [names[index] for index in indices if index != roles.get("value")]
    has_channels = any(mapping.interpret(name).channel for name in others)
    if "parameter" in roles and "status" in roles and "value" not in roles and not has_channels:
        roles["value"] = roles.pop("status")  # home automation calls a sensor's value its state
    named_otherwise = not has_channels and (titled or "unit" in roles)
    is_long = "value" in roles and ("parameter" in roles or named_otherwise)
    wanted = _ROW_ROLES + _LONG_ROLES if is_long else _ROW_ROLES
    return {role: roles[role] for role in wanted if role in roles}
