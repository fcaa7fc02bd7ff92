"""How long the dashboard takes to answer, with 200 stations, 100,000 events and a year of steps for one.

    python benchmarks/pages.py [--minutes 15]

One simulated week is scored, and its readings, steps and events are repeated to fill the store. The real server is then
asked over HTTP, with gzip as a browser would. It exits with 1 if any median is over the target. The server's CPU time
is given too, since on a busy machine the server, which has a low priority, mostly waits. Then the commands that hand
in the record are timed on that year. Linux only.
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
from typing import cast
from urllib.request import ProxyHandler, Request, build_opener

import click
import msgspec
import numpy as np

from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.detect import Detector, Results
from aglnn_edge.detect.levels import levels_of
from aglnn_edge.host.hardware import describe_hardware
from aglnn_edge.messages import Outlook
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
STATIONS, WEEKS, EVENTS, REQUESTS = 200, 53, 100_000, 20
KINDS = ("water", "sensor", "limit")
CHART = "api/v1/steps?station=s0&max=3000"
COMMANDS = [
    "history daily",
    "history export --flags",
    "report --from 2025-12-01 --to 2025-12-31",
    "report",
]


class Earlier:
    """The same results, dated earlier."""

    def __init__(self, results: Results, by_s: float) -> None:
        self._results, self.times_s = results, results.times_s - by_s

    def __len__(self) -> int:
        return len(self._results)

    def __getattr__(self, name: str) -> object:
        return getattr(self._results, name)


def fill(store: Store, week: Results, forecast: dict[str, list[Outlook]]) -> None:
    """s0 gets every week's steps and the others one week's. All get events of each sort; one in ten has one open."""
    last, each = week.events[-1], EVENTS // STATIONS
    for number in range(STATIONS):
        name, in_alarm = f"s{number}", number % 10 == 0
        for past in reversed(range(WEEKS if number == 0 else 1)):
            store.add_steps(key_of(name), 0, cast(Results, Earlier(week, past * WEEK_S)))
        for past in reversed(range(each)):
            by_s = past * WEEKS * WEEK_S / each + number
            start, end = (
                format_time(seconds_of(text) - by_s) for text in (last.start, last.timestamp)
            )
            ending = (
                {"phase": "update", "end": None}
                if in_alarm and past == 0
                else {"phase": "end", "end": end}
            )
            sort = {
                "kind": KINDS[past % 3],
                "level": "orange" if past % 7 else "red",
                "minor": past % 7 > 3,
            }
            event = msgspec.structs.replace(
                last, id=f"{name}-{past}", station=name, start=start, **ending, **sort
            )
            store.add_event(event, msgspec.json.encode(event))
            store.audit(
                seconds_of(start), name, f"acknowledged event {event.id}", "acknowledge", event.id
            )
        status = StationStatus(
            name, "ok", "scoring", "red" if in_alarm else "green", "bench", week.model, "starter"
        )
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
    before = os.times()
    subprocess.run(
        [sys.executable, "-m", "aglnn_edge", *words.split(), *options],
        check=True,
        capture_output=True,
    )
    after = os.times()
    return (
        after.children_user + after.children_system - before.children_user - before.children_system
    )


def server_cpu_ms() -> float:
    (server,) = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return (
        sum(
            int(path.read_text().split()[0])
            for path in Path(f"/proc/{server}/task").glob("*/schedstat")
        )
        / 1e6
    )


def time_ms(url: str) -> tuple[float, float, int]:
    """The time to answer, the server's CPU time, and the answer's size."""
    cpu_ms, start = server_cpu_ms(), time.perf_counter()
    with build_opener(ProxyHandler({})).open(
        Request(url, headers={"Accept-Encoding": "gzip"})
    ) as response:
        size = len(response.read())
    return 1000 * (time.perf_counter() - start), server_cpu_ms() - cpu_ms, size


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
    with tempfile.TemporaryDirectory() as name, hold(Path(name)):
        fill(Store(Path(name), SiteConfig().storage), week, detector.forecast())
        import_readings(Path(name), [year_of(readings)])
        with serve_dashboard("0", Path(name), SiteConfig()) as url:
            time_ms(f"{url}healthz")  # waits for the server to start
            found = {
                page: [time_ms(url + path) for _ in range(REQUESTS)] for page, path in pages.items()
            }
        costs = {words: command_cpu_s(words, Path(name)) for words in COMMANDS}
    medians = {page: statistics.median(ms for ms, *_ in answers) for page, answers in found.items()}
    print(
        f"{describe_hardware().cpu}; {STATIONS} stations, {EVENTS:,} events, {WEEKS * len(week):,} steps for one"
    )
    print(f"{'':<16}{'median ms':>10}{'slowest ms':>12}{'CPU ms':>8}{'kB':>7}")
    for page, answers in found.items():
        cpu_ms, size = statistics.median(cpu_ms for _, cpu_ms, _ in answers), answers[0][2]
        print(
            f"{page:<16}{medians[page]:>10.0f}{max(answers)[0]:>12.0f}{cpu_ms:>8.0f}{size / 1000:>7.0f}"
        )
    for words, cpu_s in costs.items():
        print(f"{words:<42}{cpu_s:>6.1f} s of CPU")
    sys.exit(max(medians.values()) > TARGET_MS)


if __name__ == "__main__":
    main()
