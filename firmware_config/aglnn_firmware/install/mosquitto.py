"""A broker on the board: the system's own Mosquitto, with a long queue and passwords made here."""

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
UNIT_HEADER = (
    "# The packaged unit, less its wait for the network. "
    "install.sh writes this again at each upgrade.\n"
)
TIME_SYNC_S = 60  # the longest wait for a time server, before apt is tried without one
APT_LOCK_S = 300  # the system's own updates may hold the lock after a first boot
PASSWORD_BYTES = 12


def install_package(host: Host, debs: list[Path]) -> None:
    """Install Mosquitto from the kit's `debs`, or with apt if the kit has none."""
    if _is_installed():
        return
    try:
        if host.root != Path("/"):
            raise AglnnError("--root installs no packages")
        if debs:  # all of them again, which also mends what a power cut left half done
            _run_unattended("dpkg", "--install", "--refuse-downgrade", "--force-confold", *debs)
        else:
            _install_with_apt()
    except AglnnError as error:
        advice = "" if debs else "connect the board to the internet, or "
        raise AglnnError(
            f"cannot install Mosquitto; {advice}make the kit without --debs and --no-debs ({error})"
        ) from None


def _is_installed() -> bool:
    """Asks dpkg too, since it unpacks the programs even when a library of theirs is missing."""
    state = output_of("dpkg-query", "--show", "--showformat=${db:Status-Status}", "mosquitto")
    is_unfinished = state in ("half-installed", "unpacked", "half-configured")
    return not is_unfinished and all(map(shutil.which, ("mosquitto", "mosquitto_passwd")))


def _install_with_apt() -> None:
    _wait_for_time_sync()  # apt refuses a list of packages that seems to come from the future
    with suppress(AglnnError):  # apt refuses to go on from a dpkg that was cut short
        _run_unattended("dpkg", "--configure", "--pending")
    _run_unattended("apt-get", "update")
    _run_unattended("apt-get", "install", "mosquitto", "-fy", f"-oDPkg::Lock::Timeout={APT_LOCK_S}")


def _run_unattended(*command: object) -> None:
    run(*command, env={**os.environ, "DEBIAN_FRONTEND": "noninteractive"})


def _wait_for_time_sync() -> None:
    deadline = time.monotonic() + TIME_SYNC_S
    while is_clock_synchronised() is False and time.monotonic() < deadline:
        time.sleep(1)


def configure(host: Host, service: Account, port: int) -> None:
    """Write the broker's logins, settings and unit, and see that it runs with them."""
    logins_changed = _write_logins(host, service)
    config_changed = host.render("mosquitto.conf.j2", host.layout.broker_config, port=port)
    _write_drop_in(host)
    _drop_wait_for_network(host)
    host.systemctl("daemon-reload")
    host.systemctl("enable", "mosquitto.service")
    host.systemctl("restart" if logins_changed or config_changed else "start", "mosquitto.service")
    say(
        f"Loggers log in on port {port} as {LOGGER_USER}; "
        f"for the password: sudo cat {host.layout.logger_password}"
    )


def _write_logins(host: Host, service: Account) -> bool:
    """Give the service and the loggers a login each. Returns whether the broker's file changed.

    A password is made only once, since loggers are set up with it. Logins added by hand are kept.
    """
    layout = host.layout
    lines = _text_if_any(layout.broker_passwords).splitlines()
    entries = {line.partition(":")[0]: line for line in lines}
    for name, path, gid in (
        (USER, layout.service_password, service.gid),
        (LOGGER_USER, layout.logger_password, 0),
    ):
        if not path.exists():
            host.write(path, f"{secrets.token_hex(PASSWORD_BYTES)}\n".encode(), 0o640, gid=gid)
            entries.pop(name, None)
        if name not in entries:
            entries[name] = _password_entry(name, path.read_text().strip())
    broker = host.account("mosquitto") or Account(0, 0, [])
    content = "".join(f"{entry}\n" for entry in entries.values()).encode()
    return host.write(layout.broker_passwords, content, 0o600, broker.uid, broker.gid)


def _password_entry(name: str, password: str) -> str:
    """NAME:HASH. The password goes through a private file, as any user can read a command line."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "login")
        path.touch(mode=0o600)
        path.write_text(f"{name}:{password}\n")
        run("mosquitto_passwd", "-U", path)
        return path.read_text().strip()


def _write_drop_in(host: Host) -> None:
    """Have systemd check the saved queue before each start, and always restart the broker."""
    check = host.layout.broker_check
    host.write(check, (SCRIPTS / check.name).read_bytes(), 0o755)
    host.render("mosquitto-drop-in.conf.j2", host.layout.broker_drop_in)


def _drop_wait_for_network(host: Host) -> None:
    """Debian 13's unit waits for a network that an offline site never has.

    No drop-in can take an After= away, so the unit is copied without it, unless the site wrote one.
    """
    unit = host.layout.broker_unit
    packaged = _text_if_any(host.layout.broker_packaged_unit)
    is_ours = not unit.exists() or unit.read_text().startswith(UNIT_HEADER)
    if is_ours and "network-online.target" in packaged:
        text = UNIT_HEADER + packaged.replace("network-online.", "network.")
        host.write(unit, text.encode())


def _text_if_any(path: Path) -> str:
    return path.read_text() if path.exists() else ""
