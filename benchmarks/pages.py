"""How long the dashboard takes, with 200 stations, 100,000 events and a year of steps for one.

    python benchmarks/pages.py [--minutes 15]

One simulated week is scored, and its readings, steps and events are repeated to fill the store.
The real server is then asked over HTTP, with gzip as a browser would. Its CPU time is given too,
since it has a low priority, and on a busy machine it mostly waits. Then the commands that hand in
the record are timed on that year. It exits with 1 if any median is over the target. Linux only.
"""

from __future__ import annotations

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, cast
from urllib.request import ProxyHandler, Request, build_opener

import click
import msgspec
import numpy as np

from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.detect import Detector, Results
from aglnn_edge.detect.levels import levels_of
from aglnn_edge.host.hardware import describe_hardware
from aglnn_edge.messages import Event, Outlook
from aglnn_edge.messages.status import DeviceStatus, StationStatus
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import add_spill, simulate_station
from aglnn_edge.store.history import import_readings
from aglnn_edge.store.schema import key_of
from aglnn_edge.store.state_dir import hold
from aglnn_edge.store.writer import Store
from aglnn_edge.times import HOUR_S, WEEK_S, format_time, seconds_of
from aglnn_edge.web.process import serve_dashboard

TARGET_MS = 300
STATIONS = 200
WEEKS = 53
EVENTS = 100_000
REQUESTS = 20  # for each page
KINDS = ("water", "sensor", "limit")
CHART = "api/v1/steps?station=s0&max=3000"
COMMANDS = [
    "history daily",
    "history export --flags",
    "report --from 2025-12-01 --to 2025-12-31",
    "report",
]


class Answer(NamedTuple):
    ms: float
    server_cpu_ms: float
    size: int


class Earlier:
    """The same results, dated earlier."""

    def __init__(self, results: Results, by_s: float) -> None:
        self._results = results
        self.times_s = results.times_s - by_s

    def __len__(self) -> int:
        return len(self._results)

    def __getattr__(self, name: str) -> object:
        return getattr(self._results, name)


def add_events(store: Store, name: str, sample: Event, offset_s: float, in_alarm: bool) -> None:
    """Spread acknowledged copies of `sample` over the year, of every kind and level.

    If `in_alarm`, the newest is still open.
    """
    count = EVENTS // STATIONS
    for age in reversed(range(count)):
        earlier_s = age * WEEKS * WEEK_S / count + offset_s
        start_s = seconds_of(sample.start) - earlier_s
        end_s = seconds_of(sample.timestamp) - earlier_s
        is_open = in_alarm and age == 0
        event = msgspec.structs.replace(
            sample,
            id=f"{name}-{age}",
            station=name,
            start=format_time(start_s),
            phase="update" if is_open else "end",
            end=None if is_open else format_time(end_s),
            kind=KINDS[age % len(KINDS)],
            level="orange" if age % 7 else "red",
            minor=age % 7 > 3,
        )
        store.add_event(event, msgspec.json.encode(event))
        store.audit(start_s, name, f"acknowledged event {event.id}", "acknowledge", event.id)


def fill(store: Store, week: Results, forecast: dict[str, list[Outlook]]) -> None:
    """s0 gets a year of steps, and the others a week. One station in ten is in alarm."""
    for number in range(STATIONS):
        name = f"s{number}"
        in_alarm = number % 10 == 0
        for past in reversed(range(WEEKS if number == 0 else 1)):
            store.add_steps(key_of(name), 0, cast(Results, Earlier(week, past * WEEK_S)))
        add_events(store, name, week.events[-1], offset_s=number, in_alarm=in_alarm)
        light = "red" if in_alarm else "green"
        status = StationStatus(name, "ok", "scoring", light, "bench", week.model, "starter")
        status.last_reading = format_time(week.times_s[-1])
        status.levels = levels_of(StationConfig(), "river", week.channels)
        status.forecast = forecast
        store.save_station(status, 0, 0, b"")
        store.commit()
    store.set_meta("device", DeviceStatus("bench", online=True, state="ok"))
    store.close()


