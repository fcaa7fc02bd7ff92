"""Writing files so that a failure or a power cut never leaves half of one."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator


@contextmanager
def replacing(path: Path, draft_suffix: str = "") -> Iterator[Path]:
    """Gives a draft to write. It takes the place of `path` only once it is whole and on the disk.

    The draft's name ends as that of `path` does, since some writers choose their format by that.
    Give a `draft_suffix` where a program reads every such file in the folder.
    """
    if path.exists() and not path.is_file():
        yield path  # /dev/stdout or a pipe must be written to, not replaced
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}.{path.name}{draft_suffix}")
    try:
        yield draft
        _sync(draft)
        draft.replace(path)
        _sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
