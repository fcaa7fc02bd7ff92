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
LAST_ROW = (
    script.PAST_ROWS + 2 * script.DAY_ROWS
)  # by which even a busy machine has told the whole night
PATIENCE_S = 60.0


class Narrator:
    """Prints each event as it opens, is forecast, turns red and ends, and says what that gained."""

    def __init__(self, zone: tzinfo) -> None:
        self.spill_caught = False
        self.pond_red = False
        self._zone = zone
        self._shown: set[object] = set()
        self._forecast_s: dict[str, float] = {}  # when each event first had one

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
            _conclude(
                f"The spill was caught at the weir, {format_duration(event.travel_s)} before it reached the intake."
            )
        if event.station == script.POND and event.level == "red" and not self.pond_red:
            self.pond_red = True
            if notice_s := time_s - self._forecast_s.get(event.id, time_s):
                _conclude(
                    f"The pond's low oxygen was forecast {format_duration(notice_s)} before it turned red."
                )

    def _show(self, event: Event) -> None:
        time_s = seconds_of(event.timestamp)
        if event.phase == "end":
            self.say(
                time_s, f"{click.style(f'ENDED {event.kind} event', fg='green')} at {event.station}"
            )
            return
        title = click.style(
            f"{event.level.upper()} {event.kind} event",
            fg="red" if event.level == "red" else "yellow",
        )
        self.say(time_s, f"{title} at {event.station}: {headline(event)}")
        click.secho(f"    {event.summary}", dim=True)


def play(broker: Connection, stations: list[Readings], zone: tzinfo, *, stay: bool) -> None:
    """Unless it is to `stay`, it returns once the spill and the pond have both been told of."""
    click.echo(
        f"Sending {script.PAST_DAYS} days of history for {', '.join(each.station for each in stations)}."
    )
    _publish_past(broker, stations)
    broker.subscribe(["aglnn/+/event"])
    click.echo(
        f"Now live, with time sped up: each reading stands for 15 minutes.{' Ctrl-C ends the demo.' * stay}\n"
    )
    narrator = Narrator(zone)
    for row, time_s in enumerate(
        stations[0].times_s[script.PAST_ROWS :].tolist(), script.PAST_ROWS
    ):
        if row == script.SPILL_ROW:
            narrator.say(time_s, f"A simulated sewage spill reaches {script.WEIR}.")
        _publish(broker, stations, slice(row, row + 1))
        for message in broker.listen(LEISURELY_S if stay and narrator.spill_caught else BRISK_S):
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
        broker.publish(
            station_topic(readings.station, "readings"),
            msgspec.json.encode(list(messages(readings[rows]))),
        )


def _publish_past(broker: Connection, stations: list[Readings]) -> None:
    """Returns once it is scored."""
    broker.subscribe([station_topic(stations[-1].station, "score")])
    _publish(broker, stations, slice(script.PAST_ROWS))
    heard = 0
    while heard < script.PAST_ROWS:
        if not (scores := broker.receive(PATIENCE_S)):
            raise AglnnError("the service has stopped scoring")
        heard += len(scores)
