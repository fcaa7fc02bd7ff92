"""The shape of a network: all that is needed to build it again for saved weights."""

from typing import Literal

import msgspec


class Architecture(msgspec.Struct, frozen=True):
    width: int  # features per channel
    input_layer: Literal["shared", "slots"]
    solver: Literal["closed_form", "euler"]
    slowest_unit: float  # base time constants are spread up to this many steps; 1 for no spread
    hidden: int
    embedding: int
    readout_layer: bool = False  # one more layer between the cell and the heads
    rank: int = 0  # of the recurrent matrix, which is then a product of two; 0 leaves it whole
    outlook: int = 0  # units in each layer of the head that forecasts hours ahead; 0 for no head
    merged_gates: bool = False
    lambda_base: float = 1.0
    beta: float = 0.3

    def halved(self) -> "Architecture":
        return msgspec.structs.replace(
            self,
            hidden=self.hidden // 2,
            embedding=self.embedding // 2,
            rank=self.rank // 2,
            outlook=self.outlook // 2,
        )

    def merged(self) -> "Architecture":
        return msgspec.structs.replace(self, merged_gates=True)
