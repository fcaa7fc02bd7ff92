"""The messages on a station's and a board's command topics, and the board's answer."""

from typing import Dict, List, Literal, Optional, Tuple, Union

import msgspec

from aglnn_edge.errors import InputError
from aglnn_edge.messages import Event
from aglnn_edge.times import DAY_S, parse_duration

DEFAULT_MAINTENANCE = "2h"
DEFAULT_SNOOZE = "7d"
MAX_MAINTENANCE_S = DAY_S
MAX_COMMAND_BYTES = 8192  # the longest note fits, even with each character escaped

# An event, its peak level, when it was acknowledged, and its label.
_EventRow = Tuple[Event, str, Optional[float], Optional[str]]
# A row of the audit trail: the time, station, sentence, action, event, who and note.
_TrailRow = Tuple[float, str, str, str, str, str, str]


class Command(msgspec.Struct, forbid_unknown_fields=True):
    """A message on aglnn/<station>/command."""

    maintenance: Union[bool, Literal["on", "off"], None] = None
    duration: Optional[str] = msgspec.field(default=None, name="for")  # of maintenance or a snooze
    acknowledge: Optional[str] = None  # an event's id
    snooze: Optional[str] = None  # an event's id
    off: bool = False  # end that snooze
    by: str = ""
    note: str = ""

    @property
    def maintenance_s(self) -> float:
        """How long maintenance is to last. 0 ends it."""
        if self.maintenance not in (True, "on"):
            return 0.0
        return self._duration_s(DEFAULT_MAINTENANCE)

    @property
    def at_least(self) -> bool:
        """Whether a longer maintenance that is going on should stay, since no time was named."""
        return self.duration is None

    @property
    def snooze_s(self) -> float:
        """How long the snooze is to last. 0 ends it."""
        return 0.0 if self.off else self._duration_s(DEFAULT_SNOOZE)

    def _duration_s(self, default: str) -> float:
        return parse_duration(default if self.duration is None else self.duration)


class DeviceCommand(msgspec.Struct):
    """A message on aglnn-device/<device>/command. The `Answer` has the same id."""

    id: str
    request: msgspec.Raw
    station: str = ""


class Answer(msgspec.Struct):
    id: str
    error: str = ""  # empty if the board took it
    events: List[_EventRow] = []
    trails: Dict[str, List[_TrailRow]] = {}  # by event
    stations: List[str] = []  # all that the board takes, in the answer to ListEvents


def read_command(payload: bytes) -> Command:
    """Decode and check a station's command. Raises InputError if it is not one."""
    try:
        if len(payload) > MAX_COMMAND_BYTES:
            raise ValueError(f"it is over {MAX_COMMAND_BYTES} bytes")
        command = msgspec.json.decode(payload, type=Command)
        _check(command)
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"not a command: {error}") from None
    return command


def _check(command: Command) -> None:
    if command.maintenance is None and command.acknowledge is None and command.snooze is None:
        raise ValueError("it has none of maintenance, acknowledge and snooze")
    if command.maintenance is not None and command.snooze is not None:
        raise ValueError("send maintenance and snooze in two messages, since each has its own time")
    if command.off and command.snooze is None:
        raise ValueError('off is for a snooze; maintenance is ended with "maintenance": "off"')
