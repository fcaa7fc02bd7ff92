"""A bare kit is the program alone, with nothing of the site's. `push` sends one, and each release keeps its own."""

from __future__ import annotations

import hashlib
import shutil
import zipfile
from pathlib import Path
from typing import Any

import msgspec

from aglnn_edge.errors import InputError
from aglnn_edge.messages.status import Release
from aglnn_edge.updates.kits import CONTENTS, Contents, KitFile
from aglnn_firmware.manifest import CHECKSUMS, MANIFEST, UNSTATED_STORE

# Named one by one, so that no file which a kit may gain is sent by mistake.
PROGRAM = ("install.sh", "common.sh", "target.env", "requirements.txt")
NO_SITE = {"bare": True, "own_model": False, "history": {}, "mosquitto": False, "time_servers": []}
BYTECODE_FACTOR = 1.5  # what compiling adds to the unpacked wheels, with room to spare


def write_bare_kit(kit: Path, out: Path) -> Contents:
    """Each copy is checked against the kit's checksums."""
    if not all((kit / name).is_file() for name in (*PROGRAM, MANIFEST, CHECKSUMS)):
        raise InputError(
            f"{kit} is not a kit that installs; give the folder that `aglnn-edge provision --out` wrote"
        )
    lines = (
        line.partition("  ") for line in (kit / CHECKSUMS).read_text(errors="replace").splitlines()
    )
    digests = {name: digest for digest, _, name in lines}
    wheels = [name for name in digests if Path(name).parent == Path("wheels")]
    (out / "wheels").mkdir(parents=True)
    files = {}
    for name in (*PROGRAM, MANIFEST, *wheels):
        if (kit / name).is_file():
            files[name] = KitFile.of(shutil.copyfile(kit / name, out / name))
        if name not in files or files[name].digest != digests.get(name):
            raise InputError(f"the kit is damaged ({name}); copy it again")

    fields = msgspec.json.decode(
        (out / MANIFEST).read_bytes()
    )  # untyped, since another release may have made it
    release = _release_of(fields, (out / "requirements.txt").read_bytes())
    (out / MANIFEST).write_bytes(msgspec.json.encode({**fields, **NO_SITE}))
    files[MANIFEST] = KitFile.of(out / MANIFEST)
    (out / CHECKSUMS).write_bytes(
        "".join(f"{file.digest}  {name}\n" for name, file in files.items()).encode()
    )
    files[CHECKSUMS] = KitFile.of(out / CHECKSUMS)

    copies_bytes = 2 * sum(
        file.size for file in files.values()
    )  # the one that installs, and the one that is kept
    unpacked_bytes = sum(_unpacked_bytes(out / name) for name in wheels)
    contents = Contents(1, release, files, copies_bytes + round(BYTECODE_FACTOR * unpacked_bytes))
    (out / CONTENTS).write_bytes(msgspec.json.encode(contents))
    return contents


def _release_of(manifest: dict[str, Any], requirements: bytes) -> Release:
    if manifest["format"] != 1:
        raise InputError(
            f"the kit has format {manifest['format']}; push it with the release that made it"
        )
    return Release(
        id=hashlib.sha256(requirements).hexdigest()[:12],  # as in common.sh
        version=manifest["version"],
        board=manifest["target"]["board"]["name"],
        python=manifest["target"]["system"]["python"],
        store=manifest.get("store", UNSTATED_STORE),
    )


def _unpacked_bytes(wheel: Path) -> int:
    with zipfile.ZipFile(wheel) as archive:
        return sum(member.file_size for member in archive.infolist())
