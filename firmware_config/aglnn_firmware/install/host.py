"""The system being installed on: its files, accounts and services, under a root folder that is / on a board."""

from __future__ import annotations

import os
import shutil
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


class Host:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.layout = Layout(root)
        self.is_live = root == Path("/") and Path("/run/systemd/system").is_dir()
        self._before: dict[Path, tuple[bytes, os.stat_result] | None] = {}

    def render(self, template: str, path: Path, mode: int = 0o644, **values: Any) -> bool:
        return self.write(
            path,
            _TEMPLATES.get_template(template).render(layout=self.layout, **values).encode(),
            mode,
        )

    def write(
        self, path: Path, content: bytes, mode: int = 0o644, uid: int = 0, gid: int = 0
    ) -> bool:
        """Whether the file changed. `undo` puts it back."""
        before = (path.read_bytes(), path.stat()) if path.exists() else None
        if before and before[0] == content:
            return False
        self._before.setdefault(path, before)
        with replacing(path) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(content)
            own(draft, mode, uid, gid)
        return True

    def undo(self) -> set[Path]:
        """Returns the files that had changed."""
        for path, before in list(self._before.items()):
            if before is None:
                path.unlink(missing_ok=True)
            else:
                content, status = before
                self.write(path, content, status.st_mode & 0o777, status.st_uid, status.st_gid)
        return set(self._before)

    def account(self, name: str) -> Account | None:
        """From the root folder's own files, which `pwd` and `grp` cannot be pointed at."""
        users, groups = (
            [
                line.split(":")
                for line in (self.root / "etc" / table).read_text(errors="replace").splitlines()
            ]
            for table in ("passwd", "group")
        )
        joined = [int(group[2]) for group in groups if name in group[-1].split(",")]
        found = (
            Account(int(user[2]), int(user[3]), [int(user[3]), *joined])
            for user in users
            if user[0] == name
        )
        return next(found, None)

    def run_as_service(self, *command: object, **options: Any) -> str:
        """For work in the service's folders, where root could be led astray by a link. A rehearsal has no service."""
        account = self.account(USER) if self.is_live else None
        if account is None:
            return run(*command, **options)
        ids = [
            f"--reuid={account.uid}",
            f"--regid={account.gid}",
            f"--groups={','.join(map(str, account.groups))}",
        ]
        return run("setpriv", *ids, *command, cwd="/", **options)

    def systemctl(self, *words: str) -> None:
        """Acts only where this root's systemd is running."""
        if self.is_live:
            run("systemctl", *words)


def own(path: Path, mode: int, uid: int = 0, gid: int = 0) -> None:
    if os.geteuid() == 0:  # a rehearsal under --root needs no sudo
        os.chown(path, uid, gid)
    path.chmod(mode)


def remove_release(release: Path) -> None:
    (release / "complete").unlink(missing_ok=True)  # first, so that half a release is never reused
    shutil.rmtree(release, ignore_errors=True)


def run(*command: object, **options: Any) -> str:
    """The command's messages, or an error with the last of them."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", **options
    )
    if done.returncode:
        last = (
            done.stderr.strip() or done.stdout.strip() or f"exit status {done.returncode}"
        ).splitlines()[-1]
        raise AglnnError(
            f"`{' '.join([Path(words[0]).name, *words[1:3]])}` failed: {last.replace('error: ', '', 1)}"
        )
    return done.stdout + done.stderr


def is_clock_synchronised() -> bool | None:
    """None where the system does not say."""
    return {"yes": True, "no": False}.get(
        output_of("timedatectl", "show", "--property=NTPSynchronized", "--value")
    )


def say(text: str) -> None:
    print(text, flush=True)
