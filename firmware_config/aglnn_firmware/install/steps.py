"""The install, in order. Each step can run again, and an upgrade that fails puts the old release back."""

from __future__ import annotations

import os
import re
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.errors import AglnnError
from aglnn_edge.host.hardware import output_of, read_fact, watchdog_state
from aglnn_edge.model import STARTER_PATH, load_model
from aglnn_edge.model.folder import bundles_in
from aglnn_edge.store.state_dir import DATABASE
from aglnn_edge.updates.kits import KEPT_KIT
from aglnn_firmware.bare_kit import write_bare_kit
from aglnn_firmware.install import mosquitto
from aglnn_firmware.install.host import Account, Host, own, remove_release, run, say
from aglnn_firmware.install.layout import POLL_UNIT, UNIT, UPGRADE_PATH_UNIT, UPGRADE_UNIT, USER
from aglnn_firmware.install.shipped import Shipped
from aglnn_firmware.manifest import (
    BACKUP,
    CONFIG,
    DEBS,
    MODEL,
    MODELS,
    SITE,
    debs_in,
    read_manifest,
)
from aglnn_firmware.site_files import local_port

ROLL_BACK = "import pathlib, sys, aglnn_edge.store.migrations as store; store.roll_back(pathlib.Path(sys.argv[1]))"


