"""A folder of bundles, one for each station. `fleet train` writes one, and `--model` takes it."""

from __future__ import annotations

import hashlib
import re
from pathlib import Path
from typing import Iterable, NamedTuple
from urllib.parse import unquote

from aglnn_edge.errors import InputError

SUFFIX = ".aglnn"
_MAX_STEM_BYTES = 200  # a file's name may have 255, and that of its draft is longer
# What cannot be in a file's name, on some system that the folder may be copied to.
_UNSAFE = re.compile(r'^\.|[%/\\:*?"<>|\x00-\x1f\x7f-\x9f]')


class Match(NamedTuple):
    path: Path | None  # None is the starter model
    fallback: str = ""  # why the starter stands in, if a folder was given


def bundle_name(station: str) -> str:
    """intake.aglnn for intake, and a%2Fb.aglnn for a/b. A long name is cut, and ends in a hash."""
    stem = _UNSAFE.sub(lambda found: f"%{ord(found[0]):02X}", station)
    if len(stem.encode()) > _MAX_STEM_BYTES:
        stem = f"{stem[:40]}%-{hashlib.sha256(station.encode()).hexdigest()[:16]}"
    return stem + SUFFIX


def match_model(given: Path | None, station: str) -> Match:
    """The bundle that `--model` gives to a station."""
    if given is None or not given.is_dir():
        return Match(given)
    path = given / bundle_name(station)
    if path.exists():
        return Match(path)
    bundles_in(given)  # refuses a folder that holds no bundle at all
    return Match(None, f"{given} has no {path.name}, so the starter model stands in")


def bundles_in(given: Path, known: Iterable[str] = ()) -> dict[str | None, Path]:
    """The bundles in a folder, by station. A lone file is for all stations, and its key is None.

    A name that `bundle_name` cut can be traced back only to one of the `known` stations.
    """
    if not given.is_dir():
        return {None: given}
    names = {bundle_name(station): station for station in known}
    files = sorted(given.glob(f"[!.]*{SUFFIX}"))
    if not files:
        raise InputError(
            f"{given} holds no model bundle; "
            f"give a {SUFFIX} file, or a folder of STATION{SUFFIX} files"
        )
    return {names.get(file.name) or unquote(file.stem): file for file in files}
