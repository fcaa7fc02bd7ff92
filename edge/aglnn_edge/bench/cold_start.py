"""Runs as a new process: loads a model, scores a day's readings singly, and prints the cost."""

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
    """Asks /proc on Linux, where `ru_maxrss` carries over from the parent process."""
    for line in read_fact(Path("/proc/self/status")).splitlines():
        if line.startswith("VmHWM:"):
            return int(line.split()[1]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20  # macOS counts bytes


def main(model_path: str, backend: str, started_s: str) -> None:
    detector = Detector(load_model(model_path, backend))
    readings = simulate_station(days=1)
    detector.push(readings[:1])
    cold_start_s = time.time() - float(started_s)
    for row in range(1, len(readings)):
        detector.push(readings[row : row + 1])
    costs = {"cold_start_s": round(cold_start_s, 3), "peak_memory_mb": round(peak_memory_mb(), 1)}
    print(json.dumps(costs))


if __name__ == "__main__":
    main(*sys.argv[1:])
