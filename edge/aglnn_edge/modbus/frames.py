"""Putting requests for registers on the wire, and finding the answers in whatever comes back."""

from __future__ import annotations

import struct
from collections import deque
from typing import NamedTuple

READ_FUNCTIONS = {"holding": 3, "input": 4}  # no other function is ever sent
_EXCEPTION = 0x80  # added to the function of an answer that refuses
_MAX_FRAME_BYTES = 260  # the standard's limit, over TCP
_BODY_HEAD_BYTES = 3  # the address, the function, and a count of bytes or an exception's code
_TCP_HEADER = struct.Struct(">HHH")  # the transaction id, 0, and the number of bytes that follow
_CRC_BYTES = 2


class Request(NamedTuple):
    function: int
    span: range


class Answer(NamedTuple):
    """An instrument's answer. Modbus does not say in it which registers it holds."""

    function: int
    registers: list[int]
    exception: int | None

    def fits(self, request: Request) -> bool:
        whole = self.exception is not None or len(self.registers) == len(request.span)
        return self.function == request.function and whole


class Framer:
    """One instrument's frames. It skips noise, echoes, and answers that are plainly another's."""

    def __init__(self, address: int, *, rtu: bool) -> None:
        self.answers: deque[Answer] = deque()
        self._address = address
        self._rtu = rtu
        self._transaction = 0
        self._sent = b""
        self._received = b""

    @property
    def garbled(self) -> bool:
        """Whether bytes have come that are no frame, other than the zeros of an idle line."""
        return any(self._received)

    def frame(self, request: Request) -> bytes:
        """The bytes to send. From now on, `feed` looks for the answer to these."""
        span = request.span
        body = struct.pack(">BBHH", self._address, request.function, span.start, len(span))
        self._transaction += 1
        if self._rtu:
            self._sent = body + crc(body)
        else:
            self._sent = _TCP_HEADER.pack(self._transaction, 0, len(body)) + body
        return self._sent

    def feed(self, data: bytes) -> None:
        """Add to `answers` those that these bytes complete."""
        received = (self._received + data).replace(self._sent, b"")  # some adapters echo
        start = 0
        used = 0  # the end of the last frame; what follows may be the start of another
        while start < len(received):
            frame = self._frame_at(received[start : start + _MAX_FRAME_BYTES])
            if not frame:
                start += 1
                continue
            start += len(frame)
            used = start
            self._keep_if_ours(frame)
        self._received = received[used:][-_MAX_FRAME_BYTES:]

    def _keep_if_ours(self, frame: bytes) -> None:
        if self._rtu:
            if frame[0] == self._address:
                self.answers.append(_read_answer(frame[:-_CRC_BYTES]))
        elif frame[:2] == self._sent[:2]:  # the transaction id
            self.answers.append(_read_answer(frame[_TCP_HEADER.size :]))

    def _frame_at(self, data: bytes) -> bytes:
        """The whole and sound answer that `data` starts with, or nothing."""
        if self._sent.startswith(data):  # the start of an echo can have a right CRC
            return b""
        if self._rtu:
            body = _body_at(data)
            frame = body + crc(body)
        else:
            body = _body_at(data[_TCP_HEADER.size :])
            frame = data[:2] + struct.pack(">HH", 0, len(body)) + body
        return frame if body and data.startswith(frame) else b""


def crc(data: bytes) -> bytes:
    """CRC-16/MODBUS, low byte first."""
    value = 0xFFFF
    for byte in data:
        value ^= byte
        for _ in range(8):
            value = (value >> 1) ^ 0xA001 if value & 1 else value >> 1
    return value.to_bytes(_CRC_BYTES, "little")


def _body_at(data: bytes) -> bytes:
    """The whole body of an answer that `data` starts with, or nothing."""
    if len(data) < _BODY_HEAD_BYTES:
        return b""
    _address, function, count = data[:_BODY_HEAD_BYTES]
    if function & ~_EXCEPTION not in READ_FUNCTIONS.values():
        return b""
    register_bytes = 0 if function & _EXCEPTION else count
    end = _BODY_HEAD_BYTES + register_bytes
    return data[:end] if register_bytes % 2 == 0 and len(data) >= end else b""


def _read_answer(body: bytes) -> Answer:
    _address, function, count_or_code = body[:_BODY_HEAD_BYTES]
    if function & _EXCEPTION:
        return Answer(function & ~_EXCEPTION, [], exception=count_or_code)
    registers = struct.unpack(f">{count_or_code // 2}H", body[_BODY_HEAD_BYTES:])
    return Answer(function, list(registers), exception=None)
