"""The system being installed on: its files, accounts and services.

All is under a root folder, which is / on a board and any other folder in a rehearsal.
"""

from __future__ import annotations

import os
import shutil
import stat
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from aglnn_edge.errors import AglnnError
from aglnn_edge.host.disk import replacing
from aglnn_edge.host.hardware import output_of
from aglnn_firmware.install.layout import USER, Layout

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("aglnn_firmware"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


class Account(NamedTuple):
    uid: int
    gid: int
    groups: list[int]


class _SavedFile(NamedTuple):
    content: bytes
    status: os.stat_result


class Host:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.layout = Layout(root)
        self.is_live = root == Path("/") and Path("/run/systemd/system").is_dir()
        self._originals: dict[Path, _SavedFile | None] = {}  # None for a file that is new

    def render(self, template: str, path: Path, mode: int = 0o644, **values: Any) -> bool:
        """Write a file from one of templates/. Returns whether it changed."""
        text = _TEMPLATES.get_template(template).render(layout=self.layout, **values)
        return self.write(path, text.encode(), mode)

    def write(
        self, path: Path, content: bytes, mode: int = 0o644, uid: int = 0, gid: int = 0
    ) -> bool:
        """Write a file so that `undo` can put it back. Returns whether it changed."""
        original = _SavedFile(path.read_bytes(), path.stat()) if path.exists() else None
        if original and original.content == content:
            return False
        self._originals.setdefault(path, original)
        # A power cut can leave the draft behind, and Mosquitto loads even a hidden *.conf.
        with replacing(path, draft_suffix=".tmp") as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(content)
            set_access(draft, mode, uid, gid)
        return True

    def undo(self) -> set[Path]:
        """Put back every file that `write` changed. Returns their paths."""
        for path, original in list(self._originals.items()):
            if original is None:
                path.unlink(missing_ok=True)
            else:
                content, status = original
                mode = stat.S_IMODE(status.st_mode)
                self.write(path, content, mode, status.st_uid, status.st_gid)
        return set(self._originals)

    def account(self, name: str) -> Account | None:
        """Look up a user in the root folder's own files, which `pwd` and `grp` cannot read."""
        user = next((row for row in self._read_table("passwd") if row[0] == name), None)
        if user is None:
            return None
        uid, gid = int(user[2]), int(user[3])
        joined = [int(row[2]) for row in self._read_table("group") if name in row[-1].split(",")]
        return Account(uid, gid, [gid, *joined])

    def _read_table(self, name: str) -> list[list[str]]:
        text = (self.root / "etc" / name).read_text(errors="replace")
        return [line.split(":") for line in text.splitlines()]

    def run_as_service(self, *command: object, **options: Any) -> str:
        """Run a command as the service's user, or in a rehearsal as the caller.

        Use it for work in the service's folders, where a link could lead root astray.
        """
        account = self.account(USER) if self.is_live else None
        if account is None:
            return run(*command, **options)
        groups = ",".join(map(str, account.groups))
        ids = [f"--reuid={account.uid}", f"--regid={account.gid}", f"--groups={groups}"]
        return run("setpriv", *ids, *command, cwd="/", **options)

    def systemctl(self, *words: str) -> None:
        """Does nothing in a rehearsal, where no systemd runs."""
        if self.is_live:
            run("systemctl", *words)


def set_access(path: Path, mode: int, uid: int = 0, gid: int = 0) -> None:
    if os.geteuid() == 0:  # a rehearsal under --root needs no sudo
        os.chown(path, uid, gid)
    path.chmod(mode)


def remove_release(release: Path) -> None:
    (release / "complete").unlink(missing_ok=True)  # first, so that half a release is never reused
    shutil.rmtree(release, ignore_errors=True)


def run(*command: object, **options: Any) -> str:
    """Returns all that the command prints. If it fails, the error quotes its last line."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", **options
    )
    if done.returncode:
        name = " ".join([Path(words[0]).name, *words[1:3]])
        cause = cause_in(done.stderr) or cause_in(done.stdout) or f"exit status {done.returncode}"
        raise AglnnError(f"`{name}` failed: {cause}")
    return done.stdout + done.stderr


def cause_in(output: str) -> str:
    """The last line that a failed program printed, less the "error: " that ours put before it."""
    lines = output.strip().splitlines()
    return lines[-1].replace("error: ", "", 1) if lines else ""


def is_clock_synchronised() -> bool | None:
    """None where the system does not say."""
    answer = output_of("timedatectl", "show", "--property=NTPSynchronized", "--value")
    return {"yes": True, "no": False}.get(answer)


def say(text: str) -> None:
    print(text, flush=True)
