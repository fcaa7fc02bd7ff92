"""What the service says of itself, and when that is worth a write to the card."""

from __future__ import annotations

from typing import Any, Callable

from aglnn_edge import __version__
from aglnn_edge.host.clock import Every
from aglnn_edge.messages.status import DeviceStatus
from aglnn_edge.mqtt.session import Session
from aglnn_edge.service.router import Router
from aglnn_edge.service.runtime import Runtime
from aglnn_edge.service.schedule import BURST_MESSAGES
from aglnn_edge.store.reader import FORCED_COMMIT_S
from aglnn_edge.times import format_time

CLOCK_CHECK_S = 60.0  # between looks at whether the board's clock has been set
CLOCK_UNSET = (
    "the board's clock lost its time in a power cut, so Modbus readings are misdated;"
    " see `aglnn-edge doctor`"
)


class Health:
    def __init__(
        self,
        runtime: Runtime,
        router: Router,
        session: Session,
        other_problems: Callable[[], list[str]],
    ) -> None:
        self._runtime = runtime
        self._router = router
        self._session = session
        self._other_problems = other_problems
        self._forced_commit = Every(FORCED_COMMIT_S)
        self._committed_news: object = None
        self._committed_backlog = 0
        self._clock_check = Every(CLOCK_CHECK_S)
        self._clock_problems: list[str] = []

    def problems(self) -> list[str]:
        runtime = self._runtime
        parts: list[Any] = [
            self._session,
            runtime.store,
            runtime.models,
            *runtime.notifiers,
            self._router,
        ]
        found = [problem for part in parts for problem in part.problems()]
        return [*found, *self._other_problems(), *self._session.losses(), *self._check_clock()]

    def status(self) -> DeviceStatus:
        runtime = self._runtime
        problems = self.problems()
        model = runtime.models.default
        return DeviceStatus(
            device=runtime.device,
            online=self._session.online,
            state="degraded" if problems else "ok",
            problems=problems,
            version=__version__,
            broker=str(self._session.endpoint),
            model=model.id,
            backend=model.backend.name,
            backend_reason=model.backend.reason,
            stations=len(self._router.by_name),
            inbox=len(self._router.inbox),
            outbox=runtime.outbox.backlog,
            updated=format_time(round(runtime.clock.now.wall_s)),
            counters=dict(runtime.store.counters),
            settings=runtime.settings_id,
            update=runtime.update,
            software=runtime.software,
            changes=runtime.store.changes(),
        )

    def status_to_commit(self) -> DeviceStatus | None:
        """The status, if something has changed or a minute has passed."""
        status = self.status()
        now = self._runtime.clock.now
        date_shift = (now.wall_s - now.steady_s) // FORCED_COMMIT_S  # changes if the date jumps
        news = (status.headline, status.counters, status.outbox >= BURST_MESSAGES, date_shift)
        backlog_cleared = self._committed_backlog and not status.outbox
        changed = self._runtime.store.changed or news != self._committed_news or backlog_cleared
        if not changed and not self._forced_commit.due():
            return None
        self._committed_news = news
        self._committed_backlog = status.outbox
        return status

    def _check_clock(self) -> list[str]:
        """Any problem with the board's clock, if that dates Modbus readings."""
        if self._runtime.site.modbus and self._clock_check.due():
            from aglnn_edge.host.hardware import clock_is_unset

            self._clock_problems = [CLOCK_UNSET] if clock_is_unset() else []
        return self._clock_problems
