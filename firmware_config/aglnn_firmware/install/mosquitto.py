"""A broker on the board: the system's own Mosquitto, with a long queue and passwords that are made here."""

from __future__ import annotations

import os
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.hardware import output_of
from aglnn_firmware.install.host import Account, Host, is_clock_synchronised, run, say
from aglnn_firmware.install.layout import USER
from aglnn_firmware.manifest import SCRIPTS

LOGGER_USER = "logger"
UNIT_HEADER = "# The packaged unit, less its wait for the network. install.sh writes this again at each upgrade.\n"
TIME_SYNC_S = 60


def install_package(host: Host, debs: list[Path]) -> None:
    if _is_installed():
        return
    try:
        if host.root != Path("/"):
            raise AglnnError("--root installs no packages")
        environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
        if debs:  # all of them again, which also mends what a power cut left half done
            run(
                "dpkg", "--install", "--refuse-downgrade", "--force-confold", *debs, env=environment
            )
        else:
            _wait_for_the_time()
            with suppress(AglnnError):  # apt refuses to go on from a dpkg that was cut short
                run("dpkg", "--configure", "--pending", env=environment)
            run("apt-get", "update", env=environment)
            run(
                "apt-get",
                "install",
                "mosquitto",
                "-fy",
                "-oDPkg::Lock::Timeout=300",
                env=environment,
            )
    except AglnnError as error:
        advice = "" if debs else "connect the board to the internet, or "
        raise AglnnError(
            f"cannot install Mosquitto; {advice}make the kit without --debs and --no-debs ({error})"
        ) from None


def _is_installed() -> bool:
    """The programs alone prove nothing: dpkg unpacks them even when a library of theirs is missing."""
    state = output_of("dpkg-query", "--show", "--showformat=${db:Status-Status}", "mosquitto")
    is_unfinished = state in ("half-installed", "unpacked", "half-configured")
    return not is_unfinished and all(map(shutil.which, ("mosquitto", "mosquitto_passwd")))


def _wait_for_the_time() -> None:
    """apt refuses a list of packages that seems to come from the future."""
    deadline = time.monotonic() + TIME_SYNC_S
    while is_clock_synchronised() is False and time.monotonic() < deadline:
        time.sleep(1)


def configure(host: Host, service: Account, port: int) -> None:
    layout = host.layout
    logins = {
        USER: (layout.service_password, service.gid),
        LOGGER_USER: (layout.logger_password, 0),
    }
    # Passwords are made once, since loggers are set up with them. Logins that were added by hand are kept.
    known = (
        layout.broker_passwords.read_text().splitlines() if layout.broker_passwords.exists() else []
    )
    entries = {line.partition(":")[0]: line for line in known}
    for name, (path, gid) in logins.items():
        if not path.exists():
            host.write(path, f"{secrets.token_hex(12)}\n".encode(), 0o640, gid=gid)
            entries.pop(name, None)
        if name not in entries:
            entries[name] = _hashed(name, path.read_text().strip())
    broker = host.account("mosquitto") or Account(0, 0, [])
    passwords = "".join(f"{entry}\n" for entry in entries.values()).encode()
    changes = [
        host.write(layout.broker_passwords, passwords, 0o600, broker.uid, broker.gid),
        host.render("mosquitto.conf.j2", layout.broker_config, port=port),
    ]
    _write_unit(host)
    host.systemctl("daemon-reload")
    host.systemctl("enable", "mosquitto.service")
    host.systemctl("restart" if any(changes) else "start", "mosquitto.service")
    say(
        f"Loggers log in on port {port} as {LOGGER_USER}; for the password: sudo cat {layout.logger_password}"
    )


def _write_unit(host: Host) -> None:
    layout = host.layout
    host.write(layout.broker_check, (SCRIPTS / layout.broker_check.name).read_bytes(), 0o755)
    host.render("mosquitto-drop-in.conf.j2", layout.broker_drop_in)
    # Debian 13's unit waits for a network that an offline site never has, and no drop-in can take an After= away.
    packaged = (
        layout.broker_packaged_unit.read_text() if layout.broker_packaged_unit.exists() else ""
    )
    is_ours = not layout.broker_unit.exists() or layout.broker_unit.read_text().startswith(
        UNIT_HEADER
    )
    if is_ours and "network-online.target" in packaged:
        host.write(
            layout.broker_unit,
            (UNIT_HEADER + packaged.replace("network-online.", "network.")).encode(),
        )


def _hashed(name: str, password: str) -> str:
    """Through a private file, because any user can read a command line."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "login")
        path.touch(mode=0o600)
        path.write_text(f"{name}:{password}\n")
        run("mosquitto_passwd", "-U", path)
        return path.read_text().strip()
