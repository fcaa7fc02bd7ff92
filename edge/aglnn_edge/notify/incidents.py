"""Incident services, which take a message as a command to open or resolve an incident. Each event gets its own."""

from __future__ import annotations

import sys
from typing import Any
from urllib.parse import quote, urlencode

# By Apprise's scheme: the URL's parameter that names the incident. Most call it `dedup`.
_KEYS = {"splunk": "entity_id", "pagertree": "tid", "signl4": "external_id"}
_KEYS.update(dict.fromkeys(("opsgenie", "jira", "amonit"), "alias"))
_RESOLVING = {"goalerts": "close"}  # the `action` that resolves an incident, if it is not "resolve"
_UNKEYED = ("spike", "xmatters")  # these open an incident for every message, and can resolve none
_ATLASSIAN = ("opsgenie", "jira")
_PAGERDUTY_SEVERITIES = {"failure": "critical", "warning": "warning"}


def scheme_of(service: Any) -> str:
    return str(service.url()).partition(":")[0]


def opens_incidents(service: Any) -> bool:
    return is_keyed(service) or scheme_of(service) in _UNKEYED


def is_keyed(service: Any) -> bool:
    return scheme_of(service) in (*_KEYS, "pagerduty") or "dedup" in service.template_args


def send(service: Any, key: str, title: str, body: str, style: str) -> bool:
    """Open the incident of that key, or add to it. Apprise's type "success" resolves it."""
    import apprise

    scheme = scheme_of(service)
    resolving = style == "success"
    if scheme == "pagerduty":
        return _to_pagerduty(service, key, f"{title}\n{body}", style)
    if scheme in _ATLASSIAN and resolving:
        return _close_alert(service, key, f"{title}\n{body}")
    settings = {_KEYS.get(scheme, "dedup"): key}
    if (
        scheme in _ATLASSIAN
    ):  # alerts with one alias are merged, so all responders must be in the first
        settings.update(action="new", batch="yes")
    elif resolving:
        settings.update(action=_RESOLVING.get(scheme, "resolve"))
    url = service.url()
    keyed = apprise.Apprise(f"{url}{'&' if '?' in url else '?'}{urlencode(settings)}")
    return bool(keyed.notify(body, title, notify_type=style, body_format="text"))


def _to_pagerduty(service: Any, key: str, text: str, style: str) -> bool:
    """Through its Events API v2. The last Apprise for Python 3.8 can neither name an incident there nor resolve one."""
    call: dict[str, Any] = {
        "routing_key": service.integration_key,
        "dedup_key": key,
        "event_action": "resolve",
    }
    if style != "success":
        payload = {
            "summary": text,
            "severity": service.severity or _PAGERDUTY_SEVERITIES.get(style, "info"),
            "source": service.source,
            "component": service.component,
            "group": service.group,
            "class": service.class_id,
            "custom_details": service.details,
        }
        call.update(
            event_action="trigger",
            payload={name: value for name, value in payload.items() if value},
        )
        call.update(links=[{"href": service.click}] if service.click else [])
    return _post(service, "", call, {})


def _close_alert(service: Any, key: str, note: str) -> bool:
    """Apprise closes only alerts that the same process has opened, and otherwise calls doing nothing a success."""
    path = f"/{quote(key, safe='')}/close?identifierType=alias"
    return _post(service, path, {"note": note}, {"Authorization": f"GenieKey {service.apikey}"})


def _post(service: Any, path: str, call: dict[str, Any], headers: dict[str, str]) -> bool:
    import requests

    addresses = getattr(
        sys.modules[type(service).__module__], f"{scheme_of(service).upper()}_API_LOOKUP"
    )
    options = {
        "timeout": service.request_timeout,
        "verify": service.verify_certificate,
        "allow_redirects": False,
    }
    try:
        reply = requests.post(
            addresses[service.region_name] + path, json=call, headers=headers, **options
        )
    except requests.RequestException:
        return False
    return reply.status_code in (200, 201, 202)
