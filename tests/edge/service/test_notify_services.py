"""The requests that real services would get. They are caught inside `requests`, so none leaves the process."""

import json
from urllib.parse import parse_qs

import apprise
import pytest
import requests
from click.testing import CliRunner

from aglnn_edge.cli.notify import notify
from support.paging import deliver, oxygen, red, restart

KEY = "0123456789abcdef0123456789abcdef"
# For each: its URL, and the words by which its requests resolve an incident.
INCIDENT_SERVICES = {
    "splunk": (f"splunk://route@{KEY}/fixed?action=critical", '"RECOVERY"'),
    "pagerduty": (f"pagerduty://{KEY}@{KEY}?group=water", '"event_action": "resolve"'),
    "opsgenie": (f"opsgenie://{KEY}/@ana/@bo", "/close?identifierType=alias"),
    "pagertree": ("pagertree://int_abcdefgh", '"event_type": "resolve"'),
    "jira": (f"jira://{KEY}", "/close?identifierType=alias"),
    "goalert": ("goalerts://alerts.example.org/01234567-89ab-4def-8123-456789abcdef", "close"),
    "ilert": (f"ilert://{KEY}", "RESOLVE"),
    "squadcast": (f"squadcast://{KEY}", "resolve"),
    "firehydrant": (f"firehydrant://{KEY}", "CLOSED"),
    "opsimate": (f"opsimates://{KEY}@alerts.example.org", "resolved"),
    "incidentio": (f"incidentio://SOURCE1/{KEY}", "resolved"),
    "teampager": (f"teampager://1234567890/tpwh_{KEY}", "resolve"),
    "signl4": (f"signl4://{KEY}", "resolved"),
    "amonit": (f"amonit://{KEY}@water", '"resolve"'),
}
KNOWN = {name: each for name, each in INCIDENT_SERVICES.items() if name in apprise.plugins.N_MGR}
each_service = pytest.mark.parametrize(("url", "resolving"), KNOWN.values(), ids=KNOWN)


class Requests(list):
    status = 200
    answer = '{"requestId": "r1", "errcode": 0}'

    def __call__(self, request, timeout, **_):
        self.timeout = timeout
        body = request.body or ""
        self.append(f"{request.url}\n{body.decode() if isinstance(body, bytes) else body}")
        reply = requests.Response()
        reply.status_code, reply._content = self.status, self.answer.encode()
        return reply

    def bodies(self):
        return [each.split("\n", 1)[1] for each in self]


@pytest.fixture
def sent(monkeypatch):
    monkeypatch.setattr(requests.Session, "send", caught := Requests())
    monkeypatch.setattr(apprise.URLBase, "throttle", lambda *_, **__: None)
    return caught


def config_of(url):
    return f'[[notify]]\nname = "desk"\nurl = "{url}"'


def keys_in(request, keys):
    """The ids that it has other than in the page's text."""
    return [key for key in keys if key in request.replace(f"Event {key}", "").replace(f"Event+{key}", "")]


@each_service
def test_each_event_has_its_own_incident_which_only_its_clear_end_resolves(new_hut, sent, url, resolving):
    hut, keys = new_hut(config_of(url)), [f"event{number}" for number in range(6)]
    deliver(hut, *(red(oxygen(2), key=key) for key in keys))
    assert [keys_in(request, keys) for request in sent] == [[key] for key in keys]
    assert not any(resolving in request for request in sent)
    sent.clear()

    restart(hut, config_of(url))
    deliver(hut, red(oxygen(2), key="event1", phase="end", ending="lost"), red(oxygen(2), key="event2", phase="end"))

    assert [(keys_in(request, keys), resolving in request) for request in sent] == [(["event2"], True)]


@each_service
def test_a_refused_all_clear_is_tried_again_and_not_counted(new_hut, sent, url, resolving):
    hut = new_hut(config_of(url))
    deliver(hut, red(oxygen(2)))
    sent.status = 500
    deliver(hut, red(oxygen(2), phase="end"))
    assert hut.store.counters["notified"] == 1

    sent.status = 200
    deliver(hut, after_s=300)

    assert (hut.store.counters["notified"], resolving in sent[-1]) == (2, True)


@each_service
def test_a_test_is_really_sent_and_resolves_nothing(tmp_path, sent, url, resolving):
    (tmp_path / "site.toml").write_text(config_of(url))

    said = CliRunner().invoke(notify, ["--test", "--config", str(tmp_path / "site.toml")]).output

    assert said.startswith("sent to desk")
    assert [("test-" in request, resolving in request) for request in sent] == [(True, False)]


UNRESOLVED = {"pagerduty": (KNOWN["pagerduty"][0], "baseline"), "spike": (f"spike://{KEY}", "clear")}


@pytest.mark.parametrize(
    ("url", "ending"), [each for name, each in UNRESOLVED.items() if name in apprise.plugins.N_MGR]
)
def test_an_end_that_would_open_an_incident_is_neither_sent_nor_counted(new_hut, sent, url, ending):
    hut = new_hut(config_of(url))
    deliver(hut, red(oxygen(2)))
    deliver(hut, red(oxygen(2), phase="end", ending=ending))

    assert len(sent) == hut.store.counters["notified"] == 1


