"""The install, in order. Each step can run again, and a failed upgrade puts the old release back.

A bare kit's release is on trial for as long as the link `fallback` leads to another one. Its
service takes no reading until that link is gone, so going back loses none.
"""

from __future__ import annotations

import os
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path

from aglnn_edge.config import load_config
from aglnn_edge.errors import AglnnError
from aglnn_edge.host.hardware import output_of
from aglnn_edge.model import STARTER_PATH, load_model
from aglnn_edge.model.folder import bundles_in
from aglnn_edge.store.state_dir import DATABASE
from aglnn_edge.updates.kits import KEPT_KIT
from aglnn_firmware.bare_kit import write_bare_kit
from aglnn_firmware.install import mosquitto, system
from aglnn_firmware.install.host import (
    Account,
    Host,
    cause_in,
    remove_release,
    run,
    say,
    set_access,
)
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

ROLL_BACK_STORE = (
    "import pathlib, sys, aglnn_edge.store.migrations as store; "
    "store.roll_back(pathlib.Path(sys.argv[1]))"
)


class Installer:
    """Makes `release`, which install.sh has unpacked from `kit`, the one that the board runs."""

    def __init__(self, kit: Path, root: Path, release: Path) -> None:
        self.kit = kit
        self.release = release
        self.manifest = read_manifest(kit)
        self.board = self.manifest.target.board
        self.host = Host(root)
        self.layout = self.host.layout
        self.shipped = Shipped(self.host)
        if self.manifest.bare:  # the board keeps the model, settings and broker that it has
            self.model = STARTER_PATH
            self.config = self.layout.config
            self.has_broker = self.layout.broker_config.exists()
        else:
            self.model = kit / MODEL
            self.config = kit / SITE / CONFIG
            self.has_broker = self.manifest.mosquitto
        self.environment = {
            "AGLNN_CONFIG": str(self.layout.config),
            "AGLNN_STATE_DIR": str(self.layout.state),
            "XDG_CACHE_HOME": str(self.layout.cache.parent),
            "ORT_DISABLE_TELEMETRY": "1",
        }

    def install(self) -> None:
        self._prepare()
        previous = self.layout.last_good()
        try:
            self._configure(previous)
            self._switch_over(previous)
        except (AglnnError, OSError) as error:
            if previous is None:
                raise
            self._undo(previous)
            raise AglnnError(f"{error}; the old release, settings and store are back") from None
        self._finish(previous)

    def _prepare(self) -> None:
        """Do what leaves a running service alone."""
        load_model(self.model, backend="cpu")  # proves that the release gives the right scores here
        load_config(self.config)
        self._keep_kit()
        # These come first, since a failure needs its log and apt needs the time.
        system.keep_logs_on_disk(self.host)
        system.turn_on_time_sync(self.host, self.manifest.time_servers)
        if self.manifest.mosquitto:
            mosquitto.install_package(self.host, debs_in(self.kit / DEBS))

    def _configure(self, previous: Path | None) -> None:
        """Write the user, settings, broker and units, while the old service still runs."""
        if self.manifest.bare and previous:
            self._link(self.layout.fallback, previous)
        account = self._make_account()
        self._copy_settings(account)
        port = local_port(load_config(self.layout.config))
        if port and self.has_broker:
            mosquitto.configure(self.host, account, port)
        if port and self.layout.service_password.exists():
            self.environment["AGLNN_MQTT_USERNAME"] = USER
            self.environment["AGLNN_MQTT_PASSWORD_FILE"] = str(self.layout.service_password)
        self._write_service(account)
        self.host.systemctl("daemon-reload")

    def _switch_over(self, previous: Path | None) -> None:
        """Stop the old service and start the new one. The broker queues readings meanwhile."""
        self.host.systemctl("stop", UNIT)
        if previous and previous != self.layout.current.resolve():  # a trial was cut short
            self._go_back_to(previous)
        if not self.manifest.bare:
            self._end_trial()
        self._link(self.layout.current, self.release)
        self._restore_backup()
        self._install_model()
        self._import_history()
        if self.board.gpu:
            self._build_engine()
        self._start()

    def _undo(self, previous: Path) -> None:
        """Put back the old files, store and release, and start its service."""
        undone = self.host.undo()
        self.host.systemctl("daemon-reload")
        # The broker is restarted only if it must be, as that drops the loggers.
        if self.layout.broker_config in undone or self.layout.broker_passwords in undone:
            self.host.systemctl("try-restart", "mosquitto.service")
        self.host.systemctl("stop", UNIT)
        self._go_back_to(previous)
        self._end_trial()
        self._start()

    def _finish(self, previous: Path | None) -> None:
        """Keep the new release, now that its service has started."""
        self._end_trial()
        self._write_upgrade_units()  # only now, so that a failed release cannot spoil the way back
        if previous != self.release.resolve():
            self._remove_releases_but(self.release.resolve(), previous)
        system.turn_on_watchdog(self.host, self.board)  # last, so that it cuts no install short
        name = f"aglnn-edge {self.manifest.version}"
        if self.host.is_live:
            say(f"{name} is running. Check it with: sudo aglnn-edge doctor")
        else:
            say(f"{name} is installed, but not started.")

    def _keep_kit(self) -> None:
        """Keep a bare copy of the kit in the release.

        A pushed kit then need bring only what differs, and if it fails this one is installed again.
        """
        kept = self.release / KEPT_KIT
        if kept.exists():
            return
        draft = self.release / f".{KEPT_KIT}"
        shutil.rmtree(draft, ignore_errors=True)
        write_bare_kit(self.kit, draft)
        run("sync", "-f", draft)
        draft.rename(kept)

    def _make_account(self) -> Account:
        """Make the service's user and its folders."""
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
            set_access(folder, mode, uid, account.gid)
        return account

    def _copy_settings(self, account: Account) -> None:
        site = self.kit / SITE
        for source in sorted(site.rglob("*")):
            # macOS writes a ._NAME beside each file on a FAT disk.
            if source.is_file() and not source.name.startswith("._"):
                name = source.relative_to(site).as_posix()
                self._copy_setting(name, source.read_bytes(), account)

    def _copy_setting(self, name: str, content: bytes, account: Account) -> None:
        """As dpkg does: a file that was edited on the board stays, and the kit's goes beside it."""
        key = f"site:{name}"
        target = self.layout.settings / name
        if target.exists():
            if self.shipped.has(key, content):
                return
            on_board = target.read_bytes()
            if on_board != content and not self.shipped.has(key, on_board):
                say(f"Kept {target}, which was changed on this board. The kit's is {target}.new")
                target = target.with_name(f"{target.name}.new")
        self.host.write(target, content, 0o640, gid=account.gid)
        self.shipped.add(key, content)

    def _write_service(self, account: Account) -> None:
        host, layout = self.host, self.layout
        values = {"user": USER, "board": self.board, "environment": self.environment}
        host.render("aglnn-edge.service.j2", layout.unit, 0o644, poll=False, **values)
        host.render("aglnn-edge.service.j2", layout.poll_unit, 0o644, poll=True, **values)
        host.render("command.sh.j2", layout.command, 0o755, account=account, **values)
        for name in ("install.sh", "common.sh"):  # for --uninstall, when the kit is long gone
            host.write(layout.home / name, (self.kit / name).read_bytes(), 0o755)
        run("systemctl", "enable", UNIT, f"--root={host.root}")

    def _write_upgrade_units(self) -> None:
        """Every board gets them, so that [updates] software can be turned on in the config."""
        self.host.render("upgrade.service.j2", self.layout.upgrade_unit, root=self.host.root)
        self.host.render("upgrade.path.j2", self.layout.upgrade_path_unit)
        run("systemctl", "enable", UPGRADE_UNIT, UPGRADE_PATH_UNIT, f"--root={self.host.root}")
        self.host.systemctl("daemon-reload")
        self.host.systemctl("start", UPGRADE_PATH_UNIT)

    def _go_back_to(self, release: Path) -> None:
        """Undo any migration of the store, and make `release` current. Stop the service first."""
        self.host.run_as_service(sys.executable, "-c", ROLL_BACK_STORE, self.layout.state)
        self._link(self.layout.current, release)

    def _end_trial(self) -> None:
        """Let the current release take readings."""
        self.layout.fallback.unlink(missing_ok=True)
        run("sync", self.layout.home)

    def _link(self, link: Path, release: Path) -> None:
        """Point `link` at `release` in one step, so that a power cut leaves the old or the new."""
        draft = link.with_name("next")
        draft.unlink(missing_ok=True)
        draft.symlink_to(Path(self.layout.releases.name, release.name))
        draft.replace(link)
        run("sync", self.layout.home)

    def _restore_backup(self) -> None:
        backup = self.kit / BACKUP
        if not backup.exists():
            return
        if (self.layout.state / DATABASE).exists():
            say(
                "Kept the store that this board has. "
                f"`aglnn-edge restore {backup} --force` would replace it."
            )
        else:
            self._run_aglnn("restore", backup)

    def _install_model(self) -> None:
        if not self.manifest.own_model:
            return
        folder = self.kit / MODELS
        source = folder if folder.is_dir() else self.kit / MODEL
        content = b"".join(file.read_bytes() for file in bundles_in(source).values())
        self._run_once("model", content, "model", "install", source)

    def _import_history(self) -> None:
        for station, name in self.manifest.history.items():
            file = self.kit / name
            words = ["history", "import", f"--station={station}", file]
            self._run_once(f"history:{station}", file.read_bytes(), *words)

    def _run_once(self, key: str, content: bytes, *words: object) -> None:
        """Run an aglnn-edge command, unless an earlier kit brought the same `content` for it."""
        if not self.shipped.has(key, content):
            self._run_aglnn(*words)
            self.shipped.add(key, content)

    def _build_engine(self) -> None:
        if find_spec("tensorrt") is None:
            say(
                "TensorRT's Python bindings (python3-libnvinfer) are absent, "
                "so the CPU will run the model."
            )
            return
        try:
            # A bare kit's model is in the release, so the service's own rights are enough for it.
            self._run_aglnn("engine", "build", "--model", self.model, as_service=self.manifest.bare)
        except AglnnError as error:
            say(f"The CPU will run the model, since {error}")

    def _start(self) -> None:
        # The service starts the poller again, on its own release. Given as a pattern, the name is
        # no error where the unit is absent.
        self.host.systemctl("stop", f"{POLL_UNIT}*")
        try:
            self.host.systemctl("restart", UNIT)  # returns once the service says that it is ready
        except AglnnError:
            options = ["--boot", "--identifier=aglnn-edge", "--lines=1", "--output=cat"]
            last_entry = output_of("journalctl", *options)
            why = cause_in(last_entry) or "`journalctl -u aglnn-edge` says why"
            raise AglnnError(f"the service did not start ({why})") from None

    def _run_aglnn(self, *words: object, as_service: bool = False) -> None:
        """Run the installed command, and pass on what it prints."""
        # Only with sudo does the command set these itself. Without them, a rehearsal would write in
        # the user's own state folder.
        environment = {**os.environ, **self.environment}
        runner = self.host.run_as_service if as_service else run
        say(runner(self.layout.command, *words, env=environment).strip())

    def _remove_releases_but(self, *kept: Path | None) -> None:
        for release in self.layout.releases.iterdir():
            if release.resolve() not in kept:
                remove_release(release)
