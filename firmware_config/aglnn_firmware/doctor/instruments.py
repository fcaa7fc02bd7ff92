"""Reads each Modbus instrument once, and sees that the poller is running."""

from __future__ import annotations

from pathlib import Path
from typing import Iterator, Sequence

from aglnn_edge.config.modbus import Instrument
from aglnn_edge.modbus.spool import FOLDER
from aglnn_edge.store.state_dir import is_held
from aglnn_firmware.doctor.finding import USE_SUDO, Finding

COMPARE = "Put that right, then compare `aglnn-edge poll --once` with the instrument."
START = (
    "On a board: sudo systemctl restart aglnn-edge-poll. "
    "Its log says more: journalctl -u aglnn-edge-poll -n 50"
)
INSTALL = "Run: pip install '.[modbus]'"


def check_instruments(instruments: Sequence[Instrument], folder: Path) -> Iterator[Finding]:
    if not instruments:
        return
    try:
        from aglnn_edge.modbus.instrument import describe_problems, read_now
        from aglnn_edge.modbus.port import Unreachable
    except ModuleNotFoundError as error:
        yield Finding("modbus", "fail", f"{error.name} is not installed", INSTALL)
        return
    for instrument in instruments:
        try:
            problem = describe_problems(read_now(instrument))
        except Unreachable as error:
            problem = str(error)
        where = f"{instrument.name} (address {instrument.address} on {instrument.bus})"
        if problem:
            yield Finding("modbus", "fail", f"{where}: {problem}", COMPARE)
        else:
            yield Finding("modbus", "ok", f"{where} gives {', '.join(instrument.channels)}")
    yield _check_poller(folder / FOLDER)


def _check_poller(spool: Path) -> Finding:
    try:
        if spool.is_dir() and is_held(spool):
            unsent = list(spool.glob("[0-9]*"))
            return Finding("poll", "ok", f"running, {len(unsent)} readings to send")
    except PermissionError:
        return Finding("poll", "fail", f"this user cannot read {spool}", USE_SUDO)
    return Finding("poll", "fail", "it is not running", START)
