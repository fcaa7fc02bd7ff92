"""What the board says of itself. A fact that this machine does not offer is None."""

from __future__ import annotations

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

# The bits of `vcgencmd get_throttled`. The same four, 16 bits up, say that it has happened since boot.
_PI_THROTTLES = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
_RTC_UNSET_S = (
    1_577_836_800  # 2020; a real-time clock that has lost power starts again in 1970 or 2000
)


class Hardware(NamedTuple):
    board: str | None
    cpu: str
    cores_online: int
    governor: str | None
    power_mode: str | None
    temperature_c: float | None
    throttling: str | None


def describe_hardware(root: Path = Path("/")) -> Hardware:
    cpu = re.search(r"model name\s*: (.+)", read_fact(root / "proc/cpuinfo"))
    power_mode = re.search(r"Power Mode: *(.+)", output_of("nvpmodel", "-q"))
    return Hardware(
        board=board_model(root) or None,
        cpu=f"{cpu[1]} ({platform.machine()})" if cpu else platform.machine(),
        cores_online=os.cpu_count() or 1,
        governor=read_fact(root / "sys/devices/system/cpu/cpu0/cpufreq/scaling_governor") or None,
        power_mode=power_mode[1] if power_mode else None,
        temperature_c=temperature_c(root),
        throttling=_throttling(root),
    )


def board_model(root: Path = Path("/")) -> str:
    return read_fact(root / "proc/device-tree/model")


def temperature_c(root: Path = Path("/")) -> float | None:
    millidegrees = read_fact(root / "sys/class/thermal/thermal_zone0/temp")
    return int(millidegrees) / 1000 if millidegrees.lstrip("-").isdigit() else None


def watchdog_state(root: Path = Path("/")) -> str | None:
    """Whether a program feeds the hardware watchdog: "active" or "inactive"."""
    return read_fact(root / "sys/class/watchdog/watchdog0/state") or None


def clock_is_unset(root: Path = Path("/")) -> bool:
    """Whether the real-time clock has lost power, and nothing has set the time since.

    The system then goes on from the last time that it saved, so its date looks right but is behind.
    """
    times = [read_fact(path) for path in root.glob("sys/class/rtc/rtc*/since_epoch")]
    times_s = [int(text) for text in times if text.isdigit()]
    return (
        bool(times_s)
        and max(times_s) < _RTC_UNSET_S
        and not (root / "run/systemd/timesync/synchronized").exists()
    )


def _throttling(root: Path) -> str | None:
    """A Pi's firmware keeps flags. Elsewhere, the kernel's cooling devices say whether they hold the CPU back."""
    flags = re.search(r"0x[0-9a-f]+", output_of("vcgencmd", "get_throttled"))
    if flags:
        bits = {"now": int(flags[0], 16), "since boot": int(flags[0], 16) >> 16}
        named = [
            f"{name} {when}"
            for when in bits
            for bit, name in enumerate(_PI_THROTTLES)
            if bits[when] >> bit & 1
        ]
        return ", ".join(named) or "none"
    coolers = [
        path
        for path in root.glob("sys/class/thermal/cooling_device*")
        if "cpu" in read_fact(path / "type")
    ]
    if not coolers:
        return None
    return (
        "throttled now" if any(read_fact(path / "cur_state") != "0" for path in coolers) else "none"
    )


def output_of(*command: str) -> str:
    """Empty where the system lacks the command or it does not answer."""
    try:
        return subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=20
        ).stdout.strip()
    except (OSError, subprocess.TimeoutExpired):
        return ""


def read_fact(path: Path) -> str:
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""
