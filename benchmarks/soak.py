"""Many stations, a million readings and repeated kill -9, through a real Mosquitto. Linux only.

    PYTHONPATH=tests python benchmarks/soak.py

With --late, that share of each station's half-days is held back, and sent shuffled after the next live reading.
Those get no score message, so their steps are counted in the store, and the events are compared with the file's.

The kills fall at random in the first half. The second half is unbroken, so that a leak has time to show. It exits 1
if a reading or a score is lost, a repeated message differs, a score is not the file's, or memory keeps growing.
"""

import random
import sys
import tempfile
import time
from itertools import takewhile
from pathlib import Path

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
COMPARED_STATIONS = 10
BACKLOG_ROWS = 48
MAX_GROWTH = 0.05


class Consumer:
    """Keeps each station's scores by timestamp, as a system downstream would."""

    def __init__(self):
        self.scores = {}
        self.distinct = self.repeated = self.changed = 0

    def listen(self, broker, until):
        """Until that many distinct scores have come."""
        while self.distinct < until:
            heard = broker.receive(PATIENCE_S)
            if not heard:
                return
            for message in heard:
                score, digest = msgspec.json.decode(message.payload), hash(bytes(message.payload))
                known = self.scores.setdefault(score["station"], {})
                if score["timestamp"] in known:
                    self.repeated += 1
                    self.changed += known[score["timestamp"]][0] != digest
                else:
                    self.distinct += 1
                    known[sys.intern(score["timestamp"])] = (digest, score["score"])

    def largest_error(self, readings):
        """Up to the first late reading. Scores that are published before a backlog comes have not seen it."""
        live = self.scores[readings.station]
        in_order = takewhile(lambda each: each["timestamp"] in live, file_results(readings)[0])
        pairs = [(live[each["timestamp"]][1], each["score"]) for each in in_order]
        return np.abs(np.diff(np.nan_to_num(np.array(pairs, float), nan=1e9))).max()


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
    """The file's red water events that no stored one overlaps."""
    told = [each for each in queries.events(readings.station) if each.peak == "red"]
    reds = {
        event["id"]: seconds_of(event["timestamp"])
        for event in file_results(readings)[1]
        if event["level"] == "red"
    }
    return sum(
        not any(each.start_s <= at_s <= (each.end_s or at_s) for each in told)
        for at_s in reds.values()
    )


@click.command(help=__doc__)
@click.option("--stations", "count", default=200, show_default=True)
@click.option("--readings", "total", default=1_000_000, show_default=True)
@click.option("--kills", default=50, show_default=True)
@click.option("--late", default=0.02, show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(count, total, kills, late, seed):
    rows, chance = total // count, random.Random(seed)
    stations = [
        spill(f"station-{n}", rows / 96, chance.randrange(rows // 2, rows - 20), seed=n)
        for n in range(count)
    ]
    topics = [station_topic(readings.station, "readings") for readings in stations]
    total, consumer, memory, started_s = rows * count, Consumer(), [], time.monotonic()
    feeds, due, cpu = [arrivals(readings, late, chance) for readings in stations], 0, []
    kill_at = set(chance.sample(range(total // 2), kills))
    with tempfile.TemporaryDirectory(dir="/var/tmp") as scratch:
        mosquitto = Mosquitto(Path(scratch), "max_inflight_messages 500")
        with mosquitto, Service(Path(scratch), mosquitto.url) as service:
            with Connection(Endpoint.resolve(mosquitto.url)) as broker:
                broker.subscribe(["aglnn/+/score"])
                queue = (pair for row in zip(*feeds) for pair in zip(topics, row))
                for sent, (topic, (message, in_order)) in enumerate(queue):
                    broker.publish(topic, msgspec.json.encode(message))
                    due += in_order
                    consumer.listen(broker, due - MAX_LEAD)
                    if sent in kill_at:
                        time.sleep(
                            chance.uniform(0, 0.5)
                        )  # or it would always have just finished a batch
                        service.kill()
                        service.start()
                    if (sent + 1) % (total // 20) == 0:
                        memory.append(memory_mb(service.process))
                        cpu.append(cpu_s(service.process))
                        print(f"{sent + 1:>9,} sent, {memory[-1]:.0f} MB", file=sys.stderr)
                consumer.listen(broker, due)
            service.wait_for(
                lambda queries: queries.rows("SELECT count(*) FROM steps")[0][0] >= total,
                PATIENCE_S,
            )
            rate = total / 2 / (cpu_s(service.process) - cpu[9])
            service.stop()
        with Queries(service.state) as queries:
            stored = sum(queries.reading_count(readings.station) for readings in stations)
            missed = sum(
                missed_reds(queries, readings) for readings in stations[:COMPARED_STATIONS]
            )
    error = max(map(consumer.largest_error, stations[:COMPARED_STATIONS]))
    growth = max(memory[-3:]) / max(memory[-8:-3]) - 1
    print(
        f"{count} stations, {total:,} readings, {kills} kills, in {(time.monotonic() - started_s) / 60:.0f} min"
    )
    print(
        f"readings lost {total - stored}; scores lost {due - consumer.distinct}; late readings {total - due:,}"
    )
    print(
        f"red events missed {missed}; {rate:,.0f} readings for each second of CPU in the unbroken half"
    )
    print(f"scores sent again {consumer.repeated:,}, of which {consumer.changed} differed")
    print(
        f"largest difference from scoring the file, over {min(count, COMPARED_STATIONS)} stations: {error:.1e}"
    )
    print(f"memory through the unbroken half, MB: {' '.join(f'{mb:.0f}' for mb in memory[-10:])}")
    sys.exit(
        int(
            stored != total
            or consumer.distinct != due
            or missed
            or consumer.changed
            or error > 1e-4
            or growth > MAX_GROWTH
        )
    )


if __name__ == "__main__":
    main()
