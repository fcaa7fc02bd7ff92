"""Checks of the board itself: its model, power, Python, clock and disk."""

from __future__ import annotations

import os
import platform
import shutil
import tempfile
import time
from importlib.metadata import distributions, requires
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from aglnn_edge import __version__
from aglnn_edge.host.hardware import (
    board_model,
    clock_is_unset,
    read_fact,
    temperature_c,
    watchdog_state,
)
from aglnn_edge.times import HOUR_S, format_duration, format_time
from aglnn_firmware.boards import board_ids, load_board
from aglnn_firmware.doctor.finding import Finding
from aglnn_firmware.install.host import is_clock_synchronised

HOT_C = 80  # a Pi 5 slows itself from here
LOW_MB = 500  # free space under which doctor warns
FULL_MB = 50  # and under which it fails
MAX_BEHIND_S = HOUR_S / 2  # more than a logger's clock drifts, and less than a wrong zone gives
FLAT_BATTERY_UV = 2_000_000  # a Pi 5's clock battery gives about 3 V

SET_CLOCK = (
    "Give the board a time server (provision --ntp), or set it: sudo timedatectl set-ntp false; "
    "sudo timedatectl set-time 'YYYY-MM-DD HH:MM UTC'; sudo timedatectl set-ntp true."
)
FIT_BATTERY = "Fit a battery for the board's clock."
START_WATCHDOG = (
    "Restart the board. If it is still off, "
    "look for RuntimeWatchdogSec in /etc/systemd/system.conf*."
)
REPLACE_CARD = (
    "Free some space. "
    "If the card has turned read-only, it is worn out: copy the data and replace it."
)
FREE_SPACE = (
    "Free some space, or lower storage.max_size_mb. On a full disk the oldest history is given up."
)


def check_board(root: Path = Path("/")) -> Finding:
    model = board_model(root)
    if not any(load_board(board_id).device_tree in model for board_id in board_ids()):
        detail = f"{model or platform.machine()} is not one of the boards that kits are for"
        return Finding("board", "skip", detail)
    if _is_under_voltage(root):
        detail = f"{model}: the supply voltage is too low"
        return Finding("board", "fail", detail, "Use a 5 V, 5 A power supply.")
    celsius = temperature_c(root)
    detail = model if celsius is None else f"{model}, at {celsius:.0f} °C"
    if celsius is not None and celsius >= HOT_C:
        fix = "It is hot enough to slow down. Add a fan or shade."
        return Finding("board", "warn", detail, fix)
    if watchdog_state(root) == "inactive":
        return Finding("board", "warn", f"{detail}; its hardware watchdog is off", START_WATCHDOG)
    return Finding("board", "ok", detail)


def _is_under_voltage(root: Path) -> bool:
    sensors = (root / "sys/class/hwmon").glob("*")
    supplies = [sensor for sensor in sensors if read_fact(sensor / "name") == "rpi_volt"]
    return any(read_fact(supply / "in0_lcrit_alarm") == "1" for supply in supplies)


def check_python() -> Finding:
    """Check that each package that aglnn-edge needs is there, in a version that fits."""
    installed = installed_versions()
    wrong = []
    for needed in map(Requirement, requires("aglnn-edge") or []):
        if needed.marker is not None and not needed.marker.evaluate({"extra": ""}):
            continue
        version = installed.get(canonicalize_name(needed.name))
        if not needed.specifier.contains(version or "0", prereleases=True):
            wrong.append(
                f"{needed.name} is {version or 'missing'}, and {needed.specifier} is needed"
            )
    if wrong:
        fix = "Uninstall and install aglnn-edge again. The data is kept."
        return Finding("python", "fail", "; ".join(wrong), fix)
    detail = f"{platform.python_version()} on {platform.machine()}, aglnn-edge {__version__}"
    return Finding("python", "ok", detail)


def installed_versions() -> dict[str, str]:
    """Where a package is installed twice, the one that `import` finds."""
    named = [(each.metadata["Name"], each.version) for each in distributions()]
    return {canonicalize_name(name): version for name, version in reversed(named) if name}


def check_clock(newest_reading_s: float | None, root: Path = Path("/")) -> Finding:
    now = format_time(round(time.time()))
    if clock_is_unset(root):
        detail = (
            f"{now} is behind, as the clock lost its time in a power cut; "
            "readings that carry none get this one"
        )
        return Finding("clock", "fail", detail, f"{FIT_BATTERY} {SET_CLOCK}")
    behind_s = (newest_reading_s or 0) - time.time()
    if behind_s > MAX_BEHIND_S:
        detail = f"{now} is {format_duration(behind_s)} behind the newest reading"
        fix = f"{SET_CLOCK} If the board is right, check the logger's clock and time zone."
        return Finding("clock", "warn", detail, fix)
    battery_uv = read_fact(root / "sys/class/rtc/rtc0/battery_voltage")
    if battery_uv.isdigit() and int(battery_uv) < FLAT_BATTERY_UV:
        detail = (
            f"{now}; the clock has no battery, "
            "so after a power cut it is behind until a time server sets it"
        )
        return Finding("clock", "warn", detail, FIT_BATTERY)
    synchronised = is_clock_synchronised()
    if synchronised is None:
        detail = f"{now}; this system does not say whether it is synchronised"
        return Finding("clock", "skip", detail)
    if not synchronised:
        detail = f"{now}, not synchronised; readings that carry no time get this one"
        return Finding("clock", "warn", detail, SET_CLOCK)
    return Finding("clock", "ok", f"{now}, synchronised")


def check_disk(folder: Path) -> Finding:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(b"probe")
            probe.flush()
            os.fsync(probe.fileno())
    except PermissionError:
        detail = f"this user cannot write in {nearest}"
        return Finding("disk", "fail", detail, "Use sudo, or give --state-dir.")
    except OSError as error:
        return Finding("disk", "fail", f"cannot write in {nearest}: {error.strerror}", REPLACE_CARD)
    free_mb = shutil.disk_usage(nearest).free >> 20
    detail = f"{free_mb:,} MB free for {folder}"
    if free_mb < FULL_MB:
        return Finding("disk", "fail", detail, FREE_SPACE)
    if free_mb < LOW_MB:
        return Finding("disk", "warn", detail, FREE_SPACE)
    return Finding("disk", "ok", detail)
