"""Finding each station's history in a folder."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from aglnn_edge.errors import InputError
from aglnn_edge.inputs.files import ReadOptions, read_files
from aglnn_edge.inputs.files.merge import merge
from aglnn_edge.readings import DEFAULT_STATION, Readings
from aglnn_edge.wording.text import Say

_NOT_DATA = (".aglnn", ".toml", ".md")


class Histories(NamedTuple):
    stations: dict[str, Readings]
    unreadable: dict[str, str]  # the reason, by the name that the station would have had


def read_histories(
    folder: Path, options: ReadOptions, ignored: Collection[Path], say: Say
) -> Histories:
    """Read each file or subfolder as a station of that name, unless its data name the stations."""
    blocks: dict[str, list[Readings]] = {}
    unreadable = {}
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith((".", "__")) or entry.resolve() in ignored:
            continue
        name = entry.name if entry.is_dir() else Path(entry.name.removesuffix(".gz")).stem
        try:
            paths = _data_files(entry)
            if not paths:
                continue
            table = read_files(paths, options.for_station(name))
        except (InputError, OSError) as error:
            unreadable[name] = str(error)
            continue
        for notice in table.notices:
            say(notice)
        for readings in table.stations:
            station = name if readings.station == DEFAULT_STATION else readings.station
            blocks.setdefault(station, []).append(replace(readings, station=station))
    if not blocks and not unreadable:
        raise InputError(
            f"{folder} holds no readings; give it a file or a subfolder for each station"
        )
    stations = {name: merge(found, say) for name, found in blocks.items() if name not in unreadable}
    return Histories(stations, unreadable)


def _data_files(entry: Path) -> list[Path]:
    """The file, or the files in the folder, that may hold readings."""
    paths = sorted(entry.iterdir()) if entry.is_dir() else [entry]
    return [path for path in paths if _may_be_data(path)]


def _may_be_data(path: Path) -> bool:
    hidden = path.name.startswith((".", "~$"))  # Excel keeps a ~$ file beside an open workbook
    return not (hidden or path.is_dir() or path.suffix.lower() in _NOT_DATA)
