"""Water-quality anomaly detection for edge boards. docs/python-api.md describes these names."""

import os
from importlib import import_module
from typing import Any

# ONNX Runtime sends its first telemetry event on import, before its own switch can be reached.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__version__ = "0.3.0"

_HOMES = {  # the module that defines each public name
    "AglnnError": "errors",
    "InputError": "errors",
    "Readings": "readings",
    "StationConfig": "config",
    "load_config": "config",
    "load_model": "model",
    "Detector": "detect",
    "read_file": "api",
    "to_readings": "api",
    "score": "api",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    """Import a name at its first use, so that commands start fast and the service has no pandas."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> "list[str]":
    return sorted({*globals(), *_HOMES})
