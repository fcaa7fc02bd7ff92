"""Every measurement of `aglnn-edge bench`, for each back end that can run here."""

from __future__ import annotations

import json
import platform
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from aglnn_edge import __version__
from aglnn_edge.bench.latency import time_publish_to_score
from aglnn_edge.bench.timing import percentiles, time_each_us, time_synced_writes_us
from aglnn_edge.bench.verdict import give_verdict, share_of_time
from aglnn_edge.channels import PAPER_CHANNELS
from aglnn_edge.config import SiteConfig
from aglnn_edge.detect.detector import Detector
from aglnn_edge.errors import AglnnError
from aglnn_edge.host.hardware import describe_hardware
from aglnn_edge.model import Model, load_model, reference
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.simulate import DAY_ROWS, add_events, simulate_station

REPORT_VERSION = 1
WARM_UP = 300  # calls that are not timed, while caches fill and the CPU speeds up
MAX_MQTT_READINGS = 1000  # each takes milliseconds, and a write to the card
SEED_DAYS = 40  # fills the detector's memory, so that it is timed as it will run for years


def run_suite(
    model_path: Path,
    backend: str,
    steps: int,
    site: SiteConfig,
    folder: Path,
    broker: Endpoint | None = None,
) -> dict[str, Any]:
    """Build the report. Its top-level figures are those of the back end that `run` would take."""
    names = ["cpu", "tensorrt"] if backend == "auto" else [backend]
    measured = {}
    skipped = {}
    for name in names:
        try:
            model = load_model(model_path, name)
        except AglnnError as error:
            if name in (backend, "cpu"):  # only a GPU that was not asked for may be missing
                raise
            skipped[name] = str(error)
            continue
        measured[name] = {**measure(model, steps), **cold_start(model_path, name)}
        if broker:
            count = min(steps, MAX_MQTT_READINGS)
            taken_us = time_publish_to_score(broker, model_path, name, count)
            measured[name]["mqtt_us"] = percentiles(taken_us)
    chosen = load_model(model_path, backend)
    report = {
        "version": REPORT_VERSION,
        "model": chosen.id,
        "channels": len(PAPER_CHANNELS),
        "steps": steps,
        "backend": chosen.backend.name,
        **measured[chosen.backend.name],
        "backends": measured,
        "skipped": skipped,
        "synced_write_us": measure_disk(folder),
        "hardware": describe_hardware()._asdict(),  # last, when the board is at its hottest
        "versions": _versions(),
    }
    return {
        **report,
        "share_of_time": share_of_time(report, site),
        "verdict": give_verdict(report, site),
    }


def measure(model: Model, steps: int) -> dict[str, Any]:
    """Time the network alone, and then the whole detector on a backlog and on live readings."""
    step_us = _time_network_us(model, steps)

    live_count = WARM_UP + steps
    readings = add_events(simulate_station(SEED_DAYS + live_count / DAY_ROWS))
    backlog = readings[:-live_count]
    detector = Detector(model)
    start_s = time.perf_counter()
    for _ in detector.stream(backlog):
        pass
    backlog_s = time.perf_counter() - start_s

    live = [readings[row : row + 1] for row in range(len(backlog), len(readings))]
    detector_us = time_each_us(detector.push, live)[WARM_UP:]
    return {
        "step_us": percentiles(step_us),
        "detector_us": percentiles(detector_us),
        "live_per_s": round(1e6 / float(np.mean(detector_us))),
        "backlog_per_s": round(len(backlog) / backlog_s),
    }


def _time_network_us(model: Model, steps: int) -> list[float]:
    windows = model.backend.open()
    features, delta = reference.inputs(model.manifest.features.width, WARM_UP, len(PAPER_CHANNELS))
    rows = (step % WARM_UP for step in range(WARM_UP + steps))
    calls = [(features[row][None], delta[row][None]) for row in rows]
    return time_each_us(lambda call: windows.advance(*call), calls)[WARM_UP:]


def measure_disk(folder: Path) -> dict[str, float]:
    """Time synced writes. It is empty if this user cannot write, as on a board without sudo."""
    try:
        return percentiles(time_synced_writes_us(folder))
    except OSError:
        return {}


def cold_start(model_path: Path, backend: str) -> dict[str, float]:
    """The time that a new process takes to its first score, and its peak memory."""
    program = [sys.executable, "-m", "aglnn_edge.bench.cold_start"]
    command = [*program, str(model_path), backend, str(time.time())]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        cause = last_line or f"exit status {done.returncode}"
        raise AglnnError(f"a new process could not score on {backend}: {cause}")
    return json.loads(done.stdout.splitlines()[-1])


def _versions() -> dict[str, str]:
    modules = [np, onnxruntime]
    if tensorrt := sys.modules.get("tensorrt"):
        modules.append(tensorrt)
    return {
        "aglnn-edge": __version__,
        "python": platform.python_version(),
        **{module.__name__: module.__version__ for module in modules},
        "system": platform.platform(),
    }
