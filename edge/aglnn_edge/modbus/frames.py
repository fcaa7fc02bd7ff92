"""Requests to read registers as they go on the wire, and finding the answers in whatever comes back."""

from __future__ import annotations

import struct
from collections import deque
from typing import NamedTuple

READ_FUNCTIONS = {"holding": 3, "input": 4}  # no other function is ever sent
_EXCEPTION = 0x80  # added to the function of an answer that refuses
_MAX_FRAME_BYTES = 260
_TCP_HEADER = struct.Struct(">HHH")  # the transaction id, 0, and the number of bytes that follow
_CRC_BYTES = 2


class Request(NamedTuple):
    function: int
    span: range


class Answer(NamedTuple):
    """It does not say which registers it holds."""

    function: int
    registers: list[int]
    exception: int | None

    def fits(self, request: Request) -> bool:
        whole = self.exception is not None or len(self.registers) == len(request.span)
        return self.function == request.function and whole


class Framer:
    """For one instrument. It skips noise, the echo of a request, and answers that are plainly not for this one."""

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
        body = struct.pack(
            ">BBHH", self._address, request.function, request.span.start, len(request.span)
        )
        self._transaction += 1
        self._sent = (
            body + crc(body)
            if self._rtu
            else _TCP_HEADER.pack(self._transaction, 0, len(body)) + body
        )
        return self._sent

    def feed(self, data: bytes) -> None:
        """Add to `answers` those that these bytes complete."""
        received = (self._received + data).replace(self._sent, b"")
        start = used = 0
        while start < len(received):
            frame = self._frame_at(received[start : start + _MAX_FRAME_BYTES])
            start += len(frame) or 1
            if not frame:
                continue
            used = start
            if self._rtu and frame[0] == self._address:
                self.answers.append(_read_answer(frame[:-_CRC_BYTES]))
            if not self._rtu and frame[:2] == self._sent[:2]:
                self.answers.append(_read_answer(frame[_TCP_HEADER.size :]))
        self._received = received[used:][-_MAX_FRAME_BYTES:]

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
    """The address and the function, then an exception's code, or a count of bytes and those bytes. Or nothing."""
    if len(data) < 3 or data[1] & ~_EXCEPTION not in READ_FUNCTIONS.values():
        return b""
    size = 0 if data[1] & _EXCEPTION else data[2]
    return data[: 3 + size] if size % 2 == 0 and len(data) >= 3 + size else b""


def _read_answer(body: bytes) -> Answer:
    if body[1] & _EXCEPTION:
        return Answer(body[1] & ~_EXCEPTION, [], body[2])
    return Answer(body[1], list(struct.unpack(f">{body[2] // 2}H", body[3:])), None)
