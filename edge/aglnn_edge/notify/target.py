"""Sending a notification through Apprise.

Its public interface cannot separate a URL's recipients, nor say whether a failed message may have
arrived. So this reads its attributes and its log, and pyproject.toml allows only tested versions.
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
from aglnn_edge.notify.refusals import notice_refusals
from aglnn_edge.store.outgoing import Notice
from aglnn_edge.store.schema import key_of

REPLY_S = 30.0  # Apprise's own 4 s would call a slow success a failure
_TITLE_MARKUP_CHARS = 12  # the most that Apprise puts round a title which it adds to the body
# The attributes in which Apprise's plugins keep their recipients.
_RECIPIENT_LISTS = ("targets", "topics", "channels", "users", "groups", "phone", "devices")


class Target:
    """One recipient of a [[notify]] table. Its URL may hold a token, so only its name is shown."""

    def __init__(self, config: NotifyTarget, name: str, service: Any) -> None:
        import apprise

        self.config = config
        self.name = name
        self.key = f"{config.name}\n{key_of(service.url())}"  # under which its notices are stored
        self.in_doubt = False  # the last send may have reached someone, even if it failed
        self.opens_incidents = incidents.opens_incidents(service)
        self._service = service
        self._apprise: Any = apprise.Apprise(service)
        has_default_timeout = service.socket_read_timeout == type(service).socket_read_timeout
        if has_default_timeout:
            service.socket_read_timeout = REPLY_S
        notice_refusals(service, REPLY_S)
        service.logger = logging.Logger(name, logging.INFO)
        service.logger.addFilter(self._overhear)

    def takes(self, notice: Notice) -> bool:
        """Whether to send it. An incident service gets an end only if that resolves an incident."""
        if not (self.opens_incidents and notice.closing):
            return True
        return notice.event.ending == "clear" and incidents.is_keyed(self._service)

    def send(self, message: Message, incident: str, *, resolve: bool = False) -> bool:
        """Returns whether it was taken. An incident service files it under the key `incident`."""
        self.in_doubt = False
        title, body = self._fit(message)
        if incidents.is_keyed(self._service):
            style = "success" if resolve else message.style
            return incidents.send(self._service, incident, title, body, style)
        # Saying that the body is text makes Apprise escape it for targets that take HTML.
        sent = self._apprise.notify(body, title, notify_type=message.style, body_format="text")
        return bool(sent)

    def _fit(self, message: Message) -> tuple[str, str]:
        """The title and the body, cut to the service's limits unless Apprise is to split them."""
        service = self._service
        room = math.inf if service.overflow_mode == "split" else service.body_maxlen
        has_title_field = service.title_maxlen > 0
        title_room = service.title_maxlen if has_title_field else room - _TITLE_MARKUP_CHARS
        title = shortened(message.title, title_room)
        if not has_title_field or service.overflow_amalgamate_title:
            room -= len(title) + _TITLE_MARKUP_CHARS
        return title, message.body(room)

    def _overhear(self, record: logging.LogRecord) -> None:
        """Set `in_doubt` from a line of Apprise's log. Returning None keeps the line unprinted."""
        got_no_answer = type(sys.exc_info()[1]).__name__ == "ReadTimeout"
        sent_a_part = str(record.msg).startswith("Sent ")
        if got_no_answer or sent_a_part:
            self.in_doubt = True


def targets_of(config: NotifyTarget) -> list[Target]:
    """A target for each recipient, since Apprise fails a whole send if one of them fails."""
    import apprise

    services: Any = apprise.Apprise()
    if not services.add(reveal_url(config.url)):
        raise InputError(
            f"the url of the notify target {config.name!r} is not one that Apprise knows"
        )
    parts = [part for service in services for part in _split(service)]
    targets = {}
    for number, part in enumerate(parts, 1):
        name = f"{config.name} (recipient {number})" if len(parts) > 1 else config.name
        target = Target(config, name, part)
        targets[target.key] = target  # a recipient that is named twice gets one page
    return list(targets.values())


def _split(service: Any) -> list[Any]:
    """A copy of the service for each of its recipients."""
    if incidents.scheme_of(service) == "dingtalk" or incidents.is_keyed(service):
        return [service]  # its people share one message
    if service.protocol == "mailto":  # a refused copy would fail the mail that it goes with
        service.targets += [(False, address) for address in sorted(service.cc | service.bcc)]
        service.cc = set()
        service.bcc = set()
    lists = {
        name: value
        for name, value in vars(service).items()
        if name in _RECIPIENT_LISTS and isinstance(value, list)
    }
    # The length of a service is the number of requests that it makes for one message.
    if sum(map(len, lists.values())) != len(service):
        return [service]  # it sends one batch, or keeps its recipients elsewhere
    parts = []
    for name, recipients in lists.items():
        for recipient in recipients:
            part = copy.copy(service)
            vars(part).update({other: [] for other in lists})
            vars(part)[name] = [recipient]
            parts.append(part)
    return parts or [service]
