"""The package's promises about itself."""

import re
import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

import fastfp
from fastfp.cli import main

ROOT = Path(__file__).resolve().parents[1]


def test_ci_pins_every_lower_bound():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = [v for name, v in project["optional-dependencies"].items() if name != "bench"]
    wanted = [Requirement(line) for group in (project["dependencies"], *extras) for line in group]
    pins = re.findall(r"^(.+)==(.+)$", (ROOT / "ci" / "lower-bounds.txt").read_text(), re.M)
    bounds = {r.name: Version(bound.version) for r in wanted for bound in r.specifier}
    assert bounds == {name: Version(version) for name, version in pins}


def test_the_api_page_lists_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    methods = [name for name in vars(fastfp.Problem) if not name.startswith("_")]
    for name in (*fastfp.__all__, *fastfp.general.__all__, *methods):
        assert re.search(rf"\b{name}\b", page), name
    assert all(hasattr(fastfp, name) for name in fastfp.__all__)


def test_demo(capsys):
    assert main(["demo"]) == 0
    table, meaning = capsys.readouterr().out.split("\n\n")[-2:]
    assert "proved bound" in meaning
    line = table.splitlines()[-1]
    name, members, accuracy, gap, *_ = line.split()
    assert name == "solve"
    assert int(members) < 40
    assert float(accuracy.rstrip("%")) > 90
    assert abs(float(gap)) < 1e-9
