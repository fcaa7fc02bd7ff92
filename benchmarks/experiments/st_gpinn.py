"""A small ST-GPINN (Mu and others, 2025, doi 10.1038/s41545-025-00499-7).

docs/research/river.md says how it departs.
"""

from __future__ import annotations

import torch
from networks import pooled, without_gates
from torch import Tensor, nn
from torch.nn.functional import pad, smooth_l1_loss, softplus

from aglnn_training.model.architecture import Architecture
from aglnn_training.model.channel_layers import Encoded
from aglnn_training.model.network import AGLNN, Prediction

CELLS = 3  # in each reach: two virtual nodes, then the station at its foot
NODE_SIZE = 32
FIRST_DECAY = -5.0  # before softplus, so under 1% a step


def transport_residual(concentration: Tensor, courant: Tensor, decay: Tensor) -> Tensor:
    """∂c/∂t + u ∂c/∂x + kc, upwind, at every node but the first.

    `concentration` is [rivers, steps, nodes, channels].
    `courant` is u Δt / Δx, as [rivers, nodes - 1].
    """
    before, after = concentration[:, :-1], concentration[:, 1:]
    change = (after - before)[:, :, 1:]
    advection = courant[:, None, :, None] * before.diff(dim=2)
    return change + advection + decay * before[:, :, 1:]


class StGpinn(AGLNN):
    """Encoder, processor and decoder over a chain of stations and virtual nodes.

    Each node has a state for each channel.
    """

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        del self.cell
        self.enter = nn.Linear(shape.embedding + 1, NODE_SIZE)
        self.process = nn.GRUCell(2 * NODE_SIZE, NODE_SIZE)
        self.concentration = nn.Linear(NODE_SIZE, 1)
        self.to_token = nn.Linear(NODE_SIZE, shape.embedding)
        self.leave = nn.Linear(2 * shape.embedding, shape.hidden)
        self.decay = nn.Parameter(torch.tensor(FIRST_DECAY))

    def forward(
        self, features: Tensor, measured: Tensor, travel_steps: Tensor, scored: int
    ) -> tuple[Prediction, dict[str, Tensor]]:
        """The prediction, and two more terms for the loss.

        `features` is [rivers × stations, steps, channels, width].
        `measured` is the same without the width: the concentration over the usual level, or NaN.
        `travel_steps` is [rivers, stations - 1].
        """
        rivers = len(travel_steps)
        courant = (CELLS / travel_steps).clamp(max=1).repeat_interleave(CELLS, 1)
        encoded = self.channels.encode(features)
        entering = self.enter(torch.cat([encoded.tokens, measured.nan_to_num()[..., None]], -1))
        by_river = entering.unflatten(0, (rivers, -1)).transpose(1, 2)
        nodes = self._run(by_river, courant)[:, -scored:]
        forecast = self.concentration(nodes)[..., 0]  # of the next step, at every node

        encoded = Encoded(*(part[:, -scored:] for part in encoded))
        tokens = (encoded.tokens + self.to_token(_at_stations(nodes))).relu()
        states = self.leave(pooled(tokens, encoded.share))[:, :, None]
        prediction = without_gates(*self.read(encoded, states), features)

        following = measured[:, 1 - scored :]
        known = ~following.isnan()
        expected = _at_stations(forecast)[:, :-1]
        residual = transport_residual(forecast, courant, softplus(self.decay))
        return prediction, {
            "concentration": smooth_l1_loss(expected[known], following[known]),
            "transport": smooth_l1_loss(residual, torch.zeros_like(residual), beta=0.1),
        }

    def _run(self, entering: Tensor, courant: Tensor) -> Tensor:
        """Step through time, with each node hearing from the one above it.

        It takes [rivers, steps, stations, channels, size], and gives the same for every node.
        """
        rivers, steps, _, channels, size = entering.shape
        inputs = entering.new_zeros(rivers, steps, courant.shape[1] + 1, channels, size)
        inputs[:, :, ::CELLS] = entering
        state = torch.zeros_like(inputs[:, 0])
        trail = []
        for step in inputs.unbind(1):
            from_above = -state.diff(dim=1) * courant[..., None, None]
            message = pad(from_above, (0, 0, 0, 0, 1, 0))  # the top node hears nothing
            heard = torch.cat([step, message], -1).flatten(0, 2)
            carried = (state + message).flatten(0, 2)
            state = self.process(heard, carried).view_as(state)
            trail.append(state)
        return torch.stack(trail, 1)


def _at_stations(nodes: Tensor) -> Tensor:
    """From [rivers, steps, nodes, ...] to [rivers × stations, steps, ...]."""
    return nodes[:, :, ::CELLS].transpose(1, 2).flatten(0, 1)
