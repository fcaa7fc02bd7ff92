import re

import pytest

from aglnn_edge.config import SiteConfig, load_config
from aglnn_edge.errors import InputError
from aglnn_edge.mqtt.endpoint import Endpoint
from support.programs import aglnn


def load(tmp_path, text, encoding="utf-8"):
    (tmp_path / "site.toml").write_bytes(text.encode(encoding))
    return load_config(tmp_path / "site.toml")


def test_init_writes_the_defaults_and_every_line_of_it_works_when_uncommented(tmp_path):
    path = tmp_path / "site.toml"
    aglnn("init", "--out", path)
    assert "exists" in aglnn("init", "--out", path, status=2).stderr
    assert load_config(path) == SiteConfig()

    site = load(tmp_path, re.sub(r"(?m)^#(?=\S)", "", path.read_text()))

    assert site.mqtt.password.file == tmp_path / "mqtt-password"
    assert (site.station("intake").stale_after, site.station("intake").limits["ph"].max) == (7200, 8.5)
    assert site.notify[0].level == "red"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[stations.a]\nstale_afer = '1h'", "unknown key stations.a.stale_afer; did you mean stale_after?"),
        ("stations.a.limits.turbidty.max = 5", "stations.a: no reading has a channel 'turbidty'; did you mean turb"),
        ("defaults.limits.pH.max = 9", "did you mean ph?"),
        ("defaults.sensors.EC.max = 2000", "did you mean conductivity?"),
        ("[mqqt]", "did you mean mqtt?"),
        ("defaults.stale_after = 60", "write it as 30s"),
        ("defaults.timezone = 'Mars'", "unknown time zone"),
        ("[notify]\nname = 'a'", "[[notify]]"),
        ("device = “hut”", "straight quotes"),
        ("```toml\nversion = 1\n```", "remove the ```"),
        ("[stations.a]\n[stations.a]", "line 2 repeats a table or key"),
        ("defaults.use = 'pond'\ndefaults.use = 'trout'\n", "line 2 repeats a table or key"),
        ("[defaults]\nlimits.do = { min = 4 }\nlimits.do.max = 15\n", "line 3 repeats a table or key"),
        ("[stations.a]\nuse = 'pond'\nuse = 'trout'", "line 3 repeats a table or key"),
        ("[[notify]]\nname = 'a'\nurl = 'json://b'\n" * 2, "'a' repeats"),
        ("version = 2", "version 2 is unknown"),
        ("mqtt.password = 'hunter2'", "keep mqtt.password out of this file"),
        ("mqtt.url = 'mqtt://me:hunter2@host'", "keep the password out of the url"),
        ("mqtt.url = 'me:hunter2@host'", "keep the password out of the url"),
        ("[[source]]\ntopic = 'aglnn/+/readings'\ntimezone = 'UTC+8'", "cannot change how aglnn/+/readings is read"),
        ("mqtt.password = hunter2", "put text in quotes"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_repeated(tmp_path, text, message):
    with pytest.raises(InputError) as raised:
        load(tmp_path, text)

    assert message in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_stations_table_lies_over_the_defaults_however_the_file_was_saved(tmp_path, encoding):
    site = load(tmp_path, '[defaults]\r\nlimits.ph.max = 9\r\n[stations."取水口"]\r\nlimits.do.min = 5\r\n', encoding)

    assert set(site.station("取水口").limits) == {"ph", "do"}
    assert set(site.station("other").limits) == {"ph"}


def test_a_limit_may_be_on_a_channel_of_the_sites_own(tmp_path):
    names = ["nitrite", "chloride", "turbidity2", "salinity"]

    assert list(load(tmp_path, "\n".join(f"defaults.limits.{name}.max = 1" for name in names)).defaults.limits) == names


def test_a_password_comes_from_its_file_and_is_never_printed(tmp_path):
    (tmp_path / "secret").write_text("hunter2\r\n")
    endpoint = Endpoint.resolve(None, load(tmp_path, '[mqtt]\nusername = "me"\npassword.file = "secret"').mqtt)

    assert endpoint.password == "hunter2"
    assert "hunter2" not in f"{endpoint} {endpoint!r}"
