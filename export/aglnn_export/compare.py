"""Compares two models on the end of a history, which the new one was not trained on."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect import Detector, Results
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.detect.forecast import MEDIAN_COLUMNS
from aglnn_edge.evaluation.comparison import Mark, compare_pages
from aglnn_edge.evaluation.measures import forecast_error, ranking, values_after
from aglnn_edge.messages import Event
from aglnn_edge.model import Model
from aglnn_edge.model.bundle import Bundle
from aglnn_edge.model.onnx_runtime import CpuBackend
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import add_events
from aglnn_edge.times import HOUR_S, WEEK_S
from aglnn_edge.wording.text import escaped
from aglnn_training.data.datasets import SPLIT, VALIDATION_ROWS, VALIDATION_SEED, split
from aglnn_training.data.patterns import marked_rows

ROWS_BETWEEN_EVENTS = 150  # on average, for the synthetic ones
MAX_ROUNDS = 8  # a short history is scored this often, each time with other events
MAX_REPLAYED_ROWS = 50_000  # for counting pages; over a year at 15 minutes
LEAST_GAIN = 0.005  # of PR-AUC; less is chance
LARGEST_LOSS = 0.02  # of PR-AUC, that a better forecast makes up for; two seeds differ by as much
LEAST_FORECAST_GAIN = 0.01  # of the error


class Skill(NamedTuple):
    """How well a model does on a station's held-back rows."""

    pr_auc: float
    error: float | None  # of the 3-hour forecast, over that of "no change"; None if it makes none

    def forecast_gain(self, other: Skill) -> float:
        """The share of the other's error that this saves. No forecast counts as "no change"."""
        return 1 - (self.error or 1.0) / (other.error or 1.0)

    def ranks_better(self, other: Skill) -> bool:
        return self.pr_auc >= other.pr_auc + LEAST_GAIN

    def beats(self, other: Skill) -> bool:
        """Whether it is better at one of the two jobs, and no worse at the other."""
        gain = self.forecast_gain(other)
        if self.ranks_better(other):
            return gain > -LEAST_FORECAST_GAIN
        return gain >= LEAST_FORECAST_GAIN and self.pr_auc > other.pr_auc - LARGEST_LOSS


def report(
    old: Bundle, new: Bundle, old_name: str, steps: Readings, config: StationConfig
) -> list[str]:
    """Which model to use at this station, and what would change for the person on call."""
    recent = steps[-MAX_REPLAYED_ROWS:]
    marks = [
        Mark(recent.times_s[rows.start], recent.times_s[rows.stop - 1], bool(label))
        for label in (0, 1)
        for rows in marked_rows(recent, label)
    ]
    _, validation, _ = split(steps)
    since_s = max(validation.readings.times_s[validation.lead], recent.times_s[0])
    old_events, new_events = _events(old, recent, config), _events(new, recent, config)
    pages = compare_pages(old_events, new_events, marks, since_s, recent.times_s[-1])

    before, after = held_back_skills([old, new], steps, config)
    advice = _advice(before, after, old_name, marks)
    ranks = "better than" if after.ranks_better(before) else "NO BETTER than"
    return [
        f"{escaped(steps.station)}: {advice}. {_forecast_news(before, after, old_name)}",
        f"  Against {old_name}: {pages}.",
        f"  On held-back rows with spills added, the new model ranks {ranks} {old_name}:"
        f" PR-AUC {after.pr_auc:.3f} against {before.pr_auc:.3f}.",
    ]


def held_back_skills(
    bundles: Sequence[Bundle], steps: Readings, config: StationConfig
) -> list[Skill]:
    """Each bundle's skill, on the rows after the training part."""
    _, validation, test = split(steps)
    # Ranking is judged on the test part. Real events are too rare, so synthetic ones join them.
    rounds = _with_events(test.readings[: test.lead + VALIDATION_ROWS])
    test_start_s = test.readings.times_s[test.lead]
    # The forecast is judged on both parts, with nothing added.
    first = round(SPLIT[0] * len(steps))
    as_recorded = steps[first - validation.lead : first + VALIDATION_ROWS]
    return [
        Skill(
            _pr_auc(bundle, rounds, test_start_s, config),
            _forecast_error(bundle, as_recorded, validation.lead, config),
        )
        for bundle in bundles
    ]


def _advice(before: Skill, after: Skill, old_name: str, marks: Sequence[Mark]) -> str:
    if after.beats(before):
        return "Use the new model"
    if any(not mark.real for mark in marks):
        return f"Keep {old_name}, unless more of the marked false events are gone"
    return f"Keep {old_name}"


def _forecast_news(before: Skill, after: Skill, old_name: str) -> str:
    if after.error is None:
        return (
            "The new model makes no forecast here, so it cannot warn before the water is harmful."
        )
    if before.error is None:
        return f"The new model forecasts the next hours, which {old_name} does not."
    gain = after.forecast_gain(before)
    if abs(gain) < LEAST_FORECAST_GAIN:
        how = "about as well as"
    elif gain > 0:
        how = f"{gain:.0%} better than"
    else:
        how = f"{-gain:.0%} worse than"
    return f"On readings that it never saw, the new model forecasts 3 hours ahead {how} {old_name}."


def _with_events(readings: Readings) -> list[Readings]:
    """Copies with different synthetic events, enough to make about `VALIDATION_ROWS` rows."""
    rows_a_week = WEEK_S / float(np.median(np.diff(readings.times_s)))
    per_week = rows_a_week / ROWS_BETWEEN_EVENTS
    count = min(MAX_ROUNDS, math.ceil(VALIDATION_ROWS / len(readings)))
    return [add_events(readings, VALIDATION_SEED + number, per_week) for number in range(count)]


def _detect(bundle: Bundle, readings: Readings, config: StationConfig) -> Iterator[Results]:
    model = Model(bundle.id, bundle.manifest, CpuBackend(bundle))
    return Detector(model, config=config).stream(readings)


def _events(bundle: Bundle, readings: Readings, config: StationConfig) -> list[Event]:
    return [event for results in _detect(bundle, readings, config) for event in results.events]


def _forecast_error(
    bundle: Bundle, readings: Readings, lead: int, config: StationConfig
) -> float | None:
    """The error of the 3-hour forecast after the first `lead` rows. None if there is none."""
    pieces = list(_detect(bundle, readings, config))
    median = (..., *MEDIAN_COLUMNS["forecast_3h"])
    forecast = np.concatenate([piece.forecast[median] for piece in pieces])
    if np.isnan(forecast).all():
        return None
    times_s = np.concatenate([piece.times_s for piece in pieces])
    values = np.concatenate([piece.values for piece in pieces])
    values[np.concatenate([piece.flags for piece in pieces]) >= FAIL] = np.nan
    truth = values_after(times_s, values, 3 * HOUR_S)
    return forecast_error(values[lead:], forecast[lead:], truth[lead:])


def _pr_auc(bundle: Bundle, rounds: list[Readings], since_s: float, config: StationConfig) -> float:
    scores, labels = [], []
    for readings in rounds:
        pieces = list(_detect(bundle, readings, config))
        times_s = np.concatenate([piece.times_s for piece in pieces])
        score = np.concatenate([piece.score for piece in pieces])
        counted = (times_s >= since_s) & ~np.isnan(score)
        scores.append(score[counted])
        labels.append(readings.labels_of_steps(times_s)[counted] > 0)
    return ranking(np.concatenate(scores), np.concatenate(labels))["pr_auc"] or 0.0
