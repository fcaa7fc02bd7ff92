import hashlib
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import msgspec
import onnx
import pytest
from click.testing import CliRunner
from distributed import Client

from aglnn_edge.cli.main import main
from aglnn_edge.config import StationConfig
from aglnn_edge.config.station import Sensor
from aglnn_edge.inputs.options import ReadOptions
from aglnn_edge.inputs.tables import write_readings
from aglnn_edge.model import STARTER_PATH, load_model
from aglnn_edge.model.bundle import Bundle, read_bundle, write_bundle
from aglnn_edge.model.folder import match_model
from aglnn_edge.simulate import simulate_station
from aglnn_export.fleet.histories import read_histories
from aglnn_export.fleet.worker import TrainingConfig, TrainingJob, run_job
from aglnn_training.recipes import FIELD
from support.broker import free_port, wait_for
from support.programs import CLI

QUICK = ["--epochs", "1", "--variant", "full"]


def history(seed=0, **options):
    return simulate_station(8, seed=seed, channels=["ph", "do"], **options)


def results(table):
    """Each station's row of the printed table, as words."""
    return {row.split()[0]: row.split()[1:] for row in table.splitlines()[1:]}


def fleet_train(*words):
    """In this process, which has torch loaded already."""
    return CliRunner().invoke(main, ["fleet", "train", *map(str, words), *QUICK], catch_exceptions=False)


@contextmanager
def running(command, **options):
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def cluster(tmp_path):
    """A scheduler and two workers in processes of their own, in a folder from which the data cannot be named."""
    address, away = f"tcp://127.0.0.1:{free_port()}", tmp_path / "away" / "empty"
    away.mkdir(parents=True)
    dask, quiet = [sys.executable, "-m", "dask"], {"cwd": away, "stderr": subprocess.DEVNULL}
    local = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    worker = [*dask, "worker", address, "--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", *local]
    with (
        running([*dask, "scheduler", "--host", address, *local], **quiet),
        running([*worker, "--name", "first"], **quiet) as first,
        running([*worker, "--name", "second"], **quiet) as second,
        Client(address, timeout=90) as client,
    ):
        client.wait_for_workers(2, timeout=90)
        yield client, {"first": first, "second": second}


def test_a_fleet_survives_a_killed_worker_and_bad_stations_and_then_redoes_only_what_changed(
    cluster, tmp_path, monkeypatch
):
    client, workers = cluster
    monkeypatch.chdir(tmp_path)
    write_readings(tmp_path / "data/intake.csv", history(1))
    write_readings(tmp_path / "data/any-name.csv.gz", history(2, station="up/stream"))
    write_readings(tmp_path / "data/short.csv", history(3)[:50])
    (tmp_path / "data/broken.csv").write_text("nothing to see\n")
    words = ["data", "--out", "models", "--scheduler", client.scheduler.address]

    with running([*CLI, "fleet", "train", *words, *QUICK], stdout=subprocess.PIPE, text=True) as first_run:
        busy = wait_for(lambda: next((address for address, tasks in client.processing().items() if tasks), None))
        workers[client.scheduler_info()["workers"][busy]["name"]].kill()
        first = results(first_run.communicate(timeout=600)[0])

    assert first_run.returncode == 1
    assert {name: row[0] for name, row in first.items()} == {
        "broken": "failed",
        "intake": "trained",
        "short": "failed",
        "up/stream": "trained",
    }
    assert "672" in " ".join(first["short"])
    for name in ("intake", "up/stream"):
        assert load_model(match_model(tmp_path / "models", name).path).id == first[name][1]

    write_readings(tmp_path / "data/intake.csv", history(4))
    (tmp_path / "data/any-name.csv.gz").rename(tmp_path / "data/renamed.csv.gz")
    second = results(fleet_train(*words).stdout)

    assert second["up/stream"][:2] == ["unchanged", first["up/stream"][1]]
    assert second["intake"][0] == "trained"
    assert second["intake"][1] != first["intake"][1]


