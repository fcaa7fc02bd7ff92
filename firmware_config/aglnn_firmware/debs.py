"""Fetches a system package and its dependencies for a board, on a laptop that may have no apt.

Trust runs as it does in apt: a key in keys/ signs the archive's InRelease, which has the hash of
each list of packages, which has the hash of each package.
"""

from __future__ import annotations

import hashlib
import http.client
import lzma
import re
import shutil
import subprocess
import urllib.request
from pathlib import Path
from typing import Iterable, Iterator

from aglnn_edge.errors import AglnnError
from aglnn_firmware.boards import Archive

KEYS = Path(__file__).with_name("keys")
TIMEOUT_S = 60
ON_EVERY_BOARD = ("systemd", "adduser")  # besides the essential packages, and all that these need
OTHER_WAYS = "give Mosquitto's packages with --debs, or let the board fetch them with --no-debs"
_CHECKSUM_LINE = re.compile(r"^ ([0-9a-f]{64}) +\d+ (\S+)$", re.MULTILINE)  # SHA-256, size and name


def fetch_debs(name: str, archive: Archive, folder: Path) -> None:
    """Put the package into `folder`, with all that it needs and that a stock system may lack."""
    index = _Index(stanza for suite in archive.suites for stanza in _stanzas(archive, suite))
    stock = index.closure([*index.essential, *ON_EVERY_BOARD], present=set())
    for package in sorted(index.closure([name], present=stock)):
        stanza = index.stanzas[package]
        url = f"{archive.url}/{_field(stanza, 'Filename')}"
        content = _download_checked(url, _field(stanza, "SHA256"))
        (folder / f"{package}.deb").write_bytes(content)


class _Index:
    """An archive's packages. A stanza is the paragraph of fields that describes one."""

    def __init__(self, stanzas: Iterable[str]) -> None:
        # A later suite has the updates, so its stanza replaces an earlier one.
        self.stanzas = {_field(stanza, "Package"): stanza for stanza in stanzas}
        self.essential = [
            name for name, stanza in self.stanzas.items() if "\nEssential: yes" in stanza
        ]

    def closure(self, roots: Iterable[str], present: set[str]) -> set[str]:
        """The packages that installing `roots` adds to those `present`."""
        added: set[str] = set()
        provided = {name for package in present for name in self._names_of(package)}
        pending = [[root] for root in roots]
        while pending:
            choices = pending.pop(0)
            if provided.isdisjoint(choices):
                package = self._choose(choices)
                added.add(package)
                provided.update(self._names_of(package))
                pending += self._relations(package, "Pre-Depends")
                pending += self._relations(package, "Depends")
        return added

    def _choose(self, choices: list[str]) -> str:
        """The first choice that is a real package, or else one that provides the first."""
        real = (name for name in choices if name in self.stanzas)
        providers = (package for package in self.stanzas if choices[0] in self._names_of(package))
        if package := next(real, None) or next(providers, None):
            return package
        raise AglnnError(f"the archive has no package {choices[0]}; {OTHER_WAYS}")

    def _names_of(self, package: str) -> list[str]:
        return [package, *(names[0] for names in self._relations(package, "Provides"))]

    def _relations(self, package: str, field: str) -> list[list[str]]:
        """Parse a field such as Depends: `a (>= 1) | b, c:any` is [[a, b], [c]].

        Versions are dropped, since those of one release fit each other.
        """
        groups = filter(None, _field(self.stanzas[package], field).split(","))
        return [re.findall(r"(?:^|\|)\s*([a-z0-9+.-]+)", group) for group in groups]


def _stanzas(archive: Archive, suite: str) -> Iterator[str]:
    folder = f"{archive.url}/dists/{suite}"
    release = _signed_text(f"{folder}/InRelease", KEYS / archive.keyring)
    if suite not in (_field(release, "Suite"), _field(release, "Codename")):
        raise AglnnError(f"{folder}/InRelease is for another release than {suite}")
    digests = {name: digest for digest, name in _CHECKSUM_LINE.findall(release)}
    for component in archive.components:
        name = f"{component}/binary-{archive.architecture}/Packages.xz"
        packed = _download_checked(f"{folder}/{name}", digests.get(name))
        yield from lzma.decompress(packed).decode().strip().split("\n\n")


def _field(stanza: str, name: str) -> str:
    """The first line of a field's value, or "" if there is no such field."""
    _, _, rest = f"\n{stanza}".partition(f"\n{name}: ")
    return rest.partition("\n")[0]


def _signed_text(url: str, keyring: Path) -> str:
    if not shutil.which("gpgv"):
        raise AglnnError(
            "checking the archive needs gpgv (on macOS: brew install gnupg); "
            f"install it, or {OTHER_WAYS}"
        )
    command = ["gpgv", "--status-fd=2", f"--keyring={keyring}", "--output=-", "-"]
    done = subprocess.run(command, input=_download(url), capture_output=True)
    # An archive signs with several keys, and gpgv exits with a failure unless it has them all.
    verdicts = set(re.findall(rb"^\[GNUPG:\] (\w+)", done.stderr, re.MULTILINE))
    if b"GOODSIG" not in verdicts or verdicts & {b"BADSIG", b"ERROR"}:
        raise AglnnError(
            f"{url} does not bear the archive's signature; "
            "a proxy or a login page may be in the way"
        )
    return done.stdout.decode()


def _download_checked(url: str, sha256: str | None) -> bytes:
    content = _download(url)
    if hashlib.sha256(content).hexdigest() != sha256:
        raise AglnnError(
            f"{url} is not the file that the archive signed; it may be in mid-update, so try again"
        )
    return content


def _download(url: str) -> bytes:
    try:
        with urllib.request.urlopen(url, timeout=TIMEOUT_S) as reply:
            return reply.read()
    except (OSError, http.client.HTTPException) as error:
        reason = getattr(error, "reason", error)
        raise AglnnError(f"cannot fetch {url} ({reason}); {OTHER_WAYS}") from None
