"""kit.json: what `provision` tells the installer."""

from pathlib import Path
from typing import Dict, List, Literal

import msgspec

from aglnn_firmware.boards import Target

SCRIPTS = Path(__file__).with_name("scripts")

MANIFEST = "kit.json"
MODEL = "model.aglnn"
MODELS = "models"  # a bundle for each station, in place of MODEL
BACKUP = "backup.zip"
SITE = "site"  # the config and the files that it names: the only part that can hold secrets
CONFIG = "site.toml"
SECRETS = "secrets.env"
DEBS = "debs"
CHECKSUMS = "SHA256SUMS"
UNSTATED_STORE = 2  # kits up to 0.2.0 do not say which format they write


class KitManifest(msgspec.Struct, frozen=True):
    format: Literal[1]
    version: str
    target: Target
    own_model: bool  # false for the starter, which must not displace a board's model
    history: Dict[str, str] = {}  # station to file; a station's name is not safe as a file's
    mosquitto: bool = False
    time_servers: List[str] = []
    store: int = UNSTATED_STORE  # the format that its release writes
    bare: bool = False  # true for the program alone, as `push` sends it


def debs_in(folder: Path) -> List[Path]:
    """The packages, less the ._NAME.deb that macOS writes beside each file on a FAT disk."""
    return sorted(folder.glob("[!.]*.deb"))


def read_manifest(kit: Path) -> KitManifest:
    return msgspec.json.decode((kit / MANIFEST).read_bytes(), type=KitManifest)
