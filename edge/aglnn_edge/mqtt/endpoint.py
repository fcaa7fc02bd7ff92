"""Reaching a broker: its URL, TLS and password, and plain words for what can go wrong."""

from __future__ import annotations

import os
import socket
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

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
        text = (url or config.url).strip()
        try:
            parts = urlsplit(text if "://" in text else f"mqtt://{text}")
            port = parts.port or _PORTS[parts.scheme]
            if (
                parts.scheme not in _PORTS
                or not parts.hostname
                or parts.path.strip("/")
                or "@" in parts.fragment
            ):
                raise ValueError
            parts.hostname.encode("idna")
        except (ValueError, KeyError):
            raise InputError(
                "a broker's URL must look like mqtt://HOST:1883 or mqtts://HOST:8883"
            ) from None
        if parts.scheme == "mqtt" and (config.ca_file or config.cert_file):
            raise InputError(
                "the config names certificates, but the broker's URL is not encrypted; use mqtts://"
            )
        username = (
            unquote(parts.username or "")
            or config.username
            or os.environ.get("AGLNN_MQTT_USERNAME")
        )
        password = unquote(parts.password or "") or _password(config)
        if password and not username:
            raise InputError("the broker's password needs a username")
        tls = _tls_context(config) if parts.scheme == "mqtts" else None
        return cls(parts.hostname, port, tls, username, password, round(config.keepalive))

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'mqtts' if self.tls else 'mqtt'}://{host}:{self.port}"

    def client(self, client_id: str = "") -> Client:
        """A client that is ready to dial. With an id, its session persists and it acknowledges only when told to."""
        lasting = bool(client_id)
        client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            not lasting,
            protocol=MQTTv311,
            manual_ack=lasting,
        )
        client.connect_timeout = CONNECT_TIMEOUT_S
        client.max_inflight_messages = (
            0  # callers keep their own window; paho's costs a scan per confirmation
        )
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
        if reason is None:
            hint = (
                "does it want a client certificate?"
                if self.tls
                else "is it an MQTT port, and without TLS?"
            )
            return f"the broker at {self} did not answer the login; {hint}"
        if reason.getName() in ("Not authorized", "Bad user name or password"):
            return f"the broker at {self} refused the login: not authorized; check the username and password"
        return f"the broker at {self} refused the login: {reason.getName().lower()}"


def _password(config: MqttConfig) -> str | None:
    file = os.environ.get("AGLNN_MQTT_PASSWORD_FILE")
    secret = config.password or (
        Secret(Path(file)).at("AGLNN_MQTT_PASSWORD_FILE") if file else None
    )
    return secret.reveal() if secret else os.environ.get("AGLNN_MQTT_PASSWORD")


def _tls_context(config: MqttConfig) -> ssl.SSLContext:
    path = config.ca_file
    try:
        context = ssl.create_default_context(cafile=path and str(path))
        # Python 3.13 would refuse an authority with no key usage, as Mosquitto's own recipe makes them.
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
    sock.setsockopt(
        socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
    )  # Nagle's algorithm adds 45 ms to a round trip
