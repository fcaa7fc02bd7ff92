"""Gathers every wheel that a board needs, on a laptop with another Python and processor.

`pip download --python-version` picks files for the board, but reads environment markers for the
laptop. So it leaves out what only the board needs, and passes over a release whose needs on the
laptop the board cannot meet. We therefore take no dependencies from pip. We read the markers for
the board, and ask for what is missing until nothing is.
"""

from __future__ import annotations

import hashlib
import shutil
import subprocess
import sys
import tempfile
import zipfile
from email.parser import BytesHeaderParser
from pathlib import Path
from typing import Iterable, NamedTuple

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from aglnn_edge.errors import AglnnError
from aglnn_firmware.boards import Target
from aglnn_firmware.own_wheel import write_own_wheel

OLDEST_GLIBC_MINOR = 17  # manylinux2014, the first tag with aarch64
MAX_ROUNDS = 12  # one for each level of dependencies, and some for versions that must be lowered


class Wheel(NamedTuple):
    path: Path
    name: str
    version: str
    requires: list[str]

    @classmethod
    def read(cls, path: Path) -> Wheel:
        with zipfile.ZipFile(path) as archive:
            member = next(filter(_is_metadata, archive.namelist()))
            headers = BytesHeaderParser().parsebytes(archive.read(member))
        name = canonicalize_name(headers["Name"])
        return cls(path, name, headers["Version"], headers.get_all("Requires-Dist", []))

    @property
    def pin(self) -> str:
        """Its line in requirements.txt."""
        digest = hashlib.sha256(self.path.read_bytes()).hexdigest()
        return f"{self.name}=={self.version} --hash=sha256:{digest}"


def _is_metadata(member: str) -> bool:
    return member.partition(".dist-info/")[2] == "METADATA"


def gather_wheels(target: Target, folder: Path) -> list[Wheel]:
    """Put aglnn-edge, pip and all that they need on `target` into `folder`."""
    own = Wheel.read(write_own_wheel(folder))
    extras = "modbus,tensorrt" if target.board.gpu else "modbus"
    # JetPack's own pip is too old to see manylinux_2_28 wheels, and a fresh image may have none.
    roots = [f"{own.name}[{extras}]", "pip>=23"]
    asked: set[str] = set()
    fetched: list[Wheel] = []
    with tempfile.TemporaryDirectory() as scratch:
        for attempt in range(MAX_ROUNDS):
            needed, unmet = walk_requirements(roots, [*fetched, own], target)
            if not unmet:
                moved = [_move(wheel, folder) for wheel in needed if wheel is not own]
                return [own, *sorted(moved, key=lambda wheel: wheel.path)]
            # pip is given all that was ever asked of a package, so that one version meets it all.
            asked |= unmet
            names = set(map(_name_of, unmet))
            wanted = {requirement for requirement in asked if _name_of(requirement) in names}
            fetched += _download(wanted, target, Path(scratch, str(attempt)))
    raise AglnnError(f"found no set of wheels for {target} that meets {', '.join(sorted(unmet))}")


def _move(wheel: Wheel, folder: Path) -> Wheel:
    shutil.move(str(wheel.path), folder)
    return wheel._replace(path=folder / wheel.path.name)


def walk_requirements(
    roots: list[str], wheels: Iterable[Wheel], target: Target
) -> tuple[list[Wheel], set[str]]:
    """The wheels that `roots` need on the target, and the requirements that no wheel meets."""
    by_name = {wheel.name: wheel for wheel in wheels}
    environment = _marker_environment(target)
    pending = [Requirement(root) for root in roots]
    visited: set[tuple[str, str]] = set()
    unmet = set()
    while pending:
        wanted = pending.pop()
        wheel = by_name.get(canonicalize_name(wanted.name))
        if wheel is None or not wanted.specifier.contains(wheel.version, prereleases=True):
            wanted.marker = None
            unmet.add(str(wanted))
            continue
        for extra in ("", *wanted.extras):
            if (wheel.name, extra) not in visited:
                visited.add((wheel.name, extra))
                pending += _requirements_of(wheel, {**environment, "extra": extra})
    needed = [wheel for name, wheel in by_name.items() if (name, "") in visited]
    return needed, unmet


def _requirements_of(wheel: Wheel, environment: dict[str, str]) -> list[Requirement]:
    stated = map(Requirement, wheel.requires)
    return [each for each in stated if each.marker is None or each.marker.evaluate(environment)]


def _name_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def pip_target_options(target: Target) -> list[str]:
    """Lists every manylinux tag, newest first, since pip infers no older one from a newer."""
    newest = int(target.system.glibc.split(".")[1])
    minors = range(newest, OLDEST_GLIBC_MINOR - 1, -1)
    tags = [*(f"manylinux_2_{minor}" for minor in minors), "manylinux2014"]
    platforms = [f"--platform={tag}_{target.board.machine}" for tag in tags]
    return [
        "--only-binary=:all:",
        "--implementation=cp",
        f"--python-version={target.system.python}",
        *platforms,
    ]


def _marker_environment(target: Target) -> dict[str, str]:
    python = target.system.python
    return {
        "python_version": python,
        "python_full_version": f"{python}.0",
        "implementation_version": f"{python}.0",
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "os_name": "posix",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": target.board.machine,
    }


def _download(requirements: set[str], target: Target, folder: Path) -> list[Wheel]:
    command = [sys.executable, "-m", "pip", "download", "--quiet", "--disable-pip-version-check"]
    command += [f"--dest={folder}", "--no-deps", *pip_target_options(target), *sorted(requirements)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise AglnnError(
            f"cannot fetch the wheels for {target}; "
            f"making a kit needs pip and the internet ({_pips_reason(done.stderr)})"
        )
    return [Wheel.read(path) for path in folder.glob("*.whl")]


def _pips_reason(stderr: str) -> str:
    """Its last error, or else its last line."""
    lines = [line for line in stderr.splitlines() if line.strip()]
    errors = [line for line in lines if line.startswith("ERROR")]
    return (errors or lines)[-1] if lines else "pip gave no reason"
