"""Reaching a broker: its URL, TLS and password, and plain words for what can go wrong."""

from __future__ import annotations

import os
import socket
import ssl
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from paho.mqtt.client import Client, MQTTv311
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode

from aglnn_edge.config.sections import MqttConfig, Secret
from aglnn_edge.errors import AglnnError, InputError

CONNECT_TIMEOUT_S = 10.0

_PORTS = {"mqtt": 1883, "mqtts": 8883}


@dataclass(frozen=True)
class Endpoint:
    """A broker and the means to log in to it. Printing one shows no secret."""

    host: str
    port: int
    tls: ssl.SSLContext | None = None
    username: str | None = None
    password: str | None = field(default=None, repr=False)
    keepalive_s: int = 30

    @classmethod
    def resolve(cls, url: str | None = None, config: MqttConfig | None = None) -> Endpoint:
        """The broker at `url`, or else the config's, with the config's login and certificates."""
        config = config or MqttConfig()
        parts = _split_url(url or config.url)
        if parts.scheme == "mqtt" and (config.ca_file or config.cert_file):
            raise InputError(
                "the config names certificates, but the broker's URL is not encrypted; use mqtts://"
            )
        username = unquote(parts.username or "") or _username(config)
        password = unquote(parts.password or "") or _password(config)
        if password and not username:
            raise InputError("the broker's password needs a username")
        return cls(
            host=parts.hostname or "",
            port=parts.port or _PORTS[parts.scheme],
            tls=_tls_context(config) if parts.scheme == "mqtts" else None,
            username=username,
            password=password,
            keepalive_s=round(config.keepalive),
        )

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    def client(self, client_id: str = "") -> Client:
        """A client that is ready to dial.

        With an id, the broker keeps its session, and it acknowledges a message only when told to.
        """
        lasting = bool(client_id)
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            clean_session=not lasting,
            protocol=MQTTv311,
            manual_ack=lasting,
        )
        client.connect_timeout = CONNECT_TIMEOUT_S
        # No limit: callers keep their own window, since paho's costs a scan for each confirmation.
        client.max_inflight_messages = 0
        client.on_socket_open = _send_without_delay
        if self.tls:
            client.tls_set_context(self.tls)
        if self.username:
            client.username_pw_set(self.username, self.password)
        return client

    def dial(self, client: Client) -> None:
        """Open the socket and ask to log in. The answer comes to `client.on_connect`."""
        try:
            client.connect(self.host, self.port, self.keepalive_s)
        except ssl.SSLCertVerificationError as error:
            cause = error.verify_message.rstrip(".")
            raise AglnnError(f"the certificate of {self} is not trusted: {cause}") from None
        except OSError as error:
            raise AglnnError(
                f"cannot reach the broker at {self}: {error.strerror or error}"
            ) from None

    def refusal(self, reason: ReasonCode | None) -> str:
        """Why a login failed, given the broker's answer or the lack of one."""
        broker = f"the broker at {self}"
        if reason is None and self.tls:
            return f"{broker} did not answer the login; does it want a client certificate?"
        if reason is None:
            return f"{broker} did not answer the login; is it an MQTT port, and without TLS?"
        if reason.getName() in ("Not authorized", "Bad user name or password"):
            return f"{broker} refused the login: not authorized; check the username and password"
        return f"{broker} refused the login: {reason.getName().lower()}"


def _split_url(url: str) -> SplitResult:
    """The checked parts of a broker's URL. The error does not quote it: it may hold a password."""
    text = url.strip()
    with suppress(ValueError):
        parts = urlsplit(text if "://" in text else f"mqtt://{text}")
        # Each of these two raises ValueError if its part is malformed.
        _ = parts.port
        host = (parts.hostname or "").encode("idna")
        is_cut_in_password = "@" in parts.fragment  # at a # that was not escaped
        if parts.scheme in _PORTS and host and not parts.path.strip("/") and not is_cut_in_password:
            return parts
    raise InputError("a broker's URL must look like mqtt://HOST:1883 or mqtts://HOST:8883")


def _username(config: MqttConfig) -> str | None:
    return config.username or os.environ.get("AGLNN_MQTT_USERNAME")


def _password(config: MqttConfig) -> str | None:
    if config.password:
        return config.password.reveal()
    if file := os.environ.get("AGLNN_MQTT_PASSWORD_FILE"):
        return Secret(Path(file)).at("AGLNN_MQTT_PASSWORD_FILE").reveal()
    return os.environ.get("AGLNN_MQTT_PASSWORD")


def _tls_context(config: MqttConfig) -> ssl.SSLContext:
    path = config.ca_file
    try:
        context = ssl.create_default_context(cafile=path and str(path))
        # Python 3.13 would refuse an authority with no key usage, which Mosquitto's recipe makes.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if config.cert_file:
            path = config.cert_file
            # An empty pass phrase fails on a locked key, where OpenSSL would wait at a prompt.
            context.load_cert_chain(config.cert_file, config.key_file, password="")
    except ssl.SSLError:
        raise InputError(
            f"{path} is not a PEM certificate, or its key is locked or does not match"
        ) from None
    except OSError as error:
        raise InputError(
            f"cannot read the certificate {path} or its key: {error.strerror}"
        ) from None
    return context


def _send_without_delay(_client: Client, _data: object, sock: Any) -> None:
    """Turn off Nagle's algorithm, which adds 45 ms to a round trip."""
    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
