"""Packs the installed aglnn-edge into a wheel, so that a kit needs no source tree or index."""

from __future__ import annotations

import base64
import hashlib
import zipfile
from importlib.metadata import distribution
from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("aglnn_edge", "aglnn_training", "aglnn_export", "aglnn_firmware")
FOR_TRAINING = ".safetensors"  # the starter's weights: half of the wheel, and no use on a board


def write_own_wheel(folder: Path) -> Path:
    """The same code always gives the same bytes, so install.sh can tell what it already has."""
    installed = distribution("aglnn-edge")
    stem = f"aglnn_edge-{installed.version}"
    files = {name: content for package in PACKAGES for name, content in _files_of(package).items()}
    for name in ("METADATA", "WHEEL", "entry_points.txt"):
        files[f"{stem}.dist-info/{name}"] = (installed.read_text(name) or "").encode()
    record = f"{stem}.dist-info/RECORD"
    lines = [
        f"{name},sha256={_digest(content)},{len(content)}\n" for name, content in files.items()
    ]
    files[record] = "".join([*lines, f"{record},,\n"]).encode()

    path = folder / f"{stem}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, content in files.items():
            wheel.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return path


def _files_of(package: str) -> dict[str, bytes]:
    spec = find_spec(package)
    assert spec is not None
    folder = Path(str(spec.origin)).parent
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder.parent)
        is_stray = any(part.startswith((".", "__pycache__")) for part in name.parts)
        if path.is_file() and not is_stray and name.suffix != FOR_TRAINING:
            files[name.as_posix()] = path.read_bytes()
    return files


def _digest(content: bytes) -> str:
    """SHA-256, spelt as a wheel's RECORD has it."""
    return base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
