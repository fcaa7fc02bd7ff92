"""Run as a new process: loads a model, scores a day one reading at a time, and prints what that cost."""

from __future__ import annotations

import json
import resource
import sys
import time
from pathlib import Path

from aglnn_edge.detect.detector import Detector
from aglnn_edge.host.hardware import read_fact
from aglnn_edge.model import load_model
from aglnn_edge.simulate import simulate_station


def peak_memory_mb() -> float:
    """On Linux `ru_maxrss` carries over from the parent process, so /proc is asked."""
    for line in read_fact(Path("/proc/self/status")).splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # macOS counts bytes


def main(model_path: str, backend: str, started_s: str) -> None:
    detector, readings = Detector(load_model(model_path, backend)), simulate_station(days=1)
    detector.push(readings[:1])
    cold_start_s = time.time() - float(started_s)
    for row in range(1, len(readings)):
        detector.push(readings[row : row + 1])
    print(
        json.dumps(
            {"cold_start_s": round(cold_start_s, 3), "peak_memory_mb": round(peak_memory_mb(), 1)}
        )
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
