"""The service tells of a reset clock only if the logger's clock was reset."""

from dataclasses import replace

import pytest

from aglnn_edge.mqtt.replay import messages
from aglnn_edge.simulate import simulate_station
from aglnn_edge.store.history import import_readings
from aglnn_edge.store.reader import Queries
from aglnn_edge.times import DAY_S, HOUR_S, format_time, seconds_of
from support.service import file_results

CONFIG = 'defaults.stale_after = "90d"'
STEP_S = 900.0
YEAR_2099_S = 4_070_908_800.0
RIVER = simulate_station(5, station="intake", channels=["do", "ph"])
ROWS = list(messages(RIVER))


def time_of(row):
    return seconds_of(row["timestamp"])


def send_on_time(hut, rows):
    """As one list, at the moment when its last reading is taken."""
    hut.wait(time_of(rows[-1]) - hut.clock.now.wall_s)
    hut.send(rows)


def hut_at(new_hut, number):
    hut = new_hut(CONFIG)
    hut.set_date(time_of(ROWS[number]))
    return hut


def do_import(hut, readings):
    import_readings(hut.folder, [readings])
    while not hut.router.find("intake").pipeline.backfill():
        pass
    hut.commit()


def resets(hut):
    return [event for event in hut.published("event") if "clock jumped" in event["summary"] and not event["end"]]


def step_times(hut):
    with Queries(hut.folder) as queries:
        return list(map(format_time, queries.steps("intake").times_s))


def stamps(rows):
    return [row["timestamp"] for row in rows]


@pytest.mark.parametrize(("at_a_time", "every_s"), [(1, 300), (1, 600), (1, STEP_S), (1, 1200), (8, HOUR_S)])
def test_a_backlog_that_trickles_into_its_gap_is_no_reset(new_hut, at_a_time, every_s):
    hut = hut_at(new_hut, 199)
    hut.send(ROWS[:200])
    send_on_time(hut, ROWS[240:241])

    for first in range(200, 240, at_a_time):
        hut.wait(every_s)
        hut.send(ROWS[first : first + at_a_time])
    hut.wait(2 * STEP_S)
    hut.wait(5)

    assert resets(hut) == []
    assert step_times(hut) == stamps(ROWS[:241])


@pytest.mark.parametrize("every_s", [300, 600])
def test_a_past_that_trickles_in_after_a_stations_first_reading_is_no_reset(new_hut, every_s):
    hut = hut_at(new_hut, 40)
    hut.send(ROWS[40])

    for row in ROWS[:40]:
        hut.wait(every_s)
        hut.send(row)
    hut.wait(2 * STEP_S)
    hut.wait(5)

    assert resets(hut) == []
    assert step_times(hut) == stamps(ROWS[:41])


def test_a_second_loggers_slow_backlog_is_no_reset_while_the_first_uploads_hourly(new_hut):
    def only(name, row):
        return {"timestamp": row["timestamp"], name: row[name]}

    hut = hut_at(new_hut, 199)
    hut.send(ROWS[:150] + [only("ph", row) for row in ROWS[150:200]])

    for number in range(200, 224):
        hut.wait(STEP_S)
        hut.send(only("do", ROWS[number - 50]))
        if number % 4 == 3:
            hut.send([only("ph", row) for row in ROWS[number - 3 : number + 1]])

    assert resets(hut) == []


@pytest.mark.parametrize(("gap_steps", "followed_after"), [(12, 24), (200, 97)])
def test_a_clock_that_is_reset_into_a_gap_is_followed_within_a_day(new_hut, gap_steps, followed_after):
    hut = hut_at(new_hut, 99)
    hut.send(ROWS[:100])
    send_on_time(hut, ROWS[100 + gap_steps : 140 + gap_steps])

    for row in ROWS[100 : 100 + followed_after]:
        hut.wait(STEP_S)
        hut.send({**row, "timestamp": format_time(time_of(row) + 100)})

    assert len(resets(hut)) == 1
    assert hut.scored()[-1] == format_time(time_of(row) + 100)


