"""However readings reach the service, it tells what scoring them as a file tells."""

import random
import shutil
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pytest

from aglnn_edge.detect import Detector
from aglnn_edge.mqtt.replay import messages
from aglnn_edge.service.publisher import Publisher
from aglnn_edge.service.station.scoring import feed
from aglnn_edge.simulate import simulate_station
from aglnn_edge.store.admin import install
from aglnn_edge.store.history import import_readings
from aglnn_edge.store.reader import Queries
from aglnn_edge.store.retention import free_oldest
from aglnn_edge.times import DAY_S, HOUR_S, format_time, seconds_of
from support.paging import restart
from support.service import file_results, other_model

COMMANDS = "aglnn/intake/command"
CONFIG = 'defaults.limits.turbidity.max = 150\ndefaults.stale_after = "90d"\n'
CHANNELS = ["conductivity", "do", "ph", "temperature", "turbidity"]
LOGGERS = [
    [CHANNELS],
    [["conductivity", "do"], ["ph", "temperature", "turbidity"]],
    [["conductivity", "do", "temperature"], ["ph", "temperature", "turbidity"]],
]
PAST, BACKLOG, STEP_S = 200, 110, 900.0


def river(days, seed=0):
    return simulate_station(days, seed=seed, station="intake", channels=CHANNELS)


def harm(readings, channel, first, value, count=24):
    readings.column(channel)[first : first + count] = value + np.arange(count) % 3 / 100
    return readings


@lru_cache(maxsize=None)
def troubled(seed):
    """Two quiet days, then a fish kill, mud and acid that overlap, and a probe that is lifted out for cleaning."""
    readings = river(4, seed)[: PAST + BACKLOG]
    harm(readings, "do", PAST + 10, 1.0)
    harm(readings, "turbidity", PAST + 12, 300.0, 16)
    harm(readings, "ph", PAST + 30, 4.0, 12)
    harm(readings, "do", PAST + 90, 0.5, 6)
    marked = np.zeros(len(readings), bool)
    marked[PAST + 90 : PAST + 96] = True
    return replace(readings, maintenance=marked)


def send_live(hut, rows):
    """As a list that ends now."""
    hut.wait(seconds_of(rows[-1]["timestamp"]) - hut.clock.now.wall_s)
    hut.send(rows)


def begin(hut, rows):
    hut.set_date(seconds_of(rows[-1]["timestamp"]))
    hut.send(rows)
    return hut


def fail_card(hut):
    hut.store.read("PRAGMA query_only = ON")
    hut.store.set_meta("any", "write")


def facts(events):
    newest = {event["id"]: event for event in events}.values()
    keys = ("kind", "level", "start", "end", "ending", "channels")
    return sorted(str([event[key] for key in keys]) for event in newest if event["ending"] != "withdrawn")


@pytest.fixture
def pages(monkeypatch):
    """The revisions that are offered to every target as a red page, across restarts."""
    found, begin_publishing = [], Publisher.__init__

    class Target:
        def offer(self, event, news):
            if news and event.level == "red":
                found.append(event)

    def with_target(self, store, outbox, _, *others):
        begin_publishing(self, store, outbox, [Target()], *others)

    monkeypatch.setattr(Publisher, "__init__", with_target)
    return found


def harms_paged(pages):
    """The channels whose harm was paged. Each page must have had a red to tell that none before it had."""
    told = set()
    for page in pages:
        reds = {(cause.channel, cause.reason) for cause in page.causes if cause.reason in ("harmful", "large_change")}
        assert reds - told, f"{page.summary} was paged twice"
        told |= reds
    return sorted(channel for channel, reason in told if reason == "harmful")


def steps(hut):
    with Queries(hut.folder) as queries:
        return queries.steps("intake")


