"""The parts that all stations share, wired together once."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path

from aglnn_edge.config import SiteConfig
from aglnn_edge.errors import InputError
from aglnn_edge.host.clock import Clock
from aglnn_edge.messages.status import SoftwareStatus, UpdateStatus
from aglnn_edge.notify.notifier import Notifier
from aglnn_edge.notify.snooze import Snoozes
from aglnn_edge.notify.target import targets_of
from aglnn_edge.service.models import Models
from aglnn_edge.service.outbox import Outbox
from aglnn_edge.service.publisher import Publisher
from aglnn_edge.store.state_dir import default_device
from aglnn_edge.store.writer import Store


class Runtime:
    """All that needs no broker. The caller holds the state folder."""

    def __init__(
        self, site: SiteConfig, folder: Path, model: Path | None = None, backend: str = "cpu"
    ) -> None:
        self.site = site
        store = Store(folder, site.storage)
        self.store = store
        self.device = _device_name(site, store)
        self.clock = Clock(store.meta("clock"))
        self.update: UpdateStatus | None = None
        self.software: SoftwareStatus | None = None
        self.models = Models(store, model, backend)
        self.outbox = Outbox(store)
        targets = [target for config in site.notify for target in targets_of(config)]
        snoozes = Snoozes(store)
        self.notifiers = [
            Notifier(target, store, self.clock, snoozes, lambda: self.settings)
            for target in targets
        ]
        self.publisher = Publisher(store, self.outbox, self.notifiers, snoozes, self.clock)
        self.read_settings()

    def read_settings(self) -> None:
        """Set `settings` to the config, with any station settings that were pushed or restored."""
        self.settings = self.site
        stored = self.store.meta("settings")
        # A later release's cannot be read. `store_settings` then says that they were replaced.
        with suppress(InputError):
            self.settings = self.site.with_settings(stored)
        self.expected: list[str] = [] if self.settings is self.site else stored.get("expected", [])
        self.settings_id = self.settings.settings_id
        self.publisher.river = None
        if self.settings.rivers():
            from aglnn_edge.service.neighbours import Neighbours

            self.publisher.river = Neighbours(self.settings, self.store, self.clock)

    def store_settings(self) -> None:
        """Store the settings in force.

        Backups need them, and it makes an edit of the config replace pushed settings for good.
        """
        if self.store.meta("settings") and self.settings is self.site:
            what = f"the config changed the settings to {self.settings_id}"
            self.store.audit(self.clock.now.wall_s, None, what)
        tables = self.settings.station_tables()
        stored = {"tables": tables, "over": [self.site.settings_id], "expected": self.expected}
        self.store.set_meta("settings", stored)


def _device_name(site: SiteConfig, store: Store) -> str:
    """The config's name for the board, or else a default that is stored to outlive a host name."""
    if site.device:
        return site.device
    name = store.meta("name")
    if name is None:
        name = default_device(store.folder)
        store.set_meta("name", name)
    return str(name)
