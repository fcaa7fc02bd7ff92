"""HJ 212, China's protocol for monitoring stations.

It is a stream of frames. Each has ##, a length, a data segment and a CRC.
"""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from aglnn_edge.channels.meanings import interpret
from aglnn_edge.errors import InputError
from aglnn_edge.wording.text import printable

_MAX_STREAMS = 5000
_OVERHEAD = len("##0000") + len("FFFF")
_FRAME = re.compile(rb"##(\d{4})(.*&&)([0-9A-Fa-f]{4})", re.DOTALL)
# The place before ## and four digits, or before a part of those at the end of a message.
_FRAME_START = re.compile(rb"(?=##\d{4}|(?<!#)#(?:#\d{0,3})?\Z)")
# The 2025 edition encrypts what follows CP=&&, in blocks of 16 bytes. Plain data start with a name.
_ENCRYPTED = re.compile(rb"CP=&&(?!&&|[\w-]{1,20}=).{16}", re.DOTALL)
# The field that holds a value, by command: real-time, minute and hourly data.
_VALUE_FIELDS = {"2011": "Rtd", "2051": "Avg", "2061": "Avg"}
_CODES_OF_2005 = {"001": "w01001", "060": "w21003", "065": "w21001", "101": "w21011"}
# The flags for normal, and for past the range: a spill that pegs an analyser must still be seen.
_MEASURED = ("N", "T", "L")
_SERVICED = ("M", "C")  # maintenance and calibration


class _Unfinished(NamedTuple):
    frame: bytes = b""
    prefix: bytes = b""  # what the modem put in front of the message in which the frame began


class Streams:
    """Each topic's frames. A modem cuts them anywhere, and may put its id before each message."""

    def __init__(self) -> None:
        self._unfinished: dict[str, _Unfinished] = {}

    def read(
        self, topic: str, payload: bytes, errors: list[InputError], left_out: dict[str, str]
    ) -> list[Any]:
        """A reading for each frame of measurements that ends in this message.

        No error quotes a frame, since it holds a password.
        """
        begun, prefix = self._unfinished.pop(topic, _Unfinished())
        if payload.startswith(prefix):
            payload = payload[len(prefix) :]
        outside, *frames = _FRAME_START.split(begun + payload)
        if b"&&" in outside:
            errors.append(InputError("not an HJ 212 frame, which starts with ## and four digits"))
        elif outside.strip() and not frames:
            left_out["the whole message"] = "no HJ 212 frame, but perhaps a modem's heartbeat"
        if frames and _is_unfinished(frames[-1]) and len(self._unfinished) < _MAX_STREAMS:
            self._unfinished[topic] = _Unfinished(frames.pop(), outside.strip() or prefix)
        readings = []
        for frame in frames:
            try:
                readings += _readings(_data_segment(frame), left_out)
            except InputError as error:
                errors.append(error)
        return readings


def _is_unfinished(frame: bytes) -> bool:
    if len(frame) < _OVERHEAD:
        return True
    stated_length = int(frame[2:6])
    return len(frame) < _OVERHEAD + stated_length and not frame.endswith(b"\r\n")


def _data_segment(frame: bytes) -> str:
    if _ENCRYPTED.search(frame):
        raise InputError(
            "the frame is encrypted, as HJ 212-2025 allows; "
            "set the logger to send plain frames here"
        )
    parts = _FRAME.match(frame)
    if not parts:
        raise InputError("the frame stops short of the length that it states")
    length, segment, crc = parts.groups()
    if len(segment) != int(length):
        raise InputError(f"the frame's length is {len(segment)}, but it states {int(length)}")
    if crc16(segment) != int(crc, 16):
        raise InputError(f"the frame's CRC is {crc16(segment):04X}, but it states {crc.decode()}")
    return segment.decode(errors="replace")


def _readings(segment: str, left_out: dict[str, str]) -> list[dict[str, Any]]:
    fields = dict(pair.partition("=")[::2] for pair in re.split("[;,&]", segment))
    kind = _VALUE_FIELDS.get(fields.get("CN", ""))
    if kind is None:
        if re.search("-(?:Rtd|Avg)=", segment):
            left_out[f"CN={fields.get('CN')}"] = "only real-time, minute and hourly data are read"
        return []
    sent = {
        key.partition("-")[0]: value for key, value in fields.items() if key.endswith(f"-{kind}")
    }
    flags = {code: fields.get(f"{code}-Flag") or "N" for code in sent}
    names = {code: _CODES_OF_2005.get(code, code.lower()) for code in sent}
    # One analyser's calibration must not silence the others.
    at_work = [flags[code] in _SERVICED for code in sent if interpret(names[code]).channel]
    serviced = bool(at_work) and all(at_work)
    values = {}
    for code, value in sent.items():
        if serviced or flags[code] in _MEASURED:
            values[names[code]] = value
        else:
            left_out[code] = f"its flag is {printable(flags[code], 10)}"
    about = {"MN": fields.get("MN"), "DataTime": fields.get("DataTime"), "maintenance": serviced}
    return [{**about, kind: values}]


def crc16(segment: bytes) -> int:
    """The CRC of the standard's appendix A. Unlike Modbus's, it first shifts the low byte out."""
    register = 0xFFFF
    for byte in segment:
        register = (register >> 8) ^ byte
        for _ in range(8):
            register = (register >> 1) ^ (0xA001 if register & 1 else 0)
    return register
