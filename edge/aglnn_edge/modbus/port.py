"""The bytes of a bus. The poller, `poll --once` and `doctor` take turns on a bus that has RTU."""

from __future__ import annotations

import errno
import os
import select
import socket
import termios
import time
import zlib
from contextlib import ExitStack

import serial

from aglnn_edge.config.modbus import Instrument
from aglnn_edge.errors import AglnnError

BUSY_WAIT_S = 30.0  # for another program to finish its reading
_BUSY_RETRY_S = 0.05
_BUSY = (errno.EWOULDBLOCK, errno.EADDRINUSE)


class Unreachable(AglnnError):
    """An instrument gave no usable answer. The text has the likely cause."""


class Port:
    """An open serial line or socket. Opening raises Unreachable, and a later failure OSError."""

    def __init__(self, instrument: Instrument) -> None:
        self._opened = ExitStack()
        deadline = time.monotonic() + BUSY_WAIT_S
        while not self._open(instrument):
            if time.monotonic() > deadline:
                raise Unreachable(f"another program is using {instrument.bus}")
            time.sleep(_BUSY_RETRY_S)

    def send(self, frame: bytes) -> None:
        os.write(self._descriptor, frame)

    def receive(self, timeout_s: float) -> bytes:
        """Wait for bytes, and return as soon as there are any. Empty after `timeout_s`."""
        readable, _, _ = select.select([self._descriptor], [], [], timeout_s)
        if not readable:
            return b""
        data = os.read(self._descriptor, 1024)
        if not data:
            raise ConnectionError("the other end closed it")
        return data

    def close(self) -> None:
        self._opened.close()

    def _open(self, instrument: Instrument) -> bool:
        """False if another program has the bus."""
        try:
            if instrument.host_and_port:
                self._descriptor = self._connect(instrument.host_and_port, instrument).fileno()
            else:
                self._descriptor = self._opened.enter_context(_open_serial(instrument)).fileno()
        except (OSError, ValueError, termios.error) as error:
            self.close()
            if getattr(error, "errno", None) in _BUSY:
                return False
            raise Unreachable(_why_closed(instrument, error)) from None
        return True

    def _connect(self, address: tuple[str, int], instrument: Instrument) -> socket.socket:
        if instrument.rtu:
            # A serial server gives each answer to all its clients, so they must take turns. A name
            # in Linux's abstract namespace is a lock that any user can take, and that ends with
            # its process.
            lock = self._opened.enter_context(socket.socket(socket.AF_UNIX))
            if os.uname().sysname == "Linux":
                lock.bind(f"\0aglnn-edge-modbus-{zlib.crc32(repr(address).encode())}")
        return self._opened.enter_context(socket.create_connection(address, instrument.timeout))


def _open_serial(instrument: Instrument) -> serial.Serial:
    parity = instrument.parity[0].upper()
    return serial.Serial(
        instrument.bus,
        instrument.baud,
        parity=parity,
        stopbits=instrument.stop_bits,
        exclusive=True,
    )


def _why_closed(instrument: Instrument, error: Exception) -> str:
    if instrument.host_and_port:
        return f"cannot connect to {instrument.bus}; check its power, the network and the port"
    code = getattr(error, "errno", None)
    if code is None:
        return f"{instrument.bus} is no serial port, or does not take this baud and parity"
    hint = "add this user to the group dialout" if code == errno.EACCES else "is the adapter in?"
    return f"cannot open {instrument.bus}: {os.strerror(code)}; {hint}"
