"""AG-LNN: a channel layer, the liquid cell, the event head and the outlook."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from aglnn_training.model.architecture import Architecture
from aglnn_training.model.cell import LiquidCell, StepInput
from aglnn_training.model.channel_layers import CHANNEL_LAYERS, Encoded
from aglnn_training.model.outlook import OutlookHead


class Prediction(NamedTuple):
    """Each starts with [sequences, steps]. The gates have every step; the rest, those scored."""

    event: Tensor  # log odds
    heads: Tensor  # [channels, 3]: the forecast, the log of its spread, and the attribution
    attention: Tensor  # [channels]
    raw_lambda: Tensor
    context: Tensor  # [1, embedding]: what the heads read of the cell


class AGLNN(nn.Module):
    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.shape = shape
        self.channels = CHANNEL_LAYERS[shape.input_layer](shape)
        self.cell = LiquidCell(shape, self.channels.key_size)
        self.context_from_state = nn.Linear(shape.hidden, shape.embedding)
        self.context_from_input = nn.Linear(shape.embedding, shape.embedding, bias=False)
        self.readout = nn.Linear(shape.embedding, shape.embedding) if shape.readout_layer else None
        self.event = nn.Linear(shape.embedding, 1)
        nn.init.constant_(self.event.bias, -2.5)  # events are rare
        self.outlook = OutlookHead(shape) if shape.outlook else None

    def forward(
        self, features: Tensor, delta: Tensor, scored: int, hold: float = 0.0
    ) -> Prediction:
        """Run sequences from a zero state, and predict at their last `scored` steps.

        `features` is [sequences, steps, channels, width].
        """
        encoded = self.channels.encode(features)
        inputs = self.step_input(encoded, delta[..., None, None])
        state = features.new_zeros(len(features), 1, self.shape.hidden)
        trail = []
        for parts in zip(*(part.unbind(1) for part in inputs), strict=True):
            trail.append(self.cell(state, StepInput(*parts), hold))
            state = trail[-1].state
        states, attention, raw_lambda = zip(*trail, strict=True)
        at_scored = Encoded(*(part[:, -scored:] for part in encoded))
        event, heads, context = self.read(at_scored, torch.stack(states[-scored:], 1))
        return Prediction(
            event[..., 0, 0],
            heads,
            torch.cat(attention, 1),
            torch.cat(raw_lambda, 1)[..., 0],
            context,
        )

    def with_outlook(self, heads: Tensor, features: Tensor, context: Tensor) -> Tensor:
        """All the heads of the exported graph. `forward` has no outlook, which is trained apart."""
        if self.outlook is None:
            return heads
        return torch.cat([heads, self.outlook(features, context)], -1)

    @torch.no_grad()
    def limit_gate(self, lambda_base: tuple[float, float], least_beta: float) -> None:
        """Put the time-constant gate's two parameters back within their limits."""
        self.cell.lambda_base.clamp_(*lambda_base)
        self.cell.beta.clamp_(min=least_beta)

    def step_input(self, encoded: Encoded, delta: Tensor) -> StepInput:
        queries = self.cell.gates_from_input(encoded.summary)
        tokens = self.channels.pooled(encoded)
        return StepInput(tokens, encoded.keys, encoded.share, encoded.bias, queries, delta)

    def read(self, encoded: Encoded, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The event's log odds, the channels' heads, and the context that both are read from."""
        context = (self.context_from_state(state) + self.context_from_input(encoded.summary)).relu()
        if self.readout is not None:
            context = context + self.readout(context).relu()
        return self.event(context), self.channels.decode(encoded, state, context), context


class NestedLight(nn.Module):
    """The light network inside a full one: the leading half of every layer, with one projection.

    Training it in turn with the full network lets export cut it out with nothing lost.
    """

    def __init__(self, full: AGLNN) -> None:
        super().__init__()
        self.full = full
        with torch.device("meta"):  # it has shapes, and no weights of its own
            light = AGLNN(full.shape.halved().merged())
        self._light = [light]  # in a list, so that it is no submodule

    def forward(self, *arguments: object) -> Prediction:
        return _call_corner(self._light[0], self.full, arguments)

    def outlook(self, features: Tensor, context: Tensor) -> Tensor:
        return _call_corner(
            self._light[0].get_submodule("outlook"),
            self.full.get_submodule("outlook"),
            (features, context),
        )


def _call_corner(light: nn.Module, full: nn.Module, arguments: tuple[object, ...]) -> Any:
    """Run `light` with the leading part of each of the weights of `full`."""
    weights = full.state_dict(keep_vars=True)
    corners = {
        name: weights[name][tuple(map(slice, slot.shape))]
        for name, slot in light.state_dict().items()
    }
    return torch.func.functional_call(light, corners, arguments)
