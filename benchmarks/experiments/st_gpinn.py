"""A small ST-GPINN (Mu and others, 2025, doi 10.1038/s41545-025-00499-7).

docs/research/river.md says how it departs.
"""

from __future__ import annotations

import torch
from networks import pooled
from torch import Tensor, nn
from torch.nn.functional import pad, smooth_l1_loss, softplus

from aglnn_training.model.architecture import Architecture
from aglnn_training.model.channel_layers import Encoded
from aglnn_training.model.network import AGLNN, Prediction

CELLS = 3  # in each reach: two virtual nodes, then the station at its foot
NODE_SIZE = 32


def transport_residual(concentration: Tensor, courant: Tensor, decay: Tensor) -> Tensor:
    """∂c/∂t + u ∂c/∂x + kc, upwind, at every node but the first.

    `concentration` is [rivers, steps, nodes, channels], and `courant` is u Δt / Δx, as [rivers, nodes - 1].
    """
    before, after = concentration[:, :-1], concentration[:, 1:]
    return (
        (after - before)[:, :, 1:]
        + courant[:, None, :, None] * before.diff(dim=2)
        + decay * before[:, :, 1:]
    )


class StGpinn(AGLNN):
    """Encoder, processor and decoder over a chain of stations and virtual nodes, with a state for each channel."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__(shape)
        del self.cell
        self.enter = nn.Linear(shape.embedding + 1, NODE_SIZE)
        self.process = nn.GRUCell(2 * NODE_SIZE, NODE_SIZE)
        self.concentration = nn.Linear(NODE_SIZE, 1)
        self.to_token = nn.Linear(NODE_SIZE, shape.embedding)
        self.leave = nn.Linear(2 * shape.embedding, shape.hidden)
        self.decay = nn.Parameter(torch.tensor(-5.0))

    def forward(
        self, features: Tensor, measured: Tensor, travel_steps: Tensor, scored: int
    ) -> tuple[Prediction, dict[str, Tensor]]:
        """The prediction, and two more terms for the loss.

        `features` is [rivers × stations, steps, channels, width], and `measured` is the same without the width: the
        concentration over the usual level, or NaN. `travel_steps` is [rivers, stations - 1].
        """
        encoded, rivers = self.channels.encode(features), len(travel_steps)
        courant = (CELLS / travel_steps).clamp(max=1).repeat_interleave(CELLS, 1)
        entering = self.enter(torch.cat([encoded.tokens, measured.nan_to_num()[..., None]], -1))
        nodes = self._run(entering.unflatten(0, (rivers, -1)).transpose(1, 2), courant)[:, -scored:]
        forecast = self.concentration(nodes)[..., 0]  # of the next step, at every node

        encoded = Encoded(*(part[:, -scored:] for part in encoded))
        tokens = (encoded.tokens + self.to_token(_at_stations(nodes))).relu()
        event, heads, context = self.read(
            encoded, self.leave(pooled(tokens, encoded.share))[:, :, None]
        )
        prediction = Prediction(
            event[..., 0, 0],
            heads,
            torch.zeros_like(features[..., 0]),
            torch.ones_like(features[..., 0, 0]),
            context,
        )
        following = measured[:, 1 - scored :]
        known = ~following.isnan()
        residual = transport_residual(forecast, courant, softplus(self.decay))
        return prediction, {
            "concentration": smooth_l1_loss(
                _at_stations(forecast)[:, :-1][known], following[known]
            ),
            "transport": smooth_l1_loss(residual, torch.zeros_like(residual), beta=0.1),
        }

    def _run(self, entering: Tensor, courant: Tensor) -> Tensor:
        """Each node hears from the one above it. In and out are [rivers, steps, stations or nodes, channels, size]."""
        inputs = entering.new_zeros(*entering.shape[:2], courant.shape[1] + 1, *entering.shape[3:])
        inputs[:, :, ::CELLS] = entering
        state, trail = torch.zeros_like(inputs[:, 0]), []
        for step in inputs.unbind(1):
            message = pad(-state.diff(dim=1) * courant[..., None, None], (0, 0, 0, 0, 1, 0))
            heard = torch.cat([step, message], -1)
            state = self.process(heard.flatten(0, 2), (state + message).flatten(0, 2)).view_as(
                state
            )
            trail.append(state)
        return torch.stack(trail, 1)


def _at_stations(nodes: Tensor) -> Tensor:
    """From [rivers, steps, nodes, ...] to [rivers × stations, steps, ...]."""
    return nodes[:, :, ::CELLS].transpose(1, 2).flatten(0, 1)
