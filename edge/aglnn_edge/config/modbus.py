"""A [[modbus]] block: one instrument, the bus that it is on, and where its registers hold each channel."""

import re
from itertools import product
from typing import Dict, List, Literal, Optional, Tuple

import msgspec

from aglnn_edge.channels import find_unit
from aglnn_edge.config.sources import Scaled
from aglnn_edge.config.station import Duration, Section, check_channel_names

_NETWORK_BUS = re.compile(r"(?:rtu\+)?tcp://\[?([\w.-]+|(?<=\[)[\da-fA-F:]+)\]?(?::(\d{1,5}))?")
_MODBUS_PORT = 502


class Status(Section, frozen=True):
    """A value counts only while this register, after `mask`, is one of `ok`."""

    register: int
    ok: List[int] = msgspec.field(default_factory=lambda: [0])
    mask: int = 0xFFFF


class Register(Scaled, frozen=True, kw_only=True):
    register: int  # as it goes on the wire, counted from 0
    type: Literal["int16", "uint16", "int32", "uint32", "float32"]
    word_order: Literal["big", "little"] = "big"
    byte_order: Literal["big", "little"] = "big"
    status: Optional[Status] = None
    no_value: Optional[List[float]] = (
        None  # the numbers, before `scale`, that are no reading; by default, its type's
    )

    @property
    def span(self) -> range:
        return range(self.register, self.register + (1 if self.type.endswith("16") else 2))

    def __post_init__(self) -> None:
        super().__post_init__()
        registers = [*self.span, self.status.register] if self.status else self.span
        if not all(0 <= register <= 0xFFFF for register in registers):
            raise ValueError("a register must be between 0 and 65535")


class Instrument(Section, frozen=True):
    name: str
    station: str
    bus: str  # a serial device, tcp://HOST:PORT or rtu+tcp://HOST:PORT
    channels: Dict[str, Register]
    address: int = 1
    table: Literal["holding", "input"] = "holding"
    baud: int = 9600
    parity: Literal["none", "even", "odd"] = "none"
    stop_bits: Literal[1, 2] = 1
    every: Duration = Duration(60)
    timeout: Duration = Duration(2)
    pause: Duration = Duration(
        0.1
    )  # before each request; many probes are deaf for some 50 ms after an answer

    @property
    def rtu(self) -> bool:
        return not self.bus.startswith("tcp://")

    @property
    def host_and_port(self) -> Optional[Tuple[str, int]]:
        """None for a serial device."""
        found = _NETWORK_BUS.fullmatch(self.bus)
        return (found[1], int(found[2] or _MODBUS_PORT)) if found else None

    def __post_init__(self) -> None:
        if not self.bus.startswith("/") and not (
            self.host_and_port and self.host_and_port[1] <= 0xFFFF
        ):
            raise ValueError(
                'bus must be a device such as "/dev/ttyUSB0", "tcp://HOST:502" or "rtu+tcp://HOST:PORT"'
            )
        if self.address not in (range(1, 248) if self.rtu else range(256)):
            raise ValueError("address must be between 1 and 247, or with tcp:// between 0 and 255")
        if self.pause > self.every:
            raise ValueError("pause must not be longer than every")
        if not self.channels or self.baud < 300 or not self.timeout > 0:
            raise ValueError("it needs a channel, a baud of at least 300, and a timeout above 0")
        check_channel_names(self.channels)
        for channel, register in self.channels.items():
            if register.unit:
                find_unit(channel, register.unit)


def check_instruments(instruments: List[Instrument]) -> None:
    if len({instrument.name for instrument in instruments}) < len(instruments):
        raise ValueError("each [[modbus]] needs a name of its own")
    for one, other in product(
        instruments, repeat=2
    ):  # or a dead instrument would cost another its readings
        if one.bus == other.bus and one.timeout > other.every / 2:
            raise ValueError(
                f"the timeout of {one.name} may be {other.every / 2:g}s at most, to suit {other.name}"
            )
    feeds = [
        (instrument.station, channel)
        for instrument in instruments
        for channel in instrument.channels
    ]
    for station, channel in (feed for feed in feeds if feeds.count(feed) > 1):
        raise ValueError(
            f"two instruments give {channel} at {station}; give one a name such as {channel}2"
        )
