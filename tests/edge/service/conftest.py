import json
from itertools import count

import pytest
from paho.mqtt.client import MQTTMessage

from aglnn_edge.config import load_config
from aglnn_edge.host.clock import Instant
from aglnn_edge.service.router import Router
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.store.reader import Queries
from aglnn_edge.times import format_time

NOW_S = 1_780_000_200.0  # 2026-05-28T20:30:00Z


class Hut:
    """The service's parts on a real store, with no broker, and with clocks that the test moves."""

    def __init__(self, folder, config="", model=None):
        folder.mkdir(exist_ok=True)
        (folder / "site.toml").write_text(config, encoding="utf-8")
        self.folder = folder
        self.site = load_config(folder / "site.toml")
        self._model = model
        self._packets = count(1)
        self._start(Instant(NOW_S, 0.0))

    def _start(self, now):
        self.runtime = runtime = Runtime(self.site, self.folder, self._model)
        runtime.clock.now = now
        runtime.store_settings()
        self.router = Router(runtime)
        self.store = runtime.store
        self.clock = runtime.clock
        self.models = runtime.models
        self.inbox = self.router.inbox
        self.outbox = runtime.outbox
        self.store.commit()

    def crash(self):
        """Lose all that is not committed, and start again."""
        self.store._db.close()
        self._start(self.clock.now)

    def wait(self, seconds):
        self.clock.now = Instant(self.clock.now.wall_s + seconds, self.clock.now.steady_s + seconds)
        self.commit()
        self.router.score()
        self.router.check(self.clock.now, "")
        self.commit()

    def set_date(self, wall_s):
        self.clock.now = self.clock.now._replace(wall_s=wall_s)

    def receive(self, topic, payload, packet=None, retain=False):
        """`packet` is the id of a message that the broker sends again. Returns the id."""
        message = MQTTMessage(packet or next(self._packets), topic.encode())
        message.payload = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
        message.dup, message.retain = packet is not None, retain
        self.inbox.add(message, self.clock.now)
        return message.mid

    def turn(self):
        while self.inbox:
            self.router.score()
        self.commit()

    def commit(self):
        self.router.save()
        self.store.commit()

    def send(self, payload, topic="aglnn/intake/readings", **options):
        self.receive(topic, payload, **options)
        self.turn()

    def read(self, time_s=None, **values):
        """A reading of the station intake, dated now unless said otherwise."""
        stamp = format_time(self.clock.now.wall_s if time_s is None else time_s)
        self.send({"timestamp": stamp, **(values or {"ph": 7.5})})

    def published(self, leaf, station="intake"):
        found = self.store.read("SELECT payload FROM outbox WHERE topic = ? ORDER BY id", (f"aglnn/{station}/{leaf}",))
        return [json.loads(payload) for (payload,) in found]

    def scored(self):
        return [score["timestamp"] for score in self.published("score")]

    def stored(self, station="intake"):
        with Queries(self.folder) as queries:
            return [(reading.time_s, reading.values) for reading in queries.readings(station)]

    def status(self, station="intake"):
        return self.router.by_name[station].status()


@pytest.fixture(scope="session")
def new_hut(tmp_path_factory):
    return lambda config="", model=None: Hut(tmp_path_factory.mktemp("hut"), config, model)


@pytest.fixture
def hut(new_hut):
    return new_hut()
