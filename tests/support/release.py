"""The files that earlier releases wrote."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

PINNED = Path(__file__).parents[1] / "release"
RELEASE = PINNED / "0.1.0"  # the first, whose store needs every migration


def releases_with(name):
    """The folder of each release that has pinned that file."""
    found = sorted(path.parent for path in PINNED.glob(f"*/{name}"))
    assert found, f"no release has pinned {name}"
    return found


def each_release(name):
    """A mark that runs a test for each `release` that has pinned that file."""
    return pytest.mark.parametrize("release", releases_with(name), ids=lambda path: path.name)


def expected_of(release):
    """What the release itself gave."""
    return json.loads((release / "expected.json").read_text())


def copy_state(folder, release=RELEASE):
    return Path(shutil.copytree(release / "state", folder, dirs_exist_ok=True))


def dump(folder):
    """The format and the whole content of the folder's store."""
    with closing(sqlite3.connect(folder / "state.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0], list(db.iterdump())


def known_then(now, then):
    """Today's JSON without the fields that a release did not have."""
    if isinstance(then, dict):
        return {key: known_then(now[key], value) for key, value in then.items()}
    if isinstance(then, list) and len(now) == len(then):
        return list(map(known_then, now, then))
    return now
