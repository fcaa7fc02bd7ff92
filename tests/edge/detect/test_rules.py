"""The smaller rules of docs/events.md. Each test fails if its rule is switched off."""

import math
from dataclasses import replace

import numpy as np
import pytest

from aglnn_edge.config import StationConfig
from aglnn_edge.detect.checks.level import LevelCheck, LevelState
from aglnn_edge.detect.events.excursion import Excursion
from aglnn_edge.detect.events.gaps import GapMemory
from aglnn_edge.detect.events.threshold import Budget, BudgetState
from aglnn_edge.times import DAY_S, HOUR_S
from support.detection import DAY, altered, detect, flat_river, starter

AT = 4 * DAY


def learnt(name, middle, swing, days=10):
    check = LevelCheck(name, StationConfig(), LevelState())
    for hour in range(24 * days + 1):
        check.judge(hour * HOUR_S, hour * HOUR_S, middle + swing / 2 * math.sin(hour * math.pi / 12))
    return check


def test_one_day_is_too_little_for_a_usual_band():
    assert [learnt("conductivity", 400, 10, days).side(900) for days in (1, 2)] == [0, 1]


def test_a_station_is_used_to_harmful_water_only_after_a_week():
    assert [learnt("ph", 4.5, 0.2, days).harms(4.5) for days in (5, 9)] == [True, False]


def test_a_new_baseline_is_inside_the_orange_bounds_but_moves_no_red_one():
    check = learnt("conductivity", 400, 10)
    check.judge(0, 0, 600)
    check.accept(10 * DAY_S, 400)
    check.judge(0, 0, 900)

    assert (check.side(650), check.side(750), check.state.far) == (0, 1, 1)


@pytest.mark.parametrize(("before", "value", "recovery"), [(5, 8, True), (5, 13, False), (5, 4, False), (9, 8, False)])
def test_recovery_leads_back_from_outside_the_band_and_not_far_past_it(before, value, recovery):
    assert learnt("do", 9, 1).is_recovery(before, value) == recovery


@pytest.mark.parametrize(("name", "middle", "phase"), [("do", 9, "away"), ("conductivity", 400, "over")])
def test_a_small_change_after_a_tide_is_news_unless_the_channel_follows_the_sun(name, middle, phase):
    check, part = learnt(name, middle, 1), Excursion(middle, middle, middle, phase="watching", may_return=True)
    check.state.told_s = 0

    part.advance(20 * HOUR_S, check, flagged=True, checked=True)

    assert part.phase == phase


@pytest.mark.parametrize(("second", "fresh", "pages"), [(800, True, True), (800, False, False), (420, True, False)])
def test_a_second_reading_counts_if_it_is_new_and_still_well_out(second, fresh, pages):
    check, part = learnt("conductivity", 400, 10), Excursion(400, 400, 400)

    part.read(0, 800, check, flagged=True, fresh=True)
    part.read(900, second, check, flagged=True, fresh=fresh)

    assert part.pages == pages


def test_a_slow_change_is_told_against_the_usual_band_and_is_no_baseline_while_it_grows():
    readings = flat_river(9, interval_s=3600)
    readings = altered(readings, "conductivity", slice(-72, None), lambda us_cm: us_cm + np.linspace(0, 460, 72))

    event = detect(readings).events()[-1]

    assert (event.end, event.causes[0].expected) == (None, pytest.approx(400, abs=5))


def test_a_level_that_is_outside_is_expected_from_the_band_not_from_just_before():
    check, part = learnt("conductivity", 400, 10), Excursion(500, 600, 600)
    for _ in range(3):
        check.judge(0, 0, 600)

    part.read(0, 600, check, flagged=False, fresh=True)

    assert part.expected == pytest.approx(405, abs=1)


def test_a_channel_that_has_moved_is_given_four_hours_to_come_back():
    check, part = learnt("conductivity", 400, 10), Excursion(400, 450, 450, size=50, quiet_steps=3, signal_s=0)
    check.judge(0, 0, 450)
    phases = []
    for hours in (3, 4):
        part.advance(hours * HOUR_S, check, flagged=False, checked=True)
        phases.append(part.phase)

    assert phases == ["away", "over"]


