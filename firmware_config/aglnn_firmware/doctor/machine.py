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
FULL_MB, LOW_MB = 50, 500
FLAT_BATTERY_UV = 2_000_000  # a Pi 5's clock battery gives about 3 V

SET_CLOCK = (
    "Give the board a time server (provision --ntp), or set it: sudo timedatectl set-ntp false; "
    "sudo timedatectl set-time 'YYYY-MM-DD HH:MM UTC'; sudo timedatectl set-ntp true."
)
FIT_BATTERY = "Fit a battery for the board's clock."


def check_board(root: Path = Path("/")) -> Finding:
    model = board_model(root)
    if not any(load_board(board_id).device_tree in model for board_id in board_ids()):
        return Finding(
            "board",
            "skip",
            f"{model or platform.machine()} is not one of the boards that kits are for",
        )
    for sensor in (root / "sys/class/hwmon").glob("*"):
        if (
            read_fact(sensor / "name") == "rpi_volt"
            and read_fact(sensor / "in0_lcrit_alarm") == "1"
        ):
            return Finding(
                "board",
                "fail",
                f"{model}: the supply voltage is too low",
                "Use a 5 V, 5 A power supply.",
            )
    celsius = temperature_c(root)
    detail = model if celsius is None else f"{model}, at {celsius:.0f} °C"
    if (celsius or 0) >= HOT_C:
        return Finding(
            "board", "warn", detail, "It is hot enough to slow down. Add a fan or shade."
        )
    if watchdog_state(root) == "inactive":
        fix = "Restart the board. If it is still off, look for RuntimeWatchdogSec in /etc/systemd/system.conf*."
        return Finding("board", "warn", f"{detail}; its hardware watchdog is off", fix)
    return Finding("board", "ok", detail)


def check_python() -> Finding:
    found = installed_versions()
    wrong = [
        f"{each.name} is {found.get(canonicalize_name(each.name), 'missing')}, and {each.specifier} is needed"
        for each in map(Requirement, requires("aglnn-edge") or [])
        if each.marker is None or each.marker.evaluate({"extra": ""})
        if not each.specifier.contains(
            found.get(canonicalize_name(each.name), "0"), prereleases=True
        )
    ]
    if wrong:
        return Finding(
            "python",
            "fail",
            "; ".join(wrong),
            "Uninstall and install aglnn-edge again. The data is kept.",
        )
    return Finding(
        "python",
        "ok",
        f"{platform.python_version()} on {platform.machine()}, aglnn-edge {__version__}",
    )


def installed_versions() -> dict[str, str]:
    """Where a package is installed twice, the one that `import` finds."""
    named = [(each.metadata["Name"], each.version) for each in distributions()]
    return {canonicalize_name(name): version for name, version in reversed(named) if name}


def check_clock(newest_reading_s: float | None, root: Path = Path("/")) -> Finding:
    now = format_time(round(time.time()))
    if clock_is_unset(root):
        detail = f"{now} is behind, as the clock lost its time in a power cut; readings that carry none get this one"
        return Finding("clock", "fail", detail, f"{FIT_BATTERY} {SET_CLOCK}")
    behind_s = (newest_reading_s or 0) - time.time()
    if behind_s > HOUR_S / 2:
        detail = f"{now} is {format_duration(behind_s)} behind the newest reading"
        fix = f"{SET_CLOCK} If the board is right, check the logger's clock and time zone."
        return Finding("clock", "warn", detail, fix)
    battery_uv = read_fact(root / "sys/class/rtc/rtc0/battery_voltage")
    if battery_uv.isdigit() and int(battery_uv) < FLAT_BATTERY_UV:
        detail = f"{now}; the clock has no battery, so after a power cut it is behind until a time server sets it"
        return Finding("clock", "warn", detail, FIT_BATTERY)
    synchronised = is_clock_synchronised()
    if synchronised is False:
        return Finding(
            "clock",
            "warn",
            f"{now}, not synchronised; readings that carry no time get this one",
            SET_CLOCK,
        )
    if synchronised is None:
        return Finding(
            "clock", "skip", f"{now}; this system does not say whether it is synchronised"
        )
    return Finding("clock", "ok", f"{now}, synchronised")


def check_disk(folder: Path) -> Finding:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    try:
        with tempfile.TemporaryFile(dir=nearest) as probe:
            probe.write(b"probe")
            probe.flush()
            os.fsync(probe.fileno())
    except PermissionError:
        return Finding(
            "disk", "fail", f"this user cannot write in {nearest}", "Use sudo, or give --state-dir."
        )
    except OSError as error:
        fix = "Free some space. If the card has turned read-only, it is worn out: copy the data and replace it."
        return Finding("disk", "fail", f"cannot write in {nearest}: {error.strerror}", fix)
    free_mb = shutil.disk_usage(nearest).free >> 20
    detail = f"{free_mb:,} MB free for {folder}"
    if free_mb < LOW_MB:
        fix = "Free some space, or lower storage.max_size_mb. On a full disk the oldest history is given up."
        return Finding("disk", "fail" if free_mb < FULL_MB else "warn", detail, fix)
    return Finding("disk", "ok", detail)
