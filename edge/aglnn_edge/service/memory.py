"""Giving back the memory that a backlog or a restart has used."""

from __future__ import annotations

import ctypes

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)  # only glibc has it, or needs it


def release_memory() -> None:
    """Unless it is asked, glibc keeps freed memory that lies below any that is still in use."""
    if _trim:
        _trim(0)
