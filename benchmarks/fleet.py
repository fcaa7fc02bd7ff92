"""How long `status --mqtt` and the fleet's dashboard take to answer for 200 simulated boards.

    python benchmarks/fleet.py

It starts a Mosquitto of its own, and leaves there the retained statuses of the boards, which have
two stations each. One client answers for them all. `status` is timed from the start of its process.
It exits with 1 if a median is over the target.
"""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Callable

import msgspec
from paho.mqtt.client import Client, MQTTMessage

from aglnn_edge.host.hardware import describe_hardware
from aglnn_edge.messages.status import DeviceStatus, Pushed, StationStatus
from aglnn_edge.mqtt.commands import Answer, DeviceCommand
from aglnn_edge.mqtt.endpoint import Endpoint

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.broker import Mosquitto, free_port
from support.browser import fetch
from support.programs import CLI, aglnn

BOARDS = 200
RUNS = 7
TARGET_S = 1.0


def stations_of(board: str) -> list[str]:
    return [f"{board} intake", f"{board} outfall"]


def median_s(ask: Callable[[], str]) -> float:
    """The time that `ask` takes to give an answer that names the last station."""
    last_station = stations_of(f"board-{BOARDS - 1}")[-1]
    times_s = []
    for _ in range(RUNS):
        start_s = time.perf_counter()
        assert last_station in ask()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def answer_for_the_boards(url: str) -> None:
    def answer(client: Client, _data: object, message: MQTTMessage) -> None:
        board = message.topic.split("/")[1]
        command = msgspec.json.decode(message.payload, type=DeviceCommand)
        reply = Answer(command.id, stations=stations_of(board))
        client.publish(f"aglnn-device/{board}/answer", msgspec.json.encode(reply))

    endpoint = Endpoint.resolve(url)
    client = endpoint.client()
    client.on_message = answer
    endpoint.dial(client)
    client.subscribe("aglnn-device/+/command")
    client.loop_start()


def retained_by(board: str) -> dict[str, object]:
    """What a healthy board leaves on the broker, by topic."""
    retained: dict[str, object] = {
        f"aglnn-device/{board}/status": DeviceStatus(board, True, "ok", model="m"),
        f"aglnn-device/{board}/pushed": Pushed({"": "m"}),
    }
    for station in stations_of(board):
        status = StationStatus(station, "ok", "", "green", board, "m", "installed")
        retained[f"aglnn/{station}/status"] = status
    return retained


def overview_s(url: str, state: str) -> float:
    port = free_port()
    command = [*CLI, "dashboard", "--mqtt", url, "--http", str(port), "--state-dir", state]
    with subprocess.Popen(command, stderr=subprocess.PIPE) as dashboard:
        try:
            assert dashboard.stderr
            dashboard.stderr.readline()  # it says where it serves
            return median_s(lambda: fetch(f"http://127.0.0.1:{port}/").text)
        finally:
            dashboard.terminate()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        answer_for_the_boards(broker.url)
        client = broker.client()
        for number in range(BOARDS):
            for topic, status in retained_by(f"board-{number}").items():
                client.send(topic, msgspec.json.encode(status), retain=True)
        found = {
            "status --mqtt": median_s(lambda: aglnn("status", "--mqtt", broker.url).stdout),
            "overview": overview_s(broker.url, scratch),
        }
    print(describe_hardware())
    for name, time_s in found.items():
        print(f"{name}: {time_s:.2f} s")
    sys.exit(max(found.values()) > TARGET_S)


if __name__ == "__main__":
    main()
