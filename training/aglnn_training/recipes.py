"""The two recipes. They share one cell, one training loop and one step graph."""

from typing import Literal

import msgspec

from aglnn_edge.model.manifest import WINDOW
from aglnn_training.data.synthesis import Augmentation, Injection
from aglnn_training.model.architecture import Architecture


class GateLimits(msgspec.Struct, frozen=True):
    """Where training holds the time-constant gate. Left free, λ_base and β run to a bound."""

    lambda_base: tuple[float, float] = (0.7, 1.8)
    least_beta: float = 0.1


class OutlookRecipe(msgspec.Struct, frozen=True):
    """How the head that forecasts the hours ahead is trained, after the rest of the network."""

    units: int = 256
    optimiser: Literal["adam", "muon"] = "muon"
    learning_rate: float = 6e-3
    weight_decay: float = 0.05
    max_series: int = 150  # of a pretraining set, which has no end of them
    passes: float = 12  # over the rows
    max_updates: int = 3_000


class Recipe(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    features: Literal["relative", "zscore"]
    input_layer: Literal["shared", "slots"]
    solver: Literal["closed_form", "euler"]
    score: Literal["event", "residual"]
    slowest_unit: float
    hidden: int = 256
    embedding: int = 160
    readout_layer: bool = False
    rank: int = 0
    outlook: OutlookRecipe | None = None
    outlook_fine_tuning: OutlookRecipe = OutlookRecipe(
        optimiser="adam", learning_rate=2e-4, weight_decay=0, passes=2
    )

    cleaning: bool  # the paper's grid, gap filling and winsorising
    synthetic_events: bool
    injection: Injection = Injection()
    augmentation: Augmentation = Augmentation()  # of a pretraining set
    min_confidence: float  # weak labels under this are dropped
    doubt_is_ordinary: bool = False  # their rows then count as ordinary water, not as unknown
    weather_rows: int | None = None  # a longer run of weak labels is taken for a storm or a season
    weak_weight: float = 0.7

    context: int  # steps of a sequence that only build up the state
    scored: int  # the steps after those, which get a loss
    batch: int
    forecast_power: int
    forecast_weight: float
    attribution_weight: float
    departure_gain: float = 0.0  # log odds, for a level that has been unusual for a day
    # Of the plain distances that join the score. No loss sees them, or it would undo them.
    distance_gain: float = 0.0
    focus_weight: float = 0.0  # teaches α to open for the channels that take part in an event
    quickening_weight: float = 0.0  # teaches λ to be shorter in events than in quiet water
    gate_limits: GateLimits | None = GateLimits()
    attention_weight: float  # L1 on α
    lambda_weight: float  # on the change of λ from step to step, and on leaving its bounds

    optimiser: Literal["adam", "muon"] = "adam"
    learning_rate: float
    fine_tuning_rate: float = 2e-4  # at export
    final_learning_rate: float = 1e-5
    weight_decay: float = 0.0
    max_epochs: int
    row_budget: int | None = None  # fewer epochs on a long history: stop after about this many rows
    cosine_epochs: int | None = None  # default: the whole run
    patience: int | None = None
    hold: float = 0.0  # attention starts at least this near to 1
    hold_epochs: int = 0
    release_epochs: int = 0
    light_share: float = 0.0  # of batches, which train the light network nested in the full one

    def architecture(self, width: int) -> Architecture:
        return Architecture(
            width,
            self.input_layer,
            self.solver,
            self.slowest_unit,
            self.hidden,
            self.embedding,
            self.readout_layer,
            self.rank,
            self.outlook.units if self.outlook else 0,
        )

    def adjusted(self, epochs: int | None = None, solver: str | None = None) -> "Recipe":
        changes = {"max_epochs": epochs, "row_budget": None} if epochs else {}
        return msgspec.structs.replace(self, solver=solver or self.solver, **changes)

    def epochs(self, rows: int) -> int:
        if not self.row_budget:
            return self.max_epochs
        return min(self.max_epochs, max(1, round(self.row_budget / rows)))

    def hold_at(self, epoch: int) -> float:
        """How near to 1 attention is held in an epoch, counted from 0."""
        released = (epoch + 1 - self.hold_epochs) / max(self.release_epochs, 1)
        return self.hold * min(max(1 - released, 0.0), 1.0)


FIELD = Recipe(
    name="field",
    features="relative",
    input_layer="shared",
    solver="closed_form",
    score="event",
    slowest_unit=30,
    readout_layer=True,
    rank=64,
    outlook=OutlookRecipe(),
    cleaning=False,
    synthetic_events=True,
    injection=Injection(spike_severity=3),
    min_confidence=0.9,
    doubt_is_ordinary=True,
    weather_rows=12,
    context=20,
    scored=WINDOW - 12,
    batch=32,
    forecast_power=1,
    forecast_weight=0.1,
    attribution_weight=0.5,
    departure_gain=0.9,
    distance_gain=0.6,
    focus_weight=0.1,
    quickening_weight=0.1,
    gate_limits=GateLimits(least_beta=1.2),
    attention_weight=0.0,
    lambda_weight=0.01,
    optimiser="muon",
    learning_rate=1e-2,
    weight_decay=0.04,
    max_epochs=140,
    row_budget=800_000,
    light_share=0.7,
)
FROM_STARTER_LEARNING_RATE = 6e-4
# A site's history is too short to hold all that may happen there, so its weights are averaged with
# the starter's.
STARTER_SHARE = 0.5
# What people marked false is what the starter gets wrong, so there it must have less say.
MARKED_LEARNING_RATE = 1.2e-3
MARKED_STARTER_SHARE = 0.15
SITE_OUTLOOK = OutlookRecipe(optimiser="adam", learning_rate=1e-3, max_updates=1_500)
OUTLOOK_STARTER_SHARE = 0.35  # the months to come differ from those of the history
# The starter first learns to tell events from ordinary water, by `PRETRAINING`. This short second
# stage then teaches how they rank.
STARTER = msgspec.structs.replace(
    FIELD.adjusted(epochs=14),
    batch=64,
    light_share=0.8,
    learning_rate=1.2e-3,
    outlook=OutlookRecipe(max_series=1_000, max_updates=26_000),
    outlook_fine_tuning=OutlookRecipe(learning_rate=1.5e-3, max_series=600, max_updates=7_000),
)
PRETRAINING = msgspec.structs.replace(
    STARTER.adjusted(epochs=140),
    learning_rate=5e-3,
    departure_gain=0.0,
    distance_gain=0.0,
    injection=Injection(),
    outlook=None,
)

PAPER = Recipe(
    name="paper",
    features="zscore",
    input_layer="slots",
    solver="euler",
    score="residual",
    slowest_unit=1,
    cleaning=True,
    synthetic_events=False,
    min_confidence=0.6,
    context=WINDOW - 1,
    scored=1,
    batch=128,
    forecast_power=2,
    forecast_weight=1.0,
    attribution_weight=0.0,
    attention_weight=1e-3,
    lambda_weight=0.1,
    learning_rate=1e-3,
    max_epochs=100,
    cosine_epochs=50,
    patience=10,
    hold=0.8,
    hold_epochs=10,
    release_epochs=5,
)

RECIPES = {recipe.name: recipe for recipe in (FIELD, PAPER)}
