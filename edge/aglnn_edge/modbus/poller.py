"""One thread for each bus, which reads its instruments on the clock's whole multiples of their `every`."""

from __future__ import annotations

import threading
import time
from dataclasses import dataclass
from typing import Sequence

from aglnn_edge.config.modbus import Instrument
from aglnn_edge.host.logs import log
from aglnn_edge.modbus.instrument import describe_problems, read_instrument
from aglnn_edge.modbus.port import Unreachable
from aglnn_edge.modbus.registers import Value
from aglnn_edge.modbus.spool import Spool


@dataclass
class _Turn:
    instrument: Instrument
    slot: float = -1  # which multiple of `every` it was last read in
    failing: bool = False
    apart: bool = False  # each channel gets a request of its own
    problem: str = ""


def start_polling(instruments: Sequence[Instrument], spool: Spool) -> None:
    started_s = time.time()
    for bus in {instrument.bus for instrument in instruments}:
        turns = [_Turn(instrument) for instrument in instruments if instrument.bus == bus]
        threading.Thread(target=_poll_bus, args=(turns, spool, started_s), daemon=True).start()


def _poll_bus(turns: list[_Turn], spool: Spool, started_s: float) -> None:
    while True:
        now_s = time.time()
        due = [
            turn for turn in turns if turn.slot != now_s // turn.instrument.every
        ]  # also if the clock is set back
        if not due:
            time.sleep(
                min(1.0, *(turn.instrument.every - now_s % turn.instrument.every for turn in turns))
            )
            continue
        turn = min(due, key=lambda turn: turn.failing)  # a dead one waits for the others
        turns.remove(turn)
        turns.append(turn)  # so that on an overloaded bus each still gets its turn
        turn.slot = now_s // turn.instrument.every
        slot_s = turn.slot * turn.instrument.every
        is_first = slot_s < started_s <= now_s  # its slot began before the poller did
        if values := _read(turn):
            spool.add(turn.instrument.station, started_s if is_first else slot_s, values)
        if turn.failing:  # if its wait ran into the next slot, it leaves that one to the others
            turn.slot = time.time() // turn.instrument.every


def _read(turn: _Turn) -> dict[str, float]:
    values: dict[str, Value] = {}
    try:
        values = read_instrument(turn.instrument, apart=turn.apart)
        problem = describe_problems(values)
    except Exception as error:  # whatever a driver raises must not end the bus's thread
        problem = str(error) if isinstance(error, Unreachable) else repr(error)
        turn.apart = (
            not turn.apart
        )  # it may ignore a request for several channels, so both ways are tried in turn
    turn.failing = not values
    if problem != turn.problem:
        (log.warning if problem else log.info)(
            "%s: %s", turn.instrument.name, problem or "it reads again"
        )
        turn.problem = problem
    return {name: value.number for name, value in values.items() if value.number is not None}
