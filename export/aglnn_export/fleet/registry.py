"""A folder of bundles, with a ledger of the data and settings that each was last made for."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

import msgspec

from aglnn_edge.errors import InputError
from aglnn_edge.model.bundle import Bundle, read_bundle, write_bundle
from aglnn_edge.model.folder import bundle_name
from aglnn_training.run import write_json

LEDGER = "fleet.json"
VERSION = 1


class Entry(msgspec.Struct):
    fingerprint: str
    model: str


class Ledger(msgspec.Struct):
    version: int = VERSION
    stations: dict[str, Entry] = {}


class Registry:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._ledger = Ledger()
        # With no ledger, every station is simply trained again.
        with suppress(FileNotFoundError, msgspec.DecodeError):
            self._ledger = msgspec.json.decode((folder / LEDGER).read_bytes(), type=Ledger)
        if self._ledger.version != VERSION:
            raise InputError(
                f"{folder / LEDGER} has version {self._ledger.version}; "
                f"this program reads {VERSION}"
            )

    def bundle(self, station: str) -> Bundle | None:
        path = self.folder / bundle_name(station)
        return read_bundle(path) if path.exists() else None

    def current(self, station: str, fingerprint: str) -> Bundle | None:
        """The station's bundle, if it is whole and nothing that went into it has changed."""
        with suppress(InputError):
            bundle = self.bundle(station)
            if bundle and self._ledger.stations.get(station) == Entry(fingerprint, bundle.id):
                return bundle
        return None

    def put(self, station: str, fingerprint: str, bundle: Bundle) -> None:
        write_bundle(bundle, self.folder / bundle_name(station))
        self._ledger.stations[station] = Entry(fingerprint, bundle.id)
        write_json(self._ledger, self.folder / LEDGER)
