"""Incident services, such as PagerDuty, which take a message as a command.

Each event gets an incident of its own, filed under the event's id. A `service` is Apprise's plugin.
"""

from __future__ import annotations

import sys
from typing import Any
from urllib.parse import quote, urlencode

# By scheme, the URL's parameter that names the incident, where that is not `dedup`.
_KEY_PARAMETERS = {
    "splunk": "entity_id",
    "pagertree": "tid",
    "signl4": "external_id",
    "opsgenie": "alias",
    "jira": "alias",
    "amonit": "alias",
}
_RESOLVE_ACTIONS = {"goalerts": "close"}  # where the `action` is not "resolve"
_UNKEYED = ("spike", "xmatters")  # these open an incident for every message, and can resolve none
_ATLASSIAN = ("opsgenie", "jira")
_PAGERDUTY_SEVERITIES = {"failure": "critical", "warning": "warning"}


def scheme_of(service: Any) -> str:
    return str(service.url()).partition(":")[0]


def opens_incidents(service: Any) -> bool:
    return is_keyed(service) or scheme_of(service) in _UNKEYED


def is_keyed(service: Any) -> bool:
    """Whether the sender names each incident, and so can add to it and resolve it."""
    return scheme_of(service) in (*_KEY_PARAMETERS, "pagerduty") or "dedup" in service.template_args


def send(service: Any, key: str, title: str, body: str, style: str) -> bool:
    """Open the incident of that key, or add to it. Apprise's type "success" resolves it."""
    import apprise

    scheme = scheme_of(service)
    resolving = style == "success"
    if scheme == "pagerduty":
        return _send_to_pagerduty(service, key, f"{title}\n{body}", style)
    if scheme in _ATLASSIAN and resolving:
        return _close_atlassian_alert(service, key, f"{title}\n{body}")

    settings = {_KEY_PARAMETERS.get(scheme, "dedup"): key}
    if scheme in _ATLASSIAN:
        # Alerts with one alias are merged, so the first must name all the responders.
        settings.update(action="new", batch="yes")
    elif resolving:
        settings.update(action=_RESOLVE_ACTIONS.get(scheme, "resolve"))
    url = service.url()
    separator = "&" if "?" in url else "?"
    keyed = apprise.Apprise(f"{url}{separator}{urlencode(settings)}")
    return bool(keyed.notify(body, title, notify_type=style, body_format="text"))


def _send_to_pagerduty(service: Any, key: str, text: str, style: str) -> bool:
    """Call its Events API v2. The Apprise of Python 3.8 cannot name or resolve an incident."""
    call: dict[str, Any] = {"routing_key": service.integration_key, "dedup_key": key}
    if style == "success":
        call["event_action"] = "resolve"
        return _post(service, "", call, {})

    payload = {
        "summary": text,
        "severity": service.severity or _PAGERDUTY_SEVERITIES.get(style, "info"),
        "source": service.source,
        "component": service.component,
        "group": service.group,
        "class": service.class_id,
        "custom_details": service.details,
    }
    call["event_action"] = "trigger"
    call["payload"] = {name: value for name, value in payload.items() if value}
    call["links"] = [{"href": service.click}] if service.click else []
    return _post(service, "", call, {})


def _close_atlassian_alert(service: Any, key: str, note: str) -> bool:
    """Apprise closes only alerts that this process opened, and reports success for the rest."""
    path = f"/{quote(key, safe='')}/close?identifierType=alias"
    return _post(service, path, {"note": note}, {"Authorization": f"GenieKey {service.apikey}"})


def _post(service: Any, path: str, call: dict[str, Any], headers: dict[str, str]) -> bool:
    """Post to the service's API, at the address that Apprise has for its region."""
    import requests

    plugin = sys.modules[type(service).__module__]
    addresses = getattr(plugin, f"{scheme_of(service).upper()}_API_LOOKUP")
    try:
        reply = requests.post(
            addresses[service.region_name] + path,
            json=call,
            headers=headers,
            timeout=service.request_timeout,
            verify=service.verify_certificate,
            allow_redirects=False,
        )
    except requests.RequestException:
        return False
    return reply.status_code in (200, 201, 202)
