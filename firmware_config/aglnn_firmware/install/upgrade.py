"""Root's part in a pushed kit, run by aglnn-edge-upgrade.service: check it, run its install.sh, write the outcome.

The service may be in an attacker's hands. So its folder is only read, each file once, and what counts is the copy.
"""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
import sys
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
from aglnn_firmware.install.host import remove_release, say
from aglnn_firmware.install.layout import Layout

MAX_TRIES = 3  # so that a kit which brings the board down cannot keep it down
INSTALL_S = 3600  # after which an installer is taken to have hung
MAX_WHY_CHARS = 500


class Upgrade:
    def __init__(self, root: Path) -> None:
        self.root, self.layout = root, Layout(root)
        self.outcome = kits.read_outcome(self.layout.home)

    def run(self) -> None:
        """First carries on with an install that a power cut ended."""
        if self.outcome.state != "installing":
            self._take_offer()
        if self.outcome.state == "installing":
            self._install()
        shutil.rmtree(self.layout.incoming, ignore_errors=True)

    def _take_offer(self) -> None:
        payload = self._read_stored(READY, MAX_MESSAGE_BYTES)
        if not payload or id_of(payload) == self.outcome.id:
            return
        self.outcome = kits.Outcome(1, self.outcome.serial, id_of(payload))
        try:
            offer = self._unseal(payload)
            kits.check_serial(offer, self.outcome.serial)
            self.outcome.serial, self.outcome.release = offer.serial, offer.contents.release.id
            self._gather(offer)
        except (AglnnError, OSError) as error:
            self._note(state="refused", why=str(error))
        else:
            self._note(state="installing", why=str(offer.contents.release))

    def _unseal(self, payload: bytes) -> Offer:
        site = load_config(only_roots(self.layout.config, os.geteuid()))
        if not site.updates.software or not site.updates.public_key:
            raise InputError(f"{self.layout.config} does not have [updates] software = true")
        key = read_key(only_roots(site.updates.public_key, os.geteuid()), private=False)
        # The name in the store is the service's word.
        offer = kits.unseal_kit(payload, key, site.device or default_device(self.layout.state))
        if not isinstance(offer, Offer):
            raise InputError("it is not the offer of a kit")
        return offer

    def _gather(self, offer: Offer) -> None:
        """Put the whole kit together where only root can write."""
        current, incoming = self.layout.current.resolve(), self.layout.incoming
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
        """One byte more than `size` at most, and nothing from a link, a pipe or a device."""
        flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
        try:
            folder = os.open(self.layout.state / SPOOL, flags | os.O_DIRECTORY)
            try:
                with open(
                    name, "rb", opener=lambda path, _: os.open(path, flags, dir_fd=folder)
                ) as file:
                    return (
                        file.read(size + 1)
                        if stat.S_ISREG(os.fstat(file.fileno()).st_mode)
                        else b""
                    )
            finally:
                os.close(folder)
        except OSError:
            return b""

    def _install(self) -> None:
        layout, release = self.layout, self.layout.releases / self.outcome.release
        self._note(tries=self.outcome.tries + 1)
        failure = f"the board stopped {MAX_TRIES} times while it installed the kit"
        if self.outcome.tries <= MAX_TRIES:
            failure = self._run_installer(layout.incoming)
        if layout.current.resolve() == release.resolve() and not kits.is_on_trial(
            release.resolve()
        ):
            self._note(state="running")
            return
        old = layout.last_good()
        assert old is not None
        # An installer that was cut short has not undone its work. The old release's own puts all of it back.
        if (self.outcome.tries > 1 or layout.fallback.exists()) and (
            worse := self._run_installer(old / KEPT_KIT)
        ):
            failure += f"; and the old release did not come back whole: {worse}"
        if kits.is_on_trial(
            layout.current.resolve()
        ):  # so no reading is taken; systemd runs this again
            sys.exit(failure)
        self._note(
            state="undone",
            why=f"{self.outcome.why} failed, so the board keeps {old.name}: {failure}",
        )
        if layout.current.resolve() != release.resolve():
            remove_release(release)

    def _run_installer(self, kit: Path) -> str:
        """Why it failed, if it did."""
        # `timeout` ends the installer's children too.
        command = [
            "timeout",
            "--signal=KILL",
            str(INSTALL_S),
            "bash",
            str(kit / "install.sh"),
            "--root",
            str(self.root),
        ]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace"
        )
        say(done.stderr.strip())
        if done.returncode == 1 and done.stderr.strip():
            return done.stderr.strip().splitlines()[-1].replace("error: ", "", 1)
        return (
            f"the installer hung or was killed (status {done.returncode})"
            if done.returncode
            else ""
        )

    def _note(self, **changes: Any) -> None:
        self.outcome = outcome = msgspec.structs.replace(self.outcome, **changes)
        outcome.why = outcome.why[:MAX_WHY_CHARS]
        with replacing(self.layout.home / OUTCOME) as draft:
            draft.write_bytes(msgspec.json.encode(outcome))
            draft.chmod(0o644)
        if "state" in changes:
            say(f"{outcome.state}: {outcome.why}")


def only_roots(path: Path, root_uid: int = 0) -> Path:
    """The path, if no one but root can change what it leads to. In a rehearsal, the user stands for root."""
    for part in (path, *path.parents):
        status = part.lstat()
        is_sticky = stat.S_ISDIR(status.st_mode) and status.st_mode & stat.S_ISVTX
        is_shared = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH) and not is_sticky
        if part.is_symlink() or is_shared or status.st_uid not in (0, root_uid):
            raise InputError(
                f"{path} is not trusted, since {part} is a link or others than root can write it"
            )
    return path


if __name__ == "__main__":
    Upgrade(Path(sys.argv[1])).run()