def scrambled(rows, chance):
    """Payloads that hold the rows: split between loggers, repeated, batched, and in some order."""
    loggers = chance.choice(LOGGERS)
    shared = sum(map(len, loggers)) > len(CHANNELS)
    apart_s = 0 if shared else chance.choice([0, 0.011, 1])
    parts = []
    for row in rows:
        for number, names in enumerate(loggers):
            part = {"timestamp": format_time(seconds_of(row["timestamp"]) + number * apart_s)}
            part.update({name: row[name] for name in (*names, *["maintenance"] * (number == 0)) if name in row})
            parts.append(part)
    order = chance.choice(["in order", "shuffled", "by logger", "by batch"])
    if order == "shuffled":
        chance.shuffle(parts)
    if order == "by logger":
        parts.sort(key=lambda part: "do" in part)
    cuts = sorted({0, *chance.sample(range(len(parts)), chance.choice([2, 8, 40]))})
    payloads = [parts[start:end][:: chance.choice([1, -1])] for start, end in zip(cuts, [*cuts[1:], None])]
    if order == "by batch":
        chance.shuffle(payloads)
    for payload in chance.sample(payloads, 2):
        payloads.insert(chance.randrange(len(payloads) + 1), payload)
    return payloads


@pytest.mark.parametrize("seed", [*range(22), 76, 156])
def test_readings_in_any_order_batching_and_split_give_the_files_events_and_each_red_pages_once(pages, new_hut, seed):
    chance, readings = random.Random(seed), troubled(seed % 3)
    rows = list(messages(readings))
    past = PAST if seed % 4 else 1  # a new station's whole history may come in any order too
    hut = begin(new_hut(CONFIG), rows[:past])
    hut.wait((len(rows) - past) * STEP_S + HOUR_S)
    if chance.random() < 0.5:  # someone has come to mend the link
        hut.send({"maintenance": "on", "for": "2h"}, COMMANDS)
    for payload in scrambled(rows[past:], chance):
        hut.send(payload)
        if chance.random() < 0.1:
            hut.wait(3)
        if chance.random() < 0.05:
            hut.crash()
    hut.wait(15)

    expected, told = file_results(readings, hut.site.defaults)[1], hut.published("event")
    assert facts(told) == facts(expected)
    assert steps(hut).times_s.tolist() == readings.times_s.tolist()
    assert harms_paged(pages) == ["do", "ph"]
    for event_id in {event["id"] for event in told}:
        history = [(event["revision"], event["raised"]) for event in told if event["id"] == event_id]
        revisions, raised = map(list, zip(*history))
        assert (revisions, raised) == (list(range(1, len(history) + 1)), sorted(raised))
    shutil.rmtree(hut.folder)


def test_a_late_spill_pages_though_another_event_of_that_time_is_acknowledged(pages, new_hut):
    readings = harm(harm(river(4), "conductivity", PAST, 3000.0, 150), "ph", PAST + 40, 4.0, 8)
    rows = list(messages(readings))[: PAST + 100]
    hut = begin(new_hut(CONFIG), rows[: PAST + 36])
    send_live(hut, rows[PAST + 52 :])
    salt = pages[0]
    hut.send({"acknowledge": salt.id}, COMMANDS)

    hut.send(rows[PAST + 36 : PAST + 52])
    hut.wait(5)

    acid = pages[-1]
    assert (acid.channels[0], acid.id != salt.id) == ("ph", True)
    with Queries(hut.folder) as queries:
        assert not queries.event(acid.id).acknowledged_s
        assert queries.event(salt.id).acknowledged_s


def test_a_backlog_is_marked_by_each_visit_in_it_and_the_rest_is_checked_even_during_a_visit(pages, new_hut):
    readings = harm(river(6), "do", PAST + 100, 0.8)
    rows = list(messages(readings))
    hut = new_hut(CONFIG)
    hut.set_date(seconds_of(rows[PAST + 10]["timestamp"]) - 60)  # so the logger has never been seen to be on time
    hut.send(rows[:PAST])
    for wait_s in (0, DAY_S / 2, 3 * DAY_S):
        hut.wait(wait_s)
        hut.send({"maintenance": "on", "for": "30m"}, COMMANDS)

    hut.send(rows[PAST : PAST + 340])

    assert harms_paged(pages) == ["do"]
    assert np.flatnonzero(steps(hut).maintenance).tolist() == [PAST + row for row in (10, 11, 58, 59)]


def test_a_maintenance_flag_in_a_readings_second_message_marks_it(hut):
    hut.read(do=0.5)
    hut.read(maintenance=True)
    hut.wait(5)

    assert hut.store.read("SELECT maintenance FROM readings") == [(1,)]
    assert hut.status().state == "maintenance"


