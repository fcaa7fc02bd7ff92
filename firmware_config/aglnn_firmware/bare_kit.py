"""A bare kit is the program alone, with nothing of the site's.

`push` sends one, and each release on a board keeps its own.
"""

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
KIT_COPIES = 2  # the one that installs, and the one that is kept
RELEASE_ID_CHARS = 12  # as in common.sh


def write_bare_kit(kit: Path, out: Path) -> Contents:
    """Copy the program's files from `kit` to `out`, and list them in its contents.json."""
    files = _copy_program(kit, out)

    # The manifest is read with no type, since another release may have made it.
    manifest = msgspec.json.decode((out / MANIFEST).read_bytes())
    release = _release_of(manifest, (out / "requirements.txt").read_bytes())
    (out / MANIFEST).write_bytes(msgspec.json.encode({**manifest, **NO_SITE}))
    files[MANIFEST] = KitFile.of(out / MANIFEST)

    checksums = "".join(f"{file.digest}  {name}\n" for name, file in files.items())
    (out / CHECKSUMS).write_bytes(checksums.encode())
    files[CHECKSUMS] = KitFile.of(out / CHECKSUMS)

    kit_bytes = sum(file.size for file in files.values())
    unpacked_bytes = sum(_unpacked_bytes(out / name) for name in files if _is_wheel(name))
    install_bytes = KIT_COPIES * kit_bytes + round(BYTECODE_FACTOR * unpacked_bytes)
    contents = Contents(format=1, release=release, files=files, install_bytes=install_bytes)
    (out / CONTENTS).write_bytes(msgspec.json.encode(contents))
    return contents


def _copy_program(kit: Path, out: Path) -> dict[str, KitFile]:
    """Copy the scripts, manifest and wheels, and check each copy against the kit's checksums."""
    if not all((kit / name).is_file() for name in (*PROGRAM, MANIFEST, CHECKSUMS)):
        raise InputError(
            f"{kit} is not a kit that installs; "
            "give the folder that `aglnn-edge provision --out` wrote"
        )
    digests = {}
    for line in (kit / CHECKSUMS).read_text(errors="replace").splitlines():
        digest, _, name = line.partition("  ")
        digests[name] = digest
    (out / "wheels").mkdir(parents=True)
    files = {}
    for name in (*PROGRAM, MANIFEST, *filter(_is_wheel, digests)):
        if (kit / name).is_file():
            shutil.copyfile(kit / name, out / name)
            files[name] = KitFile.of(out / name)
        if name not in files or files[name].digest != digests.get(name):
            raise InputError(f"the kit is damaged ({name}); copy it again")
    return files


def _is_wheel(name: str) -> bool:
    return Path(name).parent == Path("wheels")


def _release_of(manifest: dict[str, Any], requirements: bytes) -> Release:
    if manifest["format"] != 1:
        raise InputError(
            f"the kit has format {manifest['format']}; push it with the release that made it"
        )
    return Release(
        id=hashlib.sha256(requirements).hexdigest()[:RELEASE_ID_CHARS],
        version=manifest["version"],
        board=manifest["target"]["board"]["name"],
        python=manifest["target"]["system"]["python"],
        store=manifest.get("store", UNSTATED_STORE),
    )


def _unpacked_bytes(wheel: Path) -> int:
    with zipfile.ZipFile(wheel) as archive:
        return sum(member.file_size for member in archive.infolist())