def year_of(week: Readings) -> Readings:
    """The readings of s0, with a visit each week."""
    times_s = np.concatenate([week.times_s - past * WEEK_S for past in reversed(range(WEEKS))])
    visits = (times_s - week.times_s[0]) % WEEK_S < HOUR_S
    values = np.tile(week.values, (WEEKS, 1))
    return replace(
        week, station="s0", times_s=times_s, values=values, maintenance=visits, labels=None
    )


def command_cpu_s(words: str, folder: Path) -> float:
    options = ["--station", "s0", "--state-dir", str(folder), "--out", str(folder / "out")]
    command = [sys.executable, "-m", "aglnn_edge", *words.split(), *options]
    before_s = children_cpu_s()
    subprocess.run(command, check=True, capture_output=True)
    return children_cpu_s() - before_s


def children_cpu_s() -> float:
    times = os.times()
    return times.children_user + times.children_system


def server_cpu_ms() -> float:
    """The CPU time so far of all threads of the server, which is this process's only child."""
    (server,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    threads = Path(f"/proc/{server}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e6


def ask(url: str) -> Answer:
    cpu_before_ms = server_cpu_ms()
    start_s = time.perf_counter()
    request = Request(url, headers={"Accept-Encoding": "gzip"})
    with build_opener(ProxyHandler({})).open(request) as response:
        size = len(response.read())
    return Answer(1000 * (time.perf_counter() - start_s), server_cpu_ms() - cpu_before_ms, size)


@click.command()
@click.option("--minutes", default=15, show_default=True, help="The time between readings.")
def main(minutes: int) -> None:
    readings = simulate_station(7, interval_s=60 * minutes)
    readings = add_spill(readings, len(readings) - 100)
    detector = Detector()
    week = detector.push(readings)
    pages = {
        "overview": "",
        "station": "station?name=s0",
        "chart, a week": f"{CHART}&since={week.times_s[0]}",
        "chart, the year": CHART,
        "events": "events",
        "events, filtered": "events?kind=limit&level=red&unacknowledged=true&from=2025-03-01",
        "events, open": "events?open=true",
        "events, one's": "events?station=s7&kind=sensor",
        "events, oldest": "events?page=1100",
        "events, API": "api/v1/events?kind=sensor&minor=false",
        "event": "event?id=s0-26",
        "metrics": "metrics",
    }
    with tempfile.TemporaryDirectory() as scratch, hold(Path(scratch)):
        folder = Path(scratch)
        fill(Store(folder, SiteConfig().storage), week, detector.forecast())
        import_readings(folder, [year_of(readings)])
        with serve_dashboard("0", folder, SiteConfig()) as url:
            ask(f"{url}healthz")  # waits for the server to start
            found = {
                page: [ask(url + path) for _ in range(REQUESTS)] for page, path in pages.items()
            }
        costs = {words: command_cpu_s(words, folder) for words in COMMANDS}

    sizes = f"{STATIONS} stations, {EVENTS:,} events, {WEEKS * len(week):,} steps for one"
    print(f"{describe_hardware().cpu}; {sizes}")
    print(f"{'':<16}{'median ms':>10}{'slowest ms':>12}{'CPU ms':>8}{'kB':>7}")
    medians = {}
    for page, answers in found.items():
        medians[page] = statistics.median(answer.ms for answer in answers)
        slowest_ms = max(answer.ms for answer in answers)
        cpu_ms = statistics.median(answer.server_cpu_ms for answer in answers)
        size_kb = answers[0].size / 1000
        print(f"{page:<16}{medians[page]:>10.0f}{slowest_ms:>12.0f}{cpu_ms:>8.0f}{size_kb:>7.0f}")
    for words, cpu_s in costs.items():
        print(f"{words:<42}{cpu_s:>6.1f} s of CPU")
    sys.exit(max(medians.values()) > TARGET_MS)


if __name__ == "__main__":
    main()
