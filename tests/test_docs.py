"""The manual's commands and examples. Slow commands are parsed, and the others are run."""

import json
import re
import shlex
import shutil

import pytest
import typer
from detectron2.config import get_cfg
from typer.testing import CliRunner

from fdnet_d2 import ready
from fdnet_d2.cli import app
from fdnet_d2.data.synthetic import harbour_scene, write_harbour_dataset
from fdnet_d2.engine.configs import default_config, flatten
from fdnet_d2.engine.presets import folder_config
from fdnet_d2.engine.training import train
from tests.conftest import ROOT
from tests.engine.tiny import TINY
from tests.rasters.geotiffs import UTM, write_raster

PAGES = [ROOT / "README.md", ROOT / "datasets/README.md", *sorted(ROOT.glob("docs/*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
BLOCKS = re.findall(r"(?ms)^```(\w*)\n(.*?)^```", TEXT)
LINES = [x for kind, block in BLOCKS if not kind for x in block.splitlines()]
COMMANDS = sorted(
    {
        shlex.join(words[1:])
        for line in LINES
        if (words := shlex.split(line.removeprefix("./run "), comments=True))[:1] == ["fdnet"]
    }
)
SLOW = re.compile(r"^(train|export) |--scheduler")


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """The files that the manual names."""
    folder = tmp_path_factory.mktemp("desk")
    write_harbour_dataset(folder / "DATA", train=4, val=2, size=96, seed=0)
    train(folder_config(folder / "DATA", folder / "RUN", epochs=1, overrides=TINY))
    (folder / "archive").mkdir()
    for name in ("scene.tif", "a.tif", "archive/b.tif"):
        write_raster(folder / name, harbour_scene(0, 128, 128)[0].transpose(2, 0, 1), **UTM)
    shutil.copytree(folder / "RUN", folder / "OTHER")
    shutil.copy(ready.FOLDER / "optical.onnx", folder / "model.onnx")
    sea = {"type": "Polygon", "coordinates": [[[3, 51], [5, 51], [5, 53], [3, 53], [3, 51]]]}
    (folder / "water.geojson").write_text(json.dumps(sea))
    return folder


@pytest.mark.parametrize("command", COMMANDS)
def test_command(command, desk, monkeypatch):
    monkeypatch.chdir(desk)
    name, *arguments = shlex.split(command)
    if SLOW.search(command):
        assert typer.main.get_command(app).commands[name].make_context(name, arguments).params
    else:
        result = CliRunner().invoke(app, [name, *arguments], catch_exceptions=False)
        assert result.exit_code == 0, result.output


@pytest.mark.parametrize(
    "code", [code for kind, code in BLOCKS if kind == "python"], ids=lambda x: x[:40]
)
def test_python_example_raises_nothing(code, desk, monkeypatch):
    monkeypatch.chdir(desk)
    exec(code, {"cfg": default_config()})


def test_scripts_and_configs_exist():
    named = re.findall(r"\b(?:benchmarks|configs|datasets|examples)/[\w/]+\.(?:py|sh|yaml)", TEXT)
    assert named
    assert [name for name in named if not (ROOT / name).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]


def test_every_key_of_ours_is_explained():
    ours = dict(flatten(default_config())).keys() - dict(flatten(get_cfg())).keys()
    page = (ROOT / "docs/configuration.md").read_text()
    assert [key for key in ours if f".{key.rpartition('.')[2]}`" not in page] == []
