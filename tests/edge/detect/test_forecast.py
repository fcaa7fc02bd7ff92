"""What the forecast promises: it is causal, honest about its range, possible, and absent where it would be a guess."""

import csv

import numpy as np
import pytest

import aglnn_edge
from aglnn_edge.config import StationConfig
from aglnn_edge.config.station import Bounds
from aglnn_edge.detect.detector import Detector
from aglnn_edge.evaluation.measures import forecast_error, values_after
from aglnn_edge.inputs.tables import write_readings
from aglnn_edge.model import load_model
from aglnn_edge.simulate import add_events
from aglnn_edge.times import DAY_S, HOUR_S, format_time
from support.detection import DAY, altered, flat_river, starter, station
from support.programs import aglnn
from support.release import RELEASE


def forecasts(pieces):
    return np.concatenate([piece.forecast for piece in pieces])


def pond(days, interval_s=900):
    """DO swings between 14 mg/L and none."""
    readings = flat_river(days, interval_s)
    swing = (6 + 8 * np.sin(2 * np.pi * readings.times_s / DAY_S)).clip(0)
    return altered(readings, "do", slice(None), lambda do: swing + np.abs(do - do.mean()) / 10)


@pytest.mark.parametrize("interval_s", [60, 900, 3600])
def test_a_daily_cycle_is_foreseen_at_any_pace(interval_s):
    results = Detector(starter()).push(pond(4.2 if interval_s == 60 else 8, interval_s))
    settled, do = results.times_s > results.times_s[0] + 3 * DAY_S, [results.channels.index("do")]

    # The weakest forecast is that of an hourly station's next reading.
    largest = {1: 0.5 if interval_s == HOUR_S else 0.3, 3: 0.3, 6: 0.3}
    for index, hours in enumerate(largest):
        truth = values_after(results.times_s, results.values, hours * HOUR_S)
        arrays = (results.values, results.forecast[..., index, 1], truth)
        assert forecast_error(*(array[settled][:, do] for array in arrays)) < largest[hours]


def test_the_range_holds_about_four_readings_in_five():
    results = Detector(starter()).push(station(2, days=30))
    low, _, high = np.moveaxis(results.forecast[3 * DAY : -DAY, :, 1], -1, 0)
    truth = values_after(results.times_s, results.values, 3 * HOUR_S)[3 * DAY : -DAY]

    assert 0.7 < np.mean((low <= truth) & (truth <= high)) < 0.9


def test_a_forecast_is_in_order_and_physically_possible_even_in_wild_water():
    readings = altered(add_events(pond(10), per_week=14), "ph", slice(500, 520), 13.9)
    results = Detector(starter()).push(readings)
    found = results.forecast[DAY:]

    assert (np.nan_to_num(np.diff(found)) >= 0).all()
    assert np.nanmin(found) == 0
    assert np.nanmax(found[:, results.channels.index("ph")]) <= 14


def test_neither_later_rows_nor_cuts_nor_a_restart_change_a_forecast():
    readings = altered(pond(9), "ph", slice(300, 340), -9999)[np.r_[:420, 450 : 9 * DAY]]
    whole, detector = Detector(starter()).push(readings).forecast, Detector(starter())
    pieces = [detector.push(readings[row : row + 1]) for row in range(600)]
    records = [record for piece in pieces for record in piece.records()][-detector.replay_steps :]
    detector = Detector.restore(starter(), readings.station, StationConfig(), detector.save(), records)

    np.testing.assert_allclose(forecasts([*pieces, detector.push(readings[600:])]), whole, rtol=1e-5, atol=1e-5)


def test_a_channel_that_is_first_read_later_changes_no_earlier_score_or_forecast():
    readings = altered(altered(pond(4), "ph", slice(200, 220), -9999), "conductivity", slice(3 * DAY), np.nan)
    whole, start = Detector(starter()).push(readings), Detector(starter()).push(readings[: 3 * DAY])
    early = [whole.channels.index(name) for name in start.channels]

    np.testing.assert_allclose(whole.score[: 3 * DAY], start.score, atol=1e-4)
    np.testing.assert_allclose(whole.forecast[: 3 * DAY, early], start.forecast, rtol=1e-5, atol=1e-4)


def test_a_failed_probe_a_slow_station_and_an_older_model_get_no_forecast():
    broken = Detector(starter()).push(altered(pond(3), "ph", slice(-10, None), -9999)).scores(detail=True)[-1]
    slow, older = Detector(starter()), Detector(load_model(RELEASE / "field.aglnn"))

    assert broken.channels["ph"].forecast == []
    assert [outlook.hours for outlook in broken.channels["do"].forecast] == [1, 3, 6]
    assert np.isnan(slow.push(pond(30, interval_s=4 * HOUR_S)).forecast).all()
    assert "too seldom for a forecast" in slow.notes()[-1]
    assert np.isnan(older.push(pond(3)).forecast).all()
    assert "makes no forecast" in older.notes()[-1]
    assert older.level == "red"


