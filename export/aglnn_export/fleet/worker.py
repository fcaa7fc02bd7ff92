"""What a worker does for one station. It touches no file: all that it needs is in the job."""

from __future__ import annotations

import hashlib
import threading
from functools import cache

import msgspec
import numpy as np

from aglnn_edge import __version__
from aglnn_edge.config import SiteConfig, StationConfig
from aglnn_edge.errors import AglnnError
from aglnn_edge.model.bundle import Bundle
from aglnn_edge.readings import Readings
from aglnn_export.compare import held_back_skills
from aglnn_export.export import Variant, export
from aglnn_training.recipes import Recipe
from aglnn_training.train import STARTER_WEIGHTS, as_steps, train

# Torch's random state belongs to the process, so two stations at once would not be repeatable.
_TORCH = threading.Lock()


@cache
def release() -> str:
    """A name that changes with the program and with the weights that training starts from."""
    return f"{__version__}+{hashlib.sha256(STARTER_WEIGHTS.read_bytes()).hexdigest()[:8]}"


class TrainingConfig(msgspec.Struct):
    recipe: Recipe
    variant: Variant
    seed: int
    release: str = msgspec.field(default_factory=release)


class TrainingJob(msgspec.Struct):
    readings: Readings
    config: StationConfig
    training: TrainingConfig
    baseline: Bundle | None = None
    candidate: Bundle | None = None  # made earlier from the same data, so it needs no training

    def fingerprint(self) -> str:
        """A hash of all that shapes the model. A file's name, date or layout does not."""
        readings, config = self.readings, self.config
        interval_s = float(config.interval) if config.interval else None
        settings = [self.training, readings.channels, interval_s, config.sensors]
        digest = hashlib.sha256(msgspec.json.encode(settings, order="sorted"))
        for column in (readings.times_s, readings.values, readings.labels, readings.maintenance):
            digest.update(b"none" if column is None else np.ascontiguousarray(column).data)
        return digest.hexdigest()[:32]


class JobResult(msgspec.Struct):
    bundle: Bundle
    old: float | None = None  # PR-AUC in the comparison, if there is a baseline
    new: float | None = None


def run_job(job: TrainingJob) -> JobResult | str:
    """The better of the new model and the baseline, or why there is none.

    A failure is returned, since an exception would put a traceback in the worker's log.
    """
    if job.training.release != release():
        return (
            f"its worker has aglnn-edge {release()}, not {job.training.release}; "
            "install the same on every machine"
        )
    try:
        with _TORCH:
            bundle = job.candidate or _train(job)
    except AglnnError as error:
        return str(error)
    if job.baseline is None:
        return JobResult(bundle)
    steps = as_steps(job.readings, job.config)
    old, new = held_back_skills([job.baseline, bundle], steps, job.config)
    return JobResult(bundle if new.beats(old) else job.baseline, old.pr_auc, new.pr_auc)


def _train(job: TrainingJob) -> Bundle:
    training = job.training
    site = SiteConfig(defaults=job.config)
    trained = train([job.readings], training.recipe, seed=training.seed, site=site)
    return export(trained.run, training.variant)
