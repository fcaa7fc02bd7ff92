"""What a table says about each row besides its values: the station, a label, and maintenance."""

from __future__ import annotations

import re
import unicodedata

import numpy as np

from aglnn_edge.channels.words import is_maintenance
from aglnn_edge.inputs.files.cells import factorize
from aglnn_edge.inputs.files.columns import Columns
from aglnn_edge.inputs.files.grid import Grid, group_rows
from aglnn_edge.inputs.files.mapping import header_key
from aglnn_edge.inputs.tables import unguarded
from aglnn_edge.readings import DEFAULT_STATION
from aglnn_edge.wording.text import Say, plural, printable

_YES = re.compile(r"1(?:[.,]0*)?(?:e\+?0+)?|true|yes|anomaly", re.IGNORECASE)
_NO = re.compile(r"0(?:[.,]0*)?(?:e\+?0+)?|false|no|normal", re.IGNORECASE)


def read_stations(
    grid: Grid, columns: Columns, times_s: np.ndarray, say: Say
) -> tuple[list[str], np.ndarray]:
    """The stations, and each row's place among them.

    A name in another letter case is the same station's, unless the two share a time.
    """
    stated = columns.preamble.station
    default = stated if stated and not columns.clean else DEFAULT_STATION
    if "station" not in columns.roles:
        return [default], np.zeros(len(grid), np.intp)
    cells, codes = grid.distinct(columns.roles["station"])
    names = [unicodedata.normalize("NFC", unguarded(cell)) for cell in cells]
    usual: dict[str, np.ndarray] = {}
    for rows in sorted(group_rows(codes), key=len, reverse=True):
        name = names[codes[rows[0]]]
        commonest = usual.setdefault(header_key(name), rows)
        usual_name = names[codes[commonest[0]]]
        if name != usual_name and not np.isin(times_s[rows], times_s[commonest]).any():
            say(f"station {printable(name)!r} is taken to be {printable(usual_name)!r}")
            names[codes[rows[0]]] = usual_name
    named = set(filter(None, (names[code] for code in np.unique(codes))))
    default = named.pop() if len(named) == 1 else default
    stations, place_of_name = factorize(name or default for name in names)
    return stations, place_of_name[codes]


def read_labels(grid: Grid, columns: Columns, say: Say) -> np.ndarray | None:
    if "label" not in columns.roles:
        return None
    column = columns.roles["label"]
    labels = np.full(len(grid), np.nan)
    labels[grid.where(column, _YES.fullmatch)] = 1.0
    labels[grid.where(column, _NO.fullmatch)] = 0.0
    if np.isnan(labels).all() and not columns.clean:
        return None
    written = grid.where(column, lambda cell: cell.lower() not in ("", "nan", "na"))
    odd = np.flatnonzero(np.isnan(labels) & written)
    if len(odd):
        first = f"{printable(grid.texts(column)[odd[0]], 30)!r} on line {grid.lines[odd[0]]:,}"
        say(f"{plural(len(odd), 'label')} other than 1 or 0, such as {first}, taken as unknown")
    return labels


def read_maintenance(grid: Grid, columns: Columns, say: Say) -> np.ndarray | None:
    marked = np.zeros(len(grid), bool)
    if "maintenance" in columns.roles:
        marked |= grid.where(columns.roles["maintenance"], _YES.fullmatch)
    statuses = [columns.roles[role] for role in ("maintenance", "status") if role in columns.roles]
    for column in (*columns.flags, *statuses):
        marked |= grid.where(column, is_maintenance)
    if not marked.any():
        return None
    say(f"{plural(marked.sum(), 'row')} marked as taken in maintenance")
    return marked
