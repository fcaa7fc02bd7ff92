"""Finds the spikes of a probe that spikes all the time.

Left in, they would inflate every scale of the features, and so hide a real change.
"""

import msgspec

JUMP_STEPS = 5  # a move of this many usual steps may be a spike
LONGEST = 2  # readings; a jump that lasts longer is a change
ALIKE = 3  # a jump this many times larger or smaller than the probe's own spikes is not one of them
HABIT_STARTS = 0.033  # the share of readings that are spikes
HABIT_ENDS = 0.01  # lower, so that a probe near the first does not go in and out of the habit
SHARE_RATE = 1 / 200  # so that share is of about the last 200 readings
STEP_UP = 0.06  # three times `STEP_DOWN`, so a quarter of the steps are larger than the usual one
STEP_DOWN = 0.02
SIZE_RATE = 0.1  # so the usual size is about the geometric mean of the last ten spikes


class Spikes(msgspec.Struct, gc=False):  # untracked, as `SensorCheck` is
    calm: float = 0.0  # the last value that was no jump
    away: int = 0  # readings since then
    jump: float = 0.0  # how far the last of those was from it
    usual_step: float = 0.0
    usual_size: float = 0.0  # of a spike
    share: float = 0.0  # of the readings that are spikes
    habitual: bool = False

    def habitual_part(self, value: float, resolution: float) -> float:
        """Take a new reading. Returns how much of it is a habitual spike, which is mostly 0."""
        moved = value - self.calm
        size = abs(moved)
        step = self.usual_step + resolution
        if not size:
            self.usual_step -= STEP_DOWN * self.usual_step
        elif size > self.usual_step:
            self.usual_step += STEP_UP * step
        else:
            self.usual_step -= STEP_DOWN * step
        least_share = HABIT_ENDS if self.habitual else HABIT_STARTS
        self.habitual = self.share > least_share
        self.share *= 1 - SHARE_RATE

        too_small = self.habitual and size < self.usual_size / ALIKE
        jumped = size > JUMP_STEPS * step and not too_small
        if jumped and self.away < LONGEST:
            self.away += 1
            self.jump = size
            is_usual_spike = self.habitual and size < ALIKE * self.usual_size
            return moved if is_usual_spike else 0.0
        if self.away and not jumped:
            self._count_spike()
        self.calm = value
        self.away = 0
        return 0.0

    def _count_spike(self) -> None:
        """The value has come back, so the last jump was a spike."""
        self.share += SHARE_RATE
        size = self.usual_size or self.jump
        self.usual_size = size ** (1 - SIZE_RATE) * self.jump**SIZE_RATE
