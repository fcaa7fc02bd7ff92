import json
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest
import torch

from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.config.station import Duration, Sensor
from aglnn_edge.detect.features.columns import PRESENT
from aglnn_edge.errors import InputError
from aglnn_edge.inputs.tables import write_readings
from aglnn_training.data.batches import batches, spans
from aglnn_training.data.datasets import SiteDataset, split
from aglnn_training.evaluate import calibrate
from aglnn_training.recipes import PAPER
from aglnn_training.run import Run
from aglnn_training.train import as_steps, train
from support.programs import CLI, aglnn
from support.runs import brief, history, trained


def same_weights(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


def test_the_same_seed_gives_the_same_model_and_another_does_not():
    again, other = (train([history()], brief("field"), seed=seed).run.network for seed in (0, 1))

    assert same_weights(again, trained().run.network)
    assert not same_weights(other, again)


def test_the_starter_weights_give_a_head_start_that_from_scratch_ignores():
    scratch = train([history()], brief("field"), from_scratch=True)

    # The score's plain distances rank most events with no training, so compare what each falls short by.
    assert 1 - trained().metrics["validation"]["pr_auc"] < (1 - scratch.metrics["validation"]["pr_auc"]) / 3
    assert [made.run.settings.origin["started_from"] for made in (trained(), scratch, trained("paper"))] == [
        "starter", "scratch", "scratch",
    ]  # fmt: skip


def test_the_split_is_70_15_15_in_order_of_time():
    readings = history(days=10)
    own = [part.readings.times_s[part.lead :] for part in split(readings)]

    assert [len(times_s) for times_s in own] == [672, 144, 144]
    np.testing.assert_array_equal(np.concatenate(own), readings.times_s)


@pytest.mark.parametrize("recipe", ["field", "paper"])
def test_later_rows_leak_into_no_weight_scaling_or_threshold(recipe):
    readings = replace(history(), labels=None)
    changed = readings.values.copy()
    changed[round(0.7 * len(readings)) :] *= 1.3
    runs = [train([each], brief(recipe)).run for each in (readings, replace(readings, values=changed))]
    thresholds = [calibrate(run.network, run.dataset.as_recorded(), run.settings.recipe) for run in runs]

    assert same_weights(runs[0].network, runs[1].network)
    assert runs[0].settings.features == runs[1].settings.features
    assert thresholds[0] == thresholds[1]


@pytest.mark.parametrize("recipe", [brief("field"), PAPER], ids=["field", "paper"])
def test_an_epoch_gives_every_training_row_a_loss_once(recipe):
    rng = np.random.default_rng(0)
    ((example,),) = SiteDataset([history()], recipe).epoch(rng)
    numbered = example._replace(weight=np.arange(1.0, len(example.weight) + 1))
    seen = torch.cat(
        [b.weight.flatten() for b in batches([numbered], spans([numbered], recipe.scored, rng), recipe, "cpu")]
    )

    assert sorted(seen[seen > 0].tolist()) == list(range(96, len(example.weight) + 1))


def test_the_paper_recipe_holds_attention_then_releases_it_and_stops_early():
    assert [PAPER.hold_at(epoch) for epoch in (0, 9, 10, 13, 14)] == pytest.approx([0.8, 0.8, 0.64, 0.16, 0])

    stalled = brief("paper", 30, learning_rate=0.5, hold_epochs=0, release_epochs=0, patience=1, solver="closed_form")
    fit = train([history()], stalled).fit
    assert len(fit.curve) == fit.best_epoch + 1 < 30


def test_stations_with_other_channels_and_no_labels_train_together():
    other = replace(history(seed=4, station="b", channels=("orp", "do")), labels=None)
    origin = train([history(), other], brief("field")).run.settings.origin

    assert [each["station"] for each in origin["stations"]] == ["station", "b"]


def test_a_fast_feed_is_trained_on_in_the_steps_that_will_be_scored():
    readings = history(days=0.1, interval_s=10)
    labels = np.zeros(len(readings))
    labels[601] = 1
    steps = as_steps(replace(readings, labels=labels), StationConfig())

    assert set(np.diff(steps.times_s[4:])) == {60}
    assert (steps.times_s[steps.labels == 1] - readings.times_s[0]).tolist() == [6060]


@pytest.mark.parametrize("recipe", ["field", "paper"])
def test_training_and_its_saved_run_use_the_stations_own_sensor_spans(recipe, tmp_path):
    muddy = history(channels=("turbidity", "ph"))
    muddy.values[:, 0] += 6000
    config = StationConfig(interval=Duration(900), sensors={"turbidity": Sensor(max=10_000)})
    train([muddy], brief(recipe), site=SiteConfig(stations={muddy.station: config})).save(tmp_path)
    run = Run.load(tmp_path)
    (example,) = run.dataset.as_recorded()

    assert run.settings.configs == {muddy.station: config}
    assert example.inputs[200:, example.channels.index("turbidity"), PRESENT].all()


def test_a_short_history_is_refused_with_what_it_needs():
    with pytest.raises(InputError, match="has 192 readings and training needs 672"):
        train([history(days=2)])


def test_a_saved_run_opens_whole_and_a_damaged_one_says_so(tmp_path):
    trained().save(tmp_path)
    run = Run.load(tmp_path)

    assert same_weights(run.network, trained().run.network)
    assert run.settings.recipe == trained().run.settings.recipe
    assert "spike_size" in (tmp_path / "settings.json").read_text()
    np.testing.assert_array_equal(run.stations[0].labels, history().labels)
    (tmp_path / "weights.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="cannot use the run"):
        Run.load(tmp_path)


def as_in_a_terminal():
    """A shell starts a background job with Ctrl-C ignored, and the job's children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def test_ctrl_c_keeps_the_best_checkpoint_and_the_run_is_not_overwritten(tmp_path):
    write_readings(tmp_path / "river.csv", history())
    words = ["train", "river.csv", "--out", "run", "--epochs", "60"]
    pipes = {"stderr": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*CLI, *words], cwd=tmp_path, preexec_fn=as_in_a_terminal, **pipes) as job:
        next(line for line in job.stderr if "validation PR-AUC" in line)
        job.send_signal(signal.SIGINT)
        said, _ = job.communicate(timeout=120)
    metrics = json.loads((tmp_path / "run/metrics.json").read_text())

    assert "Stopped early; kept epoch" in said
    assert 0 < metrics["best_epoch"] <= metrics["epochs"] < 60
    assert {"settings.json", "weights.safetensors", "curves.csv", "curves.png"} <= {
        p.name for p in tmp_path.glob("run/*")
    }
    assert "is not empty" in aglnn(*words, status=2, cwd=tmp_path).stderr
