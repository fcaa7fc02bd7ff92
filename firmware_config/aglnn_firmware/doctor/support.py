"""A zip to send with a request for help. It holds no secret, and none of the stored history."""

from __future__ import annotations

import os
import platform
import re
import zipfile
from pathlib import Path
from typing import Any

import msgspec

from aglnn_edge.config import SiteConfig
from aglnn_edge.config.checking import find_all
from aglnn_edge.config.sections import Secret
from aglnn_edge.errors import InputError
from aglnn_edge.host.disk import replacing
from aglnn_edge.host.hardware import output_of
from aglnn_firmware.doctor.examination import Examination
from aglnn_firmware.doctor.machine import installed_versions

REMOVED = "[removed]"
LOG_LINES = 2000
# Any part of a notification's URL can be its token. Only a broker's bare address is kept.
_URL = re.compile(r"\b(?!mqtts?://[^\s@]*(?:\s|$))([a-z][a-z0-9+.-]{0,30}://)\S+", re.IGNORECASE)


def write_support_archive(examination: Examination, path: Path) -> None:
    options = ["--unit=aglnn-edge*", f"--lines={LOG_LINES}", "--output=short-iso", "--no-pager"]
    log = output_of("journalctl", *options)
    parts = {
        "doctor": examination.findings,
        "config": examination.site,  # not the file, whose comments may hold old passwords
        "status": {"device": examination.device, "stations": examination.stations},
        "versions": {
            "system": platform.platform(),
            "packages": dict(sorted(installed_versions().items())),
        },
        "log": log.splitlines(),
    }
    secrets = _secrets_of(examination.site or SiteConfig())
    with replacing(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            plain = _scrubbed(msgspec.to_builtins(part, enc_hook=str), secrets)
            archive.writestr(f"{name}.json", msgspec.json.format(msgspec.json.encode(plain)))


def _secrets_of(site: SiteConfig) -> list[str]:
    """Every secret of the site, longest first, so that removing one leaves no part of another."""
    found = {os.environ.get("AGLNN_MQTT_PASSWORD", "")}
    for target in (*site.notify, site.heartbeat):
        if target and isinstance(target.url, str):
            found.add(target.url.strip())
    secrets = [secret for _, secret in find_all(site, Secret)]
    for file in (os.environ.get("AGLNN_MQTT_PASSWORD_FILE"), site.mqtt.key_file):
        if file:
            secrets.append(Secret(Path(file)))
    for secret in secrets:
        try:
            found.add(secret.reveal().strip())
        except InputError:  # the secret itself may have been typed in place of its name
            found.add(str(secret.file or secret.env))
    return sorted(filter(None, found), key=len, reverse=True)


def _scrubbed(value: Any, secrets: list[str]) -> Any:
    if isinstance(value, dict):
        return {key: _scrubbed(inner, secrets) for key, inner in value.items()}
    if isinstance(value, (list, tuple)):
        return [_scrubbed(inner, secrets) for inner in value]
    if not isinstance(value, str):
        return value
    for secret in secrets:
        value = value.replace(secret, REMOVED)
    return _URL.sub(rf"\1{REMOVED}", value)
