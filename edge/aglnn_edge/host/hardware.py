"""What the board says of itself. A fact that this machine does not offer is None, or empty."""

from __future__ import annotations

import os
import platform
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

# The lowest bits of `vcgencmd get_throttled`. Higher up, they are given again for since boot.
_PI_THROTTLES = ("under-voltage", "frequency capped", "throttled", "soft temperature limit")
_PI_FIRST_BITS = {"now": 0, "since boot": 16}
_RTC_UNSET_S = 1_577_836_800  # 2020; a real-time clock that lost power restarts in 1970 or 2000
_COMMAND_TIMEOUT_S = 20  # so that a command which hangs cannot hold up `doctor` or an install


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
    if not times_s or max(times_s) >= _RTC_UNSET_S:
        return False
    return not (root / "run/systemd/timesync/synchronized").exists()


def _throttling(root: Path) -> str | None:
    """What holds the CPU back, by a Pi's firmware or else by the kernel's cooling devices."""
    if flags := re.search(r"0x[0-9a-f]+", output_of("vcgencmd", "get_throttled")):
        return _name_pi_throttles(int(flags[0], 16))
    devices = root.glob("sys/class/thermal/cooling_device*")
    states = [
        read_fact(path / "cur_state") for path in devices if "cpu" in read_fact(path / "type")
    ]
    if not states:
        return None
    return "none" if all(state == "0" for state in states) else "throttled now"


def _name_pi_throttles(flags: int) -> str:
    names = []
    for when, first_bit in _PI_FIRST_BITS.items():
        for bit, name in enumerate(_PI_THROTTLES, first_bit):
            if flags & (1 << bit):
                names.append(f"{name} {when}")
    return ", ".join(names) or "none"


def output_of(*command: str) -> str:
    """What a command prints, or "" if the system lacks it or it does not answer."""
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_COMMAND_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.strip()


def read_fact(path: Path) -> str:
    """The text of a small file, as in /proc or /sys, or "" if it cannot be read."""
    try:
        return path.read_text(errors="replace").strip("\0\n ")
    except OSError:
        return ""
