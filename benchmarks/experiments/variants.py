"""Every experiment, as a table of variants. A variant that several tables name runs once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import classical
import damage
import networks
from cases import Setup
from labelling import with_expert_share, with_weak_accuracy
from learning import FULL, SMALL_PAPER, Learner
from measures import Scored
from networks import Baseline, Gated
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.svm import OneClassSVM


class Variant(NamedTuple):
    run: Callable[[Setup, int], Iterator[Scored]]
    repeated: bool = False  # with every seed, not only the first


def _outliers(estimator: Callable[[int], object]) -> Variant:
    return Variant(partial(classical.outliers, estimator=estimator), repeated=True)


def _baseline(core: networks.Core) -> Variant:
    return Variant(Learner(partial(Baseline, core=core)).basin_left_out, repeated=True)


def _damaged(how: Callable[..., object], **options: int) -> Variant:
    return Variant(partial(damage.against_clean, damage=partial(how, **options)))


def _relabelled(labeller: Callable[..., object], **options: float) -> Variant:
    return Variant(Learner(labeller=partial(labeller, **options)).together)


_UNGATED = Learner(partial(Gated, input_gate=False))
_FIXED = Learner(partial(Gated, fixed=True))
AGLNN = {"AG-LNN": Variant(Learner().basin_left_out, repeated=True)}
POOLED = {"AG-LNN, all basins": Variant(Learner().together, repeated=True)}

TABLES: dict[str, dict[str, Variant]] = {
    "baselines": {
        **AGLNN,
        "LSTM": _baseline(networks.Lstm),
        "Bi-GRU": _baseline(networks.BiGru),
        "TCN": _baseline(networks.Tcn),
        "Transformer": _baseline(networks.Transformer),
        "Plain LNN": _baseline(networks.PlainLiquid),
        "GDN": _baseline(networks.Gdn),
        "ST-GNN": _baseline(networks.StGnn),
        "Isolation Forest": _outliers(lambda seed: IsolationForest(random_state=seed)),
        "One-class SVM": _outliers(lambda seed: OneClassSVM(nu=0.05)),
        "LOF": _outliers(lambda seed: LocalOutlierFactor(novelty=True)),
        "Half-Space Trees": Variant(classical.half_space_trees, repeated=True),
        "ioos_qc": Variant(classical.ioos_qc),
    },
    "gates": {
        **AGLNN,
        "Input gate only": Variant(Learner(Gated).shaped(beta=0.0).basin_left_out, repeated=True),
        "Time-constant gate only": Variant(_UNGATED.basin_left_out, repeated=True),
        "No gate": Variant(_UNGATED.shaped(beta=0.0).basin_left_out, repeated=True),
    },
    "dynamics": {
        **POOLED,
        "Euler": Variant(Learner().tuned(solver="euler").together),
        **{
            f"λ_base {value}": Variant(_FIXED.shaped(lambda_base=value).together)
            for value in (0.5, 0.7, 1.3, 2.0)
        },
        **{f"β {value}": Variant(_FIXED.shaped(beta=value).together) for value in (0.2, 0.4, 0.8)},
    },
    "stages": {"Export": Variant(Learner(recipe=FULL).stage_by_stage)},
    "generalisation": {**AGLNN, **POOLED, "Later seasons": Variant(Learner().by_season)},
    "recipes": {
        "Field recipe": Variant(Learner().tuned(batch=SMALL_PAPER.batch).apart),
        "Paper recipe": Variant(Learner(recipe=SMALL_PAPER).apart),
    },
    "labels": {
        **POOLED,
        **{
            f"Expert share {value:.0%}": _relabelled(with_expert_share, share=value)
            for value in (0.2, 0.6)
        },
        **{
            f"Weak accuracy {value}": _relabelled(with_weak_accuracy, accuracy=value)
            for value in (0.8, 0.95)
        },
        **{
            f"Weak weight {value}": Variant(Learner().tuned(weak_weight=value).together)
            for value in (0.5, 1.0)
        },
    },
    "robustness": {
        "Hourly sampling": _damaged(damage.hourly),
        "One channel missing": _damaged(damage.masked, channels=1),
        "Two channels masked": _damaged(damage.masked, channels=2),
        "Three channels masked": _damaged(damage.masked, channels=3),
        "Gaussian noise": _damaged(damage.gaussian),
        "Impulses": _damaged(damage.impulses),
        "Drift": _damaged(damage.drift),
        "Missing at random": _damaged(damage.missing_at_random),
        "Missing blocks": _damaged(damage.missing_blocks),
    },
}
VARIANTS = {name: variant for table in TABLES.values() for name, variant in table.items()}
