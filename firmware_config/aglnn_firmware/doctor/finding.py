"""The result of one check."""

from typing import Literal, Optional

import msgspec

USE_SUDO = "Run: sudo aglnn-edge doctor"


class Finding(msgspec.Struct, frozen=True):
    check: str
    status: Literal["ok", "warn", "fail", "skip"]
    detail: str
    fix: Optional[str] = None  # every warning and failure has one