def test_no_event_ends_on_a_harmful_reading_that_the_next_may_confirm():
    check, part = learnt("do", 9, 1), Excursion(9, 1, 1, side=-1, size=8, quiet_steps=3, signal_s=0)
    check.judge(0, 0, 1)

    part.advance(5 * HOUR_S, check, flagged=False, checked=True)

    assert part.phase == "away"


def test_the_daily_cycle_is_part_of_what_is_expected():
    readings = altered(flat_river(5), "do", slice(None), lambda mg_l: 9 + 6 * (mg_l - 9))
    rows = slice(AT + 4, AT + 8)

    (event,) = detect(altered(readings, "do", rows, lambda mg_l: mg_l - 2)).events()

    assert readings.column("do")[rows].min() <= event.causes[0].expected <= readings.column("do")[rows].max()


def test_turbidity_with_salt_is_no_storm_though_conductivity_dips_too():
    readings = altered(flat_river(5), "turbidity", slice(AT, AT + 20), lambda ntu: 10 * ntu)
    readings = altered(readings, "conductivity", slice(AT, AT + 20), lambda us_cm: us_cm * np.repeat([1.3, 0.9], 10))

    assert "storm" not in detect(readings).events()[0].summary


def test_a_storm_is_not_red_for_moving_two_channels():
    readings = altered(flat_river(5), "turbidity", slice(AT, AT + 20), lambda ntu: 20 * ntu)

    (event,) = detect(altered(readings, "conductivity", slice(AT, AT + 20), lambda us_cm: 0.6 * us_cm)).events()

    assert (event.level, "storm" in event.summary) == ("orange", True)


def test_a_dry_sonde_takes_over_no_event_that_the_level_check_has_confirmed():
    readings = altered(flat_river(5), "ph", slice(AT - 3, None), lambda ph: ph - 3)

    assert detect(altered(readings, "conductivity", slice(AT, None), 0)).events()[0].kind == "water"


def test_a_sonde_that_goes_back_into_the_water_raises_nothing():
    readings = altered(flat_river(6), "temperature", slice(AT, AT + 110), lambda celsius: celsius + 6)
    readings = altered(readings, "ph", slice(AT + 60, AT + 110), lambda ph: ph - 0.5)

    assert detect(altered(readings, "conductivity", slice(AT, AT + 110), 1.5)).events("water") == []


def test_gaps_are_news_again_after_four_weeks_without_one():
    memory = GapMemory()
    memory.note(0, 10 * HOUR_S)

    assert [memory.is_news(days * DAY_S, 10 * HOUR_S) for days in (20, 30)] == [False, True]


def test_a_probe_that_falls_silent_each_day_pages_once():
    rows = (2 * DAY + DAY * np.arange(3)[:, None] + np.arange(32)).ravel()

    assert [event.minor for event in detect(altered(flat_river(5), "do", rows, np.nan)).events()] == [False, True, True]


def test_a_silent_probe_that_comes_back_broken_is_news():
    readings = altered(flat_river(2), "do", slice(100, None), np.nan)

    (event,) = detect(altered(readings, "do", slice(110, None), -9999)).events()

    assert event.summary.startswith("DO read -9999")


def test_the_threshold_is_higher_for_a_fast_feed_and_for_a_cold_start():
    budget = Budget(starter().manifest.thresholds, 1, BudgetState())

    assert budget.orange(60) > budget.orange(900) == budget.orange(3600) < budget.orange(900, cold_start=1)


def test_a_score_that_has_long_been_high_raises_the_threshold_and_a_brief_one_does_not():
    budget = Budget(starter().manifest.thresholds, 1, BudgetState())

    brief, lasting, later = (
        [budget.wariness(each) for _ in range(steps)] for each, steps in ((9, 16), (1, DAY), (-5, DAY))
    )

    assert (max(brief), later[-1]) == (0, 0)
    assert lasting[-1] > 1


@pytest.mark.parametrize(
    ("name", "middle", "value", "nears"),
    [
        ("do", 9, 7, True),
        ("do", 9, 8, False),
        ("do", 9, 14, False),
        ("ph", 8, 9.2, True),
        ("conductivity", 400, 9, False),
    ],
)
def test_only_a_move_towards_a_harmful_level_needs_a_lower_score(name, middle, value, nears):
    check = learnt(name, middle, 1)
    check.judge(0, 0, value)

    assert check.nears_harm() == nears


