"""Pushing a kit. Each board says which file it wants next, so a push that is run again goes on where it stopped."""

from __future__ import annotations

import math
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Sequence

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.messages.status import DeviceStatus, Release, SoftwareStatus
from aglnn_edge.mqtt.survey import Survey
from aglnn_edge.mqtt.topics import device_topic
from aglnn_edge.updates.envelope import KIT_HEADER, PIECE_BYTES, id_of, read_key, signed
from aglnn_edge.updates.kits import Contents, KitPiece, Offer, misfit
from aglnn_edge.wording.text import Say
from aglnn_firmware.bare_kit import write_bare_kit
from aglnn_firmware.office.rollout import choose_boards, next_serial, roll_out

WINDOW_BYTES = (
    8 * PIECE_BYTES
)  # on their way to a board at a time, which leaves room on its link and in its queue
RESEND_S = 120.0  # with no progress, after which what was sent is taken as lost
NEWS_BYTES = 5 * 10**6  # between lines of progress
TURNED_OFF = "its config lacks [updates] software = true, or it was not installed from a kit that can be upgraded"


class Cargo(NamedTuple):
    folder: Path  # a bare kit
    contents: Contents
    key: Ed25519PrivateKey


def push_kit(
    survey: Survey, names: Sequence[str], kit: Path, key: Path, timeout_s: float, say: Say
) -> None:
    with TemporaryDirectory() as scratch:
        cargo = Cargo(
            Path(scratch), write_bare_kit(kit, Path(scratch)), read_key(key, private=True)
        )
        boards = _boards_that_fit(survey, names, cargo.contents.release, say)
        roll_out(boards, lambda stage: _deliver(survey, stage, cargo, timeout_s, say))


def _boards_that_fit(survey: Survey, names: Sequence[str], release: Release, say: Say) -> list[str]:
    """One that does not is left out, unless it was named."""
    boards, devices = choose_boards(survey, names, say), survey.devices()
    reasons = {}
    for board in boards:
        software = devices[board].software
        if why := misfit(release, software.running) if software else TURNED_OFF:
            reasons[board] = why
    if reasons and (names or len(reasons) == len(boards)):
        raise InputError(
            "nothing was sent; " + "; ".join(f"{board}: {why}" for board, why in reasons.items())
        )
    for board, why in reasons.items():
        say(f"{board}: left out, since {why}")
    return [board for board in boards if board not in reasons]


def _deliver(
    survey: Survey, boards: list[str], cargo: Cargo, timeout_s: float, say: Say
) -> dict[str, str]:
    """Follow each board until it is done, or has made no progress for `timeout_s`. Returns how far each has come."""
    for board in boards:
        pushed = msgspec.structs.replace(survey.pushed(board), release=cargo.contents.release.id)
        survey.broker.publish(
            device_topic(board, "pushed"), msgspec.json.encode(pushed), retain=True
        )
    transfers = [Transfer(survey, board, cargo, say) for board in boards]
    while active := [
        each
        for each in transfers
        if not each.is_done and time.monotonic() < each.moved_s + timeout_s
    ]:
        try:
            survey.listen(0.05)
            devices = survey.devices()
            for transfer in active:
                transfer.follow(devices.get(transfer.board))
        except AglnnError as error:
            raise AglnnError(f"{error}; push again, and it goes on where it stopped") from None
    return {
        each.board: each.news if each.is_done else f"{each.news}; push again to go on"
        for each in transfers
    }


class Transfer:
    """One board's kit, from the offer to the outcome."""

    def __init__(self, survey: Survey, board: str, cargo: Cargo, say: Say) -> None:
        self.board, self.news, self.is_done = board, "", False
        self.moved_s = time.monotonic()  # when it last made progress
        self._survey, self._cargo, self._say = survey, cargo, say
        self._release = cargo.contents.release
        self._paths = {
            file.digest: cargo.folder / name for name, file in cargo.contents.files.items()
        }
        self._ids: set[str] = set()  # of the messages that are this push's
        self._offer = b""
        self._sent = ("", 0)  # a file, and how far it has been sent
        self._sent_s = -math.inf
        self._seen: SoftwareStatus | None = None
        self._topic: object = None  # of the last line that was printed

    def follow(self, device: DeviceStatus | None) -> None:
        if not (device and device.online and device.software and device.update):
            is_restarting = self._seen and self._seen.push.state in ("waiting", "installing")
            self._tell("restarting" if is_restarting else "offline; waiting for it")
            return
        software, push = device.software, device.software.push
        if software != self._seen:
            self._seen, self.moved_s = software, time.monotonic()
        if push.state in ("waiting", "installing") and software.offered == self._release.id:
            self._ids.add(push.id)  # an earlier push may have sent it
        if device.update.id in self._ids and device.update.state == "refused":
            self._finish(str(device.update))
        elif push.state == "installing":
            self._tell(str(push))
        elif software.running.id == self._release.id:
            self._finish("running", f"running {self._release}")
        elif push.id not in self._ids:
            self._send_offer(software)
        elif push.has_failed:
            self._finish(str(push))
        else:
            self._tell(str(push), topic=(push.state, software.lacking // NEWS_BYTES))
            self._send_pieces(software)

    def _send_offer(self, software: SoftwareStatus) -> None:
        if not self._offer:
            offer = Offer(
                self.board,
                next_serial(software.push.serial),
                software.running.id,
                self._cargo.contents,
            )
            self._offer = signed(KIT_HEADER, offer, self._cargo.key)
        if time.monotonic() > self._sent_s + RESEND_S:
            self._publish(self._offer)
            self._tell(f"offered {self._release}, in place of {software.running}")

    def _send_pieces(self, software: SoftwareStatus) -> None:
        if software.wanted not in self._paths:
            return
        digest, offset = self._sent
        if (
            digest != software.wanted
            or time.monotonic() > max(self._sent_s, self.moved_s) + RESEND_S
        ):
            digest, offset = software.wanted, software.offset
        with self._paths[digest].open("rb") as file:
            file.seek(offset := max(offset, software.offset))
            while offset < software.offset + WINDOW_BYTES and (content := file.read(PIECE_BYTES)):
                self._publish(
                    signed(
                        KIT_HEADER, KitPiece(self.board, digest, offset, content), self._cargo.key
                    )
                )
                offset += len(content)
        self._sent = (digest, offset)

    def _publish(self, payload: bytes) -> None:
        self._ids.add(id_of(payload))
        self._survey.broker.publish(device_topic(self.board, "update"), payload)
        self._sent_s = time.monotonic()

    def _tell(self, news: str, topic: object = None) -> None:
        self.news = news
        if self._topic != (topic or news):
            self._topic = topic or news
            self._say(f"{self.board}: {news}")

    def _finish(self, outcome: str, words: str = "") -> None:
        self._tell(words or outcome)
        self.news, self.is_done = outcome, True
