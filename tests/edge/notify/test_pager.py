"""What is news, who is paged when, and in what words, with no service."""

import pytest
from msgspec.structs import replace

from aglnn_edge.config import StationConfig, load_config
from aglnn_edge.config.sections import NotifyTarget
from aglnn_edge.messages import Cause, FixedLevel, Forecast
from aglnn_edge.notify.page import compose
from aglnn_edge.notify.pager import pages_a_week, replay
from aglnn_edge.notify.quieting import commonest
from aglnn_edge.store.outgoing import Notice
from aglnn_edge.times import HOUR_S, WEEK_S, seconds_of
from support.paging import START, acid, event, mud, oxygen, red

SOON = Forecast("do", 3.0, "2026-05-28T22:30:00Z")


def whys(*revisions):
    return [page.why for page in replay(revisions)]


def heat(value):
    return Cause("temperature", value, 15.0, "rise", "harmful", 25.0, START, value)


@pytest.mark.parametrize(
    ("before", "now", "news"),
    [
        ([oxygen(2.8)], [oxygen(1.3)], True),
        ([oxygen(2.8)], [oxygen(1.6)], False),
        ([oxygen(2.99)], [oxygen(2.9)], False),  # ten times as far past the level
        ([oxygen(0.2)], [oxygen(0.02)], False),
        ([acid(4.9)], [acid(3.8)], True),
        ([acid(4.9)], [acid(4.4)], False),
        ([replace(acid(4.9), channel="ph_inlet")], [replace(acid(3.8), channel="ph_inlet")], True),
        ([heat(25.5)], [heat(29)], True),
        ([mud(300)], [mud(600)], True),
        ([mud(300)], [replace(mud(500), expected=290)], False),
        ([oxygen(1.5)], [oxygen(1.5), acid(5)], True),
        ([oxygen(1.5), acid(5)], [acid(4.9), oxygen(1.5)], False),
        ([acid(5)], [replace(acid(11), direction="rise"), acid(5)], True),
        ([oxygen(1.5), mud(9, "change")], [oxygen(1.5), mud(30, "change")], False),
    ],
)
def test_what_counts_as_much_worse(before, now, news):
    assert whys(red(*before), red(*now, minute=15)) == ["new", *["worse"] * news]


def test_a_slow_slide_is_measured_from_the_last_news():
    slide = [red(oxygen(value / 10), minute=30 - value) for value in range(29, 0, -1)]

    assert [page.event.causes[0].value for page in replay(slide)] == [2.9, 1.4, 0.6]


@pytest.mark.parametrize(
    ("clear_h", "value", "news"), [(3, 2.2, False), (3, 1.0, True), (6, 2.6, True), (None, 2.6, True)]
)
def test_each_turn_to_red_pages_but_a_return_within_six_hours_that_is_not_much_worse(clear_h, value, news):
    again = red(oxygen(value), raised=2, returned_after_s=clear_h and clear_h * HOUR_S, minute=600)

    pages = whys(red(oxygen(2.6)), red(oxygen(2.6), eased=True, minute=200), again, replace(again, revision=10**6))

    assert pages == ["new", *["worse"] * news]


def test_an_old_extreme_does_not_hide_the_next_crash():
    first_night = [red(oxygen(0.5)), red(oxygen(0.5, now=3.6), eased=True, minute=200)]
    second_night = [
        red(oxygen(0.5, now=now), raised=2, returned_after_s=20 * HOUR_S, minute=1440 + 15 * step)
        for step, now in enumerate([2.8, 2.0, 1.3, 1.0])
    ]

    assert [page.event.causes[0].now for page in replay([*first_night, *second_night])] == [0.5, 2.8, 1.3]


def test_a_new_spell_pages_though_its_first_revision_is_already_a_return():
    assert whys(red(oxygen(2.6)), red(oxygen(2.6), raised=3, returned_after_s=HOUR_S, minute=900)) == ["new", "worse"]


def test_a_page_for_harm_in_a_second_channel_names_that_channel():
    _, page = replay([red(oxygen(1.5)), red(oxygen(1.5), acid(5), minute=15)])

    assert page.title == "RED at intake: pH is 5, and under 5.5 is harmful; it is much worse"


def test_a_nightly_warning_pages_once_and_its_forecast_once():
    nights = [
        event(causes=[oxygen(3.9 - night / 10, "warning")], minute=1440 * night + hour * 60, **fields)
        for night in range(5)
        for hour, fields in enumerate([{}, {"forecast": SOON}, {}, {"eased": True}])
    ]

    assert [page.title for page in replay(nights)] == [
        "ORANGE at intake: oxygen is 3.9 mg/L, under the warning level of 4",
        "ORANGE at intake: oxygen is likely to fall under 3 mg/L within 2 h",
    ]


@pytest.mark.parametrize(("first_warning_h", "pages"), [(1, ["new"]), (48, ["new", "worse"])])
def test_a_harmless_change_does_not_hide_a_warning_level_on_a_later_night(first_warning_h, pages):
    nights = [event(causes=[oxygen(3.8, "warning")], minute=60 * (first_warning_h + 24 * night)) for night in range(3)]

    assert whys(event(causes=[oxygen(6, "change")]), *nights) == pages


