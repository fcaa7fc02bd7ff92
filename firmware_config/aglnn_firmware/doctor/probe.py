"""Loads a model in a child process, since a runtime that does not suit the board can crash."""

from __future__ import annotations

import multiprocessing
import signal
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

from aglnn_edge.errors import AglnnError


class Crash(AglnnError):
    """The fault is in the runtime, not in the model."""


class Loaded(NamedTuple):
    id: str
    backend: str  # which one, and why


def try_model(path: Path | None, backend: str) -> Loaded:
    ours, theirs = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.Process(target=_load, args=(path, backend, theirs))
    child.start()
    theirs.close()  # so that the child's death ends the wait below
    try:
        outcome = ours.recv()
    except EOFError:
        child.join()
        status = child.exitcode or 0
        runtime = "onnxruntime" if backend == "cpu" else "TensorRT"
        how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        raise Crash(f"loading {runtime} ends the program on this machine ({how})") from None
    child.join()
    if isinstance(outcome, AglnnError):
        raise outcome
    return outcome


def _load(path: Path | None, backend: str, parent: Connection) -> None:
    try:
        from aglnn_edge.model import load_model

        model = load_model(path, backend)
        parent.send(Loaded(model.id, f"{model.backend.name}: {model.backend.reason}"))
    except AglnnError as error:
        parent.send(AglnnError(str(error)))
    except Exception as error:  # a library that is half installed raises anything
        parent.send(Crash(f"the model's runtime does not load: {type(error).__name__}: {error}"))
