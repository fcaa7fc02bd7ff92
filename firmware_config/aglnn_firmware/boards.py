"""The boards and their systems. Each is a file in profiles/, and no code names one."""

from pathlib import Path
from typing import Dict, List, Optional

import msgspec

from aglnn_edge.errors import InputError

PROFILES = Path(__file__).with_name("profiles")


class Archive(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Where a system's packages come from."""

    url: str
    suites: List[str]  # the release, then any suite of its updates
    components: List[str]
    architecture: str
    keyring: str  # a file in keys/


class System(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    python: str
    glibc: str
    archive: Archive
    boot_mount: Optional[str] = None  # only where cloud-init reads the boot partition


class Board(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: str
    machine: str
    device_tree: str  # a part of what /proc/device-tree/model holds
    otherwise: str  # the advice for a system that the kit does not fit
    watchdog_s: int  # how long the board may hang before its hardware restarts it
    systems: Dict[str, System]
    gpu: bool = False
    groups: List[str] = []


class Target(msgspec.Struct, frozen=True):
    """What one kit is for."""

    board: Board
    system: System

    def __str__(self) -> str:
        return f"a {self.board.name} with {self.system.name}"


def board_ids() -> List[str]:
    return sorted(path.stem for path in PROFILES.glob("*.toml"))


def load_board(board_id: str) -> Board:
    return msgspec.toml.decode((PROFILES / f"{board_id}.toml").read_bytes(), type=Board)


def find_target(
    board_id: str, system_id: Optional[str] = None, python: Optional[str] = None
) -> Target:
    board = load_board(board_id)
    default_id = next(iter(board.systems))
    system = board.systems.get((system_id or default_id).lower())
    if system is None:
        choices = " or ".join(board.systems)
        raise InputError(f"--os for a {board.name} must be {choices}, not {system_id!r}")
    return Target(board, msgspec.structs.replace(system, python=python or system.python))
