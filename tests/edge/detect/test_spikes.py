"""A probe that spikes all the time must neither page for each spike nor hide a spill."""

from dataclasses import replace

import numpy as np
import pytest

from aglnn_edge.config import StationConfig
from aglnn_edge.config.station import Bounds
from aglnn_edge.detect.checks.spikes import Spikes
from aglnn_edge.detect.detector import Detector
from support.detection import DAY, SONDE, altered, detect, gather, starter, station

AT = 12 * DAY


def spiky(readings, seed=0):
    """One reading in twenty of each channel is three standard deviations off."""
    hits = np.random.default_rng(seed).choice([0, -3, 3], readings.values.shape, p=[0.95, 0.025, 0.025])
    return replace(readings, values=np.abs(readings.values + hits * readings.values.std(axis=0)).round(3))


def taken_out(values, every):
    """Of these values, after a past that had a spike of 10 once in `every` readings."""
    spikes = Spikes()
    for row in range(1, 1000):
        spikes.habitual_part(10.0 if row % every == 0 else 0.1 * (row % 2), 0.1)
    spikes.habitual_part(0.0, 0.1)
    return [spikes.habitual_part(value, 0.1) for value in values]


@pytest.mark.parametrize(
    ("values", "every", "expected"),
    [
        ([10, 0, -12, 0], 20, [10, 0, -12, 0]),
        ([10, 0], 100, [0, 0]),
        ([10, 10, 10, 10], 20, [10, 10, 0, 0]),
        ([2, 2, 0], 20, [0, 0, 0]),
        ([50, 0], 20, [0, 0]),
    ],
    ids=["habitual", "rare", "a step shows in its third reading", "far smaller", "far larger"],
)
def test_only_a_brief_jump_like_the_probes_own_is_taken_out(values, every, expected):
    assert taken_out(values, every) == expected


@pytest.mark.parametrize("seed", range(4))
def test_a_spill_smaller_than_the_spikes_ranks_above_them(seed):
    readings = station(seed, channels=SONDE)
    size = readings.column("conductivity").std() * 2
    spilt = altered(spiky(readings, seed), "conductivity", slice(AT, AT + 12), lambda us_cm: us_cm + size)

    score = detect(spilt).score

    assert np.median(score[AT + 2 : AT + 12]) > np.quantile(score[6 * DAY : AT], 0.99)


def test_limits_still_see_every_spike():
    readings = altered(spiky(station(0, channels=SONDE)), "ph", AT, 9.2)

    assert detect(readings, limits={"ph": Bounds(max=9)}).events("limit", since=AT, until=AT + 1)


def test_a_restart_and_single_readings_give_the_same_scores():
    readings, detector = spiky(station(0, days=8, channels=SONDE)), Detector(starter())
    first = detector.push(readings[: 6 * DAY])
    detector = Detector.restore(starter(), readings.station, StationConfig(), detector.save(), first.records())
    later = [detector.push(readings[row : row + 1]) for row in range(6 * DAY, len(readings))]

    np.testing.assert_array_equal(gather([first, *later]).score, detect(readings).score)
