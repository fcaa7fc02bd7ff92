"""The head that forecasts the hours ahead. `aglnn_edge.model.backend` names its outputs."""

from __future__ import annotations

from torch import Tensor, nn
from torch.nn.functional import linear

from aglnn_edge.model.backend import OUTLOOK_HEADS
from aglnn_training.model.architecture import Architecture


class OutlookHead(nn.Module):
    """Reads each channel's own features, beside what the cell has made of the whole station."""

    def __init__(self, shape: Architecture) -> None:
        super().__init__()
        self.own = nn.Linear(shape.width, shape.outlook, bias=False)
        self.others = nn.Linear(shape.embedding, shape.outlook)
        self.second = nn.Linear(shape.outlook, shape.outlook)
        self.heads = nn.Linear(shape.outlook, OUTLOOK_HEADS)
        for layer in (self.others, self.heads):  # so that it starts by forecasting no change
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        """Takes features [..., channels, width] and the context [..., 1, embedding]."""
        mixed = linear(features, self.own.weight) + self.others(context)
        return self.heads(self.second(mixed.relu()).relu())
