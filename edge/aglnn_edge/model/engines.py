"""The cache of TensorRT engines. Reading it needs neither TensorRT nor a GPU."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from aglnn_edge.host.disk import replacing
from aglnn_edge.model.bundle import Bundle


class Race(msgspec.Struct, frozen=True):
    """The median time of one step on each back end, kept beside the engine that ran it."""

    format: Literal[1]
    cpu_us: float
    tensorrt_us: float

    @property
    def tensorrt_wins(self) -> bool:
        return self.tensorrt_us < self.cpu_us

    def __str__(self) -> str:
        return (
            f"a step takes {self.cpu_us:.0f} µs on the CPU "
            f"and {self.tensorrt_us:.0f} µs with TensorRT"
        )


def engine_path(bundle: Bundle, tensorrt_version: str, gpu: str) -> Path:
    """The name holds the TensorRT version and the GPU, since the engine runs only with those."""
    builder = re.sub(r"[^a-z0-9.]+", "-", f"trt{tensorrt_version} {gpu}".lower())
    return _folder() / f"{_graph_id(bundle)}-{builder}.engine"


def save_engine(path: Path, plan: bytes, race: Race) -> None:
    for target, content in ((path, plan), (path.with_suffix(".json"), msgspec.json.encode(race))):
        with replacing(target) as draft:
            draft.write_bytes(content)


def races(bundle: Bundle) -> dict[Path, Race]:
    """Each cached engine of this graph, oldest first. One with a bad record counts as absent."""
    found = {}
    with suppress(OSError):
        for record in sorted(_folder().glob(f"{_graph_id(bundle)}-*.json"), key=os.path.getmtime):
            with suppress(msgspec.DecodeError):
                race = msgspec.json.decode(record.read_bytes(), type=Race)
                found[record.with_suffix(".engine")] = race
    return found


def _graph_id(bundle: Bundle) -> str:
    return bundle.manifest.graph_sha256[:16]


def _folder() -> Path:
    cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "aglnn-edge", "engines")
