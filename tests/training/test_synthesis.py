import functools

import numpy as np
import pytest

from aglnn_training.data.augment import augment
from aglnn_training.data.inject import Injector, inject_anomalies
from aglnn_training.data.synthesis import Augmentation, Injection, Weights
from aglnn_training.data.weak_labels import label
from aglnn_training.recipes import FIELD
from support.detection import station

ROW = 1000
SONDE = ("temperature", "conductivity", "ph", "do", "turbidity")
HARMLESS = ("outage", "dead_channel", "service_visit", "calibration", "known_pattern")
PATTERN = np.outer([1, 0.5], [0, 50, 0, 0, 30])
NO_SHARES = {name: 0.0 for name in Augmentation.__struct_fields__ if name.endswith("_share")}


@functools.cache
def quiet():
    return label(station(0, 30, channels=SONDE), FIELD)


def injected(kind, seed):
    injector = Injector(quiet(), Injection(), np.random.default_rng(seed), [PATTERN])
    getattr(injector, kind)(ROW)
    return injector.altered.finish()


def augmented(**changes):
    settings = Augmentation(**{**NO_SHARES, "strides": (1,), "stride_shares": (1.0,), **changes})
    return augment(quiet(), len(quiet()), settings, np.random.default_rng(0)).readings


@pytest.mark.parametrize("kind", sorted(set(Weights.__struct_fields__) - set(HARMLESS)))
def test_an_anomaly_is_labelled_only_in_the_rows_and_channels_that_it_changed(kind):
    made, clean = [injected(kind, seed) for seed in range(5)], quiet().readings

    assert any(series.target.any() for series in made)
    for series in made:
        changed = series.readings.values != clean.values[np.isin(clean.times_s, series.readings.times_s)]
        assert not changed[:ROW].any()
        assert changed.any(axis=0)[series.attribution.any(axis=0)].all()
        assert ((series.target > 0) == series.attribution.any(axis=1)).all()
        assert not series.ordinary[series.target > 0].any()


@pytest.mark.parametrize("kind", HARMLESS)
def test_a_harmless_break_changes_the_feed_and_is_no_event(kind):
    series = injected(kind, 1)

    assert not series.target.any()
    assert series.readings.maintenance.any() or not np.array_equal(series.readings.values, quiet().readings.values)


def test_a_cycling_excursion_comes_and_goes_with_the_day():
    settings = Injection(
        excursion_step_share=1,
        excursion_break_share=0,
        excursion_rows=(400, 400),
        excursion_cycling_share=1,
        excursion_cycle_hours=(24,),
        excursion_cycle_depth=(1, 1),
    )
    injector = Injector(quiet(), settings, np.random.default_rng(0))
    injector.excursion(ROW)

    returns = np.flatnonzero(np.diff(injector.altered.finish().target[ROW : ROW + 400] > 0, prepend=True))[1::2]
    assert np.diff(returns) == pytest.approx([96] * 3, abs=2)


def test_a_larger_and_a_longer_event_must_rank_higher():
    def severity(swings):
        injector = Injector(quiet(), Injection(long_spill_size=(swings, swings)), np.random.default_rng(0))
        injector.long_spill(ROW)
        return injector.altered.finish().severity[ROW : ROW + 28]

    assert severity(4)[24] + 1 < severity(40)[24]
    assert severity(40)[0] < severity(40)[12] < severity(40)[24]


def test_the_recovery_from_an_excursion_is_taught_as_ordinary_water():
    steady = Injection(excursion_rows=(200, 200), excursion_step_share=1, excursion_cycling_share=0)
    injector = Injector(quiet(), steady, np.random.default_rng(0))
    injector.excursion(ROW)
    after = slice(np.flatnonzero((injector.altered.values != quiet().readings.values).any(axis=1))[-1] + 1, None)

    assert injector.altered.series.target[ROW + 190] > 0
    assert not injector.altered.series.target[after].any()
    assert injector.altered.series.weight[after].all()


def test_injection_follows_its_settings_keeps_the_resolution_and_leaves_its_source_alone():
    source, only_spikes = quiet(), Weights(**{**dict.fromkeys(Weights.__struct_fields__, 0), "spike": 1})
    series = inject_anomalies(source, Injection(weights=only_spikes, spike_rows=(1,)), np.random.default_rng(0))
    hundredths = 100 * series.readings.column("ph")

    assert series.target.sum() > 5
    assert not (series.target[1:] * series.target[:-1]).any()
    np.testing.assert_allclose(hundredths, hundredths.round())
    np.testing.assert_array_equal(source.readings.values, station(0, 30, channels=SONDE).values)


def test_augmentation_with_every_share_at_zero_changes_nothing():
    assert augmented().channels == SONDE
    np.testing.assert_array_equal(augmented().values, quiet().readings.values)


def test_each_augmentation_does_what_its_setting_says():
    coarse = augmented(coarse_share=1, coarse_channel_share=1, coarse_size=(8, 8))
    tp = augmented(analyser_share=1, analyser_hours=(4,)).column("tp")

    assert set(np.diff(augmented(strides=(4,)).times_s)) == {3600}
    assert set(np.diff(augmented(faster_share=1, faster_by=(15,)).times_s)) == {60}
    assert np.isnan(augmented(patchy_share=1, patchy_missing=(0.2, 0.2)).values).mean() == pytest.approx(0.2, abs=0.02)
    assert len(set(coarse.column("do"))) < len(set(augmented().column("do"))) / 8
    assert set(np.diff(np.flatnonzero(np.isfinite(tp)))) == {16}
    spiky = augmented(impulse_share=1, impulse_channel_share=1, impulse_rate=(0.05, 0.05))
    assert (spiky.values != augmented().values).mean() == pytest.approx(0.05, abs=0.01)
    assert set(augmented(subset_share=1).channels) < set(SONDE)
