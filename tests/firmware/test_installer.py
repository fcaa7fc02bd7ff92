"""What the installer sets up, under a temporary root. No systemd runs there."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from aglnn_edge.config import SiteConfig
from aglnn_edge.config.sections import MqttConfig, Secret
from aglnn_edge.errors import AglnnError
from aglnn_edge.model import STARTER_PATH
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.simulate import simulate_station
from aglnn_edge.store.admin import list_installs
from aglnn_edge.store.backup import write_backup
from aglnn_edge.store.migrations import migrate
from aglnn_edge.store.reader import Queries
from aglnn_edge.updates.kits import is_on_trial
from aglnn_firmware.bare_kit import write_bare_kit
from aglnn_firmware.install.host import Host
from aglnn_firmware.install.layout import UNIT, Layout
from aglnn_firmware.install.steps import Installer
from support.broker import Mosquitto
from support.kits import this_machine
from support.programs import aglnn, need
from support.release import copy_state, dump
from support.service import other_model


@pytest.fixture
def board(site):
    return Layout(site.root)


@pytest.fixture
def install(site, board):
    """The installer's Python half. Its release is the environment that the tests run in."""
    need("systemd-sysusers")

    def run(release="one", *, bare=False, **order):
        site.make_kit(**order)
        kit = Path(tempfile.mkdtemp(dir=site.folder)) if bare else site.kit
        if bare:
            write_bare_kit(site.kit, kit)
        folder = board.releases / release
        if not folder.exists():
            folder.mkdir(parents=True)
            (folder / "bin").symlink_to(Path(sys.executable).parent)
        Installer(kit, site.root, folder).install()

    return run


@pytest.mark.parametrize("board_id", ["pi5", "xavier-nx"])
def test_unit_passes_systemds_own_check(install, board, board_id):
    install(target=this_machine(board_id))

    units = board.unit, board.poll_unit, board.upgrade_unit, board.upgrade_path_unit
    done = subprocess.run([need("systemd-analyze"), "verify", *units], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    assert not any(unit.name in done.stderr for unit in units)  # a setting that it does not know is only a warning
    assert (board.unit.parent / "multi-user.target.wants" / UNIT).is_symlink()


@pytest.mark.parametrize(("board_id", "has_gpu"), [("pi5", False), ("xavier-nx", True)])
def test_service_is_unprivileged_and_sees_devices_only_where_it_needs_the_gpu(install, site, board, board_id, has_gpu):
    install(target=this_machine(board_id))

    lines = board.unit.read_text().splitlines()
    account = Host(site.root).account("aglnn")
    assert {"User=aglnn", "NoNewPrivileges=yes", "Restart=always", "WatchdogSec=120"} <= set(lines)
    assert ("PrivateDevices=yes" in lines) != has_gpu
    assert "Wants=aglnn-edge-poll.service" in lines
    polling = set(board.poll_unit.read_text().splitlines())
    assert {"User=aglnn", "NoNewPrivileges=yes", "SupplementaryGroups=dialout"} <= polling
    assert not {"PrivateDevices=yes", "ProtectClock=yes", "Type=notify"} & polling
    assert account.uid > 0
    assert len(account.groups) == 1 + has_gpu
    assert (board.state.stat().st_mode & 0o077, board.config.stat().st_mode & 0o027) == (0, 0)


def test_logs_are_bounded_and_the_sites_time_servers_are_used(install, board):
    install(time_servers=["router.example", "gps.example"])

    assert "SystemMaxUse=100M" in board.journald.read_text()
    assert "NTP=router.example gps.example" in board.timesyncd.read_text()


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("etc/systemd/system.conf", "[Manager]\n#RuntimeWatchdogSec=off\n", True),
        ("etc/systemd/system.conf", "[Manager]\nRuntimeWatchdogSec=0\n", False),
        ("sys/class/watchdog/watchdog0/state", "active\n", False),
    ],
)
def test_hardware_watchdog_is_turned_on_unless_the_system_has_chosen(install, site, board, path, text, expected):
    (site.root / path).parent.mkdir(parents=True)
    (site.root / path).write_text(text)

    install()

    assert (board.watchdog.exists() and "[Manager]\nRuntimeWatchdogSec=15\n" in board.watchdog.read_text()) == expected


def test_new_config_replaces_the_old_unless_that_was_edited_on_the_board(install, site, board):
    install()
    site.config.write_text('device = "second"')
    install()
    assert board.config.read_text() == 'device = "second"'

    board.config.write_text('device = "edited"')
    install()
    assert not list(board.settings.glob("*.new"))
    site.config.write_text('device = "third"')
    install()

    assert board.config.read_text() == 'device = "edited"'
    assert (board.settings / "site.toml.new").read_text() == 'device = "third"'


def test_a_kit_restores_a_backup_once_and_installs_a_folder_of_models_over_it(install, board, tmp_path, capsys):
    old, backup = tmp_path / "old", tmp_path / "old.zip"
    aglnn("model", "install", STARTER_PATH, "--state-dir", old)
    write_backup(old, SiteConfig(), backup)
    other_model(tmp_path / "models" / "weir.aglnn")

    for _ in range(2):
        install(model=tmp_path / "models", backup=backup)

    assert "Kept the store" in capsys.readouterr().out
    with Queries(board.state) as queries:
        assert [each.station for each in list_installs(queries)] == ["weir", None]
    backup.write_bytes(backup.read_bytes()[:-100])
    with pytest.raises(AglnnError, match="not a usable backup"):
        install(backup=backup)


