"""A bundle is one zip file of manifest.json and model.onnx. Nothing in it is ever unpickled."""

from __future__ import annotations

import hashlib
import zipfile
import zlib
from pathlib import Path
from typing import NamedTuple

import msgspec

from aglnn_edge.errors import InputError
from aglnn_edge.host.disk import replacing
from aglnn_edge.model.manifest import FORMAT_VERSION, Manifest

MANIFEST_NAME = "manifest.json"
GRAPH_NAME = "model.onnx"
MAX_BYTES = {MANIFEST_NAME: 1 << 20, GRAPH_NAME: 32 << 20}  # so that no zip can fill the memory
_DAMAGE = (  # what a bad file makes zipfile, msgspec or our own checks raise
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    KeyError,
    RuntimeError,
    ValueError,
    msgspec.DecodeError,
)


class Bundle(NamedTuple):
    manifest: Manifest
    graph: bytes

    @property
    def id(self) -> str:
        """A short hash of the manifest, which changes with the weights and the thresholds."""
        return hashlib.sha256(msgspec.json.encode(self.manifest)).hexdigest()[:12]


class _Versioned(msgspec.Struct):
    format: int


def read_bundle(path: Path) -> Bundle:
    """The bundle at `path`, checked for size, format and hash."""
    try:
        return _read(path)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror or error}") from None
    except _DAMAGE as error:
        raise InputError(f"{path} is not a usable model bundle: {error}") from None


def _read(path: Path) -> Bundle:
    if path.stat().st_size > sum(MAX_BYTES.values()):
        raise ValueError(f"it is larger than {sum(MAX_BYTES.values()) >> 20} MB")
    with zipfile.ZipFile(path) as archive:
        text = _member(archive, MANIFEST_NAME)
        graph = _member(archive, GRAPH_NAME)
    version = msgspec.json.decode(text, type=_Versioned).format
    if version != FORMAT_VERSION:
        raise ValueError(
            f"its format is {version} and this release reads {FORMAT_VERSION}; upgrade aglnn-edge"
        )
    manifest = msgspec.json.decode(text, type=Manifest)
    features = manifest.features
    if not features.known:
        raise ValueError(
            f"this release lacks version {features.version} of the {features.name!r} features"
        )
    if hashlib.sha256(graph).hexdigest() != manifest.graph_sha256:
        raise ValueError(f"{GRAPH_NAME} does not match its hash; copy the file again")
    return Bundle(manifest, graph)


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    size = archive.getinfo(name).file_size
    if size > MAX_BYTES[name]:
        raise ValueError(f"{name} is larger than {MAX_BYTES[name] >> 20} MB")
    with archive.open(name) as member:
        return member.read(size)  # bounded, even if the header lies


def write_bundle(bundle: Bundle, path: Path) -> None:
    """Write a zip file with no dates, so that the same bundle always gives the same bytes."""
    text = msgspec.json.format(msgspec.json.encode(bundle.manifest), indent=1)
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name, content in ((MANIFEST_NAME, text), (GRAPH_NAME, bundle.graph)):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
