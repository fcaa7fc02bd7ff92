import json

import pytest

from aglnn_edge.bench.latency import time_publish_to_score
from aglnn_edge.inputs.tables import write_readings
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.simulate import simulate_station
from support.broker import Mosquitto, free_port
from support.programs import aglnn
from support.service import Service, assert_same_results, distinct, send, spill


def values_of(score):
    return {name: detail["value"] for name, detail in score["channels"].items()}


def test_a_replayed_file_gets_the_scores_and_events_that_the_file_gets(tmp_path):
    readings = spill(days=16, row=1200, analyser_s=4 * 3600)
    write_readings(tmp_path / "river.csv", readings)
    # Mosquitto's own defaults, with which a replay that outruns the service would lose readings.
    with Mosquitto(tmp_path, "max_queued_messages 1000") as broker, Service(tmp_path, broker.url) as service:
        client = broker.client("aglnn/#", qos=0)  # so that the short queue is not the test's own limit

        done = aglnn("replay", tmp_path / "river.csv", "--mqtt", broker.url, "--station", "intake")

        assert "1,536 readings" in done.stdout
        events = assert_same_results(client, readings)
        assert any(event["kind"] == "water" and event["delayed"] for event in events)
        assert client.wait("aglnn/intake/status", state="ok")[-1]["warmup_left"] == 0
        service.wait_for(lambda queries: not queries.device().outbox)
        service.stop()
        assert client.wait("aglnn/intake/status", state="stale")[-1]["level"] != "green"


def test_the_service_waits_for_its_broker_outlives_junk_and_stays_small(tmp_path):
    broker = Mosquitto(tmp_path)
    with Service(tmp_path, broker.url, wait=False, env={"PYTHONPROFILEIMPORTTIME": "1"}) as service:
        service.wait_for_log("cannot reach the broker")
        assert "cannot reach the broker" in service.command("status").stdout
        with broker:
            client = broker.client("aglnn/#", "aglnn-device/#")
            service.wait_for_log("connected to")
            client.send("aglnn/weir/readings", "{not json")
            client.send("aglnn/intake/readings", {"ph": 7.5})

            (score,) = client.wait("aglnn/intake/score")

            assert (score["score"], score["level"]) == (None, None)
            shown = service.command("status").stdout
            assert "warm-up takes a day" in shown
            assert "waiting to be" not in shown
            assert "refused a message on aglnn/weir/readings: not JSON" in service.log
            imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in service.log.splitlines()}
            assert "onnxruntime" in imported
            assert not imported & {"torch", "pandas", "bottle", "jinja2", "waitress", "apprise", "prometheus_client"}


def test_a_topic_for_each_field_gives_one_step_a_reading_though_the_service_is_killed_halfway_through_one(tmp_path):
    config = 'defaults.detail = true\n[[source]]\ntopic = "pond/+/+"\nformat = "value"\njoin = "1h"'
    with Mosquitto(tmp_path) as broker, Service(tmp_path, broker.url, config=config) as service:
        client = broker.client("aglnn/#")
        client.send("pond/north/ph", "7.5")
        service.wait_for(lambda queries: queries.reading_count("north"))
        service.kill()
        service.start()
        for field, value in [("do", "9.1"), ("battery", "3.6"), ("ph", "7.6"), ("do", "9.2"), ("ph", "7.7")]:
            client.send(f"pond/north/{field}", value)

        steps = [values_of(score) for score in client.wait("aglnn/north/score", 2)]

        assert distinct(steps) == [{"do": 9.1, "ph": 7.5}, {"do": 9.2, "ph": 7.6}]


def test_a_joined_reading_is_scored_when_its_wait_ends_and_a_late_analysers_value_with_the_next(tmp_path):
    config = 'defaults.detail = true\n[[source]]\ntopic = "plant/#"\nstation = "intake"\njoin = "1s"'
    with Mosquitto(tmp_path) as broker, Service(tmp_path, broker.url, config=config) as service:
        client = broker.client("aglnn/#")
        client.send("plant/sonde", {"time": "2026-05-01T10:00:00Z", "ph": 7.5})
        client.wait("aglnn/intake/score")
        client.send("plant/analyser", {"time": "2026-05-01T09:40:00Z", "tp": 0.08})
        service.wait_for(lambda queries: queries.device().counters.get("late"))
        service.stop()
        service.start()
        client.send("plant/sonde", {"time": "2026-05-01T10:15:00Z", "ph": 7.6})

        steps = [values_of(score) for score in client.wait("aglnn/intake/score", 2)]

        assert steps == [{"ph": 7.5}, {"ph": 7.6, "tp": 0.08}]


