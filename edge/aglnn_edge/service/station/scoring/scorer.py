"""One station's detector.

It is restored when first needed, and again if it fails or its model or settings change.
"""

from __future__ import annotations

import math
from typing import Callable, TypeVar

from aglnn_edge.config import StationConfig
from aglnn_edge.detect import Detector
from aglnn_edge.detect.state import NewerStateError
from aglnn_edge.errors import AglnnError, InputError, ModelError
from aglnn_edge.model import Model
from aglnn_edge.model.manifest import WINDOW
from aglnn_edge.service.models import Choice, Models
from aglnn_edge.store.codec import Checkpoint
from aglnn_edge.store.schema import key_of
from aglnn_edge.store.writer import Store

T = TypeVar("T")

SWAP_REPLAY_STEPS = 4096  # another model may look further back than the one that said how far


class Scorer:
    def __init__(self, station: str, config: StationConfig, store: Store, models: Models) -> None:
        self.point = Checkpoint(0, -math.inf)  # where the detector is; the caller moves its time on
        self.config = config
        self.choice = Choice(None, "starter")
        self._station = station
        self._store = store
        self._models = models
        self._detector: Detector | None = None
        self._generation = 0

    @property
    def outdated(self) -> bool:
        """Whether another model may have been installed since the detector last ran."""
        return self._generation != self._models.generation

    def start(self, point: Checkpoint, config: StationConfig) -> None:
        """Drop the detector. The next one is restored from that checkpoint, with those settings."""
        self.point = point
        self.config = config
        self._detector = None

    def configure(self, config: StationConfig) -> None:
        if config != self.config:
            self.start(self.point, config)

    def detector(self) -> Detector:
        """The detector, restored if need be. Change it only through `run`."""
        if self._detector and not self.outdated:
            return self._detector
        return self.run(lambda detector: detector)

    def run(self, action: Callable[[Detector], T]) -> T:
        """Run the action on the detector, whole or not at all.

        If the model fails, the next one is tried. A model is set aside only if a later one works.
        """
        failures: list[tuple[Choice, ModelError]] = []
        in_use = None if self.outdated else self.choice
        for choice in self._models.choices(self._station, in_use):
            try:
                detector = self._detector_for(choice)
                outcome = action(detector)
            except (NewerStateError, InputError):
                raise  # these are raised before anything has changed
            except ModelError as error:
                self._detector = None
                failures.append((choice, error))
                continue
            except Exception as error:  # a fault of ours, which another model might happen to avoid
                self._detector = None
                raise AglnnError(str(error) or type(error).__name__) from error
            for failed, cause in failures:
                self._models.give_up(failed, cause)
            self.choice = next(self._models.choices(self._station)) if failures else choice
            self._generation = self._models.generation
            self.point.state = detector.save()
            self.point.replay_steps = int(detector.replay_steps)
            return outcome
        _, first_error = failures[0]
        raise first_error

    def _detector_for(self, choice: Choice) -> Detector:
        try:
            model = self._models.load(choice)
        except Exception as error:  # back ends' errors share no narrower base
            raise ModelError(str(error)) from error
        if self._detector is None or self._detector.model is not model:
            self._detector = self._restore(model)
        return self._detector

    def _restore(self, model: Model) -> Detector:
        """The detector at `point`, made from its saved state and the stored steps before that."""
        point = self.point
        if not point.state:
            return Detector(model, self._station, self.config)
        wanted = max(point.replay_steps, SWAP_REPLAY_STEPS)
        records = self._store.records(key_of(self._station), wanted, point.place)
        detector = Detector.restore(model, self._station, self.config, point.state, records)
        needed = min(point.replay_steps, WINDOW - detector.warmup_left)
        if len(records) < needed:
            raise AglnnError("its recent steps are missing from the store")
        return detector
