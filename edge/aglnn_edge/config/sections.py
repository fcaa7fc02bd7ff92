"""The tables of site.toml that set up the live service."""

import os
import re
from pathlib import Path
from typing import ClassVar, List, Literal, Optional, Union

import msgspec

from aglnn_edge.config.station import Duration, Section
from aglnn_edge.errors import InputError
from aglnn_edge.messages import Kind
from aglnn_edge.times import DAY_S, MINUTE_S


class Secret(Section, frozen=True, dict=True):
    """Where a secret is kept: `{ file = "..." }` or `{ env = "NAME" }`. It is read when needed.

    People type the secret itself there by mistake. So errors never quote the file or the variable,
    and name the config's key instead.
    """

    file: Optional[Path] = None
    env: Optional[str] = None
    key: ClassVar[str] = "the secret"

    def __post_init__(self) -> None:
        if (self.file is None) == (self.env is None):
            raise ValueError("give either file or env")

    def at(self, key: str) -> "Secret":
        """Note which key of the config holds it, for errors to name."""
        vars(self)["key"] = key  # not a field, or the config could set it
        return self

    def _read(self) -> str:
        if self.file:
            return self.file.read_text(encoding="utf-8-sig")
        return os.environ[str(self.env)]

    def reveal(self) -> str:
        place = f"the {'file' if self.file else 'environment variable'} that {self.key} names"
        try:
            text = self._read()
        except (KeyError, FileNotFoundError):
            raise InputError(
                f"{place} does not exist; give its name there, and keep the secret inside it"
            ) from None
        except OSError as error:
            raise InputError(f"cannot read {place}: {error.strerror}") from None
        except ValueError:
            raise InputError(f"{place} is not UTF-8 text") from None
        if not text.strip():
            raise InputError(f"there is no secret in {place}")
        return text.strip("\r\n")


def reveal_url(url: Union[str, Secret]) -> str:
    """A URL that may carry a token, and so may be kept as a secret."""
    return (url.reveal() if isinstance(url, Secret) else url).strip()


class MqttConfig(Section, frozen=True):
    url: str = "mqtt://localhost:1883"
    username: Optional[str] = None
    password: Optional[Secret] = None
    ca_file: Optional[Path] = None  # trusted in place of the system's authorities
    cert_file: Optional[Path] = None
    key_file: Optional[Path] = None
    client_id: Optional[str] = None
    keepalive: Duration = Duration(30)
    # Take only these stations, where several services share a broker.
    stations: List[str] = msgspec.field(default_factory=list)

    def __post_init__(self) -> None:
        login = self.url.rpartition("@")[0].split("://", 1)[-1]
        if ":" in login:
            raise ValueError(
                "keep the password out of the url; "
                'write password = { file = "..." } or { env = "NAME" }'
            )
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        if not 1 <= self.keepalive <= 60 * MINUTE_S:
            raise ValueError("keepalive must be between 1s and 1h")


class StorageConfig(Section, frozen=True):
    state_dir: Optional[Path] = None
    max_size_mb: int = 2000
    keep: Optional[Duration] = None  # also free history older than this

    def __post_init__(self) -> None:
        if self.max_size_mb < 1:
            raise ValueError("max_size_mb must be at least 1")
        if self.keep is not None and self.keep < DAY_S:
            raise ValueError("keep must be at least 1d")


class HttpConfig(Section, frozen=True):
    listen: Optional[str] = None  # HOST:PORT; the dashboard is off without it
    password: Optional[Secret] = None
    public_url: Optional[str] = None  # where people reach the dashboard, for links in notifications

    def __post_init__(self) -> None:
        if self.public_url is not None and not re.fullmatch(r"https?://[^\s@?#]+", self.public_url):
            raise ValueError(
                'public_url must look like "https://hut.example.org", with no login in it'
            )


class NotifyTarget(Section, frozen=True):
    name: str
    url: Union[str, Secret]  # an Apprise URL
    kinds: List[Kind] = msgspec.field(default_factory=list)  # empty means all, as for stations
    level: Literal["orange", "red"] = "orange"  # the lowest level that is sent
    minor: bool = False  # send minor events too
    stations: List[str] = msgspec.field(default_factory=list)
    after: Optional[Duration] = None  # send only what is still open and unacknowledged by then
    repeat: Optional[Duration] = None  # until it is acknowledged or ends

    def __post_init__(self) -> None:
        if self.repeat is not None and self.repeat < 1:
            raise ValueError("repeat must be at least 1s")


class HeartbeatConfig(Section, frozen=True):
    url: Union[str, Secret]
    every: Duration = Duration(5 * MINUTE_S)

    def __post_init__(self) -> None:
        if self.every < 1:
            raise ValueError("every must be at least 1s")
