"""Pins each site.toml that a release's manual and template show. `make.py` calls this."""

import json
import re
import tempfile
from pathlib import Path

from aglnn_edge.config import load_config
from aglnn_edge.errors import InputError

TEMPLATE = Path("edge/aglnn_edge/config/template.toml")


def examples():
    """Each text, by where it is shown. Run from the root of the release's checkout."""
    template = TEMPLATE.read_text()
    found = {"template": template, "template, all set": re.sub(r"(?m)^#(?=\S)", "", template)}
    for page in sorted([Path("README.md"), *Path("docs").rglob("*.md")]):
        for number, text in enumerate(re.findall(r"(?s)```toml\n(.*?)```", page.read_text()), 1):
            found[f"{page.name} {number}"] = text
    return found


def make_configs(out):
    """Write the examples that the release loads, each with the settings that it read from them."""
    pinned = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "site.toml")
        for name, text in examples().items():
            path.write_text(text)
            try:
                site = load_config(path)
            except InputError as error:
                print(f"left out {name}, which is not a whole config: {error}")
                continue
            pinned[name] = {"text": text}
            if hasattr(site, "settings_id"):  # 0.1.0 had neither
                tables = json.dumps(site.tables()).replace(folder, "FOLDER")
                pinned[name].update(tables=json.loads(tables), settings_id=site.settings_id)
    (out / "configs.json").write_text(json.dumps(pinned, indent=1) + "\n")
