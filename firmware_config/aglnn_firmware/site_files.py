"""Carries a site's config into a kit, with the secrets and certificates that it names."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Iterator

from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.config.checking import find_all
from aglnn_edge.config.sections import MqttConfig, Secret
from aglnn_edge.errors import InputError
from aglnn_edge.mqtt.endpoint import Endpoint
from aglnn_firmware.manifest import CONFIG, SECRETS

SYSTEM_FOLDERS = ("/etc/", "/usr/")  # a full path in these is taken to mean the board's own file
LOCAL_HOSTS = ("localhost", "127.0.0.1", "::1")
_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*(["']?)(.*?)\2\s*""", re.ASCII)


def copy_site(config_path: Path, folder: Path) -> Iterator[str]:
    """Fill `folder`, and yield a notice for each thing that is left for the engineer to put on the board."""
    load_config(config_path)  # so that an error names the engineer's file, not our copy
    folder.mkdir(mode=0o700)
    _write_private(folder / CONFIG, config_path.read_bytes())
    site = load_config(
        folder / CONFIG
    )  # from here, the relative paths are the ones inside `folder`
    if site.storage.state_dir:
        yield "a board keeps its data in /var/lib/aglnn-edge, not in storage.state_dir; mount another disk there"
    for key, path in find_all(
        site, Path
    ):  # an error names the key, since the value may be a mistyped secret
        if path is site.storage.state_dir:
            continue
        name = path.relative_to(folder.absolute()) if folder.absolute() in path.parents else path
        if not name.is_absolute() and ".." not in name.parts:
            try:
                content = (config_path.parent / name).read_bytes()
            except OSError as error:
                raise InputError(
                    f"cannot read the file that {key} names: {error.strerror}"
                ) from None
            _write_private(path, content)
        elif str(name).startswith(SYSTEM_FOLDERS):
            yield f"{name} is not in the kit; it must be on the board, readable by the user aglnn"
        else:
            raise InputError(
                f"the board will have no file at {key}; put it beside {config_path}, and give only its name"
            )

    variables = {secret.env: key for key, secret in find_all(site, Secret) if secret.env}
    if variables:
        _write_private(
            folder / SECRETS, _secrets_for_systemd(config_path.with_name(SECRETS), variables)
        )


def local_port(site: SiteConfig) -> int | None:
    """The port, if the config's broker is a plain one on the board itself."""
    endpoint = Endpoint.resolve(
        None, MqttConfig(url=site.mqtt.url, username="-")
    )  # reads no secret
    return endpoint.port if endpoint.host in LOCAL_HOSTS and not endpoint.tls else None


def _secrets_for_systemd(path: Path, variables: dict[str, str]) -> bytes:
    """Only the variables that the config names, in the one spelling that systemd and a shell read alike."""
    raw = path.read_bytes() if path.exists() else b""
    try:
        lines = raw.decode(json.detect_encoding(raw)).splitlines()
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    values = {found[1]: found[3] for found in map(_ASSIGNMENT.fullmatch, lines) if found}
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
