"""How well scores and alarms match labels, and how well forecasts match what followed.

Rows count one by one, with no point adjustment.
"""

from __future__ import annotations

import numpy as np

from aglnn_edge.detect.watchers.threshold import READINGS_PER_ALARM
from aglnn_edge.times import MINUTE_S, WEEK_S

BLOCK_ROWS = 24  # the time to catch an event in; high scores within one block are one false alarm
LATE_ROWS = 2  # a short event still counts as caught this long after its last row
MERGE_ROWS = 8  # labels closer than this are one event
NEAR_S = 10 * MINUTE_S  # a reading this near to the time of a forecast is its truth


def ranking(score: np.ndarray, label: np.ndarray) -> dict[str, float | None]:
    """Average precision and the area under the ROC curve; None unless both classes are there."""
    if label.all() or not label.any():
        return {"pr_auc": None, "roc_auc": None}
    order = np.argsort(-score, kind="stable")
    cuts = np.flatnonzero(np.diff(score[order], append=-np.inf))  # tied scores share one threshold
    hits = np.cumsum(label[order])[cuts]
    flagged = cuts + 1
    positives = hits[-1]
    recall = hits / positives
    false_share = (flagged - hits) / (len(label) - positives)
    recall_gain = np.diff(recall, prepend=0)
    return {
        "pr_auc": float(recall_gain @ (hits / flagged)),
        "roc_auc": float(np.diff(false_share, prepend=0) @ (recall - recall_gain / 2)),
    }


def find_events(label: np.ndarray) -> list[tuple[int, int]]:
    """The first and last row of each labelled event."""
    rows = np.flatnonzero(label)
    runs = np.split(rows, np.flatnonzero(np.diff(rows) > MERGE_ROWS) + 1)
    return [(int(run[0]), int(run[-1])) for run in runs if len(run)]


def quiet_rows(label: np.ndarray) -> np.ndarray:
    """A mask of the rows where an alarm is false: all but the events and the block after each."""
    quiet = np.ones(len(label), bool)
    for first, last in find_events(label):
        quiet[first : last + 1 + BLOCK_ROWS] = False
    return quiet


def threshold_for(
    score: np.ndarray, quiet: np.ndarray, rows_per_alarm: int = READINGS_PER_ALARM
) -> float:
    """The score that one block of quiet rows passes in every `rows_per_alarm`."""
    blocks = np.flatnonzero(quiet) // BLOCK_ROWS
    peaks = np.maximum.reduceat(score[quiet], np.flatnonzero(np.diff(blocks, prepend=-1)))
    highest_first = np.sort(peaks)[::-1]
    allowed_alarms = len(blocks) // rows_per_alarm
    return float(highest_first[min(allowed_alarms, len(peaks) - 1)])


def measure(
    score: np.ndarray, alarm: np.ndarray, label: np.ndarray, interval_s: float
) -> dict[str, float | None]:
    """Every measure that the docs define. One that these labels cannot give is None."""
    events = find_events(label)
    quiet = quiet_rows(label)
    onsets = [slice(first, min(last + 1 + LATE_ROWS, first + BLOCK_ROWS)) for first, last in events]
    caught = None
    if quiet.any():
        threshold = threshold_for(score, quiet)
        caught = _share(sum(score[rows].max() > threshold for rows in onsets), len(events))
    raised = np.diff(alarm.astype(int), prepend=0) > 0
    hits = (alarm & label).sum()
    return {
        "rows": len(label),
        "events": len(events),
        "caught": caught,
        **ranking(score, label),
        "alarm_caught": _share(sum(bool(alarm[rows].any()) for rows in onsets), len(events)),
        "false_per_week": _share(raised[quiet].sum(), quiet.sum() * interval_s / WEEK_S),
        "false_time": _share(alarm[quiet].sum(), quiet.sum()),
        "precision": _share(hits, alarm.sum()),
        "recall": _share(hits, label.sum()),
        "f1": _share(2 * hits, alarm.sum() + label.sum()) if label.any() else None,
    }


def values_after(times_s: np.ndarray, values: np.ndarray, ahead_s: float) -> np.ndarray:
    """For each row of `values` [row, channel], the row that came `ahead_s` later, or else NaN.

    That is the first row at or after the time, or failing that an earlier one, within `NEAR_S`.
    """
    due_s = times_s + ahead_s
    last_row = len(times_s) - 1
    on_or_after = times_s.searchsorted(due_s).clip(max=last_row)
    early = times_s.searchsorted(due_s - NEAR_S).clip(max=last_row)
    rows = np.where(times_s[on_or_after] <= due_s + NEAR_S, on_or_after, early)
    is_near = np.abs(times_s[rows] - times_s - ahead_s) <= NEAR_S
    return np.where(is_near[:, None], values[rows], np.nan)


def forecast_error(now: np.ndarray, said: np.ndarray, truth: np.ndarray) -> float | None:
    """The forecast's mean error over that of "no change", as a geometric mean over the channels.

    Arrays are [row, channel]. Where nothing was said, the forecast is taken as "no change".
    Returns None if no channel ever changed.
    """
    changes = np.abs(truth - now)
    errors = np.where(np.isnan(said + changes), changes, np.abs(truth - said))
    total_change = np.nansum(changes, axis=0)
    moved = total_change > 0
    ratios = np.nansum(errors, axis=0)[moved] / total_change[moved]
    return float(np.exp(np.log(ratios).mean())) if moved.any() else None


def _share(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
