import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch

from aglnn_edge.detect.features.columns import SCORE_SPEC

HARNESS = Path(__file__).parents[2] / "benchmarks/experiments"


def experiments(*words):
    return subprocess.run([sys.executable, HARNESS, *words], capture_output=True, encoding="utf-8", timeout=600)


def test_the_tiny_set_runs_every_variant_and_resumes_with_what_is_missing(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(HARNESS)
    from variants import VARIANTS

    first = experiments("--out", tmp_path, "--jobs", "1")
    assert first.returncode == 0, first.stderr
    results = pd.read_csv(tmp_path / "results.csv")
    assert set(results["variant"]) == set(VARIANTS)
    assert results.query("variant == 'Drift'")["roc_auc"].min() > 0.8
    assert (tmp_path / "experiments.png").stat().st_size

    results.query("variant != 'TCN'").to_csv(tmp_path / "results.csv", index=False)
    second = experiments("--out", tmp_path, "--jobs", "1")
    assert second.stderr.splitlines()[-1] == "[1/1] TCN, seed 42"
    assert second.stdout == first.stdout


@pytest.mark.parametrize("core", ["Lstm", "BiGru", "Tcn", "Transformer", "PlainLiquid", "Gdn", "StGnn"])
def test_no_baseline_looks_ahead(core, monkeypatch):
    monkeypatch.syspath_prepend(HARNESS)
    import networks
    from learning import SMALL

    torch.manual_seed(0)
    network = networks.Baseline(SMALL.architecture(SCORE_SPEC.width), getattr(networks, core))
    features, delta = torch.rand(2, 30, 5, network.shape.width), torch.ones(2, 30)

    whole, start = network(features, delta, 30), network(features[:, :20], delta[:, :20], 20)

    torch.testing.assert_close(whole.event[:, :20], start.event)
