"""How well the hours ahead were forecast, and how well low oxygen was warned of."""

from __future__ import annotations

import numpy as np
import pandas as pd

from aglnn_edge.detect.checks.sensor import FAIL
from aglnn_edge.detect.results import Results
from aglnn_edge.evaluation.measures import forecast_error, values_after
from aglnn_edge.messages import Event
from aglnn_edge.model.backend import OUTLOOK_HOURS
from aglnn_edge.times import HOUR_S

HARMFUL_DO = 3.0
LEAST_NOTICE_S, MOST_NOTICE_S = HOUR_S, 6 * HOUR_S
SPELL_READINGS = 3  # fewer low readings in a row are no spell


def foresight(results: Results) -> dict[str, float | None]:
    """A station's measures of the forecast, and its counts of warnings if it has DO."""
    values = np.where(results.flags < FAIL, results.values, np.nan)
    # Turbidity's errors are all in spikes that nothing foretells.
    smooth = [name != "turbidity" for name in results.channels]
    found = {}
    if np.isfinite(results.forecast[:, smooth]).any():
        found |= _forecast_measures(results.times_s, values[:, smooth], results.forecast[:, smooth])
    if "do" in results.channels:
        found |= _warning_counts(
            results.times_s, values[:, results.channels.index("do")], results.events
        )
    return found


def _forecast_measures(
    times_s: np.ndarray, values: np.ndarray, ranges: np.ndarray
) -> dict[str, float | None]:
    found = {}
    for index, hours in enumerate(OUTLOOK_HOURS):
        low, median, high = np.moveaxis(ranges[:, :, index], -1, 0)
        truth = values_after(times_s, values, hours * HOUR_S)
        found[f"{hours}-hour error"] = forecast_error(values, median, truth)
        held = (low <= truth) & (truth <= high)
        found[f"{hours}-hour range holds"] = held[np.isfinite(truth + median)].mean()
    return found


def _warning_counts(times_s: np.ndarray, do: np.ndarray, revisions: list[Event]) -> dict[str, int]:
    """Count spells of low oxygen and those warned of, and warnings and those idle or on time."""
    measured = np.isfinite(do)
    times_s = times_s[measured]
    low = do[measured] < HARMFUL_DO
    low_s = times_s[low]
    onsets_s = _onsets(times_s, low)
    was_low = low_s.searchsorted(times_s, "right") > low_s.searchsorted(times_s - HOUR_S, "right")
    given_s, due_s = _warnings(times_s[~was_low], revisions).T
    came_s = np.append(low_s, np.inf)[low_s.searchsorted(given_s)]
    came_true = came_s <= given_s + MOST_NOTICE_S
    not_too_late = given_s.searchsorted(onsets_s - LEAST_NOTICE_S, "right")
    too_early = given_s.searchsorted(onsets_s - MOST_NOTICE_S)
    in_time = not_too_late > too_early
    return {
        "spells": len(onsets_s),
        "warned": in_time.sum(),
        "warnings": len(given_s),
        "idle": (~came_true).sum(),
        "true": came_true.sum(),
        "timed": (np.abs(came_s - due_s)[came_true] <= HOUR_S).sum(),
    }


def _onsets(times_s: np.ndarray, low: np.ndarray) -> np.ndarray:
    """The first reading of each spell that follows six clear hours, with three measured."""
    if not low.any():
        return np.empty(0)
    lasting = np.convolve(low, np.ones(SPELL_READINGS))[: len(low)] == SPELL_READINGS
    starts = np.flatnonzero(np.diff(times_s[low], prepend=-np.inf) > MOST_NOTICE_S)
    onsets_s = times_s[low][starts]
    watched_from_s = times_s[times_s.searchsorted(onsets_s - MOST_NOTICE_S)]
    watched = watched_from_s <= onsets_s - MOST_NOTICE_S / 2
    return onsets_s[watched & np.logical_or.reduceat(lasting[low], starts)]


def _warnings(times_s: np.ndarray, revisions: list[Event]) -> np.ndarray:
    """Each warning's own time and the time that it gave. After six hours, it counts anew."""
    standing: dict[str, float] = {}
    changes = {-np.inf: np.nan}
    for event in revisions:
        standing.pop(event.id, None)
        if event.forecast and event.forecast.channel == "do" and event.phase != "end":
            standing[event.id] = pd.Timestamp(event.forecast.at).timestamp()
        changes[pd.Timestamp(event.timestamp).timestamp()] = min(standing.values(), default=np.nan)
    given: list[tuple[float, float]] = []
    for time_s, due_s in pd.Series(changes).reindex(times_s, method="ffill").dropna().items():
        if not given or time_s >= given[-1][0] + MOST_NOTICE_S:
            given.append((time_s, due_s))
    return np.reshape(given, (-1, 2))
