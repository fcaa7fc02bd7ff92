import csv
import json
import os
from dataclasses import replace

import numpy as np
import pytest

from aglnn_edge.inputs.tables import write_readings
from aglnn_edge.simulate import add_spill
from support.detection import DAY, detect, station
from support.programs import aglnn

READINGS = add_spill(station(0, days=8), 6 * DAY)


@pytest.fixture
def river(tmp_path):
    write_readings(tmp_path / "river.csv", READINGS)
    return tmp_path / "river.csv"


def read_rows(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def test_score_writes_a_row_per_reading_and_the_detectors_events(river, tmp_path):
    aglnn("score", river, "--out", tmp_path / "scores.csv", "--events", tmp_path / "events.jsonl")
    rows, expected = read_rows(tmp_path / "scores.csv"), detect(READINGS)
    events = [json.loads(line) for line in (tmp_path / "events.jsonl").read_text(encoding="utf-8").splitlines()]

    assert list(rows[0])[:3] == ["timestamp", "score", "alarm"]
    assert (rows[0]["timestamp"], rows[0]["score"]) == ("2026-01-01T00:00:00Z", "")
    np.testing.assert_allclose([float(row["score"] or "nan") for row in rows], expected.score, atol=1e-4)
    assert [row["alarm"] == "1" for row in rows] == expected.alarm.tolist()
    assert 0.5 <= float(rows[-1]["lambda"]) <= 2
    assert 0 <= float(rows[-1]["attention_ph"]) <= 1
    assert [event["summary"] for event in events] == [event.summary for event in expected.messages] != []


def test_score_spends_no_time_on_importing_pandas(river, tmp_path):
    timed = {**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}
    done = aglnn("score", river, "--out", tmp_path / "scores.csv", "--events", tmp_path / "events.csv", env=timed)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    assert "numpy" in imported
    assert "pandas" not in imported


def test_two_names_for_one_new_file_are_refused_as_two_outputs(river, tmp_path):
    done = aglnn("score", river, "--out", "both.csv", "--events", tmp_path / "both.csv", cwd=tmp_path, status=2)

    assert "would be overwritten" in done.stderr
    assert not (tmp_path / "both.csv").exists()


def test_each_station_in_a_file_has_its_own_state_and_its_name_stays_text(tmp_path):
    write_readings(tmp_path / "two.csv", [replace(READINGS, station="=a"), replace(station(1, 2), station="b")])
    aglnn("score", tmp_path / "two.csv", "--out", tmp_path / "scores.csv")
    rows = read_rows(tmp_path / "scores.csv")

    assert {row["station"] for row in rows} == {"'=a", "b"}
    found = [float(row["score"] or "nan") for row in rows if row["station"] == "b"]
    np.testing.assert_allclose(found, detect(station(1, 2)).score, atol=1e-4)


@pytest.mark.parametrize("by_variable", [False, True])
def test_score_takes_a_stations_settings_from_the_config(river, tmp_path, monkeypatch, by_variable):
    (tmp_path / "site.toml").write_text("[stations.intake.limits]\nph = { max = 5 }\n")
    options = ["--station", "intake"]
    if by_variable:
        monkeypatch.setenv("AGLNN_CONFIG", str(tmp_path / "site.toml"))
    else:
        options += ["--config", tmp_path / "site.toml"]

    assert "1 limit event" in aglnn("score", river, "--out", tmp_path / "scores.csv", *options).stderr


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["absent.csv"], "absent.csv"),
        (["empty.csv"], "empty"),
        (["river.csv", "--model", "river.csv"], "not a usable model bundle"),
        (["river.csv", "--events", "river.csv"], "would be overwritten"),
    ],
)
def test_bad_input_gets_its_cause_and_leaves_the_old_scores(river, tmp_path, words, cause):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "scores.csv").write_text("old")
    done = aglnn("score", *words, "--out", "scores.csv", status=2, cwd=tmp_path)

    assert cause in done.stderr.splitlines()[-1]
    assert (tmp_path / "scores.csv").read_text() == "old"


def test_evaluate_measures_a_simulated_series_against_its_labels(tmp_path):
    aglnn("simulate", "--days", 40, "--events-per-week", 2, "--out", tmp_path / "series.csv")
    found = json.loads(aglnn("evaluate", tmp_path / "series.csv", "--json").stdout)

    assert found["rows"] == 40 * DAY - 95
    assert min(found["caught"], found["pr_auc"], found["alarm_caught"]) > 0.7


def test_evaluate_asks_for_labels(tmp_path):
    write_readings(tmp_path / "bare.csv", replace(READINGS, labels=None))

    assert "`label` column" in aglnn("evaluate", tmp_path / "bare.csv", status=2).stderr


def test_inspect_describes_the_starter():
    found = json.loads(aglnn("inspect", "--json").stdout)

    assert (found["variant"], found["hidden"]) == ("light", 128)
    assert found["id"] in aglnn("inspect").stdout
