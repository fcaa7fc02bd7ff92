"""What the network's score says of each step: whether the water is unusual, and where."""

from __future__ import annotations

from typing import Dict, List, NamedTuple, Optional

import msgspec

from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.watchers.expected import BlockContext
from aglnn_edge.detect.watchers.threshold import Budget, BudgetState
from aglnn_edge.model.manifest import Thresholds

ALARMING_STEPS = 4  # in a row over the red threshold


class Signal(NamedTuple):
    flagged: Dict[str, float]  # the channels that put the score over the threshold, with log odds
    excess: float = 0.0  # over the threshold
    start_s: Optional[float] = None  # set if this is enough to begin a change
    alarming: bool = False  # the score has been over the red threshold for `ALARMING_STEPS`


QUIET = Signal({})


class NetworkState(msgspec.Struct):
    # The times of the last two steps, or None for one that was not over the threshold.
    above_s: List[Optional[float]] = msgspec.field(default_factory=lambda: [None, None])
    red_steps: int = 0
    budget: BudgetState = msgspec.field(default_factory=BudgetState)


class Listener:
    """Turns each step's evidence into a `Signal`, by a threshold that keeps to the budget."""

    def __init__(
        self, thresholds: Thresholds, false_alarms_per_week: float, state: NetworkState
    ) -> None:
        self.state = state
        self.budget = Budget(thresholds, false_alarms_per_week, state.budget)

    def threshold(self, step: StepInfo, evidence: float) -> float:
        """Take a step's evidence, and give the threshold that it is held against."""
        threshold = self.budget.orange(step.interval_s, step.cold_start)
        return threshold + self.budget.wariness(evidence - threshold)

    def listen(
        self, step: StepInfo, evidence: float, threshold: float, context: BlockContext, index: int
    ) -> Signal:
        """A change takes two steps of three over the threshold, or one far over it."""
        state = self.state
        self.budget.note_watched(min(step.gap_s, step.interval_s))
        excess = evidence - threshold
        above = excess > 0 and len(context.buffer.channels) > 0
        earlier_s = state.above_s
        state.above_s = [earlier_s[1], step.time_s if above else None]
        if above and evidence > self.budget.red:
            state.red_steps += 1
        else:
            state.red_steps = 0
        if not above:
            return QUIET
        start_s = next((time_s for time_s in earlier_s if time_s is not None), None)
        if start_s is None and excess > self.budget.lone_excess(step.interval_s):
            start_s = step.time_s
        alarming = state.red_steps >= ALARMING_STEPS
        return Signal(_taking_part(context, index), excess, start_s, alarming)

    def forget(self) -> None:
        """Count the next step as a first one, because those before it say nothing of it."""
        self.state.above_s = [None, None]
        self.state.red_steps = 0


def _taking_part(context: BlockContext, index: int) -> dict[str, float]:
    """The channels that more likely than not take part in a change, or else the likeliest."""
    log_odds = context.attribution[index].tolist()
    least = min(0.0, max(log_odds))
    return {name: odds for name, odds in zip(context.buffer.channels, log_odds) if odds >= least}
