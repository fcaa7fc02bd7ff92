"""A table's measured columns as channels, in our units."""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from itertools import chain
from operator import attrgetter
from typing import Callable, NamedTuple, Sequence

import numpy as np

from aglnn_edge.channels import SATURATION, UNITS, describe, find_unit
from aglnn_edge.channels.meanings import Meaning, interpret, probe_words
from aglnn_edge.channels.vocabulary import RULED_OUT
from aglnn_edge.channels.words import is_unit, squash, words_of
from aglnn_edge.inputs.files.cells import Cells
from aglnn_edge.inputs.files.columns import Columns
from aglnn_edge.inputs.files.grid import Grid
from aglnn_edge.inputs.files.legend import Note
from aglnn_edge.inputs.files.mapping import ColumnMap, map_option
from aglnn_edge.inputs.flags import rejects
from aglnn_edge.inputs.names import choose
from aglnn_edge.inputs.numbers import sentinels, to_channel_unit
from aglnn_edge.inputs.tables import unguarded
from aglnn_edge.wording.text import MAX_LISTED, Say, listed, plural, printable

_MAX_USUAL_DO_MG_L = 30  # with a higher median, it is likely to be a saturation
_MAX_USUAL_FAHRENHEIT = 110  # with a higher median, it is no water in °F either
_ASSUMED_UNITS = ("conductivity", "temperature", "level")  # where makers differ on the usual unit


class Measurement(NamedTuple):
    name: str
    meaning: Meaning
    rows: np.ndarray  # which of the table's rows are its own
    values: np.ndarray  # in its channel's unit
    remarks: list[str]


def read_columns(
    grid: Grid, columns: Columns, mapping: ColumnMap, *, keep_sentinels: bool
) -> list[Measurement]:
    """The measurements of a table that has a column for each. Their values cover all its rows."""
    found = []
    for index in (*columns.measured, *columns.flags):
        name = unguarded(columns.names[index])
        note = columns.notes[index]
        meaning_in = partial(_meaning, name, note, mapping)
        meanings = meanings_by_unit(_units(grid, columns, index), note.unit, meaning_in)
        usual, rows = meanings[0]
        if usual.channel or (columns.clean and usual.may_be_scored):
            remarks: list[str] = []
            values = read_values(grid, columns, index, remarks.append)
            found += measure(
                name, values, meanings, columns.clean, remarks, keep_sentinels=keep_sentinels
            )
        elif name or grid.is_numeric(index):
            found.append(Measurement(name or f"column {index + 1}", usual, rows, np.empty(0), []))
    return found


def _units(grid: Grid, columns: Columns, index: int) -> Cells:
    """Each row's unit: in a column of units next to the values, or else in their own cells."""
    next_name = "".join(columns.names[index + 1 : index + 2])
    if squash(next_name).endswith(("unit", "units")) and grid.where(index + 1, is_unit).any():
        return grid.distinct(index + 1)
    return grid.units(index)


def _meaning(name: str, note: Note, mapping: ColumnMap, unit: str) -> Meaning:
    """What a column holds. The file's note can rule it out, or settle a name in doubt."""
    meaning = mapping.interpret(name, unit)
    if mapping.covers(name) or meaning.kind:
        return meaning
    noted = interpret(note.variable, unit)
    if noted.channel and not meaning.channel:
        meaning = noted._replace(probe=probe_words(name))
    if note.is_elsewhere(meaning.channel):
        return Meaning(kind="elsewhere", why_not=RULED_OUT["elsewhere"], resembles=meaning.channel)
    return meaning


def meanings_by_unit(
    units: Cells, stated: str, meaning_in: Callable[[str], Meaning]
) -> list[tuple[Meaning, np.ndarray]]:
    """What a series means in each of its units, commonest first, with a mask of those rows.

    A dashboard writes 950 µS/cm and then 1.02 mS/cm. A row with no unit has the `stated` one, or
    else the commonest.
    """
    texts, unit_of_row = units
    used, first_rows, counts = np.unique(unit_of_row, return_index=True, return_counts=True)
    codes = used[np.lexsort((first_rows, -counts))]
    usual = stated or next(filter(None, (texts[code] for code in codes)), "")
    return [(meaning_in(texts[code] or usual), unit_of_row == code) for code in codes]


def read_values(grid: Grid, columns: Columns, index: int, say: Say) -> np.ndarray:
    """A column's numbers, without those that a flag rejects."""
    values = grid.numbers(index, say)
    for flag, judged in columns.flags.items():
        if judged in (index, None) or "value" in columns.roles:
            rejected = grid.where(flag, partial(rejects, columns.names[flag])) & ~np.isnan(values)
            values[rejected] = np.nan
            if rejected.any():
                name = printable(columns.names[index])
                judge = printable(columns.names[flag])
                count = plural(rejected.sum(), "value")
                say(f"{name}: {count} rejected by {judge}, and taken as missing")
    return values


