"""Throughput, latency and footprint of the real service, beside a real Mosquitto. Linux only.

    PYTHONPATH=tests python benchmarks/service_load.py

Throughput is given per second of the service's own CPU time, so other work on the machine does not lower it. The
latency, start-up and `status` figures are wall-clock times, and need a quiet machine.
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

PAST_ROWS = 480
PAST_DAYS = PAST_ROWS / 96


def show(name, figure):
    print(f"{name:<58}{figure}", flush=True)


def await_scored(service, count):
    service.wait_for(
        lambda queries: queries.device().counters.get("scored", 0) >= count, timeout_s=900
    )
    service.wait_for(lambda queries: not queries.device().outbox)


def send_past(service, broker, stations):
    for readings in stations:
        broker.publish(
            station_topic(readings.station, "readings"),
            msgspec.json.encode(list(messages(readings[:PAST_ROWS]))),
        )
    broker.flush()
    await_scored(service, PAST_ROWS * len(stations))


def use_bytecode(folder):
    """An install has it. A checkout may not, and compiling at each start costs time and several MB."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder / "bytecode")
    aglnn("run", "--state-dir", folder / "unused", "--model", folder / "missing", status=2)


def measure_command(name, run):
    times_s = []
    for _ in range(9):
        started_s = time.monotonic()
        run()
        times_s.append(time.monotonic() - started_s)
    show(f"`{name}`, median", f"{np.median(times_s):.3f} s")


def measure_disk(folder):
    """Each score waits for one such write, so no latency can be lower."""
    times_ms = []
    with (folder / "probe").open("wb", buffering=0) as file:
        for _ in range(500):
            started_s = time.perf_counter()
            file.write(bytes(4096))
            os.fdatasync(file.fileno())
            times_ms.append((time.perf_counter() - started_s) * 1000)
    show(
        "one synced write, p50 and p99",
        "{:.2f} and {:.2f} ms".format(*np.percentile(times_ms, [50, 99])),
    )


def measure_throughput(service, broker, stations, rate):
    """One reading a message, the stations in turn, offered at a steady rate."""
    topics = [station_topic(readings.station, "readings") for readings in stations]
    rounds = zip(
        *(map(msgspec.json.encode, messages(readings[PAST_ROWS:])) for readings in stations)
    )
    queue = [pair for payloads in rounds for pair in zip(topics, payloads)]
    started_s, cpu_before_s = time.monotonic(), cpu_s(service.process)
    for number, (topic, payload) in enumerate(queue):
        if number % 10 == 0:
            time.sleep(max(0.0, started_s + number / rate - time.monotonic()))
        broker.publish(topic, payload)
    broker.flush()
    await_scored(service, sum(map(len, stations)))
    elapsed_s, spent_s = time.monotonic() - started_s, cpu_s(service.process) - cpu_before_s
    show(f"readings a second, one a message, offered {rate:,.0f}", f"{len(queue) / elapsed_s:,.0f}")
    show("  per second of the service's CPU time", f"{len(queue) / spent_s:,.0f}")


def measure_start_and_rest(service, idle_s):
    service.stop()
    started_s = time.monotonic()
    service.start()
    show(
        "ready after a restart",
        f"{time.monotonic() - started_s:.2f} s ({cpu_s(service.process):.2f} s of CPU)",
    )
    while True:  # until every detector is restored
        before_s = cpu_s(service.process)
        time.sleep(1)
        if cpu_s(service.process) - before_s < 0.05:
            break
    before_s = cpu_s(service.process)
    time.sleep(idle_s)
    show("idle CPU", f"{(cpu_s(service.process) - before_s) / idle_s:.2%}")
    measure_command("status", lambda: service.command("status"))
    measure_command("--help", lambda: aglnn("--help"))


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
    days = PAST_DAYS + rate * seconds / count / 96
    stations = [
        simulate_station(days, seed=seed, station=f"station-{seed}") for seed in range(count)
    ]
    show("load average at the start", f"{os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        folder = Path(scratch)
        use_bytecode(folder)
        measure_disk(folder)
        with Mosquitto(folder, "max_inflight_messages 500") as mosquitto:
            endpoint = Endpoint.resolve(mosquitto.url)
            with Service(folder / "one", mosquitto.url) as service, Connection(endpoint) as broker:
                p50, p99 = (
                    np.percentile(time_round_trips(broker, round(100 * seconds)), [50, 99]) / 1000
                )
                show("publish to score when idle, p50 and p99", f"{p50:.2f} and {p99:.2f} ms")
                show("memory with one station", f"{memory_mb(service.process):.0f} MB")
            with Service(folder / "many", mosquitto.url) as service:
                with Connection(endpoint) as broker:
                    before_s = cpu_s(service.process)
                    send_past(service, broker, stations)
                    pace = count * PAST_ROWS / (cpu_s(service.process) - before_s)
                    show(
                        f"readings per second of CPU time, in lists of {PAST_ROWS}", f"{pace:,.0f}"
                    )
                with Connection(endpoint) as broker:
                    measure_throughput(service, broker, stations, rate)
                show(
                    f"memory with {count} stations on one model",
                    f"{memory_mb(service.process):.0f} MB",
                )
                measure_start_and_rest(service, seconds)
            for number, readings in enumerate(stations):
                other_model(folder / "models" / bundle_name(readings.station), red=100.0 + number)
            with Service(folder / "fleet", mosquitto.url, "--model", folder / "models") as service:
                with Connection(endpoint) as broker:
                    send_past(service, broker, stations)
                show(
                    f"memory with {count} stations on {count} models",
                    f"{memory_mb(service.process):.0f} MB",
                )


if __name__ == "__main__":
    main()