def test_a_flag_that_is_left_on_in_each_second_message_is_told_after_a_day(hut):
    for _ in range(27):
        hut.wait(HOUR_S)
        hut.read(do=0.5)
        hut.read(maintenance=True)

    assert "not being watched" in hut.published("event")[-1]["summary"]


def test_daily_lists_that_come_newest_first_are_all_scored(new_hut):
    readings = harm(river(10), "do", 130, 1.0)
    rows, hut = list(messages(readings)), new_hut(CONFIG)
    for day in reversed(range(10)):
        hut.send(rows[96 * day : 96 * (day + 1)])
        hut.wait(3)

    assert facts(hut.published("event")) == facts(file_results(readings, hut.site.defaults)[1])
    assert np.isfinite(steps(hut).score).sum() >= 9 * 96


def test_a_gap_of_forty_days_that_is_filled_in_order_is_no_reset_of_the_clock(new_hut):
    readings = harm(simulate_station(46, station="intake", channels=["do"]), "do", 900, 1.0)
    rows = list(messages(readings))
    hut = begin(new_hut(CONFIG), rows[:500])
    send_live(hut, rows[-1:])
    for start in range(500, len(rows) - 1, 1000):
        hut.send(rows[start:-1][:1000])
        hut.wait(3)

    assert facts(hut.published("event")) == facts(file_results(readings, hut.site.defaults)[1])


@pytest.mark.parametrize("own_channel", [True, False])
def test_two_loggers_that_both_send_temperature_are_no_reset_of_the_clock(new_hut, own_channel):
    hut, rows = new_hut(CONFIG), list(messages(river(1)))
    hut.set_date(seconds_of(rows[0]["timestamp"]))
    for start in range(0, 96, 16):
        for row in rows[start : start + 16]:
            send_live(hut, [{key: row[key] for key in ("timestamp", "ph", "temperature")}])
        second = ("timestamp", "do" if own_channel else "ph")
        batch = rows[start : start + 16]
        hut.send([{**{key: row[key] for key in second}, "temperature": row["temperature"] + 0.1} for row in batch])
    hut.wait(5)

    assert not any("clock" in event["summary"] for event in hut.published("event"))
    assert not own_channel or (hut.status().state, hut.published("event")) == ("ok", [])
    assert len(steps(hut)) == 96


def test_a_slow_analysers_value_stays_with_its_step_when_that_is_scored_again(new_hut):
    hut, rows = new_hut(CONFIG), list(messages(river(1)))[:38]
    hut.set_date(seconds_of(rows[0]["timestamp"]))
    for number, row in enumerate(rows):
        if number != 3:
            send_live(hut, [row])
        if number % 8 == 7:
            hut.wait(60)
            hut.read(hut.clock.now.wall_s - 2000, tp=0.05 + number / 1000)
    before = steps(hut)

    hut.send(rows[3])
    hut.wait(3 * STEP_S)

    after = steps(hut)
    assert len(after) == len(rows)
    for found in (before, after):
        with_tp = found.times_s[np.isfinite(found.values[:, found.channels.index("tp")])]
        assert list(map(format_time, with_tp)) == [row["timestamp"] for row in rows[8::8]]


def test_after_a_stricter_limit_a_late_reading_does_not_judge_the_past_by_it(pages, new_hut):
    rows = list(messages(harm(river(6), "turbidity", 300, 9.0)))
    hut = begin(new_hut(CONFIG), [*rows[:250], *rows[251:-4]])
    before = facts(hut.published("event"))
    restart(hut, CONFIG.replace("max = 150", "critical_max = 8.5"))
    hut.send(rows[250])
    hut.wait(2 * STEP_S)
    assert facts(hut.published("event")) == before

    send_live(hut, [{**row, "turbidity": 9.0} for row in rows[-4:]])

    assert [(page.kind, page.start) for page in pages] == [("limit", rows[-4]["timestamp"])]


