"""What earlier kits brought, so that running one again undoes nothing that was done on the board since."""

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
        self._host, self._path = host, host.layout.shipped
        self._record = _Record(1, {})
        if self._path.exists():
            try:
                self._record = msgspec.json.decode(self._path.read_bytes(), type=_Record)
            except msgspec.DecodeError as error:
                raise AglnnError(
                    f"{self._path} is damaged, or from a newer release: {error}"
                ) from None

    def was(self, name: str, content: bytes) -> bool:
        return self._record.digests.get(name) == hashlib.sha256(content).hexdigest()

    def note(self, name: str, content: bytes) -> None:
        self._record.digests[name] = hashlib.sha256(content).hexdigest()
        self._host.write(self._path, msgspec.json.encode(self._record), 0o600)
