"""What the service writes to its card in a year, and the CPU time of a lone reading. Linux only.

    PYTHONPATH=tests python benchmarks/wear.py

A real service gets a station's readings one at a time, so each has a commit of its own. It then
idles for five minutes. The bytes are those that the kernel counts for its process, without the file
system's journal.
"""

import re
import tempfile
import time
from pathlib import Path

from aglnn_edge.simulate import simulate_station
from aglnn_edge.times import DAY_S, MINUTE_S
from support.broker import Mosquitto
from support.service import Service, cpu_s, send

PAST_DAYS = 40  # sent first, so that the detector's saved state has its full size
READINGS = 600
PAUSE_S = 0.1  # for the service to finish with a reading
IDLE_S = 5 * MINUTE_S
YEAR_S = 365 * DAY_S


def written(service):
    """The bytes that the service has written so far."""
    counters = Path(f"/proc/{service.process.pid}/io").read_text()
    return int(re.search(r"^write_bytes: (\d+)", counters, re.MULTILINE)[1])


def main():
    readings = simulate_station(PAST_DAYS + READINGS / 96, station="weir")
    past = len(readings) - READINGS
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch, Mosquitto(Path(scratch)) as broker:
        client = broker.client("aglnn/weir/score")
        with Service(Path(scratch), broker.url) as service:
            send(client, readings[:past])
            client.wait("aglnn/weir/score", past)
            before = written(service)
            before_s = cpu_s(service.process)
            for row in range(past, len(readings)):
                send(client, readings[row : row + 1], per_message=1)
                time.sleep(PAUSE_S)
            reading_bytes = (written(service) - before) / READINGS
            reading_us = (cpu_s(service.process) - before_s) / READINGS * 1e6
            before = written(service)
            time.sleep(IDLE_S)
            idle_gb = (written(service) - before) / IDLE_S * YEAR_S / 1e9
    reading_kb = reading_bytes / 1000
    print(f"a reading writes {reading_kb:.0f} kB; an idle service writes {idle_gb:.1f} GB a year")
    for minutes in (15, 1):
        year_gb = reading_bytes * YEAR_S / (minutes * MINUTE_S) / 1e9
        print(f"a station at {minutes} min adds {year_gb:.1f} GB a year")
    print(f"a reading takes {reading_us:.0f} µs of CPU time")


if __name__ == "__main__":
    main()