def test_local_workers_keep_the_better_model_and_lose_none_of_the_baseline(tmp_path, deaf):
    data, old, new = (tmp_path / name for name in ("data", "old", "new"))
    write_readings(data / "intake.csv", history())
    write_bundle(deaf, old / "intake.aglnn")
    shutil.copy(old / "intake.aglnn", old / "retired.aglnn")

    done = fleet_train(data, "--out", new, "--baseline", old)

    result, model, old_pr_auc, new_pr_auc = results(done.stdout)["intake"]
    assert (done.exit_code, result) == (0, "trained")
    assert float(new_pr_auc) > float(old_pr_auc)
    assert read_bundle(new / "intake.aglnn").id == model != deaf.id
    assert read_bundle(new / "retired.aglnn") == deaf
    assert results(fleet_train(data, "--out", new, "--baseline", new).stdout)["intake"][:2] == ["unchanged", model]


@pytest.fixture
def deaf():
    """The starter's network with its matrices zeroed, so that it gives one score whatever it reads."""
    manifest, graph = read_bundle(STARTER_PATH)
    network = onnx.load_from_string(graph)
    for weights in network.graph.initializer:
        if weights.data_type == onnx.TensorProto.FLOAT and len(weights.dims) == 2 and min(weights.dims) > 8:
            weights.raw_data = bytes(len(weights.raw_data))
    graph = network.SerializeToString()
    return Bundle(msgspec.structs.replace(manifest, graph_sha256=hashlib.sha256(graph).hexdigest()), graph)


def test_a_baseline_that_is_better_stays(deaf):
    good = read_bundle(STARTER_PATH)

    result = run_job(
        TrainingJob(history(), StationConfig(), TrainingConfig(FIELD, "full", 0), baseline=good, candidate=deaf)
    )

    assert result.bundle == good
    assert result.old > result.new


def test_a_worker_with_another_release_refuses_the_work():
    assert "install the same" in run_job(
        TrainingJob(history(), StationConfig(), TrainingConfig(FIELD, "full", 0, release="0.0"))
    )


def test_the_fingerprint_follows_what_shapes_the_model_and_nothing_else():
    def fingerprint(readings=None, seed=0, recipe=FIELD, **config):
        return TrainingJob(
            readings or history(), StationConfig(**config), TrainingConfig(recipe, "light", seed)
        ).fingerprint()

    marked = replace(history(), labels=history().labels + 1)
    changed = [fingerprint(history(1)), fingerprint(marked), fingerprint(seed=1), fingerprint(interval=3600)]
    changed.append(fingerprint(sensors={"ph": Sensor(max=12)}))

    assert len({fingerprint(), fingerprint(recipe=FIELD.adjusted(3)), *changed}) == 7
    assert fingerprint(timezone="Asia/Shanghai") == fingerprint()


def test_a_station_is_a_file_a_subfolder_or_a_name_in_the_data(tmp_path):
    whole = history()
    write_readings(tmp_path / "St. Ives.csv.gz", whole)
    for half, rows in enumerate([slice(400), slice(400, None)]):
        write_readings(tmp_path / "weir" / f"{half}.csv", whole[rows])
        write_readings(tmp_path / f"month-{half}.csv", replace(whole[rows], station="named"))
    for clutter in (".DS_Store", "~$open.xlsx", "README.md", "site.toml", "weir/._0.csv"):
        (tmp_path / clutter).write_bytes(b"\0")

    stations, unreadable = read_histories(tmp_path, ReadOptions(), [], print)

    assert {name: len(readings) for name, readings in stations.items()} == dict.fromkeys(
        ["St. Ives", "named", "weir"], 768
    )
    assert unreadable == {}


def test_a_subfolder_that_cannot_be_listed_fails_alone_and_a_hidden_one_is_not_opened(tmp_path, monkeypatch):
    for name in ("weir", "locked", ".Trash"):
        write_readings(tmp_path / name / "readings.csv", history())
    iterdir = Path.iterdir

    def as_another_user(folder):  # root may list any folder, whatever its mode
        if folder.name in ("locked", ".Trash"):
            raise PermissionError("Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", as_another_user)

    stations, unreadable = read_histories(tmp_path, ReadOptions(), [], print)

    assert list(stations) == ["weir"]
    assert unreadable == {"locked": "Permission denied"}