def test_pagerduty_and_opsgenie_keep_the_settings_of_their_urls(new_hut, sent):
    deliver(new_hut(config_of(f"pagerduty://{KEY}@{KEY}?group=water&region=eu")), red(oxygen(2)))
    deliver(new_hut(config_of(f"opsgenie://{KEY}/@ana/@bo")), red(oxygen(2)))

    duty, genie = map(json.loads, sent.bodies())
    assert sent[0].startswith("https://events.eu.pagerduty.com/v2/enqueue\n")
    assert (duty["payload"]["severity"], duty["payload"]["group"]) == ("critical", "water")
    assert duty["payload"]["summary"].startswith("RED at intake: oxygen is 2 mg/L")
    assert [each["username"] for each in genie["responders"]] == ["ana", "bo"]


def test_dingtalk_gets_one_post_that_mentions_everyone(new_hut, sent):
    deliver(new_hut(config_of(f"dingtalk://{KEY}/13800000001/13800000002")), red(oxygen(2)))

    assert [json.loads(body)["at"]["atMobiles"] for body in sent.bodies()] == [["13800000001", "13800000002"]]


# These answer 200 to a message that they refuse. For each: its URL, its answer with a gap, and the gap's two fillings.
REFUSING_SERVICES = {
    "dingtalk": (f"dingtalk://{KEY}", '{"errcode": %s}', 310000, 0),
    "wecom": (f"wecombot://{KEY}", '{"errcode": %s}', 93000, 0),
    "feishu": (f"feishu://{KEY}", '{"code": %s}', 9499, 0),
    "pushdeer": (f"pushdeers://{KEY}", '{"code": %s}', 80501, 0),
    "serverchan": (f"schan://{KEY}", '{"code": %s}', 40001, 0),
    "seven": (f"seven://{KEY}/15550000002", '{"success": "%s"}', 500, 100),
    "synology": (f"synologys://nas.example.org/{KEY}", '{"success": %s}', "false", "true"),
    "vonage": (f"vonage://{KEY}:{KEY}@15550000001/15550000002", '{"messages": [{"status": "%s"}]}', 9, 0),
    "clicksend": (
        f"clicksend://ana:{KEY}@15550000002",
        '{"data": {"messages": [{"to": "+15550000002", "status": "%s"}]}}',
        "INSUFFICIENT_CREDIT",
        "SUCCESS",
    ),
    "africas_talking": (
        f"atalk://ana@{KEY}/15550000002",
        '{"SMSMessageData": {"Recipients": [{"number": "+15550000002", "statusCode": %s}]}}',
        405,
        101,
    ),
}


@pytest.mark.parametrize(("url", "answer", "refused", "taken"), REFUSING_SERVICES.values(), ids=REFUSING_SERVICES)
def test_a_page_that_is_refused_with_200_ok_is_reported_and_tried_again(new_hut, sent, url, answer, refused, taken):
    hut = new_hut(config_of(url))
    (notifier,) = hut.runtime.notifiers
    sent.answer = answer % refused
    deliver(hut, red(oxygen(2)))
    assert (hut.store.counters["notified"], notifier.problems()) == (0, ["notifications to desk are failing"])

    sent.answer = answer % taken
    deliver(hut, after_s=300)

    assert (hut.store.counters["notified"], notifier.problems()) == (1, [])
    assert sent.timeout is not None


@pytest.mark.parametrize("answer", ["OK", "[]", '{"data": null, "messages": null, "SMSMessageData": null}'])
@pytest.mark.parametrize(
    ("service", "notified"),
    [("dingtalk", 0), ("seven", 0), ("feishu", 1), ("wecom", 1), ("vonage", 1), ("clicksend", 1)],
)
def test_an_answer_with_no_code_fails_only_where_the_service_always_gives_one(new_hut, sent, service, notified, answer):
    hut = new_hut(config_of(REFUSING_SERVICES[service][0]))
    sent.answer = answer

    deliver(hut, red(oxygen(2)))

    assert hut.store.counters["notified"] == notified


@pytest.mark.parametrize("stations", [1, 40])
@pytest.mark.parametrize(
    ("url", "field", "limit"),
    [(f"twilio://AC{KEY}:{KEY}@15550000001/15550000002", "Body", 160), (f"pover://{KEY}@{KEY}", "message", 1024)],
)
def test_a_page_and_a_digest_fit_the_service(new_hut, sent, url, field, limit, stations):
    reds = [
        red(oxygen(1.3, trend=-0.4), key=f"{number:012}", station=f"lake {number:03} " * 2, summary="Long. " * 300)
        for number in range(stations)
    ]
    deliver(new_hut(config_of(url)), *reds)

    ((text,),) = [parse_qs(body)[field] for body in sent.bodies()]
    assert len(text) <= limit
    assert ("falling by 0.4" if stations == 1 else "lake 000") in text
