"""A push: what each board gets, and sending it to one board before the rest."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

import msgspec

from aglnn_edge.config import load_config
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.messages.status import Pushed
from aglnn_edge.model import load_model
from aglnn_edge.model.folder import bundles_in
from aglnn_edge.mqtt.survey import Survey
from aglnn_edge.mqtt.topics import device_topic
from aglnn_edge.updates.envelope import Update, id_of, read_key, seal
from aglnn_edge.wording.text import Say, listed


class Parcel(NamedTuple):
    pieces: list[bytes]  # the signed update
    pushed: Pushed  # what the board should have after it


def choose_boards(survey: Survey, names: Sequence[str], say: Say) -> list[str]:
    """With no `names`, all that take updates. Those that are online come first."""
    devices = survey.devices()
    able = sorted(name for name, device in devices.items() if device.update)
    if unable := [name for name in names if name not in able]:
        raise InputError(f"not on this broker, or with no [updates] public_key: {listed(unable)}")
    if not able:
        raise InputError(
            "no board on this broker takes updates; each needs an [updates] public_key in its config"
        )
    if not names and len(able) < len(devices):
        say(
            f"left out, since they have no [updates] public_key: {listed(sorted(devices.keys() - able))}"
        )
    return sorted(names or able, key=lambda name: not devices[name].online)


def pack(
    survey: Survey, boards: list[str], key: Path, model: Path | None, site: Path | None, say: Say
) -> dict[str, Parcel]:
    """By board. All is loaded and signed here, before anything is sent."""
    signer, owners = (
        read_key(key, private=True),
        {status.station: status.device for status in survey.stations()},
    )
    serials = {
        name: device.update.serial for name, device in survey.devices().items() if device.update
    }
    files = {
        station or "": file
        for station, file in (bundles_in(model, owners) if model else {}).items()
    }
    ids = {station: load_model(file, "cpu").id for station, file in files.items()}
    parcels, named = {}, set(files)
    for board in boards:
        own = {
            station: ids[station]
            for station in files
            if not station or owners.get(station) == board
        }
        before = survey.pushed(board)
        update = Update({station: files[station].read_bytes() for station in own})
        pushed = Pushed(
            own if "" in own else {**before.models, **own}, before.settings, before.release
        )
        if path := _config_for(board, site):
            config = load_config(path)
            update.settings, pushed.settings = config.station_tables(), config.settings_id
            update.expected = [] if path == site else list(config.stations)
            named.update(config.stations)
        if own or path:
            parcels[board] = Parcel(
                seal(update, board, next_serial(serials[board]), signer), pushed
            )
        else:
            say(f"{board}: there is nothing for it")
    if unknown := sorted(named - {"", *owners}):
        say(f"note: no board has these stations yet: {listed(unknown)}")
    if not parcels:
        raise InputError("nothing was sent; a folder needs STATION.aglnn or DEVICE.toml files")
    return parcels


def next_serial(newest: int) -> int:
    return max(round(time.time() * 1000), newest + 1)


def push_parcels(survey: Survey, parcels: dict[str, Parcel], timeout_s: float, say: Say) -> None:
    roll_out(
        list(parcels),
        lambda stage: _deliver(survey, {board: parcels[board] for board in stage}, timeout_s, say),
    )


def roll_out(boards: list[str], deliver: Callable[[list[str]], dict[str, str]]) -> None:
    """`deliver` gives the outcome on each of the boards that it is given."""
    first, *rest = boards
    for stage, held_back in (([first], rest), (rest, [])):
        outcomes = deliver(stage)
        if behind := [
            f"{board} ({outcome})" for board, outcome in outcomes.items() if outcome != "running"
        ]:
            stopped = ", so no other board was sent it" if held_back else ""
            raise AglnnError(f"the update is not running on {', '.join(behind)}{stopped}")


def _deliver(
    survey: Survey, parcels: dict[str, Parcel], timeout_s: float, say: Say
) -> dict[str, str]:
    """Send them, and follow each board until it is done or the time is up. Returns how far each has come."""
    for board, (pieces, pushed) in parcels.items():
        for piece in pieces:
            survey.broker.publish(device_topic(board, "update"), piece)
        survey.broker.publish(
            device_topic(board, "pushed"), msgspec.json.encode(pushed), retain=True
        )
    waiting = {board: set(map(id_of, parcel.pieces)) for board, parcel in parcels.items()}
    progress, deadline = dict.fromkeys(parcels, "sent"), time.monotonic() + timeout_s
    while waiting and time.monotonic() < deadline:
        survey.listen(0.2)
        for board, device in survey.devices().items():
            if board not in waiting:
                continue
            status = device.update if device.update and device.update.id in waiting[board] else None
            news = (
                str(status or "sent")
                if device.online
                else "offline; it gets the update on its return"
            )
            if progress[board] != news:
                progress[board] = news
                say(f"{board}: {news}")
            if status and device.online and status.state in ("running", "refused"):
                del waiting[board]
    return progress


def _config_for(device: str, site: Path | None) -> Path | None:
    if site is None or not site.is_dir():
        return site
    return next(
        (path for path in (site / f"{device}.toml", site / device / "site.toml") if path.exists()),
        None,
    )
