"""Detectors that need no labels, each fitted on one station's history."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
from cases import Case, Setup, as_example
from ioos_qc import qartod
from measures import Scored
from river.anomaly import HalfSpaceTrees
from sklearn.base import BaseEstimator

from aglnn_edge.channels import describe
from aglnn_edge.detect.checks.steps import realign
from aglnn_edge.detect.features.columns import SCALED, SCORE_SPEC
from aglnn_edge.detect.features.deviations import DEVIATIONS
from aglnn_edge.times import DAY_S

SAMPLE_ROWS = 3000  # to fit on; a one-class SVM's cost grows with their square
# Half-Space Trees split on one feature at random, so they do best with a few good ones.
TREE_FEATURES = DEVIATIONS.find("change over 1", "from median of 99")
TREE_LIMITS = (-4, 4)  # of each feature, which the trees must be told beforehand
# QARTOD gives only flags, so a row's score is how many of these thresholds it passes. They are
# multiples of the history's 99th percentile of steps.
RUNGS = 0.5 * 1.6 ** np.arange(10)
FLAT_LINE_RUNGS = 2  # what a day without change counts for; an impossible value passes all


def outliers(
    setup: Setup, seed: int, estimator: Callable[[int], BaseEstimator]
) -> Iterator[Scored]:
    """A scikit-learn estimator on AG-LNN's deviations, fitted on rows not labelled faulty."""
    for case in setup.cases:
        past, now = _deviations(case)
        ordinary = past if case.history.labels is None else past[case.history.labels != 1]
        sample = np.random.default_rng(seed).permutation(ordinary)[:SAMPLE_ROWS]
        fitted = estimator(seed).fit(sample.reshape(len(sample), -1))
        yield Scored(case.name, -fitted.score_samples(now.reshape(len(now), -1)), case.live.labels)


def half_space_trees(setup: Setup, seed: int) -> Iterator[Scored]:
    """Score, then learn, row by row. The lead-in is all the history that it needs."""
    for case in setup.cases:
        rows = case.example.inputs[..., TREE_FEATURES].reshape(len(case.live), -1)
        trees = HalfSpaceTrees(limits=dict.fromkeys(range(rows.shape[1]), TREE_LIMITS), seed=seed)
        score = []
        for row in rows.tolist():
            features = dict(enumerate(row))
            score.append(trees.score_one(features))
            trees.learn_one(features)
        yield Scored(case.name, np.array(score), case.live.labels)


def ioos_qc(setup: Setup, seed: int) -> Iterator[Scored]:
    """Range, rate of change, spike and flat line, with thresholds from the history."""
    for case in setup.cases:
        score = np.zeros(len(case.live))
        for name in set(case.live.channels) & set(case.history.channels):
            read = ~np.isnan(case.live.column(name))
            if read.sum() > 2:
                score[read] = np.maximum(score[read], _rungs_passed(case, name, read))
        yield Scored(case.name, score, case.live.labels)


def _deviations(case: Case) -> tuple[np.ndarray, np.ndarray]:
    """The history's and the live part's, as [rows, deviations, the live part's channels]."""
    past, now = as_example(case.history, SCORE_SPEC), case.example
    past_table, now_table = (example.inputs[..., SCALED].swapaxes(1, 2) for example in (past, now))
    return realign(past_table, past.channels, now.channels, 0.0), now_table


def _rungs_passed(case: Case, name: str, read: np.ndarray) -> np.ndarray:
    """The score of one channel, in the live rows that `read` selects."""
    channel = describe(name)
    past = case.history.column(name)
    step = np.quantile(np.abs(np.diff(past[~np.isnan(past)])), 0.99) + channel.resolution
    values = case.live.column(name)[read]
    times = case.live.times_s[read].astype("datetime64[s]")
    interval_s = np.median(np.diff(case.live.times_s[read]))

    rungs = np.zeros(len(values))
    for limit in step * RUNGS:
        fast = _raised(qartod.rate_of_change_test(values, times, limit / interval_s))
        spike = _raised(qartod.spike_test(values, limit))
        rungs += fast | np.roll(spike, 1)  # a spike is known one reading later
    impossible = _raised(qartod.gross_range_test(values, (channel.low, channel.high)))
    day_s = int(DAY_S)
    flat = _raised(qartod.flat_line_test(values, times, day_s, day_s, channel.resolution / 2))
    return np.maximum.reduce([rungs, len(RUNGS) * impossible, FLAT_LINE_RUNGS * flat])


def _raised(flags: np.ndarray) -> np.ndarray:
    return np.isin(flags, (qartod.QartodFlags.SUSPECT, qartod.QartodFlags.FAIL))
