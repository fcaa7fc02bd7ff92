"""What the office's dashboard keeps through a restart, so that a dead board's stations stay."""

import hashlib
from pathlib import Path
from typing import List, Literal

import msgspec

from aglnn_edge.host.disk import replacing
from aglnn_edge.host.logs import log
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.mqtt.commands import Answer
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.store.state_dir import make_private


class LastSeen(msgspec.Struct):
    devices: List[DeviceStatus] = []
    stations: List[StationStatus] = []
    open_events: Answer = msgspec.field(default_factory=lambda: Answer(""))
    version: Literal[1] = 1


class Memory:
    """A file for each broker and login. The dashboard works without it, so it raises no error."""

    def __init__(self, state_folder: Path, endpoint: Endpoint) -> None:
        key = hashlib.sha256(f"{endpoint.username}@{endpoint}".encode()).hexdigest()[:12]
        self._path = state_folder / "office" / f"{key}.json"
        self._has_warned = False

    def load(self) -> LastSeen:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=LastSeen)
        except FileNotFoundError:
            return LastSeen()
        except (OSError, msgspec.DecodeError, ValueError) as error:
            log.warning(
                "cannot read %s, so only the boards that the broker knows are shown: %s",
                self._path,
                error,
            )
            return LastSeen()

    def save(self, seen: LastSeen) -> None:
        try:
            make_private(self._path.parent)
            with replacing(self._path) as draft:
                draft.write_bytes(msgspec.json.encode(seen))
        except OSError as error:
            if not self._has_warned:
                log.warning(
                    "cannot write %s (%s); give another --state-dir", self._path, error.strerror
                )
            self._has_warned = True
