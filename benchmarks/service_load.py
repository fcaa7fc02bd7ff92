"""Throughput, latency and footprint of the real service, beside a real Mosquitto. Linux only.

    PYTHONPATH=tests python benchmarks/service_load.py

Throughput is given per second of the service's own CPU time, so other work on the machine does not
lower it. The latency, start-up and `status` figures are wall-clock times, and need a quiet machine.
"""

import os
import tempfile
import time
from pathlib import Path

import click
import msgspec
import numpy as np

from aglnn_edge.bench.latency import time_round_trips
from aglnn_edge.model.folder import bundle_name
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.replay import messages
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.simulate import simulate_station
from support.broker import Mosquitto
from support.programs import aglnn
from support.service import Service, cpu_s, memory_mb, other_model

DAY_ROWS = 96
PAST_ROWS = 5 * DAY_ROWS  # sent first, so that every station is past its warm-up
PATIENCE_S = 900
COMMAND_RUNS = 9
DISK_WRITES = 500
ROUND_TRIPS_A_SECOND = 100
BURST = 10  # readings between two looks at the clock; a sleep is too coarse to pace each one
RESTING_CPU_SHARE = 0.05


def show(name, figure):
    print(f"{name:<58}{figure}", flush=True)


def show_percentiles(name, times_ms):
    p50, p99 = np.percentile(times_ms, [50, 99])
    show(f"{name}, p50 and p99", f"{p50:.2f} and {p99:.2f} ms")


def show_memory(holding, service):
    show(f"memory with {holding}", f"{memory_mb(service.process):.0f} MB")


def await_scored(service, count):
    def all_scored(queries):
        return queries.device().counters.get("scored", 0) >= count

    service.wait_for(all_scored, timeout_s=PATIENCE_S)
    service.wait_for(lambda queries: not queries.device().outbox)


def send_past(service, broker, stations):
    for readings in stations:
        payload = msgspec.json.encode(list(messages(readings[:PAST_ROWS])))
        broker.publish(station_topic(readings.station, "readings"), payload)
    broker.flush()
    await_scored(service, PAST_ROWS * len(stations))


def cpu_share(service, over_s):
    before_s = cpu_s(service.process)
    time.sleep(over_s)
    return (cpu_s(service.process) - before_s) / over_s


def use_bytecode(folder):
    """Compile the program once, as an install does. Compiling at a start costs time and memory."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    aglnn("run", "--state-dir", folder / "unused", "--model", folder / "missing", status=2)


def measure_command(name, run):
    times_s = []
    for _ in range(COMMAND_RUNS):
        started_s = time.monotonic()
        run()
        times_s.append(time.monotonic() - started_s)
    show(f"`{name}`, median", f"{np.median(times_s):.3f} s")


def measure_disk(folder):
    """Time a synced write. Each score waits for one, so no latency can be lower."""
    times_ms = []
    with (folder / "probe").open("wb", buffering=0) as file:
        for _ in range(DISK_WRITES):
            started_s = time.perf_counter()
            file.write(bytes(4096))
            os.fdatasync(file.fileno())
            times_ms.append((time.perf_counter() - started_s) * 1000)
    show_percentiles("one synced write", times_ms)


def measure_throughput(service, broker, stations, rate):
    """One reading a message, the stations in turn, offered at a steady rate."""
    topics = [station_topic(readings.station, "readings") for readings in stations]
    feeds = [messages(readings[PAST_ROWS:]) for readings in stations]
    queue = [
        (topic, msgspec.json.encode(message))
        for turn in zip(*feeds)
        for topic, message in zip(topics, turn)
    ]
    started_s = time.monotonic()
    cpu_before_s = cpu_s(service.process)
    for number, (topic, payload) in enumerate(queue):
        if number % BURST == 0:
            time.sleep(max(0.0, started_s + number / rate - time.monotonic()))
        broker.publish(topic, payload)
    broker.flush()
    await_scored(service, sum(map(len, stations)))
    elapsed_s = time.monotonic() - started_s
    spent_s = cpu_s(service.process) - cpu_before_s
    show(f"readings a second, one a message, offered {rate:,.0f}", f"{len(queue) / elapsed_s:,.0f}")
    show("  per second of the service's CPU time", f"{len(queue) / spent_s:,.0f}")


def measure_start_and_rest(service, idle_s):
    service.stop()
    started_s = time.monotonic()
    service.start()
    ready_s = time.monotonic() - started_s
    show("ready after a restart", f"{ready_s:.2f} s ({cpu_s(service.process):.2f} s of CPU)")
    while cpu_share(service, 1) >= RESTING_CPU_SHARE:
        pass  # it is still restoring its detectors
    show("idle CPU", f"{cpu_share(service, idle_s):.2%}")
    measure_command("status", lambda: service.command("status"))
    measure_command("--help", lambda: aglnn("--help"))


def measure_one_station(folder, url, seconds):
    with Service(folder / "one", url) as service, Connection(Endpoint.resolve(url)) as broker:
        times_us = time_round_trips(broker, round(ROUND_TRIPS_A_SECOND * seconds))
        show_percentiles("publish to score when idle", np.divide(times_us, 1000))
        show_memory("one station", service)


def measure_one_model(folder, url, stations, rate, seconds):
    endpoint = Endpoint.resolve(url)
    with Service(folder / "many", url) as service:
        with Connection(endpoint) as broker:
            before_s = cpu_s(service.process)
            send_past(service, broker, stations)
            pace = len(stations) * PAST_ROWS / (cpu_s(service.process) - before_s)
            show(f"readings per second of CPU time, in lists of {PAST_ROWS}", f"{pace:,.0f}")
        with Connection(endpoint) as broker:
            measure_throughput(service, broker, stations, rate)
        show_memory(f"{len(stations)} stations on one model", service)
        measure_start_and_rest(service, seconds)


def measure_own_models(folder, url, stations):
    models = folder / "models"
    for number, readings in enumerate(stations):
        # Each has another threshold, so that no two stations can share a model.
        other_model(models / bundle_name(readings.station), red=100.0 + number)
    with Service(folder / "fleet", url, "--model", models) as service:
        with Connection(Endpoint.resolve(url)) as broker:
            send_past(service, broker, stations)
        show_memory(f"{len(stations)} stations on {len(stations)} models", service)


@click.command(help=__doc__)
@click.option("--stations", "count", default=200, show_default=True)
@click.option("--rate", default=2000.0, show_default=True, help="Readings a second to offer.")
@click.option(
    "--seconds", default=20.0, show_default=True, help="About how long each measurement lasts."
)
@click.option(
    "--scratch",
    "parent",
    default="/var/tmp",
    show_default=True,
    help="A folder on the disk to measure.",
)
def main(count, rate, seconds, parent):
    days = (PAST_ROWS + rate * seconds / count) / DAY_ROWS
    stations = [
        simulate_station(days, seed=seed, station=f"station-{seed}") for seed in range(count)
    ]
    show("load average at the start", f"{os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        folder = Path(scratch)
        use_bytecode(folder)
        measure_disk(folder)
        with Mosquitto(folder, "max_inflight_messages 500") as mosquitto:
            measure_one_station(folder, mosquitto.url, seconds)
            measure_one_model(folder, mosquitto.url, stations, rate, seconds)
            measure_own_models(folder, mosquitto.url, stations)


if __name__ == "__main__":
    main()
