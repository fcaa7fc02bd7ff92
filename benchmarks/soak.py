"""Many stations, a million readings and repeated kill -9, through a real Mosquitto. Linux only.

    PYTHONPATH=tests python benchmarks/soak.py

With --late, that share of each station's half-days is held back, and sent shuffled after the next
live reading. Those get no score message, so their steps are counted in the store, and the events
are compared with the file's.

The kills fall at random in the first half. The second half is unbroken, so that a leak has time to
show. It exits 1 if a reading or a score is lost, a repeated message differs, a score is not the
file's, or memory keeps growing.
"""

import random
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import click
import msgspec
import numpy as np

from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.replay import messages
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.store.reader import Queries
from aglnn_edge.times import seconds_of
from support.broker import Mosquitto
from support.service import Service, cpu_s, file_results, memory_mb, spill

MAX_LEAD = 8000  # readings sent and not yet scored
PATIENCE_S = 600.0
COMPARED_STATIONS = 10  # scoring each as a file too is slow
BACKLOG_ROWS = 48  # half a day
LONGEST_WAIT_TO_KILL_S = 0.5  # with no wait, it would always have just finished a batch
SAMPLES = 20  # of memory and CPU time, evenly through the run
MAX_GROWTH = 0.05  # of memory, in the last three samples against the five before
MAX_ERROR = 1e-4
NO_SCORE = 1e9  # stands for null, so that a null beside a number is a large error


class Heard(NamedTuple):
    digest: int
    score: float


class Sent(NamedTuple):
    in_order: int  # the readings that are due a score message
    memory_mb: list
    cpu_s: list


class Consumer:
    """Keeps each station's scores by timestamp, as a system downstream would."""

    def __init__(self):
        self.scores = {}
        self.distinct = self.repeated = self.changed = 0

    def listen(self, broker, until):
        """Take messages until that many distinct scores have come, or the broker falls silent."""
        while self.distinct < until:
            heard = broker.receive(PATIENCE_S)
            if not heard:
                return
            for message in heard:
                self._note(bytes(message.payload))

    def largest_error(self, readings):
        """The largest difference between a published score and the file's.

        It stops at the first late reading, since the live scores after that have not seen it.
        """
        live = self.scores[readings.station]
        file_scores, _ = file_results(readings)
        in_order = takewhile(lambda each: each["timestamp"] in live, file_scores)
        pairs = [(live[each["timestamp"]].score, each["score"]) for each in in_order]
        published, expected = np.nan_to_num(np.array(pairs, float), nan=NO_SCORE).T
        return np.abs(published - expected).max()

    def _note(self, payload):
        message = msgspec.json.decode(payload)
        known = self.scores.setdefault(message["station"], {})
        timestamp = sys.intern(message["timestamp"])  # all stations share them, which saves memory
        if timestamp in known:
            self.repeated += 1
            self.changed += known[timestamp].digest != hash(payload)
        else:
            self.distinct += 1
            known[timestamp] = Heard(hash(payload), message["score"])


def arrivals(readings, late, chance):
    """Each message, and whether it comes in order."""
    rows = list(messages(readings))
    for start in range(0, len(rows), BACKLOG_ROWS + 1):
        *backlog, live = rows[start : start + BACKLOG_ROWS + 1]
        if start and chance.random() < late:
            yield live, True
            yield from ((message, False) for message in chance.sample(backlog, len(backlog)))
        else:
            yield from ((message, True) for message in (*backlog, live))


def missed_reds(queries, readings):
    """How many of the file's red events have no stored red event at their time."""
    stored = [event for event in queries.events(readings.station) if event.peak == "red"]
    _, revisions = file_results(readings)
    reds_s = {
        event["id"]: seconds_of(event["timestamp"])
        for event in revisions
        if event["level"] == "red"
    }
    return sum(
        not any(event.start_s <= at_s <= (event.end_s or at_s) for event in stored)
        for at_s in reds_s.values()
    )


