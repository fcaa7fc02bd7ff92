"""Finds what would make root refuse every pushed kit, while someone is still at the board."""

from __future__ import annotations

from pathlib import Path

from aglnn_edge.errors import InputError
from aglnn_edge.host.hardware import output_of
from aglnn_edge.messages.status import DeviceStatus
from aglnn_edge.store.state_dir import default_device
from aglnn_firmware.doctor.finding import Finding
from aglnn_firmware.install.layout import UPGRADE_PATH_UNIT
from aglnn_firmware.install.upgrade import check_only_root_writes

GIVE_TO_ROOT = (
    "Put the file itself in /etc/aglnn-edge, "
    "then: sudo chown root:aglnn FILE && sudo chmod 640 FILE"
)


def check_upgrades(
    config: Path, key: Path, name: str | None, folder: Path, device: DeviceStatus | None
) -> Finding:
    """`name` is the board's name in the config, and `device` is the status of its service."""
    try:
        check_only_root_writes(config.absolute())
        check_only_root_writes(key)
    except (InputError, OSError) as error:
        return Finding("upgrades", "fail", str(error), GIVE_TO_ROOT)
    if device is None:
        return Finding("upgrades", "skip", "the service must be running first")
    if device.software is None:
        fix = "Restart the service. If that does not help, run a kit's install.sh."
        return Finding("upgrades", "fail", "the service takes no kits", fix)
    if device.device != (name or default_device(folder)):
        detail = "the board's name is only in the store, which root does not trust"
        fix = f'Write device = "{device.device}" at the top of the config.'
        return Finding("upgrades", "fail", detail, fix)
    if output_of("systemctl", "is-active", UPGRADE_PATH_UNIT) != "active":
        fix = f"Run: sudo systemctl enable --now {UPGRADE_PATH_UNIT}"
        return Finding("upgrades", "fail", "nothing watches for a pushed kit", fix)
    return Finding("upgrades", "ok", f"the office can replace release {device.software.running}")