def test_a_channel_that_has_only_eased_is_watched_for_a_tide():
    check = learnt("turbidity", 5, 1)
    check.judge(0, 0, 25)
    part = Excursion(5, 5, 150, usual_low=4, usual_high=7, size=145, quiet_steps=4, signal_s=0)
    phases = []
    for hours in (12, 14):
        part.advance(hours * HOUR_S, check, flagged=False, checked=True)
        phases.append(part.phase)

    assert phases == ["watching", "over"]


def test_one_step_counts_sooner_at_a_slow_station():
    budget = Budget(starter().manifest.thresholds, 1, BudgetState())

    assert budget.lone_excess(60) == budget.lone_excess(900) == 4 * budget.lone_excess(3600)


def test_an_impossible_value_scores_over_a_stuck_probe():
    stuck, broken = (detect(altered(flat_river(4), "ph", slice(-98, None), value)) for value in (7.8, -9999))

    assert broken.score[-90] > stuck.score[-1] + 1


def test_the_second_reading_after_maintenance_is_still_the_probe_settling():
    readings = altered(flat_river(5), "conductivity", slice(AT + 5, None), lambda us_cm: us_cm + 40)

    assert detect(replace(readings, maintenance=np.isin(np.arange(5 * DAY), range(AT, AT + 4)))).events() == []


def test_time_away_is_not_time_spent_flat():
    readings = altered(flat_river(6), "ph", slice(AT - 10, AT + DAY + 10), 7.8)

    (gap,) = detect(readings[np.r_[:AT, AT + DAY : 6 * DAY]]).events("sensor")

    assert gap.summary.startswith("No readings")


def test_a_slow_sensor_is_given_longer_before_it_is_stuck():
    readings = altered(flat_river(12, interval_s=4 * 3600), "ph", slice(-18, None), 7.8)

    assert detect(readings).events("sensor") == []


def test_coarse_sensors_that_all_rest_for_hours_are_not_frozen():
    readings = flat_river(5)

    assert detect(replace(readings, values=readings.values[::16].repeat(16, axis=0))).events("sensor") == []


def test_an_odd_daily_cycle_gives_no_expected_value_that_the_station_never_read():
    readings = flat_river(5)
    for day in (1, 2, 3):  # in the past days, turbidity fell by 20 just here
        readings = altered(readings, "turbidity", slice(AT - day * DAY - 60, AT - day * DAY), lambda ntu: ntu + 20)

    event = detect(altered(readings, "turbidity", slice(AT, AT + 4), 150)).events()[-1]

    assert 0 < event.causes[0].expected < 26


def test_a_level_that_was_held_for_hours_can_be_expected_though_the_past_weeks_never_had_it():
    readings = altered(flat_river(5), "turbidity", slice(AT + 4, None), lambda ntu: ntu + 20)
    readings = replace(readings, maintenance=np.arange(5 * DAY) == AT + 4)

    (event,) = detect(altered(readings, "turbidity", slice(AT + 60, AT + 65), 150)).events()

    assert event.causes[0].expected == pytest.approx(25, abs=1)


def test_a_slow_slide_is_measured_from_before_it_began():
    readings = altered(flat_river(5), "ph", slice(AT, None), lambda ph: ph - np.linspace(0, 0.6, DAY))

    assert detect(readings).events()[0].causes[0].expected > readings.column("ph")[AT] - 0.02


def test_a_held_value_of_an_analyser_is_one_reading():
    readings = altered(flat_river(5), "turbidity", slice(None), lambda ntu: ntu[::8].repeat(8))

    assert [event.minor for event in detect(altered(readings, "turbidity", slice(AT, AT + 8), 40)).events()] == [True]


def test_a_coarse_sensor_that_has_rested_for_days_before_is_not_stuck_again():
    readings = flat_river(18, interval_s=3600)
    steps = np.r_[np.arange(72) // 4 % 2, 1 + np.arange(15 * 24) // 120]

    assert len(detect(altered(readings, "conductivity", slice(None), 140 + 10 * steps)).events("sensor")) == 1
