"""Settings of the whole process that save CPU time."""

from __future__ import annotations

import atexit
import gc
import os
from contextlib import contextmanager
from typing import Iterator

# New objects between collections. A block of rows is freed before it makes this many.
_BATCH_GC_THRESHOLD = 100_000


def use_one_blas_thread() -> None:
    """Stop NumPy from starting a spinning thread for each core. Call before it is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@contextmanager
def collecting_rarely() -> Iterator[None]:
    """Search for reference cycles rarely, and not at exit. For a command that works, then ends.

    Imports and rows make many objects and hardly any cycles, so the searches find nothing.
    """
    thresholds = gc.get_threshold()
    gc.set_threshold(_BATCH_GC_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
