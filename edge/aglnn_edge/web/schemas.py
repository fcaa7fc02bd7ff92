"""JSON Schemas of the messages. `python -m aglnn_edge.web.schemas FOLDER` writes them all."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any, List, Optional, Union

import msgspec

from aglnn_edge.channels import CHANNELS
from aglnn_edge.host.disk import replacing
from aglnn_edge.messages import Event, Score
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.mqtt.commands import Command
from aglnn_edge.web.records import EventRecord, LogRecord, Series, VisitRecord

DIALECT = "https://json-schema.org/draft/2020-12/schema"

_UNITS = ", ".join(
    f"{channel.name} in {channel.unit}" for channel in CHANNELS.values() if channel.unit
)
_READING_DOC = f"One reading, with {_UNITS}. Any other numeric field is scored under its own name."
_Reading: Any = msgspec.defstruct(
    "Reading",
    [("timestamp", Union[str, float]), *((name, Optional[float], None) for name in CHANNELS)],
    namespace={"__doc__": _READING_DOC},
)
TYPES: dict[str, Any] = {
    "readings": Union[_Reading, List[_Reading]],
    "command": Command,
    "score": Score,
    "event": Event,
    "status": StationStatus,
    "device-status": DeviceStatus,
    "event-record": EventRecord,
    "steps": Series,
    "log-record": LogRecord,
    "visit-record": VisitRecord,
}


def schema_of(name: str) -> dict[str, Any]:
    text = msgspec.json.encode(msgspec.json.schema(TYPES[name]))
    return {"$schema": DIALECT, **json.loads(text, object_hook=_ordered)}


def _ordered(node: dict[str, Any]) -> dict[str, Any]:
    """With null last in a union, since versions of msgspec differ on its place."""
    node.get("anyOf", []).sort(key=lambda option: option == {"type": "null"})
    return node


if __name__ == "__main__":
    for name in TYPES:
        text = msgspec.json.format(msgspec.json.encode(schema_of(name)))
        with replacing(Path(sys.argv[1], f"{name}.json")) as draft:
            draft.write_bytes(text + b"\n")
