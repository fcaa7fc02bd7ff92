"""What the network's score says of each step: whether the water is unusual, and in which channels."""

from __future__ import annotations

from typing import Dict, List, NamedTuple, Optional

import msgspec

from aglnn_edge.detect.checks.station import StepInfo
from aglnn_edge.detect.watchers.expected import BlockContext
from aglnn_edge.detect.watchers.threshold import Budget, BudgetState
from aglnn_edge.model.manifest import Thresholds

ALARMING_STEPS = 4


class Signal(NamedTuple):
    flagged: Dict[
        str, float
    ]  # the channels that put the score over the threshold, each with its log odds
    excess: float = 0.0
    start_s: Optional[float] = None  # set if this is enough to begin a change
    alarming: bool = False  # it has been over the red threshold for some steps


QUIET = Signal({})


class NetworkState(msgspec.Struct):
    above_s: List[Optional[float]] = msgspec.field(
        default_factory=lambda: [None, None]
    )  # the last two steps' times
    red_steps: int = 0
    budget: BudgetState = msgspec.field(default_factory=BudgetState)


class Listener:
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
        excess = evidence - threshold
        self.budget.note_watched(min(step.gap_s, step.interval_s))
        above = excess > 0 and bool(context.buffer.channels)
        earlier = state.above_s
        state.above_s = [earlier[1], step.time_s if above else None]
        state.red_steps = state.red_steps + 1 if above and evidence > self.budget.red else 0
        if not above:
            return QUIET
        start_s = next((time_s for time_s in earlier if time_s is not None), None)
        if start_s is None and excess > self.budget.lone_excess(step.interval_s):
            start_s = step.time_s
        odds = context.attribution[index].tolist()
        needed = min(0.0, max(odds))  # more likely than not to take part, or else the likeliest
        flagged = {
            name: each for name, each in zip(context.buffer.channels, odds) if each >= needed
        }
        return Signal(flagged, excess, start_s, state.red_steps >= ALARMING_STEPS)

    def forget(self) -> None:
        """The steps before say nothing of the next one."""
        self.state.above_s = [None, None]
        self.state.red_steps = 0
