"""The system's own settings that an unattended board needs: logs, time and the watchdog."""

from __future__ import annotations

import re

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.hardware import read_fact, watchdog_state
from aglnn_firmware.boards import Board
from aglnn_firmware.install.host import Host, run, say

_WATCHDOG_SETTING = re.compile(r"^\s*RuntimeWatchdogSec\s*=", re.MULTILINE)


def keep_logs_on_disk(host: Host) -> None:
    if host.render("journald.conf.j2", host.layout.journald):
        host.systemctl("restart", "systemd-journald.service")
    if host.is_live:
        run("journalctl", "--flush")  # or this boot's log stays in RAM


def turn_on_time_sync(host: Host, servers: list[str]) -> None:
    """With no `servers`, the system's own are used. A failure does not stop the install."""
    if servers:
        host.render("timesyncd.conf.j2", host.layout.timesyncd, servers=servers)
    if not host.is_live:
        return
    try:
        run("timedatectl", "set-ntp", "true")
        if servers:
            run("systemctl", "restart", "systemd-timesyncd.service")
    except AglnnError as error:
        say(
            f"Time sync is not set up ({error}). "
            "Readings that carry their own time are scored all the same."
        )


def turn_on_watchdog(host: Host, board: Board) -> None:
    """Have systemd feed the hardware watchdog, unless something does or system.conf has chosen."""
    if _WATCHDOG_SETTING.search(read_fact(host.layout.systemd_config)):
        host.layout.watchdog.unlink(missing_ok=True)  # our file would override that choice
    elif watchdog_state(host.root) != "active":
        host.render("watchdog.conf.j2", host.layout.watchdog, board=board)
        say("The hardware watchdog is set to start at the next boot.")