def test_an_event_that_ends_as_it_is_found_is_one_page_that_says_so():
    pages = replay([event(kind="sensor", phase=phase, channels=[]) for phase in ("new", "end")])

    assert [page.title[18:] for page in pages] == ["sensor problem, so the water was not being watched; it is over"]


def test_the_count_goes_by_after_and_repeat():
    targets = [NotifyTarget("duty", "", repeat=600), NotifyTarget("boss", "", after=1800)]
    brief = [red(oxygen(2), key="brief"), red(oxygen(2), key="brief", phase="end", minute=5)]
    long = [red(oxygen(2), minute=100), red(oxygen(1.9), minute=125), red(oxygen(1.9), phase="end", minute=165)]

    pages = replay([*brief, *long], targets)

    assert [((page.time_s - seconds_of(START)) / 60, page.why, page.targets, page.times) for page in pages] == [
        (0, "new", ["duty"], 1),
        (5, "end", ["duty"], 1),
        (100, "new", ["duty"], 1),
        (110, "reminder", ["duty"], 6),
        (130, "new", ["boss"], 1),
        (165, "end", ["duty", "boss"], 1),
    ]
    assert pages_a_week(pages, WEEK_S) == 3


@pytest.mark.parametrize(
    ("revision", "title"),
    [
        (red(oxygen(0.9, now=1.3)), "RED at intake: oxygen is 1.3 mg/L, and under 3 is harmful"),
        (red(oxygen(0.9, now=5)), "RED at intake: oxygen fell to 0.9 mg/L, and under 3 is harmful"),
        (red(mud(396)), "RED at intake: turbidity rose to 396 NTU, where 4 was expected"),
        (event(kind="sensor", channels=["ph"]), "ORANGE at intake: sensor problem with pH"),
        (red(Cause("do", 1.3, 8.7), raised=0), "RED at intake: the water has changed"),  # as 0.2.0 stored it
    ],
)
def test_the_title_says_what_is_wrong(revision, title):
    assert [page.title for page in replay([revision])] == [title]


def test_a_text_message_gives_the_value_now_and_its_trend_and_then_the_advice():
    notice = Notice(red(oxygen(1.3, trend=-0.4), summary="Long. " * 90), 0)

    message = compose(notice, {"do": "Start the aerators.", "ph": "Add lime."}, None)

    assert f"{message.title}\n{message.body()}"[:160].splitlines()[1:3] == [
        "intake: oxygen is now 1.3 mg/L, falling by 0.4 mg/L an hour.",
        "Start the aerators.",
    ]
    assert "lime" not in message.body()
    assert message.body(80).splitlines()[1:] == ["Start the aerators.", "...", "Event e1"]


def test_the_commonest_pages_come_with_a_line_that_the_config_takes_but_harm_with_none(tmp_path):
    name = 'the "old" weir'
    causes = [mud(40, "change")] * 3 + [oxygen(3.9, "warning"), oxygen(3.46, "warning"), oxygen(1.2)]
    revisions = [
        event("red" if cause.reason == "harmful" else "orange", key=str(day), station=name, causes=[cause])
        for day, cause in enumerate(causes)
    ]

    mud_habit, warning, harm = commonest(revisions, replay(revisions), [], StationConfig())

    (tmp_path / "site.toml").write_text(f"{mud_habit.table}\n{mud_habit.line}\n{warning.line}\n")
    config = load_config(tmp_path / "site.toml").station(name)
    assert (mud_habit.what, mud_habit.pages, config.ignore) == ("rises in turbidity", 3, {"turbidity": "rises"})
    assert (warning.pages, config.limits["do"].min) == (2, 3.4)
    assert (harm.what, harm.line) == ("oxygen under its harmful level", "")


@pytest.mark.parametrize(("lows", "line"), [([3.46, 2.97], "limits.do = { min = 3.4 }"), ([3.02, 2.97], "")])
def test_a_suggested_limit_stays_short_of_the_red_level(lows, line):
    """One reading can pass a red level without bringing it on. A limit out there would warn of nothing."""
    revisions = [event("orange", key=str(low), causes=[oxygen(low, "warning")]) for low in lows]

    (habit,) = commonest(revisions, replay(revisions), [FixedLevel("do", "fall", 3.0, "harmful")], StationConfig())

    assert habit.line == line


@pytest.mark.parametrize(
    ("cause", "setting", "line"),
    [
        (
            oxygen(3.46, "limit"),
            'limits.do = { min = 5, max = 15, critical_min = 2.5, for = "90m" }',
            'limits.do = { min = 3.4, max = 15, critical_min = 2.5, for = "90m" }',
        ),
        (mud(40, "change"), 'ignore.turbidity = "falls"', 'ignore.turbidity = "both"'),
    ],
)
def test_a_suggested_line_keeps_the_rest_of_the_setting_that_it_replaces(tmp_path, cause, setting, line):
    (tmp_path / "site.toml").write_text(f"[defaults]\n{setting}")
    revisions = [event("orange", causes=[cause])]

    (habit,) = commonest(revisions, replay(revisions), [], load_config(tmp_path / "site.toml").defaults)

    assert habit.line == line