class Installer:
    def __init__(self, kit: Path, root: Path, release: Path) -> None:
        self.kit, self.release = kit, release
        self.manifest = read_manifest(kit)
        self.board = self.manifest.target.board
        self.host = Host(root)
        self.layout = self.host.layout
        self.shipped = Shipped(self.host)
        # A bare kit leaves the board with the model, the settings and the broker that it has.
        self.model = STARTER_PATH if self.manifest.bare else kit / MODEL
        self.config = self.layout.config if self.manifest.bare else kit / SITE / CONFIG
        self.has_broker = (
            self.layout.broker_config.exists() if self.manifest.bare else self.manifest.mosquitto
        )
        self.environment = {
            "AGLNN_CONFIG": str(self.layout.config),
            "AGLNN_STATE_DIR": str(self.layout.state),
            "XDG_CACHE_HOME": str(self.layout.cache.parent),
            "ORT_DISABLE_TELEMETRY": "1",
        }

    def install(self) -> None:
        # A running service is left alone until the new release has shown that it gives the right scores here.
        load_model(self.model, backend="cpu")
        load_config(self.config)
        self._keep_kit()
        self._keep_logs_and_sync_time()  # first, since apt needs the time and a failure needs its log
        if self.manifest.mosquitto:
            mosquitto.install_package(self.host, debs_in(self.kit / DEBS))
        previous = self.layout.last_good()
        try:
            self._set_up(previous)
        except (AglnnError, OSError) as error:
            if previous is None:
                raise
            undone = self.host.undo()
            self.host.systemctl("daemon-reload")
            if undone & {
                self.layout.broker_config,
                self.layout.broker_passwords,
            }:  # a restart drops the loggers
                self.host.systemctl("try-restart", "mosquitto.service")
            self.host.systemctl("stop", UNIT)
            self._go_back_to(previous)
            self._end_trial()
            self._start()
            raise AglnnError(f"{error}; the old release, settings and store are back") from None
        self._end_trial()
        self._write_upgrade_units()  # only now, so that a release which fails cannot spoil the way back
        if previous != self.release.resolve():
            self._remove_releases_but(self.release.resolve(), previous)
        self._turn_on_watchdog()  # last, so that it cannot cut an install short
        state = (
            "running. Check it with: sudo aglnn-edge doctor"
            if self.host.is_live
            else "installed, but not started."
        )
        say(f"aglnn-edge {self.manifest.version} is {state}")

    def _set_up(self, previous: Path | None) -> None:
        if self.manifest.bare and previous:
            self._link(self.layout.fallback, previous)
        account = self._make_account()
        site = self._copy_settings(account)
        port = local_port(site)
        if self.has_broker and port:
            mosquitto.configure(self.host, account, port)
        if port and self.layout.service_password.exists():
            self.environment.update(
                AGLNN_MQTT_USERNAME=USER, AGLNN_MQTT_PASSWORD_FILE=str(self.layout.service_password)
            )
        self._write_service(account)

        self.host.systemctl("daemon-reload")
        self.host.systemctl("stop", UNIT)  # the broker queues readings meanwhile
        if previous and previous != self.layout.current.resolve():  # a trial was cut short
            self._go_back_to(previous)
        if not self.manifest.bare:
            self._end_trial()
        self._link(self.layout.current, self.release)
        self._restore_backup()
        self._hand_over_model_and_history()
        if self.board.gpu:
            self._build_engine()
        self._start()

    def _keep_kit(self) -> None:
        """So that a pushed kit need bring only what differs, and this release can be installed again if that fails."""
        kept, draft = self.release / KEPT_KIT, self.release / f".{KEPT_KIT}"
        if not kept.exists():
            shutil.rmtree(draft, ignore_errors=True)
            write_bare_kit(self.kit, draft)
            run("sync", "-f", draft)
            draft.rename(kept)

    def _make_account(self) -> Account:
        self.host.render("sysusers.conf.j2", self.layout.sysusers, user=USER, board=self.board)
        run("systemd-sysusers", f"--root={self.host.root}", self.layout.sysusers.name)
        account = self.host.account(USER)
        if account is None:
            raise AglnnError(f"systemd-sysusers did not make the user {USER}")
        for folder, mode, uid in (
            (self.layout.settings, 0o750, 0),
            (self.layout.state, 0o700, account.uid),
            (self.layout.cache, 0o755, account.uid),
        ):
            folder.mkdir(parents=True, exist_ok=True)
            own(folder, mode, uid, account.gid)
        return account

    def _copy_settings(self, account: Account) -> SiteConfig:
        """As dpkg treats them: a file that was edited on the board stays, and the kit's is put beside it."""
        for source in sorted(path for path in (self.kit / SITE).rglob("*") if path.is_file()):
            if source.name.startswith("._"):  # macOS's, from a FAT disk
                continue
            name, content = source.relative_to(self.kit / SITE).as_posix(), source.read_bytes()
            key, target = f"site:{name}", self.layout.settings / name
            if target.exists() and self.shipped.was(key, content):
                continue
            if (
                target.exists()
                and target.read_bytes() != content
                and not self.shipped.was(key, target.read_bytes())
            ):
                say(f"Kept {target}, which was changed on this board. The kit's is {target}.new")
                target = target.with_name(f"{target.name}.new")
            self.host.write(target, content, 0o640, gid=account.gid)
            self.shipped.note(key, content)
        return load_config(self.layout.config)

    def _write_service(self, account: Account) -> None:
        layout, environment = self.layout, self.environment
        values = {"user": USER, "board": self.board, "environment": environment}
        for unit in (layout.unit, layout.poll_unit):
            self.host.render(
                "aglnn-edge.service.j2", unit, 0o644, poll=unit == layout.poll_unit, **values
            )
        self.host.render(
            "command.sh.j2", layout.command, 0o755, account=account, environment=environment
        )
        for name in ("install.sh", "common.sh"):  # for --uninstall, when the kit is long gone
            self.host.write(layout.home / name, (self.kit / name).read_bytes(), 0o755)
        run("systemctl", "enable", UNIT, f"--root={self.host.root}")

    def _write_upgrade_units(self) -> None:
        """On every board, so that [updates] software can be turned on in the config alone."""
        self.host.render("upgrade.service.j2", self.layout.upgrade_unit, root=self.host.root)
        self.host.render("upgrade.path.j2", self.layout.upgrade_path_unit)
        run("systemctl", "enable", UPGRADE_UNIT, UPGRADE_PATH_UNIT, f"--root={self.host.root}")
        self.host.systemctl("daemon-reload")
        self.host.systemctl("start", UPGRADE_PATH_UNIT)

    def _keep_logs_and_sync_time(self) -> None:
        if self.host.render("journald.conf.j2", self.layout.journald):
            self.host.systemctl("restart", "systemd-journald.service")
        servers = self.manifest.time_servers
        if servers:
            self.host.render("timesyncd.conf.j2", self.layout.timesyncd, servers=servers)
        if self.host.is_live:
            run("journalctl", "--flush")  # or this boot's log stays in RAM
            try:
                run("timedatectl", "set-ntp", "true")
                if servers:
                    run("systemctl", "restart", "systemd-timesyncd.service")
            except AglnnError as error:
                say(
                    f"Time sync is not set up ({error}). Readings that carry their own time are scored all the same."
                )

    def _turn_on_watchdog(self) -> None:
        """Unless something feeds it already, or system.conf has a setting that our file would override."""
        is_chosen = re.search(
            r"(?m)^\s*RuntimeWatchdogSec\s*=", read_fact(self.layout.systemd_config)
        )
        if is_chosen:
            self.layout.watchdog.unlink(missing_ok=True)
        elif watchdog_state(self.host.root) != "active":
            self.host.render("watchdog.conf.j2", self.layout.watchdog, board=self.board)
            say("The hardware watchdog is set to start at the next boot.")

    def _go_back_to(self, release: Path) -> None:
        """The service must be stopped."""
        self.host.run_as_service(sys.executable, "-c", ROLL_BACK, self.layout.state)
        self._link(self.layout.current, release)

    def _end_trial(self) -> None:
        """From here the current release takes readings."""
        self.layout.fallback.unlink(missing_ok=True)
        run("sync", self.layout.home)

    def _link(self, link: Path, release: Path) -> None:
        draft = link.with_name("next")
        draft.unlink(missing_ok=True)
        draft.symlink_to(Path(self.layout.releases.name, release.name))
        draft.replace(link)
        run("sync", self.layout.home)

    def _restore_backup(self) -> None:
        backup = self.kit / BACKUP
        if backup.exists() and (self.layout.state / DATABASE).exists():
            say(
                f"Kept the store that this board has. `aglnn-edge restore {backup} --force` would replace it."
            )
        elif backup.exists():
            say(self._aglnn("restore", backup).strip())

    def _hand_over_model_and_history(self) -> None:
        model = MODELS if (self.kit / MODELS).is_dir() else MODEL
        commands = {"model": (model, ["model", "install"])} if self.manifest.own_model else {}
        for station, name in self.manifest.history.items():
            commands[f"history:{station}"] = (name, ["history", "import", f"--station={station}"])
        for key, (name, words) in commands.items():
            files = bundles_in(self.kit / name).values() if name == MODELS else [self.kit / name]
            content = b"".join(file.read_bytes() for file in files)
            if not self.shipped.was(key, content):
                say(self._aglnn(*words, self.kit / name).strip())
                self.shipped.note(key, content)

    def _build_engine(self) -> None:
        if find_spec("tensorrt") is None:
            say(
                "TensorRT's Python bindings (python3-libnvinfer) are absent, so the CPU will run the model."
            )
            return
        try:
            if (
                self.manifest.bare
            ):  # the service can read this model, so the command needs no more than its rights
                words = (self.layout.command, "engine", "build", "--model", self.model)
                say(
                    self.host.run_as_service(*words, env={**os.environ, **self.environment}).strip()
                )
            else:
                say(self._aglnn("engine", "build", "--model", self.model).strip())
        except AglnnError as error:
            say(f"The CPU will run the model, since {error}")

    def _start(self) -> None:
        # The service starts it again, on this release. As a pattern, the name is no error where the unit is absent.
        self.host.systemctl("stop", f"{POLL_UNIT}*")
        try:
            self.host.systemctl("restart", UNIT)  # returns once the service says that it is ready
        except AglnnError:
            last = output_of(
                "journalctl", "--boot", "--identifier=aglnn-edge", "--lines=1", "--output=cat"
            )
            why = last.replace("error: ", "", 1) or "`journalctl -u aglnn-edge` says why"
            raise AglnnError(f"the service did not start ({why})") from None

    def _aglnn(self, *words: object) -> str:
        # Without sudo the command sets no variables, and a rehearsal would write in the user's own state folder.
        return run(self.layout.command, *words, env={**os.environ, **self.environment})

    def _remove_releases_but(self, *kept: Path | None) -> None:
        for release in self.layout.releases.iterdir():
            if release.resolve() not in kept:
                remove_release(release)
