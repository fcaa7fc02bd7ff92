"""Root's part in a pushed kit: check it, run its install.sh, and write the outcome.

aglnn-edge-upgrade.service runs this. The service that stored the kit may be in an attacker's hands.
So its folder is only read, each file once, and all checks are made on root's copy.
"""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import msgspec

from aglnn_edge.config import load_config
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.host.disk import replacing
from aglnn_edge.store.state_dir import default_device
from aglnn_edge.updates import kits
from aglnn_edge.updates.envelope import MAX_MESSAGE_BYTES, id_of, read_key
from aglnn_edge.updates.kits import KEPT_KIT, OUTCOME, READY, SPOOL, KitFile, Offer
from aglnn_firmware.install.host import cause_in, remove_release, say
from aglnn_firmware.install.layout import Layout

MAX_TRIES = 3  # so that a kit which brings the board down cannot keep it down
INSTALL_S = 3600  # after which an installer is taken to have hung
MAX_WHY_CHARS = 500  # the reason travels in every status of the board


class Upgrade:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.layout = Layout(root)
        self.outcome = kits.read_outcome(self.layout.home)

    def run(self) -> None:
        """Carry on with an install that a power cut ended, or else take any new offer."""
        if self.outcome.state != "installing":
            self._take_offer()
        if self.outcome.state == "installing":
            self._install()
        shutil.rmtree(self.layout.incoming, ignore_errors=True)

    def _take_offer(self) -> None:
        payload = self._read_stored(READY, MAX_MESSAGE_BYTES)
        if not payload or id_of(payload) == self.outcome.id:
            return
        self.outcome = kits.Outcome(format=1, serial=self.outcome.serial, id=id_of(payload))
        try:
            offer = self._unseal(payload)
            kits.check_serial(offer, self.outcome.serial)
            self.outcome.serial = offer.serial
            self.outcome.release = offer.contents.release.id
            self._gather(offer)
        except (AglnnError, OSError) as error:
            self._record(state="refused", why=str(error))
        else:
            self._record(state="installing", why=str(offer.contents.release))

    def _unseal(self, payload: bytes) -> Offer:
        """Check the offer's signature and board, by a config and key that only root can write."""
        check_only_root_writes(self.layout.config, os.geteuid())
        site = load_config(self.layout.config)
        if not site.updates.software or not site.updates.public_key:
            raise InputError(f"{self.layout.config} does not have [updates] software = true")
        check_only_root_writes(site.updates.public_key, os.geteuid())
        key = read_key(site.updates.public_key, private=False)
        # The store also holds a name for the board, but the service could have changed that.
        device = site.device or default_device(self.layout.state)
        offer = kits.unseal_kit(payload, key, device)
        if not isinstance(offer, Offer):
            raise InputError("it is not the offer of a kit")
        return offer

    def _gather(self, offer: Offer) -> None:
        """Put the whole kit together where only root can write."""
        current = self.layout.current.resolve()
        incoming = self.layout.incoming
        kits.check_offer(offer, kits.read_contents(current).release)
        shutil.rmtree(incoming, ignore_errors=True)
        kits.check_room(self.layout.home, offer.contents.install_bytes)
        incoming.mkdir(mode=0o700)
        kept = kits.kept_files(current)
        for name, file in offer.contents.files.items():
            with replacing(incoming / name) as draft:
                if file in kept and file.is_at(kept[file]):
                    shutil.copyfile(kept[file], draft)
                else:
                    draft.write_bytes(self._read_stored(file.digest, file.size))
                if KitFile.of(draft) != file:
                    raise InputError(
                        f"{name} was changed or removed after the service stored it; push again"
                    )

    def _read_stored(self, name: str, size: int) -> bytes:
        """Read a file that the service stored. A link, a pipe or a device reads as empty.

        It reads one byte more than `size`, so that a file which has grown fails its check.
        """
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        with suppress(OSError), ExitStack() as opened:
            folder = os.open(self.layout.state / SPOOL, flags | os.O_DIRECTORY)
            opened.callback(os.close, folder)
            descriptor = os.open(name, flags, dir_fd=folder)
            opened.callback(os.close, descriptor)
            if stat.S_ISREG(os.fstat(descriptor).st_mode):
                with open(descriptor, "rb", closefd=False) as file:
                    return file.read(size + 1)
        return b""

    def _install(self) -> None:
        release = self.layout.releases / self.outcome.release
        self._record(tries=self.outcome.tries + 1)
        if self.outcome.tries <= MAX_TRIES:
            failure = self._run_installer(self.layout.incoming)
        else:
            failure = f"the board stopped {MAX_TRIES} times while it installed the kit"
        if self._is_current(release) and not self._is_on_trial():
            self._record(state="running")
        else:
            self._give_up(release, failure)

    def _give_up(self, release: Path, failure: str) -> None:
        """See that the old release is back, record why, and remove the new one."""
        old = self.layout.last_good()
        assert old is not None
        # An installer that was cut short has not undone its work. The old release's puts all back.
        was_cut_short = self.outcome.tries > 1 or self.layout.fallback.exists()
        if was_cut_short and (second_failure := self._run_installer(old / KEPT_KIT)):
            failure += f"; and the old release did not come back whole: {second_failure}"
        if self._is_on_trial():
            sys.exit(failure)  # no reading is being taken, so have systemd run this again
        why = f"{self.outcome.why} failed, so the board keeps {old.name}: {failure}"
        self._record(state="undone", why=why)
        if not self._is_current(release):
            remove_release(release)

    def _is_current(self, release: Path) -> bool:
        return self.layout.current.resolve() == release.resolve()

    def _is_on_trial(self) -> bool:
        return kits.is_on_trial(self.layout.current.resolve())

    def _run_installer(self, kit: Path) -> str:
        """Run a kit's install.sh. Returns why it failed, or "" if it did not."""
        time_limit = ["timeout", "--signal=KILL", str(INSTALL_S)]  # which ends its children too
        command = [*time_limit, "bash", str(kit / "install.sh"), "--root", str(self.root)]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
        )
        say(done.stderr.strip())
        if done.returncode == 0:
            return ""
        if done.returncode == 1 and (cause := cause_in(done.stderr)):
            return cause
        return f"the installer hung or was killed (status {done.returncode})"

    def _record(self, **changes: Any) -> None:
        """Change the outcome, and write it where the service and the next run will read it."""
        self.outcome = msgspec.structs.replace(self.outcome, **changes)
        self.outcome.why = self.outcome.why[:MAX_WHY_CHARS]
        with replacing(self.layout.home / OUTCOME) as draft:
            draft.write_bytes(msgspec.json.encode(self.outcome))
            draft.chmod(0o644)
        if "state" in changes:
            say(f"{self.outcome.state}: {self.outcome.why}")


def check_only_root_writes(path: Path, root_uid: int = 0) -> None:
    """Refuse a path if anyone but root can change what it leads to.

    In a rehearsal, `root_uid` is the user who stands for root.
    """
    for part in (path, *path.parents):
        status = part.lstat()
        # In a sticky folder such as /tmp, others can write but cannot replace what is not theirs.
        is_sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
        is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not is_sticky
        if part.is_symlink() or is_shared or status.st_uid not in (0, root_uid):
            raise InputError(
                f"{path} is not trusted, since {part} is a link or others than root can write it"
            )


if __name__ == "__main__":
    Upgrade(Path(sys.argv[1])).run()
