"""Updates that an earlier release signed are taken, and those that it had taken outlast the upgrade."""

import shutil
from contextlib import contextmanager

from aglnn_edge.config import load_config
from aglnn_edge.model.bundle import read_bundle
from aglnn_edge.store.admin import list_installs
from aglnn_edge.store.reader import Queries
from aglnn_edge.updates.envelope import id_of
from support.broker import Mosquitto
from support.release import each_release
from support.service import Service

pytestmark = each_release("pushed")
TOPIC = "aglnn-device/north-hut/update"


def pieces_of(release):
    """The first is a whole update of settings. The rest are an update of models."""
    count = len(list(release.glob("pushed/piece-*")))
    return [(release / f"pushed/piece-{number + 1}").read_bytes() for number in range(count)]


@contextmanager
def board(folder, release):
    """Today's service with that release's config and key, and a client of its broker."""
    shutil.copy(release / "pushed/office.key.pub", folder)
    config = (release / "pushed/site.toml").read_text()
    with Mosquitto(folder) as broker, Service(folder, broker.url, config=config) as service:
        yield service, broker.client()


def await_update(service, update_id, state):
    def reached(queries):
        update = queries.device().update
        return update and (update.id, update.state) == (update_id, state) and update

    return service.wait_for(reached)


def assert_runs_both_updates(service, release):
    await_update(service, id_of(pieces_of(release)[-1]), "running")
    model = read_bundle(release / "paper.aglnn").id
    with Queries(service.state) as queries:
        installed = {each.station: each.model for each in list_installs(queries) if not each.withdrawn}
        assert installed == dict.fromkeys(["dam", "intake", "lake", "outfall", "pond", "weir"], model)
        assert queries.settings(load_config(service.config)).station("dam").limits["ph"].max == 8.5
        assert queries.station("dam").model == model


def test_a_new_board_takes_an_earlier_offices_settings_and_models(tmp_path, release):
    with board(tmp_path, release) as (service, client):
        client.send(TOPIC, *pieces_of(release))

        assert_runs_both_updates(service, release)


def test_an_upgraded_board_keeps_pushed_settings_finishes_a_push_and_still_refuses_a_replay(tmp_path, release):
    settings, _, *not_yet_sent = pieces_of(release)
    shutil.copytree(release / "pushed/state", tmp_path / "state")
    with board(tmp_path, release) as (service, client):
        client.send(TOPIC, *not_yet_sent)
        assert_runs_both_updates(service, release)

        client.send(TOPIC, settings)

        assert "replay" in await_update(service, "", "refused").why
