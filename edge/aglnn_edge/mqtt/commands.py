"""What can be asked of the service on a station's command topic, and on its own."""

from typing import Dict, List, Literal, Optional, Tuple, Union

import msgspec

from aglnn_edge.errors import InputError
from aglnn_edge.messages import Event
from aglnn_edge.times import DAY_S, parse_duration

DEFAULT_MAINTENANCE = "2h"
DEFAULT_SNOOZE = "7d"
MAX_MAINTENANCE_S = DAY_S
MAX_COMMAND_BYTES = 8192  # the longest note fits, even with each character escaped


class Command(msgspec.Struct, forbid_unknown_fields=True):
    """A message on aglnn/<station>/command."""

    maintenance: Union[bool, Literal["on", "off"], None] = None
    duration: Optional[str] = msgspec.field(
        default=None, name="for"
    )  # of maintenance, or of a snooze
    acknowledge: Optional[str] = None  # an event's id
    snooze: Optional[str] = None  # an event's id
    off: bool = False  # end that snooze
    by: str = ""
    note: str = ""

    @property
    def maintenance_s(self) -> float:
        return (
            parse_duration(self._or(DEFAULT_MAINTENANCE))
            if self.maintenance in (True, "on")
            else 0.0
        )

    @property
    def at_least(self) -> bool:
        """Whoever names no time does not mean to cut a longer period short."""
        return self.duration is None

    @property
    def snooze_s(self) -> float:
        return 0.0 if self.off else parse_duration(self._or(DEFAULT_SNOOZE))

    def _or(self, default: str) -> str:
        return default if self.duration is None else self.duration


class DeviceCommand(msgspec.Struct):
    """A message on aglnn-device/<device>/command. The `Answer` has the same id."""

    id: str
    request: msgspec.Raw
    station: str = ""


class Answer(msgspec.Struct):
    id: str
    error: str = ""  # empty if the board took it
    events: List[
        Tuple[Event, str, Optional[float], Optional[str]]
    ] = []  # each with its peak, acknowledged and label
    # By event, its rows of the audit trail: the time, station, sentence, action, event, who and note.
    trails: Dict[str, List[Tuple[float, str, str, str, str, str, str]]] = {}
    stations: List[str] = []  # all that the board takes, in the answer to ListEvents


def read_command(payload: bytes) -> Command:
    try:
        if len(payload) > MAX_COMMAND_BYTES:
            raise ValueError(f"it is over {MAX_COMMAND_BYTES} bytes")
        command = msgspec.json.decode(payload, type=Command)
        if command.maintenance is None and command.acknowledge is None and command.snooze is None:
            raise ValueError("it has none of maintenance, acknowledge and snooze")
        if command.maintenance is not None and command.snooze is not None:
            raise ValueError(
                "send maintenance and snooze in two messages, since each has its own time"
            )
        if command.off and command.snooze is None:
            raise ValueError('off is for a snooze; maintenance is ended with "maintenance": "off"')
    except (msgspec.DecodeError, ValueError) as error:
        raise InputError(f"not a command: {error}") from None
    return command