def measure(
    name: str,
    values: np.ndarray,
    meanings: list[tuple[Meaning, np.ndarray]],
    clean: bool,
    remarks: Sequence[str] = (),
    *,
    keep_sentinels: bool = False,
) -> list[Measurement]:
    """A series in our units: a measurement for each channel in it, NaN in the others' rows."""
    found: dict[str, Measurement] = {}
    for meaning, rows in meanings:
        no_values = np.full(len(rows), np.nan)
        blank = Measurement(name, meaning, np.zeros_like(rows), no_values, list(remarks))
        entry = found.setdefault(meaning.channel, blank)
        own = values[rows]
        missing = np.isin(own, () if keep_sentinels else sentinels(meaning.channel, meaning.unit))
        if missing.any():
            count = plural(missing.sum(), "value")
            entry.remarks.append(
                f"{printable(name)}: {count} like {own[missing][0]:g} taken as missing"
            )
        entry.rows[rows] = True
        unit = meaning.unit if meaning.channel else None
        entry.values[rows] = to_channel_unit(np.where(missing, np.nan, own), unit)
    return [_checked(entry, clean) for entry in found.values()]


def _checked(entry: Measurement, clean: bool) -> Measurement:
    """The entry, left out if it has no number. In an export, its size may tell a missing unit."""
    name, meaning, _, values, remarks = entry
    channel = meaning.channel
    if np.isnan(values).all() and not (clean and meaning.plain):
        reason = remarks[0].partition(": ")[2] if remarks and channel else "no numbers"
        return entry._replace(meaning=Meaning(kind="housekeeping", why_not=reason))
    if channel == "conductivity" and {"actual", "raw", "uncompensated"} & set(words_of(name)):
        remarks.append(
            f"{printable(name)} is not referred to 25 °C, "
            "but there is no specific conductance to use"
        )
    if clean or meaning.unit:
        return entry
    if channel == "do" and np.nanmedian(values) > _MAX_USUAL_DO_MG_L:
        why_not = "DO with no unit, too high for mg/L"
        return entry._replace(meaning=Meaning(why_not=why_not, resembles=SATURATION))
    return _in_assumed_unit(entry) if channel in _ASSUMED_UNITS else entry


def _in_assumed_unit(entry: Measurement) -> Measurement:
    """An entry that states no unit, in the likeliest one, with a remark that says so."""
    name, meaning, _, values, remarks = entry
    channel = meaning.channel
    label = UNITS[channel][0].label
    why = ""
    too_warm_c = describe("temperature").high
    if channel == "temperature" and too_warm_c < np.nanmedian(values) < _MAX_USUAL_FAHRENHEIT:
        label = "°F"
        why = ", being too warm for °C"
    hint = f"{map_option(name, f'{channel}:UNIT')} sets another"
    remarks.append(f"{printable(name)} has no unit, and is taken as {label}{why} ({hint})")
    unit = find_unit(channel, label)
    return entry._replace(meaning=meaning._replace(unit=unit), values=to_channel_unit(values, unit))


def choose_channels(
    stations: list[list[Measurement]], say: Say, *, clean: bool
) -> tuple[list[Measurement], dict[str, Meaning]]:
    """The measurements that are channels, and the names that are left out. Says which is which."""
    chosen = []
    left_out = {}
    for found in stations:
        names = [entry.name for entry in found]
        meanings = choose(names, [entry.meaning for entry in found], own_names=clean)
        for entry, meaning in zip(found, meanings):
            if meaning.channel:
                chosen.append(entry._replace(meaning=meaning))
            else:
                left_out[entry.name] = meaning
    sources = list(map(_source, chosen))
    if clean:
        sources = ["channels: " + ", ".join(sources)]
    for line in chain(sources, describe_left_out(left_out), *map(attrgetter("remarks"), chosen)):
        say(line)
    return chosen, left_out


def describe_left_out(left_out: dict[str, Meaning]) -> list[str]:
    """A line for each reason, with the option that would take each name that is only in doubt."""
    names: dict[str, list[str]] = defaultdict(list)
    options: dict[str, list[str]] = defaultdict(list)
    for name, meaning in left_out.items():
        reason = meaning.why_not
        channel = meaning.resembles
        names[reason].append(name)
        if channel and meaning.kind != "another unit" and len(names[reason]) <= MAX_LISTED:
            needs_unit = UNITS[channel] and not meaning.unit
            options[reason].append(map_option(name, f"{channel}:UNIT" if needs_unit else channel))
    lines = []
    for reason, alike in names.items():
        hint = f"; to take it, give {' or '.join(options[reason])}" if options[reason] else ""
        lines.append(f"left out ({reason}): {listed(alike)}{hint}")
    return lines


def _source(entry: Measurement) -> str:
    """Where a channel comes from, as in: conductivity (µS/cm) from "EC", converted from mS/cm."""
    channel = describe(entry.meaning.channel)
    unit = entry.meaning.unit
    text = f"{channel.name} ({channel.unit})" if channel.unit else channel.name
    if entry.name != channel.name:
        text += f' from "{printable(entry.name)}"'
    return f"{text}, converted from {unit.label}" if unit and unit.converts else text
