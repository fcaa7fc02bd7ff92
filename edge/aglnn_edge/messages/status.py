"""What the service says of itself and of each station, on MQTT and in the store."""

from typing import Dict, List, Literal, Optional

import msgspec

from aglnn_edge.messages import Cause, FixedLevel, Kind, Level, Outlook, State

COUNTERS = {
    "received": "readings received",
    "scored": "steps scored",
    "duplicate": "readings dropped because they had come before",
    "late": "readings that came after newer ones, and were checked late",
    "misdated": "readings stored, but dated too far ahead to score",
    "refused": "messages or readings that could not be used",
    "refused_updates": "updates that were forged, or failed their trial",
    "retained": "retained messages ignored",
    "not_stored": "readings taken while the store could not commit",
    "freed": "steps of old history freed",
    "dropped": "scores and notifications given up unsent",
    "notified": "notifications sent",
}
_URGENCY = ["red", "stale", "orange", "incoming", "degraded", "maintenance", "warming", "ok"]

Gravity = Literal["minor", "orange", "red", "harmful"]


class Snoozed(msgspec.Struct):
    """A snooze in force. The fields after `note` describe the event at the time that it was set."""

    event: str  # the id of the one that it was set on
    station: str
    what: str  # the events that send no page, in words
    until: str
    by: str
    note: str
    kind: Kind
    gravity: Gravity
    channels: List[str]
    cause: Optional[Cause]  # the leading one


class StationStatus(msgspec.Struct):
    station: str
    state: State
    why: str
    level: Optional[Level]  # the worst open event's; never green unless the station is watched
    device: str
    model: str
    model_source: str  # installed, given, starter, or fallback
    model_note: str = ""  # why a fallback is in use
    last_reading: Optional[str] = None
    warmup_left: int = 0  # steps
    maintenance_until: Optional[str] = None
    open_events: List[str] = []
    counters: Dict[str, int] = {}
    timezone: str = "UTC"
    channels: List[str] = []
    incoming: List[str] = []  # a warning of each change that is on its way down the river
    use: str = ""  # what the water is for, which picks the built-in levels
    levels: List[FixedLevel] = []
    # What is not watched: channels with no level, levels with no channel, or no forecast.
    notes: List[str] = []
    forecast: Dict[str, List[Outlook]] = {}  # by channel, made at `last_reading`
    snoozes: List[Snoozed] = []
    service_due: Optional[str] = None  # when its next visit is due, if it has service_every

    @property
    def urgency(self) -> int:
        """A key that sorts the worst station first."""
        words = (self.state, self.level, "incoming" if self.incoming else None)
        return min(_URGENCY.index(word) for word in words if word in _URGENCY)

    @property
    def worst(self) -> str:
        """Its state, its level or "incoming", whichever is most urgent."""
        return _URGENCY[self.urgency]

    @property
    def headline(self) -> object:
        """A value to compare, which changes with the station's condition, not with each reading."""
        condition = self.state, self.why, self.level, self.model, self.model_source
        return condition, self.open_events, self.incoming, self.snoozes

    def unwatched(self, why: str) -> "StationStatus":
        """This status as it must be shown once its service is gone."""
        level = None if self.level == "green" else self.level
        return msgspec.structs.replace(self, state="stale", why=why, level=level)


class UpdateStatus(msgspec.Struct):
    serial: int = 0  # the highest that the board has had
    id: str = ""  # of the newest message on its update topic
    state: str = "none yet"  # or arriving, waiting, trying, installing, running, refused or undone
    why: str = ""

    @property
    def has_failed(self) -> bool:
        return self.state in ("refused", "undone")

    def __str__(self) -> str:
        return f"{self.state}: {self.why}" if self.why else self.state


class Release(msgspec.Struct):
    """The software of a kit."""

    id: str  # changes with any of its packages
    version: str
    board: str
    python: str
    store: int  # the format that it writes

    def __str__(self) -> str:
        return f"{self.version} ({self.id})"


class SoftwareStatus(msgspec.Struct):
    running: Release
    push: UpdateStatus  # of the newest kit
    offered: str = ""  # the id of that kit's release
    wanted: str = ""  # while it is arriving, the digest of the file that the board needs next
    offset: int = 0  # the bytes of that file that it has
    lacking: int = 0  # bytes, of all the files


class Pushed(msgspec.Struct):
    """The ids of all that has been pushed to a board. `push` leaves this at the broker."""

    models: Dict[str, str] = {}  # by station; "" is all of them
    settings: Optional[str] = None
    release: Optional[str] = None

    def differences(self, device: "DeviceStatus", stations: List[StationStatus]) -> List[str]:
        """Which of its model, settings and software are not what was pushed to the board."""
        names = []
        if not self._has_models(device, stations):
            names.append("model")
        if self.settings not in (None, device.settings):
            names.append("settings")
        if device.software and self.release not in (None, device.software.running.id):
            names.append("software")
        return names

    def _has_models(self, device: "DeviceStatus", stations: List[StationStatus]) -> bool:
        running = {each.station: each.model for each in stations if each.device == device.device}
        if not running:
            running = {"": device.model}
        for_all = self.models.get("")
        return all(
            self.models.get(station, for_all) in (None, model) for station, model in running.items()
        )


class DeviceStatus(msgspec.Struct):
    device: str
    online: bool  # subscribed at the broker
    state: str = "offline"  # ok, degraded or offline
    problems: List[str] = []
    version: str = ""
    broker: str = ""
    model: str = ""
    backend: str = ""
    backend_reason: str = ""
    stations: int = 0
    inbox: int = 0  # messages that are stored and not yet scored
    outbox: int = 0  # messages that the broker has not confirmed
    updated: Optional[str] = None
    counters: Dict[str, int] = {}
    settings: str = ""  # the id of the [defaults] and [stations] in force
    update: Optional[UpdateStatus] = None  # null unless it takes updates
    changes: int = 0  # goes up with each entry in the audit trail
    software: Optional[SoftwareStatus] = None  # null unless it takes kits

    @property
    def headline(self) -> object:
        """A value to compare, which changes with the board's condition, not with each reading."""
        runs = self.model, self.backend, self.settings
        return self.online, self.problems, runs, self.update, self.software, self.changes

    def stopped(self, why: str) -> "DeviceStatus":
        """This status as it must be shown once its service is gone."""
        return msgspec.structs.replace(self, online=False, state="offline", problems=[why])
