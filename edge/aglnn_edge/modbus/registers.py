"""Which registers to ask for together, and what they mean."""

from __future__ import annotations

import math
import struct
from typing import Mapping, NamedTuple

from aglnn_edge.channels import SATURATION, find_unit, quantity_of
from aglnn_edge.config.modbus import Register
from aglnn_edge.inputs.numbers import to_channel_unit

MAX_GAP = 4  # unused registers that a request may span; with more, one is likelier not to exist
MAX_REGISTERS = 32  # in a request; Modbus allows 125, but small instruments have small buffers

_FORMATS = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}
# The bits 7FFF, 8000 and FFFF, and their 32-bit forms, as each type reads them.
_NO_VALUE = {
    "int16": (0x7FFF, -0x8000, -1),
    "uint16": (0x7FFF, 0x8000, 0xFFFF),
    "int32": (0x7FFF_FFFF, -0x8000_0000, -1),
    "uint32": (0x7FFF_FFFF, 0x8000_0000, 0xFFFF_FFFF),
    "float32": (),
}
# For these, -1 can be a lasting reading: -0.1 °C under ice, or -0.01 mg/L in water with no oxygen.
_MAY_BE_NEGATIVE = ("temperature", "orp", "level", "do", SATURATION, None)


class Value(NamedTuple):
    registers: list[int]
    number: float | None  # in the channel's unit
    problem: str = ""


class Block(NamedTuple):
    """The channels that one request reads."""

    span: range
    channels: dict[str, Register]

    @property
    def spans(self) -> list[range]:
        """The requests to make.

        A status register outside the span is read both before and after it, since many instruments
        give a value of 0 while their status is bad.
        """
        statuses = {place.status.register for place in self.channels.values() if place.status}
        around = [_only(register) for register in sorted(statuses) if register not in self.span]
        return [*around, self.span, *around]


def blocks_apart(channels: Mapping[str, Register]) -> list[Block]:
    return [Block(place.span, {name: place}) for name, place in channels.items()]


def blocks_together(channels: Mapping[str, Register]) -> list[Block]:
    """As few blocks as will do, by joining the channels whose registers are near each other."""
    blocks: list[Block] = []
    for name, place in sorted(channels.items(), key=lambda item: item[1].register):
        span = place.span
        if place.status:
            span = _joined(span, _only(place.status.register)) or span
        if blocks and (joined := _joined(blocks[-1].span, span)):
            blocks[-1] = Block(joined, {**blocks[-1].channels, name: place})
        else:
            blocks.append(Block(span, {name: place}))
    return blocks


def value_of(name: str, place: Register, words: Mapping[int, list[int]]) -> Value:
    """The channel's value, or why it has none. `words` has each read of each register."""
    registers = [words[register][0] for register in place.span]
    number = _decode(registers, place)
    if problem := _status_problem(place, words) or _number_problem(number, name, place):
        return Value(registers, None, problem)
    scaled = round(number * place.scale + place.offset, 9)  # 7.81, not 7.8100000000000005
    unit = find_unit(name, place.unit) if place.unit else None
    return Value(registers, float(to_channel_unit(scaled, unit)))


def _status_problem(place: Register, words: Mapping[int, list[int]]) -> str:
    if place.status is None:
        return ""
    for state in words[place.status.register]:
        if state & place.status.mask not in place.status.ok:
            return f"its status register reads {state} (0x{state:04X}); see its manual"
    return ""


def _number_problem(number: float, name: str, place: Register) -> str:
    if not math.isfinite(number):
        return "the registers hold no number; check the type and word_order"
    if _means_no_value(number, name, place):
        return f"it gives {number}, the code for no value; check the sensor"
    return ""


def _only(register: int) -> range:
    return range(register, register + 1)


def _joined(one: range, other: range) -> range | None:
    """The span that holds both, if they are neighbours."""
    both = range(min(one.start, other.start), max(one.stop, other.stop))
    return both if len(both) <= min(len(one) + MAX_GAP + len(other), MAX_REGISTERS) else None


def _decode(registers: list[int], place: Register) -> float:
    words = registers[::-1] if place.word_order == "little" else registers
    data = b"".join(word.to_bytes(2, place.byte_order) for word in words)
    (number,) = struct.unpack(_FORMATS[place.type], data)
    if place.type == "float32":
        return float(f"{number:.7g}")  # 7.81, not 7.809999942779541
    return number


def _means_no_value(number: float, name: str, place: Register) -> bool:
    if place.no_value is not None:
        return number in place.no_value
    if number == -1 and quantity_of(name) in _MAY_BE_NEGATIVE:
        return False
    return number in _NO_VALUE[place.type]
