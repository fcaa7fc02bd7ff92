"""Sending a notification through Apprise.

Its public interface cannot part a URL's recipients, nor say if a failed message may have arrived. So this reads its
attributes and its log, and pyproject.toml allows only the versions that the tests have seen.
"""

from __future__ import annotations

import copy
import logging
import math
import sys
from typing import Any

from aglnn_edge.config.sections import NotifyTarget, reveal_url
from aglnn_edge.errors import InputError
from aglnn_edge.notify import incidents
from aglnn_edge.notify.page import Message, shortened
from aglnn_edge.store.outgoing import Notice
from aglnn_edge.store.schema import key_of

REPLY_S = 30.0  # Apprise's own 4 s would call a slow success a failure
_JOINT = 12  # characters, at most, that Apprise puts round a title which it adds to the body
_LISTS = (
    "targets",
    "topics",
    "channels",
    "users",
    "groups",
    "phone",
    "devices",
)  # Apprise's names for recipients


class Target:
    """One recipient of a [[notify]] block. Its URL may hold a token, so only its name is ever shown."""

    def __init__(self, config: NotifyTarget, name: str, service: Any) -> None:
        import apprise

        self.config = config
        self.name = name
        self.key = f"{config.name}\n{key_of(service.url())}"  # under which its notices are stored
        self.in_doubt = False  # the last send may have reached someone, even if it failed
        self.opens_incidents = incidents.opens_incidents(service)
        self._service = service
        self._apprise: Any = apprise.Apprise(service)
        if service.socket_read_timeout == type(service).socket_read_timeout:
            service.socket_read_timeout = REPLY_S
        service.logger = logging.Logger(name, logging.INFO)
        service.logger.addFilter(self._overhear)

    def takes(self, notice: Notice) -> bool:
        """An incident service hears of an end only if that resolves the event's incident. Else a person must."""
        if not (self.opens_incidents and notice.closing):
            return True
        return notice.event.ending == "clear" and incidents.is_keyed(self._service)

    def send(self, message: Message, incident: str, *, resolve: bool = False) -> bool:
        """`incident` is the key under which an incident service files the message."""
        self.in_doubt = False
        title, body = self._fit(message)
        if incidents.is_keyed(self._service):
            return incidents.send(
                self._service, incident, title, body, "success" if resolve else message.style
            )
        # Saying that the body is text makes Apprise escape it for targets that take HTML.
        return bool(
            self._apprise.notify(body, title, notify_type=message.style, body_format="text")
        )

    def _fit(self, message: Message) -> tuple[str, str]:
        """The title and the body, within the service's limits, unless the URL has Apprise split long messages."""
        service = self._service
        room = math.inf if service.overflow_mode == "split" else service.body_maxlen
        has_title = service.title_maxlen > 0
        title = shortened(message.title, service.title_maxlen if has_title else room - _JOINT)
        if not has_title or service.overflow_amalgamate_title:
            room -= len(title) + _JOINT
        return title, message.body(room)

    def _overhear(self, record: logging.LogRecord) -> None:
        """Only Apprise's log tells a request that got no answer, or was partly sent, from one that never left."""
        self.in_doubt |= type(sys.exc_info()[1]).__name__ == "ReadTimeout" or str(
            record.msg
        ).startswith("Sent ")


def targets_of(config: NotifyTarget) -> list[Target]:
    """One for each recipient, since Apprise calls the whole send a failure if one of them fails."""
    import apprise

    services: Any = apprise.Apprise()
    if not services.add(reveal_url(config.url)):
        raise InputError(
            f"the url of the notify target {config.name!r} is not one that Apprise knows"
        )
    parts = [part for service in services for part in _split(service)]
    targets = {}
    for number, part in enumerate(parts, 1):
        target = Target(
            config, f"{config.name} (recipient {number})" if len(parts) > 1 else config.name, part
        )
        targets[target.key] = target  # a recipient that is named twice gets one page
    return list(targets.values())


def _split(service: Any) -> list[Any]:
    """A copy of the service for each of its recipients."""
    if incidents.scheme_of(service) == "dingtalk" or incidents.is_keyed(
        service
    ):  # its people share one message
        return [service]
    if service.protocol == "mailto":  # a refused copy would fail the mail that it goes with
        service.targets += [(False, address) for address in sorted(service.cc | service.bcc)]
        service.cc = set()
        service.bcc = set()
    lists = {
        name: value
        for name, value in vars(service).items()
        if name in _LISTS and isinstance(value, list)
    }
    if sum(map(len, lists.values())) != len(
        service
    ):  # it sends one batch, or keeps its recipients elsewhere
        return [service]
    parts = []
    for name, recipients in lists.items():
        for recipient in recipients:
            part = copy.copy(service)
            vars(part).update({other: [recipient] if other == name else [] for other in lists})
            parts.append(part)
    return parts or [service]
