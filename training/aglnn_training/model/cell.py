"""The attention-gated liquid cell, written once for training and for the step graph.

The state is [windows, hidden], after any leading dimensions. Training has one window for each
sequence. The step graph has 96, which all see the same reading.
"""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor, nn

from aglnn_training.model.architecture import Architecture

LAMBDA_BOUNDS = (0.5, 2.0)
FASTEST_UNIT = 0.4
DRIVE_LIMIT = 8.0  # bounds the state, whatever comes in
SPREAD_UNITS = 32  # the time constants repeat, so that the first half of the cell has them all
EULER_STEPS = 3
# Euler diverges once a step is over twice the time constant.
EULER_MAX_DELTA = 2.0
EULER_MAX_DECAY = 1.5


class StepInput(NamedTuple):
    """All of one step that does not depend on the state."""

    tokens: Tensor
    keys: Tensor
    share: Tensor
    bias: Tensor
    queries: Tensor  # [1, gates × key size]: the input's part of each gate's projection
    delta: Tensor  # [1, 1]


class CellOutput(NamedTuple):
    state: Tensor
    attention: Tensor  # α: [windows, channels]
    raw_lambda: Tensor  # λ before clipping: [windows, 1]


class LiquidCell(nn.Module):
    base_rate: Tensor

    def __init__(self, shape: Architecture, key_size: int) -> None:
        super().__init__()
        self.solver = shape.solver
        self.key_size = key_size
        self.merged_gates = shape.merged_gates
        # W_a [h; x] has the input gate's rows, and then the time-constant gate's unless merged.
        rows = key_size * (1 if shape.merged_gates else 2)
        self.gates_from_state = nn.Linear(shape.hidden, rows, bias=False)
        self.gates_from_input = nn.Linear(shape.embedding, rows)
        self.drive = nn.Linear(shape.embedding, shape.hidden, bias=False)  # B
        # A is `recurrent` after `narrow`.
        self.narrow: nn.Module = nn.Identity()
        if shape.rank:
            self.narrow = nn.Linear(shape.hidden, shape.rank, bias=False)
        self.recurrent = nn.Linear(shape.rank or shape.hidden, shape.hidden, bias=False)
        self.lambda_base = nn.Parameter(torch.tensor(shape.lambda_base))
        self.beta = nn.Parameter(torch.tensor(shape.beta))
        self.register_buffer("base_rate", 1 / _base_time_constants(shape)[None])

    def forward(self, state: Tensor, step: StepInput, hold: float = 0.0) -> CellOutput:
        """Advance the state by one step. `hold` keeps attention near 1 early in training."""
        queries = self.gates_from_state(state) + step.queries
        if self.merged_gates:
            attention = time_gate = (queries @ step.keys).sigmoid()
        else:
            for_input, for_time = queries.split(self.key_size, -1)
            attention = (for_input @ step.keys).sigmoid()
            time_gate = (for_time @ step.keys).sigmoid()
        raw_lambda = self.lambda_base * torch.exp(time_gate @ (step.share * -self.beta))
        if hold:
            attention = hold + (1 - hold) * attention
        if state.shape[-2] > 1:  # with many windows, it is cheaper to project first and then weigh
            gated = attention @ self.drive(step.tokens) + step.bias
        else:
            gated = self.drive(attention @ step.tokens) + step.bias
        solve = self._closed_form if self.solver == "closed_form" else self._euler
        state = solve(state, gated, raw_lambda.clamp(*LAMBDA_BOUNDS), step.delta)
        return CellOutput(state, attention, raw_lambda)

    def _total_drive(self, state: Tensor, gated: Tensor) -> Tensor:
        return (self.recurrent(self.narrow(state.relu())) + gated).clamp(-DRIVE_LIMIT, DRIVE_LIMIT)

    def _closed_form(
        self, state: Tensor, gated: Tensor, time_constant: Tensor, delta: Tensor
    ) -> Tensor:
        kept = torch.exp((delta / time_constant) @ -self.base_rate)
        drive = self._total_drive(state, gated)
        return drive + kept * (state - drive)

    def _euler(self, state: Tensor, gated: Tensor, time_constant: Tensor, delta: Tensor) -> Tensor:
        step = delta.clamp(max=EULER_MAX_DELTA) / EULER_STEPS
        decay = ((step / time_constant) @ self.base_rate).clamp(max=EULER_MAX_DECAY)
        for _ in range(EULER_STEPS):
            state = state - decay * state + step * self._total_drive(state, gated)
        return state


def _base_time_constants(shape: Architecture) -> Tensor:
    """Each unit's, in steps. They are spread evenly on a log scale."""
    fastest = FASTEST_UNIT if shape.slowest_unit > 1 else 1.0
    position = torch.arange(shape.hidden) % SPREAD_UNITS / (SPREAD_UNITS - 1)
    return fastest * (shape.slowest_unit / fastest) ** position
