"""What earlier kits brought, so that running one again undoes no later change on the board."""

import hashlib
from typing import Dict, Literal

import msgspec

from aglnn_edge.errors import AglnnError
from aglnn_firmware.install.host import Host


class _Record(msgspec.Struct):
    format: Literal[1]
    digests: Dict[str, str]


class Shipped:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._path = host.layout.shipped
        self._record = _Record(format=1, digests={})
        if self._path.exists():
            try:
                self._record = msgspec.json.decode(self._path.read_bytes(), type=_Record)
            except msgspec.DecodeError as error:
                raise AglnnError(
                    f"{self._path} is damaged, or from a newer release: {error}"
                ) from None

    def has(self, name: str, content: bytes) -> bool:
        """Whether `content` is what the last kit brought under this name."""
        return self._record.digests.get(name) == hashlib.sha256(content).hexdigest()

    def add(self, name: str, content: bytes) -> None:
        self._record.digests[name] = hashlib.sha256(content).hexdigest()
        self._host.write(self._path, msgspec.json.encode(self._record), 0o600)
