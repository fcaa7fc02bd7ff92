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
    unreadable: dict[
        str, str
    ]  # why, by the name of the station that the file or folder would have been


def read_histories(
    folder: Path, options: ReadOptions, ignored: Collection[Path], say: Say
) -> Histories:
    """A file or a subfolder is a station, by its own name unless the data give one."""
    blocks: dict[str, list[Readings]] = {}
    unreadable = {}
    for entry in sorted(folder.iterdir()):
        paths = [
            path
            for path in (sorted(entry.iterdir()) if entry.is_dir() else [entry])
            if _may_be_data(path)
        ]
        if not paths or entry.name.startswith((".", "__")) or entry.resolve() in ignored:
            continue
        name = entry.name if entry.is_dir() else Path(entry.name.removesuffix(".gz")).stem
        try:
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
    return Histories(
        {name: merge(found, say) for name, found in blocks.items() if name not in unreadable},
        unreadable,
    )


def _may_be_data(path: Path) -> bool:
    """Excel keeps a ~$ file beside each open workbook."""
    return not (
        path.is_dir() or path.name.startswith((".", "~$")) or path.suffix.lower() in _NOT_DATA
    )
