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
from aglnn_edge.detect.features.deviations import DEVIATIONS
from aglnn_edge.detect.features.sets import SCALED, SCORE_SPEC
from aglnn_edge.times import DAY_S

SAMPLE_ROWS = 3000
# Half-Space Trees split on one feature at random, so they do best with a few good ones.
TREE_FEATURES = DEVIATIONS.find("change over 1", "from median of 99")
RUNGS = 0.5 * 1.6 ** np.arange(
    10
)  # QARTOD gives flags, so it is ranked by how many of these thresholds a row passes


def outliers(
    setup: Setup, seed: int, estimator: Callable[[int], BaseEstimator]
) -> Iterator[Scored]:
    """A scikit-learn estimator on AG-LNN's deviations, fitted on rows that no one has labelled as faulty."""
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
        trees, score = (
            HalfSpaceTrees(limits=dict.fromkeys(range(rows.shape[1]), (-4, 4)), seed=seed),
            [],
        )
        for row in map(dict, map(enumerate, rows.tolist())):
            score.append(trees.score_one(row))
            trees.learn_one(row)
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
    """[row, contrast, channel] of the history and of the live part."""
    past, now = as_example(case.history, SCORE_SPEC), case.example
    tables = [example.inputs[..., SCALED].swapaxes(1, 2) for example in (past, now)]
    return realign(tables[0], past.channels, now.channels, 0.0), tables[1]


def _rungs_passed(case: Case, name: str, read: np.ndarray) -> np.ndarray:
    channel, past = describe(name), case.history.column(name)
    values, times = case.live.column(name)[read], case.live.times_s[read].astype("datetime64[s]")
    step = np.quantile(np.abs(np.diff(past[~np.isnan(past)])), 0.99) + channel.resolution
    interval_s = np.median(np.diff(case.live.times_s[read]))

    def raised(flags: np.ndarray) -> np.ndarray:
        return np.isin(flags, (qartod.QartodFlags.SUSPECT, qartod.QartodFlags.FAIL))

    rungs = np.zeros(len(values))
    for limit in step * RUNGS:
        fast = raised(qartod.rate_of_change_test(values, times, limit / interval_s))
        rungs += fast | np.roll(
            raised(qartod.spike_test(values, limit)), 1
        )  # a spike is known one reading later
    impossible = raised(qartod.gross_range_test(values, (channel.low, channel.high)))
    flat = raised(
        qartod.flat_line_test(values, times, int(DAY_S), int(DAY_S), channel.resolution / 2)
    )
    return np.maximum(rungs, np.maximum(len(RUNGS) * impossible, 2 * flat))