def test_a_station_with_no_checkpoint_from_before_a_backlog_still_checks_it(pages, new_hut):
    readings = harm(simulate_station(50, station="intake", channels=["do"]), "do", 4700, 1.0)
    rows = list(messages(readings))
    hut = begin(new_hut(CONFIG), [*rows[:4690], *rows[4740:]])
    hut.router.checkpoint()
    hut.store.write("DELETE FROM checkpoints WHERE time < (SELECT max(time) FROM checkpoints)")  # as after an upgrade

    hut.send(rows[4690:4740])
    hut.wait(5)
    hut.wait(1)

    assert harms_paged(pages) == ["do"]
    assert (hut.status().state, len(steps(hut))) == ("ok", len(rows))


@pytest.mark.parametrize("in_one_list", [True, False])
def test_readings_that_are_too_old_to_score_are_judged_by_the_fixed_levels_and_said(pages, new_hut, in_one_list):
    readings = harm(simulate_station(50, station="intake", channels=["do"]), "do", 2000, 1.0, 40)
    rows, hut = list(messages(readings)), new_hut(CONFIG)
    hut.send([*rows[:1990], *rows[2050:]])
    hut.wait(1)

    for payload in [rows[1990:2050]] if in_one_list else rows[1990:2050]:
        hut.send(payload)

    assert harms_paged(pages) == ["do"]
    assert hut.status().state == "degraded"
    assert "too late to be checked" in hut.status().why
    assert len(hut.stored()) == len(rows)
    assert len({event["id"] for event in hut.published("event") if event["kind"] == "water"}) == 1


@pytest.mark.parametrize("apart_s", [0.011, 1.0])
def test_channels_that_are_stamped_a_moment_apart_are_one_step_and_are_soon_published_as_one(hut, apart_s):
    for row in messages(river(0.25)):
        hut.wait(STEP_S - len(CHANNELS) * apart_s)
        for name in CHANNELS:
            hut.read(**{name: row[name]})
            hut.wait(apart_s)
    hut.wait(15)

    assert (len(steps(hut)), len(hut.scored()), hut.published("event")) == (24, 24, [])
    assert all(list(score["values"]) == CHANNELS for score in hut.published("score")[1:])


def test_a_fault_in_the_event_logic_withdraws_no_model_and_hides_no_harmful_water(pages, hut, monkeypatch):
    rows = list(messages(harm(river(2), "do", 150, 1.0)))
    install(hut.folder, {None: other_model(hut.folder / "other.aglnn")})
    hut.models.reload()
    begin(hut, rows[:150])
    model, score = hut.models.default, Detector._score_block
    monkeypatch.setattr(
        Detector, "_score_block", lambda self, block: 1 / 0 if self.model is model else score(self, block)
    )

    for row in rows[150:156]:
        send_live(hut, [row])

    assert (hut.status().model, hut.models.problems()) == (model.id, [])
    assert "could not be scored" in hut.status().why
    assert harms_paged(pages) == ["do"]


def test_the_last_hours_of_a_long_outage_are_checked_though_they_are_uploaded_during_a_visit(pages, new_hut):
    rows = list(messages(harm(river(6), "do", 530, 0.8)))
    hut = begin(new_hut(CONFIG), rows[:PAST])
    hut.wait((len(rows) - PAST) * STEP_S)
    hut.send({"maintenance": "on", "for": "2h"}, COMMANDS)

    hut.send(rows[520:])  # all that the logger had room for

    assert harms_paged(pages) == ["do"]


def test_a_live_red_pages_at_once_during_an_import_and_not_again_after_it(pages, new_hut, monkeypatch):
    readings = harm(river(9), "do", 800, 0.8, 64)
    rows = list(messages(readings))
    hut = begin(new_hut(CONFIG), rows[600:800])
    monkeypatch.setattr(feed, "PAGE_ROWS", 5)
    import_readings(hut.folder, [readings[:600]])
    pipeline = hut.router.find("intake").pipeline
    pipeline.backfill()

    for row in rows[800:804]:
        send_live(hut, [row])
    assert harms_paged(pages) == ["do"]
    assert not pipeline.backfill()

    while not pipeline.backfill():
        pass
    send_live(hut, rows[804:810])
    assert (len(pages), len(steps(hut))) == (1, 810)
    assert facts(hut.published("event")) == facts(file_results(readings[:810], hut.site.defaults)[1])


