"""Bundles and run folders of earlier releases give the scores and forecasts that they gave then."""

import numpy as np
import pytest

import aglnn_edge
from aglnn_edge.model.bundle import read_bundle
from support.programs import aglnn
from support.release import each_release, expected_of

pytestmark = each_release("field.aglnn")


def assert_scores_as(bundle, release, name):
    expected = expected_of(release)
    scores = aglnn_edge.score(aglnn_edge.read_file(release / "readings.csv"), model=bundle).scores

    np.testing.assert_allclose(scores["score"], np.array(expected["bundles"][name], float), atol=1e-4)
    forecasts = scores.filter(like="forecast_")
    if then := expected.get("forecasts", {}).get(name):
        assert forecasts.iloc[-1][list(then)].to_dict() == pytest.approx(then, rel=1e-3, abs=1e-3)
    else:
        assert forecasts.isna().to_numpy().all()


@pytest.mark.parametrize("name", ["field", "paper"])
def test_a_bundle_gives_the_same_scores(release, name):
    assert_scores_as(release / f"{name}.aglnn", release, name)


def test_a_bundle_keeps_its_id(release):
    installed = {path.stem for path in release.glob("state/models/*.aglnn")}

    assert {read_bundle(release / f"{name}.aglnn").id for name in ("field", "paper")} == installed


def test_a_run_folder_exports_to_the_same_model(release, tmp_path):
    pytest.importorskip("torch")

    aglnn("export", release / "run", "--out", tmp_path / "model.aglnn", "--variant", "full")

    assert_scores_as(tmp_path / "model.aglnn", release, "field")