def send_and_kill(service, broker, consumer, stations, kills, late, chance):
    """Send every reading, the stations in turn, and kill the service now and then."""
    total = sum(map(len, stations))
    kill_at = set(chance.sample(range(total // 2), kills))
    topics = [station_topic(readings.station, "readings") for readings in stations]
    feeds = [arrivals(readings, late, chance) for readings in stations]
    queue = (pair for turn in zip(*feeds) for pair in zip(topics, turn))
    due = 0
    memory, cpu = [], []
    for sent, (topic, (message, in_order)) in enumerate(queue):
        broker.publish(topic, msgspec.json.encode(message))
        due += in_order
        consumer.listen(broker, until=due - MAX_LEAD)
        if sent in kill_at:
            time.sleep(chance.uniform(0, LONGEST_WAIT_TO_KILL_S))
            service.kill()
            service.start()
        if (sent + 1) % (total // SAMPLES) == 0:
            memory.append(memory_mb(service.process))
            cpu.append(cpu_s(service.process))
            print(f"{sent + 1:>9,} sent, {memory[-1]:.0f} MB", file=sys.stderr)
    consumer.listen(broker, until=due)
    return Sent(due, memory, cpu)


def stored_steps(queries):
    return queries.rows("SELECT count(*) FROM steps")[0][0]


@click.command(help=__doc__)
@click.option("--stations", "count", default=200, show_default=True)
@click.option("--readings", "total", default=1_000_000, show_default=True)
@click.option("--kills", default=50, show_default=True)
@click.option("--late", default=0.02, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(count, total, kills, late, seed):
    chance = random.Random(seed)
    rows = total // count
    total = rows * count
    stations = [
        spill(f"station-{n}", rows / 96, chance.randrange(rows // 2, rows - 20), seed=n)
        for n in range(count)
    ]
    compared = stations[:COMPARED_STATIONS]
    consumer = Consumer()
    started_s = time.monotonic()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        mosquitto = Mosquitto(Path(scratch), "max_inflight_messages 500")
        with mosquitto, Service(Path(scratch), mosquitto.url) as service:
            with Connection(Endpoint.resolve(mosquitto.url)) as broker:
                broker.subscribe(["aglnn/+/score"])
                sent = send_and_kill(service, broker, consumer, stations, kills, late, chance)
            service.wait_for(lambda queries: stored_steps(queries) >= total, PATIENCE_S)
            second_half_cpu_s = cpu_s(service.process) - sent.cpu_s[SAMPLES // 2 - 1]
            service.stop()
        with Queries(service.state) as queries:
            stored = sum(queries.reading_count(readings.station) for readings in stations)
            missed = sum(missed_reds(queries, readings) for readings in compared)

    error = max(map(consumer.largest_error, compared))
    lost_readings = total - stored
    lost_scores = sent.in_order - consumer.distinct
    growth = max(sent.memory_mb[-3:]) / max(sent.memory_mb[-8:-3]) - 1
    minutes = (time.monotonic() - started_s) / 60
    rate = total / 2 / second_half_cpu_s
    memory = " ".join(f"{mb:.0f}" for mb in sent.memory_mb[-SAMPLES // 2 :])
    print(
        f"{count} stations, {total:,} readings, {kills} kills, in {minutes:.0f} min\n"
        f"readings lost {lost_readings}; scores lost {lost_scores}; "
        f"late readings {total - sent.in_order:,}\n"
        f"red events missed {missed}; "
        f"{rate:,.0f} readings for each second of CPU in the unbroken half\n"
        f"scores sent again {consumer.repeated:,}, of which {consumer.changed} differed\n"
        f"largest difference from scoring the file, over {len(compared)} stations: {error:.1e}\n"
        f"memory through the unbroken half, MB: {memory}"
    )
    harmed = lost_readings or lost_scores or missed or consumer.changed
    sys.exit(1 if harmed or error > MAX_ERROR or growth > MAX_GROWTH else 0)


if __name__ == "__main__":
    main()
