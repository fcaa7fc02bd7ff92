"""Puts a kit on a fresh card's boot partition, for cloud-init to install at first boot."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Any

import yaml

from aglnn_edge.errors import InputError
from aglnn_edge.host.disk import replacing
from aglnn_firmware.boards import Target
from aglnn_firmware.kit import replacing_kit
from aglnn_firmware.manifest import SCRIPTS

KIT_FOLDER = "aglnn-kit"
FIRST_BOOT = "first-boot.sh"
HEADER = "#cloud-config"
YAML_WIDTH = 2**16  # so that no key or command is folded


def merged_user_data(boot: Path, target: Target) -> str:
    """The card's user-data, with our one command after its own."""
    if not target.system.boot_mount:
        raise InputError(
            f"{target.system.name} has no cloud-init; use --out, and run install.sh on the board"
        )
    path = boot / "user-data"
    if not path.is_file():
        raise InputError(
            f"{boot} has no user-data; it must be the boot partition of {target.system.name}"
        )
    settings = _read_settings(path)
    if not _sets_a_user(settings, boot):
        raise InputError(
            f"{boot} sets no user, so the board would wait for a keyboard and never install;"
            " flash the card again with Raspberry Pi Imager 2.0 or later,"
            " and set a user name and password"
        )
    commands = settings.get("runcmd") or []
    if not isinstance(commands, list):
        raise InputError(f"{path}: runcmd must be a list")
    ours = ["bash", f"{target.system.boot_mount}/{KIT_FOLDER}/{FIRST_BOOT}"]
    theirs = [command for command in commands if command != ours]
    settings["runcmd"] = [*theirs, ours]
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=YAML_WIDTH)
    return f"{HEADER}\n{text}"


def put_on_card(kit: Path, boot: Path, user_data: str) -> None:
    """Writes user-data last, so that a card which fills up or is pulled out boots as before."""
    files = {path.relative_to(kit): path for path in kit.rglob("*") if path.is_file()}
    files = {name: path for name, path in files.items() if not name.parts[0].startswith(".")}
    needed = sum(path.stat().st_size for path in files.values())
    free = shutil.disk_usage(boot).free
    if needed > free:
        raise InputError(f"the kit needs {needed >> 20} MB and {boot} has {free >> 20} MB free")
    files[Path(FIRST_BOOT)] = SCRIPTS / FIRST_BOOT
    with replacing_kit(boot / KIT_FOLDER) as draft:
        for name, source in files.items():
            with replacing(draft / name) as copy:  # which syncs, as the card will be unplugged
                shutil.copyfile(source, copy)  # FAT has no modes to copy
    with replacing(boot / "user-data") as draft:
        draft.write_bytes(user_data.encode())


def _sets_a_user(settings: dict[str, Any], boot: Path) -> bool:
    """Until there is a user, Raspberry Pi OS shows a dialog that holds back cloud-init."""
    for path in (boot / "userconf", boot / "userconf.txt"):
        if path.is_file() and b":" in path.read_bytes():  # NAME:HASH, which answers the dialog
            return True
    users = settings.get("users")
    if not isinstance(users, (list, dict)):
        users = [users]
    entries = [settings.get("user"), *users]
    names = [entry.get("name") if isinstance(entry, dict) else entry for entry in entries]
    return any(name and name != "default" for name in names)


def _read_settings(path: Path) -> dict[str, Any]:
    """Read user-data with the YAML loader that cloud-init uses."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        settings = yaml.safe_load(text) or {}
    except (UnicodeDecodeError, yaml.YAMLError) as error:
        # The error's own text quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        where = f"; see line {mark.line + 1}" if mark else ""
        raise InputError(f"{path} is not YAML in UTF-8{where}") from None
    lacks_header = text.strip() and not text.lstrip().startswith(HEADER)
    if lacks_header or not isinstance(settings, dict):
        raise InputError(f"{path} is not a {HEADER} file, so nothing can be added to it")
    return settings
