"""Carries a site's config into a kit, with the secrets and certificates that it names."""

from __future__ import annotations

import json
import re
from pathlib import Path

from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.config.checking import find_all
from aglnn_edge.config.sections import MqttConfig, Secret
from aglnn_edge.errors import InputError
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_firmware.manifest import CONFIG, SECRETS

SYSTEM_FOLDERS = ("/etc/", "/usr/")  # a full path in these is taken to mean the board's own file
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
_ASSIGNMENT = re.compile(
    r"""\s*(?:export\s+)?(?P<name>\w+)\s*=\s*(?P<quote>["']?)(?P<value>.*?)(?P=quote)\s*""",
    re.ASCII,
)


def copy_site(config_path: Path, folder: Path) -> list[str]:
    """Fill `folder`. Returns a notice for each thing that the engineer must see to on the board."""
    load_config(config_path)  # so that an error names the engineer's file, not our copy
    folder.mkdir(mode=0o700)
    _write_private(folder / CONFIG, config_path.read_bytes())
    site = load_config(folder / CONFIG)  # whose relative paths lead into `folder`

    notices = []
    if site.storage.state_dir:
        notices.append(
            "a board keeps its data in /var/lib/aglnn-edge, not in storage.state_dir; "
            "mount another disk there"
        )
    for key, path in find_all(site, Path):
        if path is site.storage.state_dir:
            continue
        if not _copy_named_file(key, path, config_path, folder.absolute()):
            notices.append(
                f"{path} is not in the kit; it must be on the board, readable by the user aglnn"
            )

    variables = {secret.env: key for key, secret in find_all(site, Secret) if secret.env}
    if variables:
        content = _secrets_for_systemd(config_path.with_name(SECRETS), variables)
        _write_private(folder / SECRETS, content)
    return notices


def _copy_named_file(key: str, path: Path, config_path: Path, folder: Path) -> bool:
    """Copy the file that the setting `key` names. Returns False if it is the board's own.

    An error names the key and not the path, which may be a secret that was typed in its place.
    """
    name = path.relative_to(folder) if folder in path.parents else path
    if str(name).startswith(SYSTEM_FOLDERS):
        return False
    if name.is_absolute() or ".." in name.parts:
        raise InputError(
            f"the board will have no file at {key}; "
            f"put it beside {config_path}, and give only its name"
        )
    try:
        content = (config_path.parent / name).read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the file that {key} names: {error.strerror}") from None
    _write_private(path, content)
    return True


def local_port(site: SiteConfig) -> int | None:
    """The port, if the config's broker is a plain one on the board itself."""
    without_secrets = MqttConfig(url=site.mqtt.url, username="-")
    endpoint = Endpoint.resolve(None, without_secrets)
    return endpoint.port if endpoint.host in LOCAL_HOSTS and not endpoint.tls else None


def _secrets_for_systemd(path: Path, variables: dict[str, str]) -> bytes:
    """The `variables` from a secrets.env, in the one spelling that systemd and bash read alike."""
    raw = path.read_bytes() if path.exists() else b""
    try:
        lines = raw.decode(json.detect_encoding(raw)).splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    assignments = filter(None, map(_ASSIGNMENT.fullmatch, lines))
    values = {found["name"]: found["value"] for found in assignments}
    for name, key in variables.items():
        if not values.get(name):
            raise InputError(
                f"{path} lacks the variable that {key}.env names; add the line NAME='its value'"
            )
        if re.search("['“”‘’]", values[name]):
            raise InputError(
                f"{path}: {name} has a curly or inner quote; mend it, or keep that secret in a file"
            )
    return "".join(f"{name}='{values[name]}'\n" for name in variables).encode()


def _write_private(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_bytes(content)
