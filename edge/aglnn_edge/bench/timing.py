"""Latency of single calls."""

from __future__ import annotations

import os
import tempfile
import time
from pathlib import Path
from typing import Callable, Sequence, TypeVar

import numpy as np

T = TypeVar("T")

PERCENTILES = {"p50": 50, "p95": 95, "p99": 99, "max": 100}
SYNCED_WRITES = 100
COMMIT_BYTES = 32 << 10  # about what the store's log takes for one reading


def time_each_us(call: Callable[[T], object], inputs: Sequence[T]) -> list[float]:
    clock = time.perf_counter
    taken_us = []
    for each in inputs:
        start_s = clock()
        call(each)
        taken_us.append((clock() - start_s) * 1e6)
    return taken_us


def time_synced_writes_us(folder: Path) -> list[float]:
    """Time commits on the disk that holds, or will hold, this folder. It leaves nothing there."""
    nearest = next(path for path in (folder, *folder.parents) if path.is_dir())
    with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:

        def commit(pages: bytes) -> None:
            file.write(pages)
            os.fsync(file.fileno())

        return time_each_us(commit, [os.urandom(COMMIT_BYTES) for _ in range(SYNCED_WRITES)])


def percentiles(taken_us: Sequence[float]) -> dict[str, float]:
    values = np.percentile(taken_us, list(PERCENTILES.values()))
    return dict(zip(PERCENTILES, values.round(1).tolist()))
