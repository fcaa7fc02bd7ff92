"""Where things live on a board."""

from __future__ import annotations

from pathlib import Path

from aglnn_edge.updates.kits import FALLBACK, READY, SPOOL
from aglnn_firmware.manifest import CONFIG, SECRETS

USER = "aglnn"
UNIT = "aglnn-edge.service"
POLL_UNIT = "aglnn-edge-poll.service"
UPGRADE_UNIT = "aglnn-edge-upgrade.service"
UPGRADE_PATH_UNIT = "aglnn-edge-upgrade.path"


class Layout:
    def __init__(self, root: Path) -> None:
        self.home = root / "opt/aglnn-edge"
        self.current = self.home / "current"  # a link to one of `releases`
        self.fallback = self.home / FALLBACK  # a link to the old release, during a trial
        self.releases = self.home / "releases"
        self.incoming = self.home / "incoming"  # a pushed kit, once root has checked it
        self.command = root / "usr/local/bin/aglnn-edge"
        self.state = root / "var/lib/aglnn-edge"
        self.ready = self.state / SPOOL / READY
        self.cache = root / "var/cache/aglnn-edge"

        self.settings = root / "etc/aglnn-edge"
        self.config = self.settings / CONFIG
        self.secrets = self.settings / SECRETS
        self.shipped = self.settings / ".shipped.json"
        self.service_password = self.settings / "mosquitto-service.password"
        self.logger_password = self.settings / "mosquitto-logger.password"

        self.unit = root / "etc/systemd/system" / UNIT
        self.poll_unit = self.unit.with_name(POLL_UNIT)
        self.upgrade_unit = self.unit.with_name(UPGRADE_UNIT)
        self.upgrade_path_unit = self.unit.with_name(UPGRADE_PATH_UNIT)
        self.sysusers = root / "etc/sysusers.d/aglnn-edge.conf"
        self.journald = root / "etc/systemd/journald.conf.d/60-aglnn-edge.conf"
        self.timesyncd = root / "etc/systemd/timesyncd.conf.d/60-aglnn-edge.conf"
        self.systemd_config = root / "etc/systemd/system.conf"
        self.watchdog = root / "etc/systemd/system.conf.d/00-aglnn-edge.conf"
        self.broker_config = root / "etc/mosquitto/conf.d/aglnn-edge.conf"
        self.broker_passwords = root / "etc/mosquitto/aglnn-edge.passwords"
        self.broker_packaged_unit = root / "lib/systemd/system/mosquitto.service"
        self.broker_unit = root / "etc/systemd/system/mosquitto.service"
        self.broker_drop_in = root / "etc/systemd/system/mosquitto.service.d/aglnn-edge.conf"
        # Outside `home`, since Mosquitto stays when aglnn-edge is uninstalled.
        self.broker_check = root / "usr/local/sbin/aglnn-check-queue.sh"

    def last_good(self) -> Path | None:
        """The release to go back to. That is the current one, unless it is still on trial."""
        for link in (self.fallback, self.current):
            if link.exists():
                return link.resolve()
        return None
