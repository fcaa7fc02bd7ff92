"""Old model against new, on the same rows: the end of the history, which the new one was not trained on."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aglnn_edge.config import StationConfig
from aglnn_edge.detect import Detector
from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.detect.forecast import MEDIAN_COLUMNS
from aglnn_edge.evaluation.comparison import Mark, compare_pages
from aglnn_edge.evaluation.measures import forecast_error, ranking, values_after
from aglnn_edge.model import Model
from aglnn_edge.model.bundle import Bundle
from aglnn_edge.model.onnx_runtime import CpuBackend
from aglnn_edge.readings import Readings
from aglnn_edge.simulate import add_events
from aglnn_edge.times import HOUR_S, WEEK_S
from aglnn_edge.wording.text import escaped
from aglnn_training.data.datasets import SPLIT, VALIDATION_ROWS, VALIDATION_SEED, split
from aglnn_training.data.patterns import marked_rows

ROWS_BETWEEN_EVENTS = 150
MAX_ROUNDS = 8
MAX_REPLAYED_ROWS = 50_000
LEAST_GAIN = 0.005  # of PR-AUC; less is chance
LARGEST_LOSS = 0.02  # of PR-AUC, that a better forecast makes up for; two seeds differ by as much
LEAST_FORECAST_GAIN = 0.01  # of the error


class Skill(NamedTuple):
    """How well a model does on a station's held-back rows."""

    pr_auc: float
    error: float | None  # of the 3-hour forecast, over that of "no change"; None if it makes none

    def forecast_gain(self, other: Skill) -> float:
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
    recent, held_back = steps[-MAX_REPLAYED_ROWS:], split(steps)[1]
    marks = [
        Mark(recent.times_s[rows.start], recent.times_s[rows.stop - 1], bool(label))
        for label in (0, 1)
        for rows in marked_rows(recent, label)
    ]
    old_events, new_events = (
        [event for results in _detector(bundle, config).stream(recent) for event in results.events]
        for bundle in (old, new)
    )
    since_s = max(held_back.readings.times_s[held_back.lead], recent.times_s[0])
    pages = compare_pages(old_events, new_events, marks, since_s, recent.times_s[-1])
    before, after = held_back_skills([old, new], steps, config)
    advice = "Use the new model" if after.beats(before) else f"Keep {old_name}"
    if not after.beats(before) and not all(mark.real for mark in marks):
        advice += ", unless more of the marked false events are gone"
    ranks = "better than" if after.ranks_better(before) else "NO BETTER than"
    return [
        f"{escaped(steps.station)}: {advice}. {_forecast_news(before, after, old_name)}",
        f"  Against {old_name}: {pages}.",
        f"  On held-back rows with spills added, the new model ranks {ranks} {old_name}:"
        f" PR-AUC {after.pr_auc:.3f} against {before.pr_auc:.3f}.",
    ]


def _forecast_news(before: Skill, after: Skill, old_name: str) -> str:
    if after.error is None:
        return (
            "The new model makes no forecast here, so it cannot warn before the water is harmful."
        )
    if before.error is None:
        return f"The new model forecasts the next hours, which {old_name} does not."
    gain = after.forecast_gain(before)
    how = (
        "about as well as"
        if abs(gain) < LEAST_FORECAST_GAIN
        else f"{abs(gain):.0%} {'better' if gain > 0 else 'worse'} than"
    )
    return f"On readings that it never saw, the new model forecasts 3 hours ahead {how} {old_name}."


def held_back_skills(
    bundles: Sequence[Bundle], steps: Readings, config: StationConfig
) -> list[Skill]:
    """Each bundle's skill. Real events are too rare to rank by, so synthetic ones join them, anew in each round."""
    _, validation, test = split(steps)
    readings = test.readings[: test.lead + VALIDATION_ROWS]
    per_week = WEEK_S / float(np.median(np.diff(readings.times_s))) / ROWS_BETWEEN_EVENTS
    count = min(MAX_ROUNDS, math.ceil(VALIDATION_ROWS / len(readings)))
    rounds = [add_events(readings, VALIDATION_SEED + number, per_week) for number in range(count)]
    start = (
        round(SPLIT[0] * len(steps)) - validation.lead
    )  # the forecast is judged on both parts, with nothing added
    as_recorded = steps[start : start + validation.lead + VALIDATION_ROWS]
    return [
        Skill(
            _pr_auc(bundle, rounds, readings.times_s[test.lead], config),
            _error(bundle, as_recorded, validation.lead, config),
        )
        for bundle in bundles
    ]


def _detector(bundle: Bundle, config: StationConfig) -> Detector:
    return Detector(Model(bundle.id, bundle.manifest, CpuBackend(bundle)), config=config)


def _error(bundle: Bundle, readings: Readings, lead: int, config: StationConfig) -> float | None:
    pieces = list(_detector(bundle, config).stream(readings))
    times_s = np.concatenate([piece.times_s for piece in pieces])
    values = np.concatenate(
        [np.where(piece.flags < FAIL, piece.values, np.nan) for piece in pieces]
    )
    said = np.concatenate(
        [piece.forecast[(..., *MEDIAN_COLUMNS["forecast_3h"])] for piece in pieces]
    )
    if np.isnan(said).all():
        return None
    return forecast_error(
        values[lead:], said[lead:], values_after(times_s, values, 3 * HOUR_S)[lead:]
    )


def _pr_auc(bundle: Bundle, rounds: list[Readings], since_s: float, config: StationConfig) -> float:
    scores, labels = [], []
    for readings in rounds:
        pieces = [
            (piece.times_s, piece.score) for piece in _detector(bundle, config).stream(readings)
        ]
        times_s, score = map(np.concatenate, zip(*pieces, strict=True))
        counted = (times_s >= since_s) & ~np.isnan(score)
        scores.append(score[counted])
        labels.append(readings.labels_of_steps(times_s)[counted] > 0)
    return ranking(np.concatenate(scores), np.concatenate(labels))["pr_auc"] or 0.0