@pytest.mark.parametrize("back_s", [8 * HOUR_S + 100, 3 * DAY_S])  # over stored readings, and before them all
def test_a_reset_clock_is_followed_at_the_second_upload_of_a_logger_that_uploads_hourly(new_hut, back_s):
    hut = hut_at(new_hut, 99)
    hut.send(ROWS[:100])
    rows = [{**row, "timestamp": format_time(time_of(row) - back_s)} for row in ROWS[100:108]]

    for upload in (rows[:4], rows[4:]):
        hut.wait(HOUR_S)
        hut.send(upload)

    assert len(resets(hut)) == 1
    assert hut.scored()[-8:] == stamps(rows)


def misdated(how):
    """The first 200 readings, as a file with wrong dates."""
    past = RIVER[:200]
    times_s = past.times_s.copy()
    if how == "one row":
        times_s[-1] = YEAR_2099_S
    else:
        times_s += {"time zone": 8 * HOUR_S, "minutes": STEP_S + 100, "all": 400 * DAY_S}[how]
    return replace(past, times_s=times_s)


@pytest.mark.parametrize("how", ["one row", "time zone", "minutes", "all"])
@pytest.mark.parametrize("heard_before", [False, True])
def test_after_an_import_that_is_dated_ahead_each_live_reading_is_scored_at_once(new_hut, how, heard_before):
    hut = hut_at(new_hut, 199)
    if heard_before:
        hut.send(ROWS[199])
    do_import(hut, misdated(how))
    hut.crash()

    send_on_time(hut, ROWS[200:201])
    assert hut.scored()[-1:] == stamps(ROWS[200:201])
    assert hut.status().counters["misdated"] > 0
    assert "imported" in hut.status().why
    hut.crash()
    for row in ROWS[201:216]:
        send_on_time(hut, [row])

    assert resets(hut) == []
    assert hut.scored()[-16:] == step_times(hut)[-16:] == stamps(ROWS[200:216])
    assert hut.status().state == ("warming" if how == "all" else "ok")
    with Queries(hut.folder) as queries:
        assert all(last.time_s <= hut.clock.now.wall_s for last in queries.last_values("intake").values())


def test_imported_readings_that_are_taken_back_leave_no_event_in_the_future(new_hut):
    past = misdated("all")
    values = past.values.copy()
    values[110:120, past.channels.index("do")] = 1.0
    hut = hut_at(new_hut, 199)
    do_import(hut, replace(past, values=values))
    hut.commit()
    with Queries(hut.folder) as queries:
        assert "red" in [stored.peak for stored in queries.events("intake")]

    send_on_time(hut, ROWS[200:201])

    with Queries(hut.folder) as queries:
        assert queries.events("intake", since_s=hut.clock.now.wall_s) == []


def test_imported_readings_that_are_dated_ahead_do_not_end_a_live_red(new_hut):
    rows = [*ROWS[:190], *({**row, "do": 1 + number % 3 / 100} for number, row in enumerate(ROWS[190:200]))]
    hut = hut_at(new_hut, 199)
    hut.send(rows)
    (red,) = hut.status().open_events

    do_import(hut, RIVER[:300])

    assert hut.status().level == "red"
    assert red in hut.status().open_events


@pytest.mark.parametrize("board_behind_s", [8 * HOUR_S, 400 * DAY_S])
def test_an_import_that_is_ahead_of_the_board_stands_if_the_logger_goes_on_from_it(new_hut, board_behind_s):
    hut = new_hut(CONFIG)
    hut.set_date(time_of(ROWS[199]) - board_behind_s)
    do_import(hut, RIVER[:200])

    for row in ROWS[200:204]:
        hut.wait(STEP_S)
        hut.send(row)

    assert "misdated" not in hut.status().counters
    expected = [score["score"] for score in file_results(RIVER[:204], hut.site.defaults)[0][200:]]
    assert [score["score"] for score in hut.published("score")] == pytest.approx(expected, abs=1e-4)
