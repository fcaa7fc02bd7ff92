"""Each site.toml that an earlier release's manual or template showed still loads, and means the same."""

import json

import pytest

from aglnn_edge.config import load_config
from support.release import releases_with

EXAMPLES = [
    pytest.param(example, id=f"{release.name} {name}")
    for release in releases_with("configs.json")
    for name, example in json.loads((release / "configs.json").read_text()).items()
]


@pytest.mark.parametrize("example", EXAMPLES)
def test_a_documented_config_gives_the_same_settings(tmp_path, example):
    (tmp_path / "site.toml").write_text(example["text"])

    site = load_config(tmp_path / "site.toml")

    assert site.version == 1
    if "tables" in example:  # 0.1.0 could not give them
        assert json.loads(json.dumps(site.tables()).replace(str(tmp_path), "FOLDER")) == example["tables"]
        # With another id, the config would count as edited, and would replace the pushed settings.
        assert site.settings_id == example["settings_id"]
