"""`push --kit`, to a board that nobody touches. A logger sends readings while each new release is on trial."""

import subprocess
import time
from contextlib import contextmanager

import pytest

from boot.logger import Logger
from boot.machine import PATIENCE_S, Machine
from boot.systems import JETSON_ON_X86, SUBSCRIBED, Laptop
from support.programs import CLI, aglnn

CONFIG = 'device = "hut"\n[updates]\npublic_key = "office.key.pub"\nsoftware = true\n'
HOME, STATE = "/opt/aglnn-edge", "/var/lib/aglnn-edge"
RUNNING_RELEASE = f"basename $(readlink {HOME}/current)"
ON_TRIAL = f"test -e {HOME}/fallback && ! test {HOME}/fallback -ef {HOME}/current"
STARTING = "systemctl show aglnn-edge | grep -x ActiveState=activating"
UNPACKING = "grep -qs 'require-[h]ashes' /proc/[0-9]*/cmdline"
HAS_MIGRATED = f"test -e {STATE}/state-before-upgrade.db"

# Lines that make another release, each added to a module of this one.
NEW_STORE_FORMAT = {
    "store/schema.py": "VERSION += 1",
    "store/migrations/__init__.py": "_STEPS[max(_STEPS) + 1] = ['SELECT 1']",
}
CANNOT_START = {"service/daemon.py": "Service.run = lambda *_: __import__('sys').exit('this release is broken')"}


class Office:
    def __init__(self, laptop, board):
        self.laptop, self.board, self.logger = laptop, board, Logger(board)
        name, password = board.logger_login()
        (laptop.folder / "password").write_text(password)
        (config := laptop.folder / "office.toml").write_text(
            f'mqtt.username = "{name}"\nmqtt.password.file = "password"'
        )
        self._options = ["--mqtt", f"mqtt://127.0.0.1:{board.mqtt_port}", "--config", config]

    def make_kit(self, lines):
        paths = {self.laptop.program / "aglnn_edge" / name: line for name, line in lines.items()}
        before = {path: path.read_text() for path in paths}
        for path, line in paths.items():
            path.write_text(f"{before[path]}{line}\n")
        self.laptop.provision("--out", self.laptop.kit, "--no-debs")
        for path, text in before.items():
            path.write_text(text)

    @contextmanager
    def pushing(self):
        """Gives a function that waits for the end, checks its status, and returns what was printed."""
        words = ["push", "--kit", self.laptop.kit, "--key", self.laptop.folder / "office.key", *self._options]
        self.board.wait_for("systemctl is-active mosquitto")
        with subprocess.Popen([*CLI, *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as push:

            def end(status):
                printed = push.communicate(timeout=PATIENCE_S)[0]
                print(f"\n{printed}")
                assert push.returncode == status, self.board.run("journalctl --lines=80 --unit='aglnn-edge*'")
                return printed

            try:
                yield end
            finally:
                push.kill()

    def wait_until(self, command):
        self.board.run(f"until {command}; do sleep 1; done")

    def send_readings(self):
        with self.logger:
            time.sleep(3)

    def cut_power(self):
        """The broker first saves its queue, whose last 30 s any power cut can cost."""
        self.board.run("systemctl kill --signal=USR1 mosquitto && sleep 2 && sync /var/lib/mosquitto/{,*}")
        self.board.cut_power()
        self.board.power_on()

    def check_all_is_well(self):
        """Returns what `status --mqtt` shows."""
        self.board.wait_for(SUBSCRIBED)
        self.send_readings()
        assert not self.logger.missing(self.logger.taken_by_broker)
        assert "aglnn" not in self.board.run("systemctl --failed")
        self.board.wait_for(f"test ! -e {HOME}/fallback -a ! -e {HOME}/incoming -a $(ls {HOME}/releases | wc -l) -le 2")
        table = aglnn("status", *self._options).stdout
        print(f"\nall {len(self.logger.taken_by_broker)} readings are there\n{table}")
        return table


@pytest.fixture(scope="module", params=[JETSON_ON_X86], ids=str)
def office(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("push")
    laptop = Laptop(request.param, folder)
    laptop.config.write_text(CONFIG)
    aglnn("keygen", "--out", folder / "office.key")
    with Machine(request.param.image, folder) as board:
        laptop.install_on(board)
        office = Office(laptop, board)
        office.check_all_is_well()
        yield office


def test_file_that_was_changed_after_the_service_stored_it_is_refused(office):
    board = office.board
    before = board.run(RUNNING_RELEASE), board.property_of("aglnn-edge", "MainPID")
    office.make_kit({"__init__.py": "# to be changed"})
    board.run("systemctl stop aglnn-edge-upgrade.path")
    with office.pushing() as end:
        office.wait_until(f"test -e {STATE}/kit/ready")
        board.run(f"cd {STATE}/kit && printf changed | runuser -u aglnn -- dd conv=notrunc of=$(ls -S | sed -n 1p)")
        board.run("systemctl start aglnn-edge-upgrade.path")

        assert ".whl was changed or removed after the service stored it" in end(1)

    assert (board.run(RUNNING_RELEASE), board.property_of("aglnn-edge", "MainPID")) == before
    assert "refused: wheels/aglnn_edge" in office.check_all_is_well()


def test_good_kit_is_installed(office):
    before = office.board.run(RUNNING_RELEASE)
    office.make_kit({"__init__.py": "# good"})
    with office.pushing() as end:
        office.wait_until(ON_TRIAL)
        office.send_readings()
        printed = end(0)

    release = office.board.run(RUNNING_RELEASE)
    assert release != before
    assert printed.endswith(f"({release.strip()})\n")
    assert "differs" not in office.check_all_is_well()
    assert "the office can replace release" in office.board.run("aglnn-edge doctor || true")


def test_release_that_cannot_start_is_undone_with_its_store(office):
    before = office.board.run(RUNNING_RELEASE)
    office.make_kit(NEW_STORE_FORMAT | CANNOT_START)
    with office.pushing() as end:
        office.wait_until(ON_TRIAL)
        office.send_readings()

        assert "the service did not start (this release is broken)" in end(1)

    assert office.board.run(RUNNING_RELEASE) == before
    assert "undone" in office.check_all_is_well()


@pytest.mark.parametrize("is_broken", [True, False], ids=["broken", "good"])
def test_install_goes_on_after_power_cuts(office, is_broken):
    before = office.board.run(RUNNING_RELEASE)
    office.make_kit(NEW_STORE_FORMAT | (CANNOT_START if is_broken else {}))
    with office.pushing():
        if not is_broken:
            office.wait_until(UNPACKING)
            office.cut_power()
        office.wait_until(f"{ON_TRIAL} && {STARTING}")
        office.board.run("systemctl kill --signal=STOP aglnn-edge-upgrade")  # or the trial could end before the cut
        office.send_readings()
        office.wait_until(HAS_MIGRATED)
        office.cut_power()

    office.board.wait_for(f"""grep -E '"state":"(running|undone)"' {HOME}/upgrade.json""")

    assert (office.board.run(RUNNING_RELEASE) == before) == is_broken
    assert ("undone: " if is_broken else "running: ") in office.check_all_is_well()
