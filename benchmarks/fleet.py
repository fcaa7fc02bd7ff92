"""How long `status --mqtt` and the fleet's dashboard take to answer, with 200 simulated boards of two stations each.

    python benchmarks/fleet.py

It starts a Mosquitto of its own, and leaves there the retained statuses that the boards would. One client answers
for them all. `status` is timed from the start of its process. It exits with 1 if a median is over the target.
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

BOARDS, RUNS, TARGET_S = 200, 7, 1.0


def median_s(action: Callable[[], str]) -> float:
    times_s = []
    for _ in range(RUNS):
        start_s = time.perf_counter()
        assert f"board-{BOARDS - 1} outfall" in action()
        times_s.append(time.perf_counter() - start_s)
    return statistics.median(times_s)


def answer_for_the_boards(url: str) -> None:
    def answer(client: Client, _data: object, message: MQTTMessage) -> None:
        name, command = (
            message.topic.split("/")[1],
            msgspec.json.decode(message.payload, type=DeviceCommand),
        )
        reply = Answer(command.id, stations=[f"{name} intake", f"{name} outfall"])
        client.publish(f"aglnn-device/{name}/answer", msgspec.json.encode(reply))

    endpoint = Endpoint.resolve(url)
    client = endpoint.client()
    client.on_message = answer
    endpoint.dial(client)
    client.subscribe("aglnn-device/+/command")
    client.loop_start()


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, Mosquitto(Path(scratch)) as broker:
        answer_for_the_boards(broker.url)
        client, port = broker.client(), free_port()
        for name in (f"board-{number}" for number in range(BOARDS)):
            retained: dict[str, object] = {
                f"aglnn-device/{name}/status": DeviceStatus(name, True, "ok", model="m"),
                f"aglnn-device/{name}/pushed": Pushed({"": "m"}),
            }
            for station in (f"{name} intake", f"{name} outfall"):
                retained[f"aglnn/{station}/status"] = StationStatus(
                    station, "ok", "", "green", name, "m", "installed"
                )
            for topic, status in retained.items():
                client.send(topic, msgspec.json.encode(status), retain=True)
        found = {"status --mqtt": median_s(lambda: aglnn("status", "--mqtt", broker.url).stdout)}
        command = [
            *CLI,
            "dashboard",
            "--mqtt",
            broker.url,
            "--http",
            str(port),
            "--state-dir",
            scratch,
        ]
        with subprocess.Popen(command, stderr=subprocess.PIPE) as dashboard:
            try:
                assert dashboard.stderr
                dashboard.stderr.readline()  # it says where it serves
                found["overview"] = median_s(lambda: fetch(f"http://127.0.0.1:{port}/").text)
            finally:
                dashboard.terminate()
    print(
        describe_hardware(),
        *(f"{name}: {time_s:.2f} s" for name, time_s in found.items()),
        sep="\n",
    )
    sys.exit(max(found.values()) > TARGET_S)


if __name__ == "__main__":
    main()
