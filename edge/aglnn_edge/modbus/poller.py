"""A thread for each bus, which reads each instrument at the clock's multiples of its `every`."""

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

LONGEST_SLEEP_S = 1.0  # so that a change of the clock is soon noticed


@dataclass
class _Turn:
    """An instrument, and how its last reading went."""

    instrument: Instrument
    slot: float = -1  # which multiple of `every` it was last read in
    failing: bool = False
    apart: bool = False  # each channel gets a request of its own
    problem: str = ""

    def slot_at(self, time_s: float) -> float:
        return time_s // self.instrument.every

    def wait_s(self, now_s: float) -> float:
        """How long until its next slot begins."""
        return self.instrument.every - now_s % self.instrument.every


def start_polling(instruments: Sequence[Instrument], spool: Spool) -> None:
    started_s = time.time()
    for bus in {instrument.bus for instrument in instruments}:
        turns = [_Turn(instrument) for instrument in instruments if instrument.bus == bus]
        threading.Thread(target=_poll_bus, args=(turns, spool, started_s), daemon=True).start()


def _poll_bus(turns: list[_Turn], spool: Spool, started_s: float) -> None:
    while True:
        now_s = time.time()
        # Any other slot is due, even an earlier one, since the clock may be set back.
        due = [turn for turn in turns if turn.slot != turn.slot_at(now_s)]
        if not due:
            time.sleep(min(LONGEST_SLEEP_S, *(turn.wait_s(now_s) for turn in turns)))
            continue
        turn = min(due, key=lambda turn: turn.failing)  # a dead one waits for the others
        turns.remove(turn)
        turns.append(turn)  # so that on an overloaded bus each still gets its turn
        turn.slot = turn.slot_at(now_s)
        slot_s = turn.slot * turn.instrument.every
        is_first = slot_s < started_s <= now_s  # its slot began before the poller did
        if values := _read(turn):
            spool.add(turn.instrument.station, started_s if is_first else slot_s, values)
        if turn.failing:  # if its wait ran into the next slot, it leaves that one to the others
            turn.slot = turn.slot_at(time.time())


def _read(turn: _Turn) -> dict[str, float]:
    """The channels that gave a value. A problem is logged when it begins and when it ends."""
    values: dict[str, Value] = {}
    try:
        values = read_instrument(turn.instrument, apart=turn.apart)
        problem = describe_problems(values)
    except Exception as error:  # whatever a driver raises must not end the bus's thread
        problem = str(error) if isinstance(error, Unreachable) else repr(error)
        # It may ignore a request for several channels, so both ways are tried in turn.
        turn.apart = not turn.apart
    turn.failing = not values
    if problem and problem != turn.problem:
        log.warning("%s: %s", turn.instrument.name, problem)
    elif turn.problem and not problem:
        log.info("%s: it reads again", turn.instrument.name)
    turn.problem = problem
    return {name: value.number for name, value in values.items() if value.number is not None}
