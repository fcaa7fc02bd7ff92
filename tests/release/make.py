"""Pins what this release stores, in a folder named after it. Run it once, at the release, from the checkout's root:

    PYTHONPATH=tests python tests/release/make.py

It needs Mosquitto and torch, and its water is simulated. The tests beside it find the folder, and open its files as
users' own, so no later release may make them again.
"""

import json
import shutil
import tempfile
from pathlib import Path

from make_configs import make_configs

from aglnn_edge import __version__, read_file, score
from aglnn_edge.inputs.tables import write_readings
from aglnn_edge.model import load_model
from aglnn_edge.mqtt.replay import messages
from aglnn_edge.simulate import add_spill, simulate_station
from aglnn_edge.updates.envelope import Update, read_key, seal
from aglnn_training.train import train
from support.broker import Mosquitto, wait_for
from support.programs import aglnn
from support.runs import brief, history
from support.service import Service, file_results, send
from support.webhook import Webhook

HERE = Path(__file__).with_name(__version__)
CHANNELS = ["ph", "do", "conductivity", "turbidity"]
STORED, NEXT = 330, 48  # readings a station
SITE = """version = 1
device = "north-hut"

[storage]
max_size_mb = 500

[defaults]
timezone = "Asia/Shanghai"
stale_after = "2h"

[stations.intake]
use = "river"
limits.turbidity = { max = 60, critical_max = 150 }
tolerance.ph = 0.3

[stations."East outfall"]
harmful.do = { min = 2.5 }

[stations.pond]
detail = true

[stations.weir]
service_every = "30d"

[[notify]]
name = "on-call"
url = { env = "ON_CALL_URL" }
level = "red"
"""
PUSHED_SITE = """device = "north-hut"
defaults.stale_after = "2h"
updates.public_key = "office.key.pub"
"""
PUSHED_STATIONS = ["dam", "intake", "lake", "outfall", "pond", "weir"]  # their models fill more than one piece


def make_models(scratch):
    """A run folder, the field bundle that it exports to, a paper bundle, and each bundle's scores for one file."""
    readings = add_spill(simulate_station(1.5, seed=9, channels=CHANNELS), 120)
    write_readings(HERE / "readings.csv", readings)
    scores = {}
    for name, run in (("field", HERE / "run"), ("paper", scratch / "run")):
        run.mkdir()
        recipe = brief(name, epochs=2, hidden=16, embedding=16, rank=4 if name == "field" else 0)
        train([history(8, channels=CHANNELS)], recipe, from_scratch=True).save(run)
        (run / "curves.png").unlink(missing_ok=True)
        aglnn("export", run, "--out", HERE / f"{name}.aglnn", "--variant", "full")
        scores[name] = [each["score"] for each in file_results(readings, model=load_model(HERE / f"{name}.aglnn"))[0]]
    return scores


def last_forecasts():
    """Each bundle's forecasts at the end of that file."""
    frame = read_file(HERE / "readings.csv")
    last_rows = {name: score(frame, model=HERE / f"{name}.aglnn").scores.iloc[-1] for name in ("field", "paper")}
    return {name: row.filter(like="forecast_").dropna().astype(float).to_dict() for name, row in last_rows.items()}


def simulated_stations():
    intake, outfall, pond, weir = (
        simulate_station(4, seed=seed, station=name, channels=CHANNELS)[: STORED + NEXT]
        for seed, name in enumerate(["intake", "East outfall", "pond", "weir"])
    )
    intake.column("turbidity")[STORED - 8 :] += 200  # past its critical limit, and still so at the end
    outfall.column("ph")[STORED - 6 :] = -9999  # a probe that has failed
    pond.column("do")[STORED - 12 :] *= 0.1  # harmful, and acknowledged
    weir.column("do")[STORED - 24 : STORED - 12] *= 0.1  # harmful until three hours ago, so it is watched
    return [intake, outfall, pond, weir]


def keep_state(service, folder):
    shutil.copytree(service.state, folder, ignore=shutil.ignore_patterns("reserve", "*-shm", "*-wal"))


def make_state(scratch):
    """The service's state folder and a backup, and the scores that the release gave when it was started again."""
    stations = simulated_stations()
    (HERE / "site.toml").write_text(SITE)
    with Mosquitto(scratch) as broker, Webhook() as webhook:
        client, env = broker.client("aglnn/+/score"), {"ON_CALL_URL": f"json://{webhook.place}"}
        with Service(scratch / "service", broker.url, config=SITE, env=env) as service:
            service.command("model", "install", HERE / "field.aglnn", "--station", "intake")
            service.command("model", "install", HERE / "paper.aglnn", "--station", "East outfall")
            for readings in stations:
                send(client, readings[:STORED])
            client.wait("aglnn/weir/score", STORED)
            events = json.loads(service.command("events", "--json").stdout)
            reds = [each for each in events if each["level"] == "red"]
            wait_for(lambda: all(each["id"] in str(webhook.calls) for each in reds), "the pages")
            service.command("events", "ack", next(each["id"] for each in reds if each["station"] == "pond"))
            service.command("backup", "--out", HERE / "backup.zip")
            service.stop()
            keep_state(service, HERE / "state")
            found = {
                "events": json.loads(service.command("events", "--json").stdout),
                "steps": json.loads(service.command("history", "--station", "intake", "--json").stdout),
            }
            service.command("history", "export", "--out", HERE / "export.csv")
            client.messages.clear()
            service.start()
            for readings in stations:
                send(client, readings[STORED:])
            client.wait("aglnn/weir/score", NEXT)
        found["readings"] = {each.station: list(messages(each[STORED:])) for each in stations}
        found["scores"] = {each.station: client.heard(f"aglnn/{each.station}/score") for each in stations}
    return found


def make_pushed(scratch):
    """A board that runs one pushed update, and has the first piece of the next. All the pieces are kept too."""
    out = HERE / "pushed"
    out.mkdir()
    aglnn("keygen", "--out", scratch / "office.key")
    key = read_key(scratch / "office.key", private=True)
    settings = {"stations": {"dam": {"limits": {"ph": {"max": 8.5}}}}}
    models = dict.fromkeys(PUSHED_STATIONS, (HERE / "paper.aglnn").read_bytes())
    (first,) = seal(Update({}, settings, ["dam"]), "north-hut", 1, key)
    second = seal(Update(models), "north-hut", 2, key)
    with Mosquitto(scratch) as broker, Service(scratch, broker.url, config=PUSHED_SITE) as service:
        client = broker.client()
        client.send("aglnn-device/north-hut/update", first)
        service.wait_for(lambda queries: (queries.meta("update") or {}).get("state") == "running")
        client.send("aglnn-device/north-hut/update", second[0])
        service.wait_for(lambda queries: queries.meta("update")["state"] == "arriving")
        service.stop()
    keep_state(service, out / "state")
    for name in ("site.toml", "office.key.pub"):
        shutil.copy(scratch / name, out)
    for number, piece in enumerate([first, *second], 1):
        (out / f"piece-{number}").write_bytes(piece)


if __name__ == "__main__":
    HERE.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        expected = {"bundles": make_models(Path(folder)), "forecasts": last_forecasts(), **make_state(Path(folder))}
    (HERE / "expected.json").write_text(json.dumps(expected) + "\n")
    with tempfile.TemporaryDirectory() as folder:
        make_pushed(Path(folder))
    make_configs(HERE)
