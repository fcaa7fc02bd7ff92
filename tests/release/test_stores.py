"""The store and the backup of each earlier release open whole, and the service carries on from them."""

import json
import sqlite3
from contextlib import closing, contextmanager

import pytest

from aglnn_edge.config import load_config
from aglnn_edge.store.backup import restore_backup
from aglnn_edge.store.connection import open_for_writing
from aglnn_edge.store.migrations import roll_back
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.schema import VERSION
from aglnn_edge.store.state_dir import OLD_DATABASE
from aglnn_edge.times import format_time, seconds_of
from support.broker import Mosquitto, wait_for
from support.programs import aglnn
from support.release import copy_state, dump, each_release, expected_of, known_then, releases_with
from support.service import Service
from support.webhook import Webhook

OWN_MODELS = ("intake", "East outfall")  # the other stations have the starter, which changes with the release


def each_copy(releases):
    """A mark that runs a test on each release's state folder, and on its backup if it could make one."""
    copies = [
        pytest.param(release, source, id=f"{release.name} {source}")
        for release in releases
        for source in ("state", "backup.zip")
        if (release / source).exists()
    ]
    return pytest.mark.parametrize(("release", "source"), copies)


every_copy = each_copy(releases_with("state"))
copies_with_reds = each_copy(releases_with("backup.zip"))  # 0.1.0 pinned no open red


@pytest.fixture
def folder(tmp_path, release, source):
    state = tmp_path / "state"
    if source == "state":
        return copy_state(state, release)
    restore_backup(release / source, state, load_config(release / "site.toml"), overwrite=False)
    return state


@contextmanager
def running(folder, release):
    """Today's service on that folder, with a client of its broker and the webhook that it pages."""
    with Mosquitto(folder.parent) as broker, Webhook() as hook:
        config = (release / "site.toml").read_text()
        env = {"ON_CALL_URL": f"json://{hook.place}/on-call"}
        client = broker.client("aglnn/+/score", "aglnn/+/event")
        with Service(folder.parent, broker.url, config=config, env=env) as service:
            yield service, client, hook
        assert "afresh" not in service.log
        assert "cannot be read" not in service.log
        assert not (folder / OLD_DATABASE).exists()


@every_copy
def test_events_marks_steps_and_readings_are_all_there(tmp_path, folder, release):
    expected = expected_of(release)

    events = json.loads(aglnn("events", "--json", "--state-dir", folder).stdout)
    steps = json.loads(aglnn("history", "--station", "intake", "--json", "--state-dir", folder).stdout)
    aglnn("history", "export", "--out", tmp_path / "export.csv", "--state-dir", folder)

    assert known_then(events, expected["events"]) == expected["events"]
    assert steps == expected["steps"]
    assert (tmp_path / "export.csv").read_text() == (release / "export.csv").read_text()


@every_copy
def test_the_service_carries_on_with_no_warm_up_and_installed_models_give_the_same_scores(folder, release):
    expected = expected_of(release)

    with running(folder, release) as (_, client, _):
        for station, readings in expected["readings"].items():
            client.send(f"aglnn/{station}/readings", readings)
        for station, scores in expected["scores"].items():
            client.wait(f"aglnn/{station}/score", timestamp=scores[-1]["timestamp"])

    for station, scores in expected["scores"].items():
        heard = {score["timestamp"]: score for score in client.heard(f"aglnn/{station}/score")}
        for then in scores:
            now = heard[then["timestamp"]]
            assert now["score"] is not None
            if station in OWN_MODELS:
                assert now["model"] == then["model"]
                assert now["score"] == pytest.approx(then["score"], abs=1e-4)


@copies_with_reds
def test_open_acknowledged_and_watched_events_carry_on_under_their_ids_and_page_no_more(folder, release):
    expected = expected_of(release)
    reds = {each["station"]: each for each in expected["events"] if each["level"] == "red"}
    (failed_probe,) = [each for each in expected["events"] if each["kind"] == "sensor"]

    with running(folder, release) as (service, client, hook):
        for station, readings in expected["readings"].items():
            client.send(f"aglnn/{station}/readings", *readings[:8])
        for station in expected["readings"]:
            client.wait(f"aglnn/{station}/score", 8)
        service.stop()

    with Queries(folder) as queries:
        for before in (*reds.values(), failed_probe):
            after = queries.event(before["id"])
            assert (after.end_s, after.event.start, after.event.level) == (None, before["start"], before["level"])
            assert bool(after.acknowledged_s) == bool(before["acknowledged"])
            assert before["id"] in queries.station(before["station"]).open_events
        assert {each.event.id for each in queries.events(level="red")} == {each["id"] for each in reds.values()}
        lights = {name: queries.station(name).level for name in reds}
    assert lights == {"intake": "red", "pond": "red", "weir": "orange"}
    assert hook.calls == []


@copies_with_reds
def test_a_backlog_from_the_day_before_is_checked_and_the_open_red_keeps_its_id(folder, release):
    (pond,) = [each for each in expected_of(release)["events"] if each["station"] == "pond"]
    first_s = seconds_of(pond["start"]) - 96 * 900
    backlog = [{"timestamp": format_time(first_s + 900 * row), "ph_2": 4.0 + row / 100} for row in range(12)]

    with running(folder, release) as (service, client, hook):
        client.send("aglnn/pond/readings", backlog)
        wait_for(lambda: "under 5.5 is harmful" in str(hook.calls), "the page")
        service.stop()

    with Queries(folder) as queries:
        after = queries.event(pond["id"])
    assert (after.end_s, bool(after.acknowledged_s)) == (None, True)
    assert pond["id"] not in str(hook.calls)


@each_release("state")
def test_its_record_can_be_handed_in(tmp_path, release):
    state = copy_state(tmp_path / "state", release)

    told = aglnn("report", "--state-dir", state, "--out", tmp_path / "report.html").stderr

    assert f"{len(expected_of(release)['events'])} events" in told
    if release.name == "0.2.0":  # whose pond has paged for its oxygen
        assert 'ignore.do = "falls"' in told


@every_copy
def test_the_audit_trail_names_the_event_that_was_acknowledged(folder, release):
    acknowledged = [each["id"] for each in expected_of(release)["events"] if each["acknowledged"]]

    with Queries(folder) as queries:
        assert [entry.event for entry in queries.audit(actions=["acknowledge"])] == acknowledged


@each_release("state")
def test_an_upgrade_loses_no_row_and_gives_the_tables_of_a_new_store(tmp_path, release):
    def counts(db):
        tables = ("stations", "readings", "steps", "events", "installs", "audit")
        return {table: db.execute(f"SELECT count(*) FROM {table}").fetchone() for table in tables}

    def shape(db):
        names = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE sql NOTNULL")]
        return {name: db.execute(f"PRAGMA table_info({name})").fetchall() for name in names}

    state = copy_state(tmp_path / "state", release)
    with closing(sqlite3.connect(state / "state.db")) as old:
        before = counts(old)

    with closing(open_for_writing(state)) as upgraded, closing(open_for_writing(tmp_path)) as new:
        assert counts(upgraded) == before
        assert shape(upgraded) == shape(new)


@each_release("state")
def test_an_upgrade_can_be_put_back(tmp_path, release):
    state = copy_state(tmp_path / "state", release)
    before = dump(state)
    with Queries(state) as queries:
        assert queries.rows("PRAGMA user_version") == [(VERSION,)]

    roll_back(state)

    assert dump(state) == before
