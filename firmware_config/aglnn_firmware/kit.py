"""Writes a kit: one folder that installs aglnn-edge on a board with no network."""

from __future__ import annotations

import hashlib
import shlex
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Callable, Iterator, NamedTuple, Sequence

import msgspec

from aglnn_edge import __version__
from aglnn_edge.config import load_config
from aglnn_edge.errors import InputError
from aglnn_edge.model import STARTER_PATH, load_model
from aglnn_edge.model.folder import bundles_in
from aglnn_edge.store import schema
from aglnn_edge.store.backup import unpack_backup
from aglnn_edge.updates.envelope import read_key
from aglnn_firmware.boards import Target
from aglnn_firmware.debs import fetch_debs
from aglnn_firmware.manifest import (
    BACKUP,
    CHECKSUMS,
    DEBS,
    MANIFEST,
    MODEL,
    MODELS,
    SCRIPTS,
    SITE,
    KitManifest,
)
from aglnn_firmware.site_files import copy_site, local_port
from aglnn_firmware.wheels import Wheel, gather_wheels

if TYPE_CHECKING:
    from aglnn_edge.readings import Readings

_OWN_NAMES = {MANIFEST, MODEL, MODELS, BACKUP, SITE, DEBS, CHECKSUMS}
_OWN_NAMES |= {"history", "wheels", "requirements.txt", "target.env"}


class Order(NamedTuple):
    """What the engineer asked for."""

    target: Target
    config: Path | None = None  # None makes a kit that only benchmarks
    model: Path | None = None
    history: Sequence[Readings] = ()
    mosquitto: bool = False
    debs: Sequence[Path] | None = ()  # Mosquitto's packages; None fetches them
    time_servers: Sequence[str] = ()
    backup: Path | None = None


def write_kit(
    order: Order,
    out: Path,
    say: Callable[[str], None],
    gather: Callable[[Target, Path], list[Wheel]] = gather_wheels,
) -> None:
    """Check all that the engineer gave, then fetch the rest. `out` changes only on success."""
    with replacing_kit(out) as kit:
        _write_models(order.model or STARTER_PATH, kit)
        if order.backup:
            _write_backup(order.backup, kit)
        if order.config:
            _write_site(order.config, order.mosquitto, kit / SITE, say)
        manifest = KitManifest(
            format=1,
            version=__version__,
            target=order.target,
            own_model=order.model is not None,
            history=_write_history(order.history, kit),
            mosquitto=order.mosquitto,
            time_servers=list(order.time_servers),
            store=schema.VERSION,
        )
        (kit / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)))

        if order.mosquitto:
            _write_debs(order, kit / DEBS, say)
        say(f"Fetching the wheels for {order.target} (Python {order.target.system.python}).")
        (kit / "wheels").mkdir()
        pins = [f"{wheel.pin}\n" for wheel in gather(order.target, kit / "wheels")]
        (kit / "requirements.txt").write_bytes("".join(pins).encode())
        _write_scripts(order, kit)
        _write_checksums(kit)


@contextmanager
def replacing_kit(out: Path) -> Iterator[Path]:
    """Gives an empty draft that replaces what is in `out`, which may hold only an older kit."""
    out = out.resolve()
    names = {path.name for path in out.glob("*") if not path.name.startswith(".")}
    foreign = set(names)
    if MANIFEST in names:
        foreign -= _OWN_NAMES | {script.name for script in SCRIPTS.iterdir()}
    if foreign:
        raise InputError(
            f"{out} holds {min(foreign)}, which is not part of a kit; give a new or empty folder"
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    same_disk = out if out.is_dir() else out.parent
    with tempfile.TemporaryDirectory(prefix=".kit-", dir=same_disk) as scratch:
        draft = Path(scratch, "new")
        draft.mkdir()
        yield draft
        # The folder itself stays, since it may be a mount point or a shell's working folder.
        out.mkdir(exist_ok=True)
        for name in names:
            (out / name).rename(Path(scratch, name))
        for path in list(draft.iterdir()):
            path.rename(out / path.name)


def _write_models(given: Path, kit: Path) -> None:
    """With a folder of models, MODEL is the starter, for the installer and `bench` to try."""
    shutil.copyfile(STARTER_PATH, kit / MODEL)
    for station, file in bundles_in(given).items():
        load_model(file, backend="cpu")
        target = kit / MODEL if station is None else kit / MODELS / file.name
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(file, target)


def _write_backup(backup: Path, kit: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        unpack_backup(backup, Path(scratch))  # only to refuse one that is damaged
    shutil.copyfile(backup, kit / BACKUP)


def _write_site(config: Path, mosquitto: bool, folder: Path, say: Callable[[str], None]) -> None:
    notices = copy_site(config, folder)
    site = load_config(config)
    is_local = local_port(site) is not None
    has_login = site.mqtt.username or site.mqtt.password or "@" in site.mqtt.url
    if mosquitto and (has_login or not is_local):
        raise InputError(
            "with --mosquitto, mqtt.url must be mqtt://localhost:PORT, with no username or password"
        )
    if is_local and not mosquitto:
        notices.append(
            "the config's broker is on the board, and this kit sets none up; --mosquitto would"
        )
    for notice in notices:
        say(f"note: {notice}")
    key = site.updates.public_key
    if key and key.exists():
        read_key(key, private=False)  # refuses the private one, which must never reach a card


def _write_debs(order: Order, folder: Path, say: Callable[[str], None]) -> None:
    folder.mkdir()
    if order.debs is None:
        say(f"Fetching Mosquitto for {order.target.system.name}.")
        fetch_debs("mosquitto", order.target.system.archive, folder)
    for deb in order.debs or ():
        # Named by its content, since the given name may not suit a FAT disk.
        shutil.copyfile(deb, folder / f"{_sha256(deb)[:16]}.deb")


def _write_history(stations: Sequence[Readings], kit: Path) -> dict[str, str]:
    """Write clean tables, so that any doubt about a column or zone is settled at the desk."""
    from aglnn_edge.inputs.tables import write_readings

    files = {}
    for number, readings in enumerate(stations, 1):
        (kit / "history").mkdir(exist_ok=True)
        files[readings.station] = f"history/{number}.csv"
        write_readings(kit / files[readings.station], readings)
    return files


def _write_scripts(order: Order, kit: Path) -> None:
    for name in ("common.sh", "install.sh" if order.config else "bench.sh"):
        shutil.copyfile(SCRIPTS / name, kit / name)
        (kit / name).chmod(0o755)
    board, system = order.target.board, order.target.system
    facts = {
        "TARGET": str(order.target),
        "MACHINE": board.machine,
        "PYTHON_VERSION": system.python,
        "GLIBC": system.glibc,
        "OTHERWISE": board.otherwise,
        # TensorRT's bindings belong to the system's Python.
        "SYSTEM_PACKAGES": "yes" if board.gpu else "",
    }
    lines = [f"KIT_{name}={shlex.quote(value)}\n" for name, value in facts.items()]
    (kit / "target.env").write_bytes("".join(lines).encode())


def _write_checksums(kit: Path) -> None:
    """The site's own files are left out, so that they can be corrected in the field."""
    names = sorted(path.relative_to(kit) for path in kit.rglob("*") if path.is_file())
    checked = [name for name in names if name.parts[0] != SITE]
    lines = [f"{_sha256(kit / name)}  {name.as_posix()}\n" for name in checked]
    (kit / CHECKSUMS).write_bytes("".join(lines).encode())


def _sha256(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
