"""Asking an instrument for registers, so that no answer is taken for another request's.

An RTU answer names neither its request nor its registers, and a Modbus TCP gateway has RTU behind
it. So a request that got no answer may get one at any later moment. But an instrument answers in
order, and each request once at most. If it owes n answers, and one request is repeated until n + 1
have come, the last of those is for that request.
"""

from __future__ import annotations

import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Iterable, Iterator

from aglnn_edge.config.modbus import Instrument
from aglnn_edge.modbus.frames import READ_FUNCTIONS, Answer, Framer, Request
from aglnn_edge.modbus.port import Port, Unreachable

OWED_TIMEOUTS = 15  # after this many timeouts, an answer that has not come never will
_FRAME_GAP_BITS = 39  # RTU ends a frame with the silence of 3.5 characters
_GATEWAY_EXCEPTIONS = (10, 11)  # the instrument behind it did not answer

_SILENT = "no answer; check its power, wires, address and, on a serial bus, the baud and parity"
_GARBLED = (
    "its answer is garbled (bad CRC); "
    "check the baud, parity and termination, and that no other has its address"
)


class Unanswered(Unreachable):
    """The bus is there, but a request got no answer."""


@dataclass
class _Account:
    """What an instrument may yet answer. It outlasts a reading, as a late answer can."""

    owed: list[float] = field(default_factory=list)  # when to stop expecting each missing answer
    requests: set[Request] = field(default_factory=set)  # all that it is ever asked


_accounts: dict[tuple[str, int], _Account] = defaultdict(_Account)  # by bus and address


class Master:
    """Makes the requests of one reading, which are for these `spans`.

    It opens the bus afresh, so that a replugged adapter needs no restart.
    """

    def __init__(self, instrument: Instrument, spans: Iterable[range]) -> None:
        self._instrument = instrument
        self._function = READ_FUNCTIONS[instrument.table]
        self._framer = Framer(instrument.address, rtu=instrument.rtu)
        self._pause_s = max(instrument.pause, _FRAME_GAP_BITS / instrument.baud)
        self._awake = False  # it answered the last request
        self._surplus: Answer | None = None  # an answer that no request was waiting for
        self._settle_s = 0.0  # how long to listen for such an answer, after the last request
        self._port = Port(instrument)
        self._account = _accounts[instrument.bus, instrument.address]
        is_first_reading = not self._account.requests
        if instrument.rtu and is_first_reading:
            self._owe()  # the program before this one may have left a request unanswered
        self._account.requests.update(Request(self._function, span) for span in spans)

    def read(self, span: range) -> Answer:
        """Ask once more for each answer that is still owed, and take the last."""
        account = self._account
        request = Request(self._function, span)
        account.requests.add(request)
        account.owed = [until_s for until_s in account.owed if until_s > time.monotonic()]
        # If it is only ever asked one thing, any answer holds the right registers.
        doubts = len(account.owed) if len(account.requests) > 1 else 0
        for _ in range(doubts):
            self._settle_s = self._instrument.timeout
            self._ask(request)
        return self._ask(request)

    def in_step(self) -> bool:
        """Whether every answer since the last call was waited for, so that the values hold.

        It listens a little longer: if the answers ran one behind, one more is on its way.
        """
        if self._instrument.rtu:
            with suppress(OSError):
                self._keep_silent(self._settle_s)
        in_step = self._surplus is None
        self._surplus = None
        return in_step

    def close(self) -> None:
        self._port.close()

    def _ask(self, request: Request) -> Answer:
        """Try twice, since a sleeping sonde or a newly connected gateway misses the first."""
        try:
            return self._try(request)
        except Unanswered:
            return self._try(request)

    def _try(self, request: Request) -> Answer:
        try:
            self._keep_silent(self._pause_s)
            self._port.send(self._framer.frame(request))
            return self._await_answer(request)
        except OSError as error:
            self._port.close()
            self._port = Port(self._instrument)
            raise Unanswered(f"lost {self._instrument.bus}: {error.strerror or error}") from None

    def _await_answer(self, request: Request) -> Answer:
        timeout_s = self._instrument.timeout
        sent_s = time.monotonic()
        self._owe()
        for answer in self._listen(timeout_s):
            if answer.exception in _GATEWAY_EXCEPTIONS:
                raise Unanswered(_SILENT)
            if not answer.fits(request):
                self._surplus = answer
                continue
            self._account.owed.pop()
            self._awake = True
            took_s = time.monotonic() - sent_s
            self._settle_s = max(self._settle_s, min(2 * took_s, timeout_s))
            return answer
        if self._awake:  # it answered the last one, so it may need a longer pause between two
            longer_s = min(self._pause_s + timeout_s / 2, timeout_s)
            self._pause_s = max(self._pause_s, longer_s)
            self._awake = False
        raise Unanswered(self._why_unanswered(request))

    def _keep_silent(self, duration_s: float) -> None:
        """Send nothing for so long. An answer that comes meanwhile is the oldest that was owed."""
        for answer in self._listen(duration_s):
            self._surplus = answer
            del self._account.owed[:1]

    def _listen(self, duration_s: float) -> Iterator[Answer]:
        deadline = time.monotonic() + duration_s
        while (left_s := deadline - time.monotonic()) > 0 or self._framer.answers:
            if self._framer.answers:
                yield self._framer.answers.popleft()
            else:
                self._framer.feed(self._port.receive(left_s))

    def _owe(self) -> None:
        self._account.owed.append(time.monotonic() + OWED_TIMEOUTS * self._instrument.timeout)

    def _why_unanswered(self, request: Request) -> str:
        got = len(self._surplus.registers) if self._surplus else 0
        if got and got != len(request.span):
            return f"it answered with {got} registers, not {len(request.span)}"
        if not self._instrument.rtu:
            setting = f'bus = "rtu+{self._instrument.bus}"'
            return f"{_SILENT}. If the host is a transparent serial server, write {setting}"
        return _GARBLED if self._framer.garbled else _SILENT