def test_model_and_history_are_handed_to_the_service_once(install, board, capsys):
    order = {"model": STARTER_PATH, "history": [simulate_station(2, station="-东 intake/1")]}

    install(**order)
    assert "imported 192 readings" in capsys.readouterr().out
    install(**order)

    assert "imported" not in capsys.readouterr().out
    with Queries(board.state) as queries:
        assert len(list_installs(queries)) == 1
        assert queries.station("-东 intake/1").warmup_left == 0
    assert {path.stat().st_uid for path in board.state.rglob("*")} == {board.state.stat().st_uid}


def test_only_the_newest_two_releases_are_kept(install, board):
    for release in ("one", "two", "three", "three"):
        install(release)

    assert {path.name for path in board.releases.iterdir()} == {"two", "three"}


def test_upgrade_whose_service_does_not_start_is_undone(install, site, board, monkeypatch):
    started = []

    def systemctl(_host, *words):
        if words == ("restart", UNIT):
            if board.current.resolve().name == "two":
                raise AglnnError("Job failed")
            started.append(board.config.read_text())

    monkeypatch.setattr(Host, "systemctl", systemctl)
    install()
    site.config.write_text('device = "second"')

    with pytest.raises(AglnnError, match=r"did not start.*old release"):
        install("two")

    assert started == ["version = 1\n"] * 2
    install("three")
    assert started[-1] == 'device = "second"'


def test_failed_upgrade_puts_back_the_store_that_the_old_release_can_open(install, board, monkeypatch):
    def systemctl(_host, *words):
        if words == ("restart", UNIT) and board.current.resolve().name == "two":
            assert dump(board.state) != before
            raise AglnnError("Job failed")

    install()
    before = dump(copy_state(board.state))
    monkeypatch.setattr(Host, "systemctl", systemctl)

    with pytest.raises(AglnnError, match="store are back"):
        install("two", history=[simulate_station(1, station="new")])

    assert dump(board.state) == before


def test_pushed_release_that_a_power_cut_left_on_trial_is_not_the_one_to_go_back_to(install, board, monkeypatch):
    endings = [AglnnError("Job failed"), SystemExit("the power is cut")]

    def systemctl(_host, *words):
        if words == ("restart", UNIT) and board.current.resolve().name == "two":
            assert is_on_trial(board.current.resolve())
            migrate(board.state)
            raise endings.pop()

    install()
    before = dump(copy_state(board.state))
    monkeypatch.setattr(Host, "systemctl", systemctl)
    with pytest.raises(SystemExit):
        install("two", bare=True)

    with pytest.raises(AglnnError, match="store are back"):
        install("two", bare=True)

    assert board.current.resolve().name == "one"
    assert not board.fallback.exists()
    assert dump(board.state) == before


def test_broker_admits_only_the_logins_made_on_this_board(install, site, board, capsys):
    need("mosquitto")
    install(mosquitto=True)
    passwords = [path.read_text().strip() for path in (board.service_password, board.logger_password)]
    install(mosquitto=True)
    broker = Mosquitto(site.folder)
    ours = board.broker_config.read_text().replace("listener 1883", f"listener {broker.port} 127.0.0.1")
    debians = f"persistence true\npersistence_location {broker.folder}/\n"
    (broker.folder / "mosquitto.conf").write_text(f"{'user root' * (os.geteuid() == 0)}\n{debians}{ours}")

    def log_in(name=None, path=None):
        with Connection(Endpoint.resolve(broker.url, MqttConfig(username=name, password=path and Secret(path)))):
            pass

    with broker:
        log_in("aglnn", board.service_password)
        log_in("logger", board.logger_password)
        for wrong in ((), ("logger", board.service_password)):
            with pytest.raises(AglnnError, match="refused the login"):
                log_in(*wrong)

    assert passwords == [path.read_text().strip() for path in (board.service_password, board.logger_password)]
    shown = capsys.readouterr().out + board.unit.read_text() + board.broker_passwords.read_text()
    assert not any(password in shown for password in passwords)


def test_a_power_cut_while_the_brokers_settings_are_written_leaves_no_second_file_for_it_to_load(
    site, board, monkeypatch
):
    loadable = set()
    monkeypatch.setattr(os, "fsync", lambda _: loadable.update(board.broker_config.parent.glob("*.conf")))

    Host(site.root).render("mosquitto.conf.j2", board.broker_config, port=1883)

    assert loadable == {board.broker_config}


def test_mosquitto_that_dpkg_left_unfinished_is_not_taken_for_installed(install, site, monkeypatch):
    need("mosquitto")
    (site.folder / "dpkg-query").write_text("#!/bin/sh\necho unpacked")
    (site.folder / "dpkg-query").chmod(0o755)
    monkeypatch.setenv("PATH", str(site.folder), prepend=":")

    with pytest.raises(AglnnError, match="cannot install Mosquitto"):
        install(mosquitto=True)


def test_broker_does_not_wait_for_a_network_unless_the_site_wrote_its_unit(install, board):
    need("mosquitto")
    packaged = "[Unit]\nAfter=network-online.target\nWants=network-online.target\n"
    board.broker_packaged_unit.parent.mkdir(parents=True)
    board.broker_packaged_unit.write_text(packaged)

    install(mosquitto=True)
    assert board.broker_unit.read_text().endswith("[Unit]\nAfter=network.target\nWants=network.target\n")

    board.broker_unit.write_text(packaged)
    install(mosquitto=True)
    assert board.broker_unit.read_text() == packaged
