"""Pushing a kit.

Each board says which file it wants next, so a push that is run again goes on where it stopped.
"""

from __future__ import annotations

import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Sequence

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.messages.status import DeviceStatus, Release, SoftwareStatus, UpdateStatus
from aglnn_edge.mqtt.survey import Survey
from aglnn_edge.mqtt.topics import device_topic
from aglnn_edge.updates.envelope import KIT_HEADER, PIECE_BYTES, id_of, read_key, signed
from aglnn_edge.updates.kits import Contents, KitPiece, Offer, misfit
from aglnn_edge.wording.text import Say
from aglnn_firmware.bare_kit import write_bare_kit
from aglnn_firmware.office.rollout import choose_boards, next_serial, note_pushed, roll_out

WINDOW_BYTES = 8 * PIECE_BYTES  # in flight to a board, which leaves room on its link and queue
RESEND_S = 120.0  # with no progress, after which what was sent is taken as lost
PROGRESS_BYTES = 5 * 10**6  # between lines of progress
TURN_S = 0.05
TURNED_OFF = (
    "its config lacks [updates] software = true, "
    "or it was not installed from a kit that can be upgraded"
)


class Cargo(NamedTuple):
    folder: Path  # a bare kit
    contents: Contents
    key: Ed25519PrivateKey


def push_kit(
    survey: Survey, names: Sequence[str], kit: Path, key: Path, timeout_s: float, say: Say
) -> None:
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        contents = write_bare_kit(kit, folder)
        cargo = Cargo(folder, contents, read_key(key, private=True))
        boards = _boards_that_fit(survey, names, contents.release, say)
        roll_out(boards, lambda stage: _deliver(survey, stage, cargo, timeout_s, say))


def _boards_that_fit(survey: Survey, names: Sequence[str], release: Release, say: Say) -> list[str]:
    """The boards that can take the release. If one in `names` cannot, nothing is sent."""
    boards = choose_boards(survey, names, say)
    devices = survey.devices()
    reasons = {}
    for board in boards:
        software = devices[board].software
        why = misfit(release, software.running) if software else TURNED_OFF
        if why:
            reasons[board] = why
    fitting = [board for board in boards if board not in reasons]
    if reasons and (names or not fitting):
        refusals = "; ".join(f"{board}: {why}" for board, why in reasons.items())
        raise InputError(f"nothing was sent; {refusals}")
    for board, why in reasons.items():
        say(f"{board}: left out, since {why}")
    return fitting


def _deliver(
    survey: Survey, boards: list[str], cargo: Cargo, timeout_s: float, say: Say
) -> dict[str, str]:
    """Follow each board until it is done, or stalls for `timeout_s`. Returns how far each came."""
    for board in boards:
        pushed = msgspec.structs.replace(survey.pushed(board), release=cargo.contents.release.id)
        note_pushed(survey, board, pushed)
    transfers = [Transfer(survey, board, cargo, say) for board in boards]
    while active := [transfer for transfer in transfers if transfer.is_active(timeout_s)]:
        try:
            survey.listen(TURN_S)
            devices = survey.devices()
            for transfer in active:
                transfer.follow(devices.get(transfer.board))
        except AglnnError as error:
            raise AglnnError(f"{error}; push again, and it goes on where it stopped") from None
    return {transfer.board: transfer.summary() for transfer in transfers}


class Transfer:
    """One board's kit, from the offer to the outcome."""

    def __init__(self, survey: Survey, board: str, cargo: Cargo, say: Say) -> None:
        self.board = board
        self._survey = survey
        self._cargo = cargo
        self._say = say
        self._release = cargo.contents.release
        files = cargo.contents.files
        self._paths = {file.digest: cargo.folder / name for name, file in files.items()}

        self._offer = b""
        self._ids: set[str] = set()  # of the messages that are this push's
        self._sent = ("", 0)  # the digest of a file, and how far it has been sent
        self._sent_s = -math.inf

        self._seen: SoftwareStatus | None = None
        self._progressed_s = time.monotonic()
        self._news = ""
        self._told_stage: object = None  # of the last line that was printed
        self._outcome: str | None = None

    def is_active(self, timeout_s: float) -> bool:
        return self._outcome is None and time.monotonic() < self._progressed_s + timeout_s

    def summary(self) -> str:
        return self._outcome or f"{self._news}; push again to go on"

    def follow(self, device: DeviceStatus | None) -> None:
        """Take the next step that the board's newest status calls for."""
        if not (device and device.online and device.software and device.update):
            is_restarting = self._seen and _has_whole_kit(self._seen)
            self._tell("restarting" if is_restarting else "offline; waiting for it")
            return
        software = device.software
        push = software.push
        if software != self._seen:
            self._seen = software
            self._progressed_s = time.monotonic()
        if _has_whole_kit(software) and software.offered == self._release.id:
            self._ids.add(push.id)  # an earlier push may have sent it

        if device.update.id in self._ids and device.update.state == "refused":
            self._fail(device.update)
        elif push.state == "installing":
            self._tell(str(push))
        elif software.running.id == self._release.id:
            self._tell(f"running {self._release}")
            self._outcome = "running"
        elif push.id not in self._ids:
            self._send_offer(software)
        elif push.has_failed:
            self._fail(push)
        else:
            self._tell(str(push), stage=(push.state, software.lacking // PROGRESS_BYTES))
            self._send_pieces(software)

    def _send_offer(self, software: SoftwareStatus) -> None:
        if not self._offer:
            serial = next_serial(software.push.serial)
            offer = Offer(self.board, serial, software.running.id, self._cargo.contents)
            self._offer = signed(KIT_HEADER, offer, self._cargo.key)
        if time.monotonic() > self._sent_s + RESEND_S:
            self._publish(self._offer)
            self._tell(f"offered {self._release}, in place of {software.running}")

    def _send_pieces(self, software: SoftwareStatus) -> None:
        """Send more of the file that the board wants, up to a window past what it has."""
        digest = software.wanted
        if digest not in self._paths:
            return
        offset = software.offset
        sent_digest, sent_offset = self._sent
        is_lost = time.monotonic() > max(self._sent_s, self._progressed_s) + RESEND_S
        if sent_digest == digest and not is_lost:
            offset = max(offset, sent_offset)
        with self._paths[digest].open("rb") as file:
            file.seek(offset)
            while offset < software.offset + WINDOW_BYTES and (content := file.read(PIECE_BYTES)):
                piece = KitPiece(self.board, digest, offset, content)
                self._publish(signed(KIT_HEADER, piece, self._cargo.key))
                offset += len(content)
        self._sent = (digest, offset)

    def _publish(self, payload: bytes) -> None:
        self._ids.add(id_of(payload))
        self._survey.broker.publish(device_topic(self.board, "update"), payload)
        self._sent_s = time.monotonic()

    def _tell(self, news: str, stage: object = None) -> None:
        """Print the news if it has changed. With a `stage`, print it only if that has changed."""
        self._news = news
        stage = stage or news
        if stage != self._told_stage:
            self._told_stage = stage
            self._say(f"{self.board}: {news}")

    def _fail(self, status: UpdateStatus) -> None:
        self._outcome = str(status)
        self._tell(self._outcome)


def _has_whole_kit(software: SoftwareStatus) -> bool:
    return software.push.state in ("waiting", "installing")
