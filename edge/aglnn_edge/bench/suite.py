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
from aglnn_edge.simulate import add_events, simulate_station

REPORT_VERSION = 1
WARM_UP = 300
SEED_DAYS = 40  # fills the detector's memory, so that it is timed as it will run for years


def run_suite(
    model_path: Path,
    backend: str,
    steps: int,
    site: SiteConfig,
    folder: Path,
    broker: Endpoint | None = None,
) -> dict[str, Any]:
    """The figures at the top level are those of the back end that `run` would take."""
    measured, skipped = {}, {}
    for name in ("cpu", "tensorrt") if backend == "auto" else (backend,):
        try:
            model = load_model(model_path, name)
        except AglnnError as error:
            if name in (backend, "cpu"):
                raise
            skipped[name] = str(error)
        else:
            measured[name] = {**measure(model, steps), **cold_start(model_path, name)}
            if broker:
                taken_us = time_publish_to_score(broker, model_path, name, min(steps, 1000))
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
    count, windows = WARM_UP + steps, model.backend.open()
    features, delta = reference.inputs(model.manifest.features.width, WARM_UP, len(PAPER_CHANNELS))
    calls = [(features[row % WARM_UP][None], delta[row % WARM_UP][None]) for row in range(count)]
    step_us = time_each_us(lambda call: windows.advance(*call), calls)

    readings = add_events(simulate_station(SEED_DAYS + count / 96))
    detector, past = Detector(model), readings[:-count]
    start_s = time.perf_counter()
    for _ in detector.stream(past):
        pass
    rows_per_s = len(past) / (time.perf_counter() - start_s)
    detector_us = time_each_us(
        detector.push, [readings[row : row + 1] for row in range(len(past), len(readings))]
    )
    return {
        "step_us": percentiles(step_us[WARM_UP:]),
        "detector_us": percentiles(detector_us[WARM_UP:]),
        "live_per_s": round(1e6 / float(np.mean(detector_us[WARM_UP:]))),
        "backlog_per_s": round(rows_per_s),
    }


def measure_disk(folder: Path) -> dict[str, float]:
    """Nothing if it cannot be written, as on a board without sudo."""
    try:
        return percentiles(time_synced_writes_us(folder))
    except OSError:
        return {}


def cold_start(model_path: Path, backend: str) -> dict[str, float]:
    command = [
        sys.executable,
        "-m",
        "aglnn_edge.bench.cold_start",
        str(model_path),
        backend,
        str(time.time()),
    ]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise AglnnError(
            f"a new process could not score on {backend}: {done.stderr.strip().splitlines()[-1:]}"
        )
    return json.loads(done.stdout.splitlines()[-1])


def _versions() -> dict[str, str]:
    modules = [np, onnxruntime, *filter(None, [sys.modules.get("tensorrt")])]
    return {
        "aglnn-edge": __version__,
        "python": platform.python_version(),
        **{module.__name__: module.__version__ for module in modules},
        "system": platform.platform(),
    }
