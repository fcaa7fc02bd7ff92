"""Logs that suit journald: one line each, with a priority, and no floods."""

from __future__ import annotations

import logging
import os
import time
from collections import Counter

from aglnn_edge.wording.text import escaped

LINES_PER_WINDOW = 10  # of one kind
WINDOW_S = 60.0
MAX_LINE_CHARS = 1000

_PRIORITIES = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4}  # syslog's
_ERROR_PRIORITY = 3

log = logging.getLogger("aglnn")


class LineHandler(logging.StreamHandler):
    """Holds back a flood of one kind of line, and counts it in the next that is shown."""

    def __init__(self) -> None:
        super().__init__()
        self._for_journal = "JOURNAL_STREAM" in os.environ
        self._window_end = 0.0
        self._seen: Counter[object] = Counter()
        self._held_back: Counter[object] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if time.monotonic() > self._window_end:
            self._window_end = time.monotonic() + WINDOW_S
            self._seen.clear()
        self._seen[record.msg] += 1
        if self._seen[record.msg] > LINES_PER_WINDOW:
            self._held_back[record.msg] += 1
            return False
        return True

    def format(self, record: logging.LogRecord) -> str:
        line = escaped(record.getMessage()[:MAX_LINE_CHARS])
        if self._held_back[record.msg]:
            line += f" ({self._held_back.pop(record.msg)} more like this were not shown)"
        if self._for_journal:
            return f"<{_PRIORITIES.get(record.levelno, _ERROR_PRIORITY)}>{line}"
        severity = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        time_of_day = time.strftime("%H:%M:%S", time.localtime(record.created))
        return f"{time_of_day} {severity}{line}"


def start_logging(level: int = logging.INFO) -> None:
    log.handlers = [LineHandler()]
    log.setLevel(level)
    log.propagate = False
