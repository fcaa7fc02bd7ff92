"""How often something usually happens, judged from the past alone."""

from typing import List

import msgspec


class Pace(msgspec.Struct):
    """The median of the last few gaps, so that an outage or a stray reading does not move it."""

    memory: int  # how many gaps are kept
    usual_s: float = 0.0  # 0 until there has been a gap
    gaps_s: List[float] = []

    def note(self, gap_s: float) -> None:
        gaps_s = self.gaps_s
        gaps_s.append(gap_s)
        if len(gaps_s) > self.memory:
            del gaps_s[0]
        if gap_s != self.usual_s:  # a steady feed needs no sorting
            self.usual_s = sorted(gaps_s)[(len(gaps_s) - 1) // 2]
