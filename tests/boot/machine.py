"""A whole system under QEMU, with no route out. The tests reach it by SSH, and as a logger does, on port 1883."""

import shlex
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime, timedelta, timezone

from boot.images import BOOT_START_MB, MB
from support.broker import Listener, free_port
from support.programs import need

PATIENCE_S = 3600
CLOCK_BEHIND = timedelta(days=90)  # a Pi with no battery starts from the day that its image was made
# Random addresses make QEMU translate every program anew, and the defences against speculation flush its caches.
FASTER = "quiet norandmaps mitigations=off init_on_alloc=0 cryptomgr.notests"
# The emulated disk can fail to answer at boot. A kernel that finds no root then tries again, where it would hang.
REBOOT_ON_PANIC = "panic=1"
EMULATORS = {
    "x86_64": (["-cpu", "Nehalem"], "ttyS0"),
    "aarch64": (["-M", "virt", "-cpu", "cortex-a76"], "ttyAMA0"),
}


class Machine:
    """`with Machine(image, folder) as board:` gives a freshly flashed card in a board that is still off."""

    def __init__(self, image, folder):
        image.build()
        self.image, self.folder = image, folder
        self.card, self.console = folder / "card.img", folder / "console.log"
        self.mqtt_port, self._ssh_port = free_port(), free_port()
        self._qemu = None
        self._boot_partition = f"{self.card}@@{BOOT_START_MB * MB}"
        subprocess.run(["cp", "--sparse=always", image.folder / "card.img", self.card], check=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self._qemu:
            self.cut_power()
        self.card.unlink()

    def write_boot_partition(self, folder):
        subprocess.run([need("mcopy"), "-s", "-i", self._boot_partition, *folder.iterdir(), "::"], check=True)

    def boot_partition_bytes(self, size):
        """Raw, so that deleted files are in it."""
        with self.card.open("rb") as card:
            card.seek(BOOT_START_MB * MB)
            return card.read(size)

    def power_on(self, *devices):
        processor, console = EMULATORS[self.image.machine]
        ports = f"hostfwd=tcp:127.0.0.1:{self._ssh_port}-:22,hostfwd=tcp:127.0.0.1:{self.mqtt_port}-:1883"
        options = {
            "-accel": "tcg",
            "-smp": "1",
            "-m": "2G",
            "-display": "none",
            "-rtc": f"base={datetime.now(timezone.utc) - CLOCK_BEHIND:%Y-%m-%dT%H:%M:%S}",
            "-kernel": self.image.folder / "kernel",
            "-append": f"root=/dev/nvme0n1p2 rootwait console={console} {FASTER} {REBOOT_ON_PANIC}",
            "-drive": f"file={self.card},format=raw,if=none,id=card",
            "-device": "nvme,drive=card,serial=card",
            "-nic": f"user,model=virtio-net-pci,restrict=on,ipv6=off,{ports}",
            "-chardev": f"file,id=console,path={self.console},append=on",
            "-serial": "chardev:console",
        }
        words = [word for pair in options.items() for word in pair]
        qemu = need(f"qemu-system-{self.image.machine}")
        self._qemu = subprocess.Popen([qemu, "-nodefaults", *processor, *words, "-device", "virtio-rng-pci", *devices])
        self.wait_for("true")

    def cut_power(self):
        """What the system had not yet written to the card is lost."""
        self._qemu.kill()
        self._qemu.wait()

    def run(self, command, status=0, **options):
        """The output of a shell command, run as root."""
        done = self._try(command, **options)
        assert done.returncode == status, f"{command}: {done.stdout}{done.stderr}"
        return done.stdout + done.stderr * bool(status)

    def wait_for(self, command):
        """Repeat a command until it succeeds. The pauses leave the processor to the board."""
        deadline = time.monotonic() + PATIENCE_S
        while (done := self._try(command)).returncode:
            assert self._qemu.poll() is None, f"QEMU ended; see {self.console}"
            assert time.monotonic() < deadline, f"gave up on `{command}`: {done.stderr}; see {self.console}"
            time.sleep(10)
        return done.stdout

    def copy_in(self, folder, to):
        archive = subprocess.Popen(["tar", "-C", folder, "-c", "."], stdout=subprocess.PIPE)
        with archive:
            self.run(f"rm -rf {to} && mkdir {to} && tar -C {to} -xm", stdin=archive.stdout)

    def property_of(self, unit, name):
        return self.run(f"systemctl show {unit} --property={name} --value").strip()

    def logger_login(self):
        return "logger", self.run("cat /etc/aglnn-edge/mosquitto-logger.password").strip()

    @contextmanager
    def logger(self, *filters):
        client = Listener(self.mqtt_port, filters, login=self.logger_login())
        try:
            yield client
        finally:
            client.close()

    @contextmanager
    def following(self, command, stdout):
        with subprocess.Popen([*self._ssh(), command], stdin=subprocess.DEVNULL, stdout=stdout) as process:
            try:
                yield
            finally:
                process.terminate()

    @contextmanager
    def lending_port(self, port, as_port):
        """A server of the test's answers on the board's own loopback."""
        tunnel = f"-R{as_port}:127.0.0.1:{port}"
        subprocess.run(self._ssh("-Oforward", tunnel), check=True)
        yield
        subprocess.run(self._ssh("-Ocancel", tunnel), check=True)

    def _try(self, command, stdin=subprocess.DEVNULL):
        return subprocess.run(
            [*self._ssh(), f"bash -o pipefail -c {shlex.quote(command)}"],
            stdin=stdin,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE_S,
        )

    def _ssh(self, *more):
        settings = {
            "BatchMode": "yes",
            "ConnectTimeout": 30,
            "ControlMaster": "auto",  # one login serves all commands
            "ControlPath": self.folder / "ssh",
            "ControlPersist": "yes",
            "IdentitiesOnly": "yes",
            "IdentityFile": self.image.folder / "key",
            "LogLevel": "ERROR",
            "Port": self._ssh_port,
            "StrictHostKeyChecking": "no",
            "UserKnownHostsFile": "/dev/null",
        }
        return [
            need("ssh"),
            "-F",
            "none",
            *(f"-o{key}={value}" for key, value in settings.items()),
            *more,
            "root@127.0.0.1",
        ]
