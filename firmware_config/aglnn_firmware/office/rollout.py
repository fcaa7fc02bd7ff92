"""A push: what each board gets, and sending it to one board before the rest."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Callable, NamedTuple, Sequence

import msgspec

from aglnn_edge.config import load_config
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.messages.status import DeviceStatus, Pushed
from aglnn_edge.model import load_model
from aglnn_edge.model.folder import bundles_in
from aglnn_edge.mqtt.survey import Survey
from aglnn_edge.mqtt.topics import device_topic
from aglnn_edge.updates.envelope import Update, id_of, read_key, seal
from aglnn_edge.wording.text import Say, listed

ALL_STATIONS = ""  # in place of a station's name, for a model that is for all of them
TURN_S = 0.2


class Parcel(NamedTuple):
    pieces: list[bytes]  # the signed update
    pushed: Pushed  # what the board should have after it


def choose_boards(survey: Survey, names: Sequence[str], say: Say) -> list[str]:
    """The boards named, or else all that take updates. Those that are online come first."""
    devices = survey.devices()
    able = sorted(name for name, device in devices.items() if device.update)
    if unable := [name for name in names if name not in able]:
        raise InputError(f"not on this broker, or with no [updates] public_key: {listed(unable)}")
    if not able:
        raise InputError(
            "no board on this broker takes updates; "
            "each needs an [updates] public_key in its config"
        )
    if not names and (keyless := sorted(devices.keys() - able)):
        say(f"left out, since they have no [updates] public_key: {listed(keyless)}")
    return sorted(names or able, key=lambda name: not devices[name].online)


def pack(
    survey: Survey, boards: list[str], key: Path, model: Path | None, site: Path | None, say: Say
) -> dict[str, Parcel]:
    """Each board's parcel. All is loaded and signed here, before anything is sent."""
    signer = read_key(key, private=True)
    owners = {status.station: status.device for status in survey.stations()}
    devices = survey.devices()
    serials = {name: device.update.serial for name, device in devices.items() if device.update}
    bundles = bundles_in(model, owners) if model else {}
    files = {station or ALL_STATIONS: file for station, file in bundles.items()}
    model_ids = {station: load_model(file, "cpu").id for station, file in files.items()}

    parcels = {}
    named_stations = set(files)
    for board in boards:
        stations = [name for name in files if name == ALL_STATIONS or owners.get(name) == board]
        config_path = _config_for(board, site)
        if not stations and not config_path:
            say(f"{board}: there is nothing for it")
            continue
        update = Update({station: files[station].read_bytes() for station in stations})
        pushed = _with_models(survey.pushed(board), {name: model_ids[name] for name in stations})
        if config_path:
            config = load_config(config_path)
            update.settings = config.station_tables()
            pushed.settings = config.settings_id
            if config_path != site:  # it was written for this board alone
                update.expected = list(config.stations)
            named_stations.update(config.stations)
        parcels[board] = Parcel(seal(update, board, next_serial(serials[board]), signer), pushed)

    if unknown := sorted(named_stations - {ALL_STATIONS, *owners}):
        say(f"note: no board has these stations yet: {listed(unknown)}")
    if not parcels:
        raise InputError("nothing was sent; a folder needs STATION.aglnn or DEVICE.toml files")
    return parcels


def _with_models(before: Pushed, model_ids: dict[str, str]) -> Pushed:
    """A model for all stations replaces all the earlier ones. Others are added to them."""
    kept = {} if ALL_STATIONS in model_ids else before.models
    return msgspec.structs.replace(before, models={**kept, **model_ids})


def next_serial(newest: int) -> int:
    """The time in ms, unless the board has had a higher serial."""
    return max(round(time.time() * 1000), newest + 1)


def note_pushed(survey: Survey, board: str, pushed: Pushed) -> None:
    """Leave at the broker what the board should run, for `status --mqtt` to compare."""
    survey.broker.publish(device_topic(board, "pushed"), msgspec.json.encode(pushed), retain=True)


def push_parcels(survey: Survey, parcels: dict[str, Parcel], timeout_s: float, say: Say) -> None:
    def deliver(boards: list[str]) -> dict[str, str]:
        return _deliver(survey, {board: parcels[board] for board in boards}, timeout_s, say)

    roll_out(list(parcels), deliver)


def roll_out(boards: list[str], deliver: Callable[[list[str]], dict[str, str]]) -> None:
    """Deliver to the first board, and to the rest only if that one runs the update.

    `deliver` returns the outcome on each of the boards that it is given.
    """
    first, *rest = boards
    _check_running(deliver([first]), ", so no other board was sent it" if rest else "")
    _check_running(deliver(rest))


def _check_running(outcomes: dict[str, str], consequence: str = "") -> None:
    behind = [f"{board} ({outcome})" for board, outcome in outcomes.items() if outcome != "running"]
    if behind:
        raise AglnnError(f"the update is not running on {', '.join(behind)}{consequence}")


def _deliver(
    survey: Survey, parcels: dict[str, Parcel], timeout_s: float, say: Say
) -> dict[str, str]:
    """Send the parcels, and wait until each board is done. Returns how far each came in time."""
    for board, parcel in parcels.items():
        for piece in parcel.pieces:
            survey.broker.publish(device_topic(board, "update"), piece)
        note_pushed(survey, board, parcel.pushed)
    waiting = {board: set(map(id_of, parcel.pieces)) for board, parcel in parcels.items()}
    progress = dict.fromkeys(parcels, "sent")
    deadline = time.monotonic() + timeout_s
    while waiting and time.monotonic() < deadline:
        survey.listen(TURN_S)
        for board, device in survey.devices().items():
            if board not in waiting:
                continue
            news, is_done = _progress_of(device, waiting[board])
            if progress[board] != news:
                progress[board] = news
                say(f"{board}: {news}")
            if is_done:
                del waiting[board]
    return progress


def _progress_of(device: DeviceStatus, piece_ids: set[str]) -> tuple[str, bool]:
    """What the board has made of these pieces so far, and whether that is final."""
    if not device.online:
        return "offline; it gets the update on its return", False
    if device.update is None or device.update.id not in piece_ids:
        return "sent", False
    return str(device.update), device.update.state in ("running", "refused")


def _config_for(device: str, site: Path | None) -> Path | None:
    """The board's config: `site` itself if that is a file, or else the board's own in it."""
    if site is None or not site.is_dir():
        return site
    candidates = (site / f"{device}.toml", site / device / "site.toml")
    return next((path for path in candidates if path.exists()), None)