def test_the_command_and_the_python_api_give_the_same_medians(tmp_path):
    write_readings(tmp_path / "pond.csv", pond(3))
    aglnn("score", "pond.csv", "--out", "scores.csv", "--detail", cwd=tmp_path)
    with (tmp_path / "scores.csv").open() as file:
        *_, written = csv.DictReader(file)
    scored = aglnn_edge.score(aglnn_edge.read_file(tmp_path / "pond.csv")).scores.iloc[-1]

    for hours in (1, 3, 6):
        assert float(written[f"forecast_{hours}h_do"]) == pytest.approx(scored[f"forecast_{hours}h_do"], abs=1e-5)
    assert scored["forecast_low_3h_do"] < scored["forecast_3h_do"] < scored["forecast_high_3h_do"]


def test_a_night_of_low_oxygen_is_warned_of_hours_ahead_by_the_event_that_then_turns_red():
    readings, detector = flat_river(6), Detector(starter())
    days = (readings.times_s - readings.times_s[0]) / DAY_S
    mean = np.interp(days, [0, 3.75, 4.75], [12, 10, 7])  # each dawn is lower, and the fifth is harmful
    readings = altered(readings, "do", slice(None), lambda do: do - do.mean() + mean + 5 * np.sin(2 * np.pi * days))
    onset_s = readings.times_s[np.argmax(readings.column("do") < 3)]
    revisions = detector.push(readings).events
    warning = next(
        event for event in revisions if event.forecast and event.forecast.at > format_time(onset_s - DAY_S / 4)
    )

    assert (warning.level, warning.forecast.channel, warning.forecast.value) == ("orange", "do", 3)
    assert warning.timestamp <= format_time(onset_s - HOUR_S)
    assert any(event.id == warning.id and event.level == "red" for event in revisions)
    assert detector.forecast().keys() == set(readings.channels)


def test_a_dip_that_comes_each_night_is_timed_to_an_hour():
    readings, detector = pond(6), Detector(starter())
    low = readings.column("do") < 3
    onset = np.flatnonzero(low[1:] & ~low[:-1])[-1] + 1
    detector.push(readings[: onset - 24])
    warning = next(event for event in detector.push(readings[onset - 24 : onset]).events if event.forecast)
    onset_s = readings.times_s[onset]

    assert warning.timestamp <= format_time(onset_s - 1.5 * HOUR_S)
    assert format_time(onset_s - HOUR_S) <= warning.forecast.at <= format_time(onset_s + HOUR_S)


@pytest.mark.parametrize("interval_s", [300, 900])
@pytest.mark.parametrize("mg_l_an_hour", [0.3, 0.8])
def test_a_steady_fall_that_the_station_has_never_had_is_warned_of_an_hour_ahead(mg_l_an_hour, interval_s):
    readings = station(0, days=7, interval_s=interval_s)
    hours = (readings.times_s - readings.times_s[0] - 5 * DAY_S).clip(0) / HOUR_S
    readings = altered(readings, "do", slice(None), lambda do: (do - mg_l_an_hour * hours).clip(1))
    onset_s = readings.times_s[np.argmax(readings.column("do") < 3)]

    warning = next(event for event in Detector(starter()).push(readings).events if event.forecast)

    assert format_time(onset_s - 6 * HOUR_S) <= warning.timestamp <= format_time(onset_s - HOUR_S)
    assert format_time(onset_s - 1.5 * HOUR_S) <= warning.forecast.at <= format_time(onset_s + 1.5 * HOUR_S)


@pytest.mark.parametrize("rows", [1, 60], ids=["spike", "step"])
@pytest.mark.parametrize(("channel", "size"), [("ph", 1), ("ph", -1), ("do", -3)])
def test_a_jump_that_stays_short_of_harm_is_not_taken_for_the_start_of_a_slide(channel, size, rows):
    readings = altered(flat_river(6), channel, slice(5 * DAY, 5 * DAY + rows), lambda values: values + size)

    assert not any(event.forecast for event in Detector(starter()).push(readings).events)


def test_a_station_s_own_critical_maximum_is_warned_of_too():
    config = StationConfig(use="none", limits={"do": Bounds(critical_max=12)})
    revisions = Detector(starter(), config=config).push(pond(4)).events

    assert {(event.forecast.channel, event.forecast.value) for event in revisions if event.forecast} == {("do", 12)}
