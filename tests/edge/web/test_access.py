import base64
import socket
from urllib.parse import urlsplit

import pytest

from aglnn_edge.config import SiteConfig
from aglnn_edge.config.sections import HttpConfig, Secret
from aglnn_edge.errors import AglnnError, InputError
from aglnn_edge.web.guard import MAX_GUESSES
from aglnn_edge.web.process import open_listener, serve_dashboard
from support.broker import Mosquitto
from support.browser import fetch
from support.service import Service, send, spill

PASSWORD = "wässer: 水"


def login(password):
    return {"Authorization": "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()}


@pytest.mark.parametrize("listen", ["0", ":0", "localhost:0", "127.0.0.1:0"])
def test_with_no_host_it_listens_on_loopback(listen):
    with open_listener(listen, protected=False) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


@pytest.mark.parametrize("listen", ["0.0.0.0:0", "0:0", "[::]:0"])
def test_an_address_that_others_can_reach_needs_a_password(listen):
    with pytest.raises(InputError, match="needs a password"):
        open_listener(listen, protected=False)


@pytest.mark.parametrize("listen", ["localhost", "http://localhost:80", "127.0.0.1:70000", "::1:80"])
def test_a_malformed_address_is_told_the_form(listen):
    with pytest.raises(InputError, match="write HOST:PORT"):
        open_listener(listen, protected=False)


def test_a_port_in_use_is_named(service):
    with pytest.raises(AglnnError, match="already in use"):
        open_listener(urlsplit(service.dashboard).netloc, protected=False)


def test_a_port_in_use_stops_no_scoring_and_is_reported_and_tried_again(tmp_path):
    with Mosquitto(tmp_path) as broker, socket.create_server(("127.0.0.1", 0)) as occupier:
        with Service(tmp_path, broker.url, "--http", occupier.getsockname()[1]) as service:
            send(broker.client(), spill()[:10])
            service.wait_for(lambda queries: len(queries.steps("intake")) == 10)
            assert "cannot serve the dashboard" in " ".join(service.status()["devices"][0]["problems"])

            occupier.close()
            service.wait_for(lambda queries: queries.device().state == "ok")
            assert "intake" in fetch(service.dashboard).text
        assert service.log.count("already in use") == 1


def test_a_password_guards_all_but_healthz_and_cannot_be_guessed_at_speed(service, tmp_path):
    (tmp_path / "secret").write_text(f"{PASSWORD}\n", encoding="utf-8")
    site = SiteConfig(http=HttpConfig(password=Secret(file=tmp_path / "secret")))
    with serve_dashboard("0", service.state, site) as url:
        for path in ("", "metrics", "api/v1/stations", "station?name=intake", "static/live.js"):
            assert fetch(url + path).status == 401
            assert fetch(url + path, headers={**login(PASSWORD), "Host": "board.example"}).status == 200
        assert fetch(f"{url}healthz").status == 200
        assert fetch(url, headers={"Authorization": "Basic ???"}).status == 401

        guesses = [fetch(url, headers=login(guess)).status for guess in range(MAX_GUESSES + 1)]

    assert guesses == [401] * MAX_GUESSES + [429]


@pytest.mark.parametrize("host", ["rebound.example", "127.0.0.1.example", "localhost.example:80", "["])
def test_with_no_password_a_foreign_name_for_loopback_is_refused(service, host):
    refusals = (400, 403) if host == "[" else (403,)  # from 3.1, waitress itself refuses what is no name

    assert fetch(f"{service.dashboard}api/v1/stations", headers={"Host": host}).status in refusals


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1"}, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403),
        ({"Content-Type": "text/plain"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
    ],
)
def test_a_change_from_another_site_does_nothing(service, water_event, headers, status):
    address = f"{service.dashboard}api/v1/events/{water_event}"

    assert fetch(f"{address}/acknowledge", {}, headers).status == status
    assert fetch(address).json["acknowledged"] is None


def test_a_browser_that_sends_only_its_origin_can_make_a_change(service, water_event):
    origin = {"Origin": service.dashboard.rstrip("/")}

    assert fetch(f"{service.dashboard}api/v1/events/{water_event}/label", {"label": None}, origin).status == 200


def test_nothing_outside_the_static_folder_is_served(service):
    assert fetch(f"{service.dashboard}static/../guard.py").status == 403


def test_no_answer_can_be_framed_or_run_an_inline_script(service):
    for path in ("", "nowhere"):
        policy = fetch(service.dashboard + path).headers["Content-Security-Policy"]
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