def test_a_second_service_on_the_same_private_folder_refuses(tmp_path):
    with Mosquitto(tmp_path) as broker, Service(tmp_path, broker.url) as service:
        assert "already using" in service.command("run", "--mqtt", broker.url, status=1).stderr
        assert service.state.stat().st_mode & 0o777 == 0o700


def test_mistakes_on_the_command_line_get_one_line(tmp_path):
    (tmp_path / "broken.aglnn").write_text("no zip")
    write_readings(tmp_path / "day.csv", simulate_station(1))
    nowhere, state = f"mqtt://127.0.0.1:{free_port()}", ["--state-dir", tmp_path / "state"]

    assert "no service has run" in aglnn("status", *state, status=2).stderr
    assert "must look like mqtt://" in aglnn("run", "--mqtt", "http://127.0.0.1", *state, status=2).stderr
    broken = aglnn("run", "--mqtt", nowhere, "--model", tmp_path / "broken.aglnn", *state, status=2)
    assert len(broken.stderr.splitlines()) == 1
    assert "cannot reach the broker" in aglnn("replay", tmp_path / "day.csv", "--mqtt", nowhere, status=1).stderr


def test_replay_says_if_the_config_leaves_its_station_out(tmp_path):
    (tmp_path / "site.toml").write_text('mqtt.stations = ["intake"]')
    (tmp_path / "one.csv").write_text("timestamp,ph\n2026-05-01T10:15:00Z,7.8\n")
    replay = ("replay", tmp_path / "one.csv", "--config", tmp_path / "site.toml")

    with Mosquitto(tmp_path) as broker:
        assert "will not score drill" in aglnn(*replay, "--mqtt", broker.url, "--station", "drill").stderr
        assert "will not score" not in aglnn(*replay, "--mqtt", broker.url, "--station", "intake").stderr


def test_status_on_a_broker_shows_each_service_and_no_station_of_a_dead_one_as_well(tmp_path):
    odd_name = "取水口/1\x1b[2J'; --"
    with Mosquitto(tmp_path) as broker:
        north = Service(tmp_path / "north", broker.url, config='device = "north"\nmqtt.stations = ["intake"]')
        south = Service(
            tmp_path / "south", broker.url, config=f'device = "south"\nmqtt.stations = [{json.dumps(odd_name)}]'
        )
        with north, south:
            client = broker.client("aglnn/+/status", "aglnn-device/#")
            for name in ("intake", odd_name):
                send(client, simulate_station(1.1, station=name))
                client.wait(station_topic(name, "status"), state="ok")
            south.kill()
            client.wait("aglnn-device/south/status", online=False)

            fleet = json.loads(aglnn("status", "--mqtt", broker.url, "--json").stdout)

            assert [(each["device"], each["online"]) for each in fleet["devices"]] == [
                ("south", False),
                ("north", True),
            ]
            assert [(each["station"], each["state"]) for each in fleet["stations"]] == [
                (odd_name, "stale"),
                ("intake", "ok"),
            ]
            assert "取水口/1\\x1b[2J" in aglnn("status", "--mqtt", broker.url).stdout
            assert south.status()["stations"][0]["state"] == "stale"


def test_timing_through_a_broker_disturbs_no_service_and_leaves_nothing_behind(tmp_path):
    with Mosquitto(tmp_path) as broker, Service(tmp_path, broker.url, config='device = "live"') as service:
        assert len(time_publish_to_score(Endpoint.resolve(broker.url), None, "cpu", count=5)) == 5

        assert service.status()["stations"] == []
        with Connection(Endpoint.resolve(broker.url)) as visit:
            visit.subscribe(["#"])
            assert {message.topic for message in visit.listen(0.5)} == {"aglnn-device/live/status"}


def test_the_demo_catches_its_spill_and_foresees_low_oxygen_and_ends_by_itself_outside_a_terminal():
    pytest.importorskip("amqtt")

    shown = aglnn("demo").stdout

    assert "It may reach river-intake between" in shown
    assert "water event at river-intake" in shown
    assert "The spill was caught" in shown
    assert shown.index("oxygen is likely to fall under 3") < shown.index("RED water event at fish-pond")
