"""Making an older Apprise notice a message that was refused.

Some services answer 200 OK and put their refusal in the body, as DingTalk does for its keyword
filter and Vonage when the credit has run out. Apprise 1.9.3, the last for Python 3.8, reads only
the status. It would count such a page as sent, so no one would hear of it or of the failure.
"""

from __future__ import annotations

import sys
from types import SimpleNamespace
from typing import Any, Callable

_READS_BODIES_FROM = (2, 5)  # the version of Apprise that is known to need no help


def _has_code_zero(answer: Any) -> bool:
    """An answer with no code is a refusal too: DingTalk gives one to a sender that it throttles."""
    return isinstance(answer, dict) and answer.get("errcode", answer.get("code")) in (0, "0")


def _has_no_error_code(answer: Any) -> bool:
    return not answer.get("errcode", answer.get("code"))


def _africas_talking_took(answer: Any) -> bool:
    recipients = answer.get("SMSMessageData", {}).get("Recipients", [])
    processed_sent_or_queued = (100, 101, 102)
    return all(int(each["statusCode"]) in processed_sent_or_queued for each in recipients)


def _clicksend_took(answer: Any) -> bool:
    messages = answer.get("data", {}).get("messages", [])
    return all(each.get("status", "SUCCESS") == "SUCCESS" for each in messages)


def _seven_took(answer: Any) -> bool:
    code = answer.get("success") if isinstance(answer, dict) else answer
    return code in (100, "100")


def _synology_took(answer: Any) -> bool:
    return answer.get("success") is not False


def _vonage_took(answer: Any) -> bool:
    return all(each.get("status", "0") in (0, "0") for each in answer.get("messages", []))


# By Apprise's plugin, whether the JSON of an answer says that the message was taken.
_TOOK: dict[str, Callable[[Any], bool]] = {
    "africas_talking": _africas_talking_took,
    "clicksend": _clicksend_took,
    "dingtalk": _has_code_zero,
    "feishu": _has_no_error_code,
    "pushdeer": _has_code_zero,
    "serverchan": _has_code_zero,
    "seven": _seven_took,
    "synology": _synology_took,
    "vonage": _vonage_took,
    "wecombot": _has_no_error_code,
}


def notice_refusals(service: Any, timeout_s: float) -> None:
    """Give the service's plugin a `requests.post` that raises if the answer is a refusal.

    It also gets `timeout_s` if it sets none, since a send that hangs would block every later page.
    """
    import apprise
    import requests

    plugin: Any = sys.modules[type(service).__module__]
    took = _TOOK.get(plugin.__name__.rpartition(".")[2])
    version = tuple(map(int, apprise.__version__.split(".")[:2]))
    if took is None or version >= _READS_BODIES_FROM:
        return

    def post(*arguments: Any, timeout: Any = timeout_s, **options: Any) -> requests.Response:
        reply = requests.post(*arguments, timeout=timeout, **options)
        if reply.ok and _is_refusal(reply, took):
            raise requests.RequestException("the service refused the message")
        return reply

    plugin.requests = SimpleNamespace(**{**vars(requests), "post": post})


def _is_refusal(reply: Any, took: Callable[[Any], bool]) -> bool:
    try:
        answer = reply.json()
    except ValueError:
        answer = {}
    try:
        return not took(answer)
    except (AttributeError, KeyError, TypeError, ValueError):
        return False  # of an unknown shape; to call it a refusal could repeat a page for a week
