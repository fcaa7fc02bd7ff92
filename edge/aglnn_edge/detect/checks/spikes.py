"""Finds the spikes of a probe that spikes all the time. They would inflate every scale, and so hide a real change."""

import msgspec

JUMP_STEPS = 5  # a move of this many usual steps may be a spike
LONGEST = 2  # readings; a jump that lasts longer is a change
HABIT_STARTS, HABIT_ENDS = 0.033, 0.01  # the share of readings that are spikes
MEMORY = 200  # readings
ALIKE = 3  # a jump this many times larger or smaller than the probe's own spikes is not one of them


class Spikes(msgspec.Struct):
    calm: float = 0.0  # the last value that was no jump
    usual_step: float = 0.0  # tracks the 75th percentile
    jump: float = 0.0
    away: int = 0  # readings since `calm`
    share: float = 0.0
    usual_size: float = 0.0
    habitual: bool = False

    def expected(self, value: float, resolution: float) -> float:
        """Take a new reading. Returns how much of it is one of the probe's habitual spikes, which is mostly 0."""
        moved = value - self.calm
        self.habitual = habitual = self.share > (HABIT_ENDS if self.habitual else HABIT_STARTS)
        size, step = abs(moved), self.usual_step + resolution
        self.usual_step += step * (0.06 if size > self.usual_step else -0.02) if size else -0.02 * self.usual_step
        self.share *= 1 - 1 / MEMORY
        jumped = size > JUMP_STEPS * step and not (habitual and size < self.usual_size / ALIKE)
        if jumped and self.away < LONGEST:
            self.away, self.jump = self.away + 1, size
            return moved if habitual and size < ALIKE * self.usual_size else 0.0
        if self.away and not jumped:
            self.share += 1 / MEMORY
            self.usual_size = (self.usual_size or self.jump) ** 0.9 * self.jump**0.1
        self.calm, self.away = value, 0
        return 0.0
