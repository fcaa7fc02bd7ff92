"""A [[modbus]] block: one instrument, its bus, and the registers that hold each channel."""

import re
from collections import Counter
from itertools import product
from typing import Dict, List, Literal, Optional, Tuple

import msgspec

from aglnn_edge.channels import find_unit
from aglnn_edge.config.sources import Scaled
from aglnn_edge.config.station import Duration, Section, check_channel_names

_NETWORK_BUS = re.compile(r"(?:rtu\+)?tcp://\[?([\w.-]+|(?<=\[)[\da-fA-F:]+)\]?(?::(\d{1,5}))?")
_MODBUS_PORT = 502
_MAX_PORT = 65535
_RTU_ADDRESSES = range(1, 248)  # 0 is the broadcast address, and the rest are reserved
_TCP_ADDRESSES = range(256)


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
    # The numbers, before `scale`, that stand for no reading. By default, those of its type.
    no_value: Optional[List[float]] = None

    @property
    def span(self) -> range:
        count = 1 if self.type.endswith("16") else 2
        return range(self.register, self.register + count)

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
    # The wait before each request: many probes are deaf for some 50 ms after an answer.
    pause: Duration = Duration(0.1)

    @property
    def rtu(self) -> bool:
        return not self.bus.startswith("tcp://")

    @property
    def host_and_port(self) -> Optional[Tuple[str, int]]:
        """None for a serial device."""
        found = _NETWORK_BUS.fullmatch(self.bus)
        return (found[1], int(found[2] or _MODBUS_PORT)) if found else None

    def __post_init__(self) -> None:
        network = self.host_and_port
        is_on_network = network is not None and network[1] <= _MAX_PORT
        if not (self.bus.startswith("/") or is_on_network):
            raise ValueError(
                'bus must be a device such as "/dev/ttyUSB0", "tcp://HOST:502" '
                'or "rtu+tcp://HOST:PORT"'
            )
        if self.address not in (_RTU_ADDRESSES if self.rtu else _TCP_ADDRESSES):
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
    """Refuse instruments that are valid alone, but not together."""
    if len({instrument.name for instrument in instruments}) < len(instruments):
        raise ValueError("each [[modbus]] needs a name of its own")
    # Waiting for a dead instrument must not cost another on its bus a reading.
    for one, other in product(instruments, repeat=2):
        longest_s = other.every / 2
        if one.bus == other.bus and one.timeout > longest_s:
            raise ValueError(
                f"the timeout of {one.name} may be {longest_s:g}s at most, to suit {other.name}"
            )
    feeds = Counter((each.station, channel) for each in instruments for channel in each.channels)
    for (station, channel), count in feeds.items():
        if count > 1:
            raise ValueError(
                f"two instruments give {channel} at {station}; give one a name such as {channel}2"
            )