def test_an_import_stores_the_events_of_its_past_once_and_tells_no_one(pages, new_hut):
    readings = harm(river(9), "do", 300, 0.8)
    hut = new_hut(CONFIG)

    for _ in range(2):
        import_readings(hut.folder, [readings[:800]])
        while not hut.router.find("intake").pipeline.backfill():
            pass
        hut.commit()
    send_live(hut, list(messages(readings[800:804])))

    with Queries(hut.folder) as queries:
        stored = [each.event for each in queries.events("intake")]
    expected = {event["id"]: event for event in file_results(readings[:804], hut.site.defaults)[1]}
    assert "red" in [event.level for event in stored]
    assert sorted(event.summary for event in stored) == sorted(event["summary"] for event in expected.values())
    assert (pages, hut.published("event")) == ([], [])


def test_a_long_replay_ends_though_late_readings_keep_coming(pages, new_hut, monkeypatch):
    rows = list(messages(harm(river(5), "do", 200, 0.8)))
    hut = begin(new_hut(CONFIG), [*rows[:190], *rows[240:400:2], *rows[400:]])
    monkeypatch.setattr(feed, "PAGE_ROWS", 5)

    hut.send(rows[190:240])
    for row in rows[241:400:2][:12]:
        hut.wait(3)
        hut.send(row)

    assert harms_paged(pages) == ["do"]


def test_a_backlog_that_meets_a_failing_card_pages_its_red_and_leaves_the_other_events_alone(pages, new_hut):
    readings = harm(harm(river(6), "ph", 210, 4.0, 8), "do", 400, 0.8, 176)
    rows = list(messages(readings))
    hut = begin(new_hut(CONFIG), rows[:200])
    for start in range(230, len(rows), 60):
        send_live(hut, rows[start : start + 60])
    hut.send(rows[200:230])

    fail_card(hut)
    hut.wait(5)

    assert harms_paged(pages) == ["do", "ph"]
    assert (hut.status().level, hut.status().warmup_left) == ("red", 0)
    assert not [event for event in hut.published("event") if event["ending"] == "withdrawn"]


def test_readings_that_are_sent_again_while_the_card_is_read_only_page_no_old_red_again(pages, new_hut):
    rows = list(messages(harm(river(5), "do", 200, 0.8)))
    hut = begin(new_hut(CONFIG), rows)
    fail_card(hut)

    hut.send(rows)
    hut.wait(5)

    assert len(pages) == 1


def test_a_very_late_reading_withdraws_no_event_whose_readings_have_been_pruned(new_hut):
    rows = list(messages(harm(simulate_station(60, station="intake", channels=["do"]), "do", 500, 1.0)))
    hut = begin(new_hut(CONFIG), [*rows[:100], *rows[102:]])
    hut.wait(1)
    assert free_oldest(hut.store.execute, 2000)
    before = facts(hut.published("event"))

    hut.send(rows[100:102])
    hut.wait(5)

    assert facts(hut.published("event")) == before


def test_after_a_restart_a_reading_waits_for_no_other_stations_detector(hut, monkeypatch):
    rows = list(messages(river(0.1)))
    for name in ("weir", "intake"):
        hut.send(rows[:-1], f"aglnn/{name}/readings")
    hut.router.checkpoint()
    hut.commit()
    hut.crash()
    restored, restore = [], Detector.restore
    monkeypatch.setattr(Detector, "restore", lambda *given: restored.append(given[1]) or restore(*given))

    hut.turn()
    hut.send(rows[-1])

    assert (restored, len(hut.scored())) == (["intake"], len(rows))


def test_a_backlog_that_is_the_first_thing_after_a_restart_is_scored_like_any_other(new_hut):
    readings = harm(river(5), "do", 200, 0.8)
    rows = list(messages(readings))
    hut = begin(new_hut(CONFIG), [*rows[:190], *rows[240:]])
    hut.crash()

    hut.send(rows[190:240])
    hut.wait(5)

    assert facts(hut.published("event")) == facts(file_results(readings, hut.site.defaults)[1])
    assert hut.status().state == "ok"
