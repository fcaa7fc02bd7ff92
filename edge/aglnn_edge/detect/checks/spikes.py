"""Finds the spikes of a probe that spikes all the time. They would inflate every scale, and so hide a real change."""

import msgspec

JUMP_STEPS = 5  # a move of this many usual steps may be a spike
LONGEST = 2  # readings; a jump that lasts longer is a change
HABIT_STARTS = 0.033  # the share of readings that are spikes
HABIT_ENDS = 0.01  # lower, so that a probe near the first does not go in and out of the habit
MEMORY = 200  # readings
ALIKE = 3  # a jump this many times larger or smaller than the probe's own spikes is not one of them
STEP_UP = (
    0.06  # three times the next, so the usual step settles where a quarter of the steps are larger
)
STEP_DOWN = 0.02
SIZE_RATE = 0.1  # so the usual size is about the geometric mean of the last ten spikes


class Spikes(msgspec.Struct):
    calm: float = 0.0  # the last value that was no jump
    away: int = 0  # readings since then
    jump: float = 0.0  # how far the last of those was from it
    usual_step: float = 0.0
    usual_size: float = 0.0  # of a spike
    share: float = 0.0  # of the readings that are spikes
    habitual: bool = False

    def expected(self, value: float, resolution: float) -> float:
        """Take a new reading. Returns how much of it is one of the probe's habitual spikes, which is mostly 0."""
        moved = value - self.calm
        size = abs(moved)
        step = self.usual_step + resolution
        if not size:
            self.usual_step -= STEP_DOWN * self.usual_step
        elif size > self.usual_step:
            self.usual_step += STEP_UP * step
        else:
            self.usual_step -= STEP_DOWN * step
        self.habitual = self.share > (HABIT_ENDS if self.habitual else HABIT_STARTS)
        self.share *= 1 - 1 / MEMORY

        jumped = size > JUMP_STEPS * step and not (self.habitual and size < self.usual_size / ALIKE)
        if jumped and self.away < LONGEST:
            self.away += 1
            self.jump = size
            return moved if self.habitual and size < ALIKE * self.usual_size else 0.0
        if self.away and not jumped:  # it came back, so that was a spike
            self.share += 1 / MEMORY
            self.usual_size = (self.usual_size or self.jump) ** (
                1 - SIZE_RATE
            ) * self.jump**SIZE_RATE
        self.calm = value
        self.away = 0
        return 0.0
