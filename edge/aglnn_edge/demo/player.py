"""Sends the demo's readings through the broker, and prints the events that come back."""

from __future__ import annotations

from datetime import tzinfo

import click
import msgspec

from aglnn_edge.demo import script
from aglnn_edge.errors import AglnnError
from aglnn_edge.messages import Event
from aglnn_edge.mqtt.client import Connection
from aglnn_edge.mqtt.replay import messages
from aglnn_edge.mqtt.topics import station_topic
from aglnn_edge.notify.page import headline
from aglnn_edge.readings import Readings
from aglnn_edge.times import format_duration, format_local, seconds_of

BRISK_S = 0.2  # between readings, until the spill is caught
LEISURELY_S = 2.0  # and after that, so that there is time to watch the pond on the dashboard
LAST_ROW = script.PAST_ROWS + 2 * script.DAY_ROWS  # even a busy machine has caught the spill by now
PATIENCE_S = 60.0  # with no score, after which the service is taken to have stopped


class Narrator:
    """Prints each event as it opens, is forecast, turns red and ends, and says what that gained."""

    def __init__(self, zone: tzinfo) -> None:
        self.spill_caught = False
        self.pond_red = False
        self._zone = zone
        self._shown: set[object] = set()
        self._forecast_s: dict[str, float] = {}  # by event, when it first had a forecast

    def say(self, time_s: float, text: str) -> None:
        click.echo(f"{format_local(time_s, self._zone)}  {text}")

    def hear(self, event: Event) -> None:
        time_s = seconds_of(event.timestamp)
        if event.forecast:
            self._forecast_s.setdefault(event.id, time_s)
        stage = (event.id, event.id in self._forecast_s, event.level, event.end)
        if event.minor or stage in self._shown:
            return
        self._shown.add(stage)
        self._show(event)
        if event.travel_s and not self.spill_caught:
            self.spill_caught = True
            lead = format_duration(event.travel_s)
            _conclude(f"The spill was caught at the weir, {lead} before it reached the intake.")
        if event.station == script.POND and event.level == "red" and not self.pond_red:
            self.pond_red = True
            if lead_s := time_s - self._forecast_s.get(event.id, time_s):
                lead = format_duration(lead_s)
                _conclude(f"The pond's low oxygen was forecast {lead} before it turned red.")

    def _show(self, event: Event) -> None:
        time_s = seconds_of(event.timestamp)
        if event.phase == "end":
            title = click.style(f"ENDED {event.kind} event", fg="green")
            self.say(time_s, f"{title} at {event.station}")
            return
        colour = "red" if event.level == "red" else "yellow"
        title = click.style(f"{event.level.upper()} {event.kind} event", fg=colour)
        self.say(time_s, f"{title} at {event.station}: {headline(event)}")
        click.secho(f"    {event.summary}", dim=True)


def play(broker: Connection, stations: list[Readings], zone: tzinfo, *, stay: bool) -> None:
    """Send the past at once, then play the rest and print its events.

    Unless it is to `stay`, it returns once the spill is caught and the pond is red.
    """
    names = ", ".join(readings.station for readings in stations)
    click.echo(f"Sending {script.PAST_DAYS} days of history for {names}.")
    _publish_past(broker, stations)
    broker.subscribe(["aglnn/+/event"])
    way_out = " Ctrl-C ends the demo." if stay else ""
    click.echo(f"Now live, with time sped up: each reading stands for 15 minutes.{way_out}\n")
    narrator = Narrator(zone)
    live_times_s = stations[0].times_s[script.PAST_ROWS :].tolist()
    for row, time_s in enumerate(live_times_s, script.PAST_ROWS):
        if row == script.SPILL_ROW:
            narrator.say(time_s, f"A simulated sewage spill reaches {script.WEIR}.")
        _publish(broker, stations, slice(row, row + 1))
        pause_s = LEISURELY_S if stay and narrator.spill_caught else BRISK_S
        for message in broker.listen(pause_s):
            if message.topic.endswith("/event"):
                narrator.hear(msgspec.json.decode(message.payload, type=Event))
        if row == LAST_ROW and not narrator.spill_caught:
            raise AglnnError("this model did not catch the spill")
        if narrator.spill_caught and narrator.pond_red and not stay:
            return


def _conclude(text: str) -> None:
    click.secho(f"\n{text}\n", bold=True)


def _publish(broker: Connection, stations: list[Readings], rows: slice) -> None:
    for readings in stations:
        payload = msgspec.json.encode(list(messages(readings[rows])))
        broker.publish(station_topic(readings.station, "readings"), payload)


def _publish_past(broker: Connection, stations: list[Readings]) -> None:
    """Send the history, and wait until the last station's is scored."""
    broker.subscribe([station_topic(stations[-1].station, "score")])
    _publish(broker, stations, slice(script.PAST_ROWS))
    heard = 0
    while heard < script.PAST_ROWS:
        if not (scores := broker.receive(PATIENCE_S)):
            raise AglnnError("the service has stopped scoring")
        heard += len(scores)
