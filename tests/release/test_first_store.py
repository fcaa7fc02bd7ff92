"""What waited in the store of release 0.1.0 goes out, and an upgrade that fails loses nothing."""

import math
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from aglnn_edge.config.sections import StorageConfig
from aglnn_edge.errors import AglnnError
from aglnn_edge.service.outbox import Outbox
from aglnn_edge.store.migrations import roll_back
from aglnn_edge.store.outgoing import NoticeTable
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.state_dir import hold
from aglnn_edge.store.writer import Store
from support.broker import Mosquitto, wait_for
from support.release import RELEASE, copy_state, dump, expected_of
from support.service import Service
from support.webhook import Webhook

KILLED_MIDWAY = """
import os, pathlib, sys
from aglnn_edge.store import migrations
migrations.from_2.upgrade = lambda _: os.kill(os.getpid(), 9)
migrations.migrate(pathlib.Path(sys.argv[1]))
"""


@pytest.fixture
def state(tmp_path):
    return copy_state(tmp_path / "state")


def test_the_service_sends_the_page_that_waited_and_keeps_its_events_open(tmp_path, state):
    events = expected_of(RELEASE)["events"]
    (breach,) = [each["id"] for each in events if (each["station"], each["kind"]) == ("intake", "limit")]
    (silence,) = [each["id"] for each in events if each["station"] == "silent"]
    config = (RELEASE / "site.toml").read_text()

    with Mosquitto(tmp_path) as broker, Webhook() as hook:
        env = {"ON_CALL_URL": f"json://{hook.place}"}
        with Service(tmp_path, broker.url, config=config, env=env), Queries(state) as queries:
            wait_for(lambda: breach in str(hook.calls), "the notification that waited")

            assert breach in queries.station("intake").open_events
            assert queries.station("silent").open_events == [silence]


def test_an_upgrade_remembers_what_a_target_was_told_and_puts_waiting_events_first(state):
    with closing(sqlite3.connect(state / "state.db")) as db, db:
        db.execute("INSERT INTO notices SELECT 'told', event, gravity, queued, NULL FROM notices")
        db.executemany("INSERT INTO outbox VALUES (?, ?, x'')", [(1, "aglnn/a/score"), (2, "aglnn/a/event")])

    with closing(Store(state, StorageConfig())) as store:
        (waiting,) = NoticeTable(store, "on-call").due(math.inf)
        told, outbox = NoticeTable(store, "told").find(waiting.event.id), Outbox(store)

        assert (waiting.told, told.told, told.due_s) == (None, waiting.event, None)
        assert [row[1] for row in outbox.events.table.after(outbox.events.sent, 9)] == ["aglnn/a/event"]
        assert len(outbox) == 2


def test_an_upgrade_that_is_killed_changes_nothing_and_is_done_at_the_next_start(state):
    before = dump(state)

    assert subprocess.run([sys.executable, "-c", KILLED_MIDWAY, state]).returncode == -signal.SIGKILL

    assert dump(state) == before
    with Queries(state) as queries:
        assert len(queries.steps("intake")) == 260


def test_going_back_after_a_killed_upgrade_keeps_what_the_old_release_stored_since(state):
    subprocess.run([sys.executable, "-c", KILLED_MIDWAY, state])
    with closing(sqlite3.connect(state / "state.db")) as db, db:
        db.execute("INSERT INTO audit VALUES (0, NULL, 'since')")
    before = dump(state)

    roll_back(state)

    assert dump(state) == before


def test_without_room_for_the_copy_the_store_is_left_as_it_is(state, monkeypatch):
    before, usage = dump(state), shutil.disk_usage(state)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=10**6))

    with pytest.raises(AglnnError, match="free 17 MB"):
        Queries(state)

    assert dump(state) == before


def test_a_store_is_not_upgraded_under_the_old_service(state):
    with hold(state), pytest.raises(AglnnError, match="restart the service"):
        Queries(state)

    assert dump(state)[0] == 1
