from __future__ import annotations

from typing import TYPE_CHECKING

import click

from aglnn_edge.cli.options import json_option
from aglnn_edge.cli.output import echo_json, echo_table
from aglnn_edge.cli.scoring import Job, scoring_options
from aglnn_edge.errors import InputError

if TYPE_CHECKING:
    from aglnn_edge.detect.detector import Detector
    from aglnn_edge.readings import Readings

MEANINGS = {
    "rows": "steps with a label, past the warm-up",
    "events": "runs of steps labelled 1",
    "caught": "share of events whose score stands out, at one false alarm in 672 steps",
    "pr_auc": "average precision of the score",
    "roc_auc": "area under the ROC curve",
    "alarm_caught": "share of events with the alarm on in their first 24 steps",
    "false_per_week": "alarms raised in quiet time",
    "false_time": "share of quiet time spent in alarm",
    "pages_per_week": "pages for new or worse events of any kind, over the whole file",
    "precision": "share of alarm steps that are labelled 1",
    "recall": "share of steps labelled 1 with the alarm on",
    "f1": "harmonic mean of those two",
}


@click.command()
@scoring_options
@json_option
def evaluate(job: Job, as_json: bool) -> None:
    """Score FILE, and measure the result against its `label` column (1, 0, or empty if unknown)."""
    stations = job.read()
    labelled = list(filter(_has_labels, stations))
    if not labelled:
        raise InputError(
            "there is nothing to measure against: "
            "add a `label` column, with 1 for anomalies and 0 for the rest"
        )
    found = {
        readings.station: _measure(readings, detector)
        for readings, detector in job.detectors(labelled)
    }
    if as_json:
        echo_json(found if len(stations) > 1 else found[labelled[0].station])
        return
    rows = [
        [name, *(_shown(each[name]) for each in found.values()), meaning]
        for name, meaning in MEANINGS.items()
    ]
    echo_table(["measure", *(found if len(stations) > 1 else ["value"]), "meaning"], rows)


def _has_labels(readings: Readings) -> bool:
    return readings.labels is not None and bool((readings.labels >= 0).any())


def _measure(readings: Readings, detector: Detector) -> dict[str, float | None]:
    import numpy as np

    from aglnn_edge.evaluation import measures
    from aglnn_edge.notify.pager import pages_a_week, replay

    pieces = []
    revisions = []
    for results in detector.stream(readings):
        pieces.append((results.times_s, results.score, results.alarm))
        revisions += results.events
    times_s, score, alarm = map(np.concatenate, zip(*pieces))
    labels = readings.labels_of_steps(times_s)
    known = ~np.isnan(score) & ~np.isnan(labels)
    if not known.any():
        raise InputError(
            f"{readings.station!r} has no labelled reading after the warm-up, which takes 96"
        )
    interval_s = float(np.median(np.diff(times_s)))
    found = measures.measure(score[known], alarm[known], labels[known] > 0, interval_s)
    return {**found, "pages_per_week": pages_a_week(replay(revisions), len(times_s) * interval_s)}


def _shown(value: float | None) -> object:
    return f"{value:.3f}" if isinstance(value, float) else value
