"""The Python in the manual runs as printed."""

import re
import runpy
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot

from .trees.support import converter

ROOT = Path(__file__).resolve().parents[1]
matplotlib.use("agg")


def run_page(name, without=None):
    page, names = (ROOT / name).read_text(encoding="utf-8"), {}
    for block in re.findall(r"```python\n(.*?)```", page, re.S):
        if without is None or without not in block:
            exec(block, names)
    return names


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    pyplot.close("all")


def test_readme():
    result = run_page("README.md")["result"]
    assert result.status == "optimal"
    assert result.multiplier > 0  # The example's t2 has an effect.


def test_the_files_that_the_architecture_page_names_exist():
    page = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")
    named = re.findall(r"`([\w/]+(?:\.py|/))`", page)
    assert len(named) > 30
    assert [
        n for n in named if not any((top / n).exists() for top in (ROOT, ROOT / "fastfp"))
    ] == []


def test_api():
    names = run_page("docs/api.md")
    assert names["w"] == pytest.approx([1, 0], abs=0.01)


def test_loops_guide():
    names = run_page("docs/loops.md")
    assert (names["grid"].status == "optimal").all()
    assert names["tuned"].result.status == "optimal"
    assert names["best"].subset_gap == 0


def test_metrics_guide():
    names = run_page("docs/metrics.md")
    errors = np.abs(names["blend"].apply(names["oof"]) - names["price"])
    assert errors.mean() < np.abs(names["oof"].mean(axis=1) - names["price"]).mean()
    assert 0 < names["probability"].min() < names["probability"].max() < 1


def test_estimator_guide():
    names = run_page("docs/estimators.md")
    curve, small = names["curve"], names["small"]
    assert len(small.estimators_) == 16
    assert curve.scores[list(curve.sizes).index(16)] == small.score(
        names["X_test"], names["y_test"]
    )
    assert curve.full_score == names["forest"].score(names["X_test"], names["y_test"])
    assert list(curve.ax_.lines[0].get_ydata()) == list(curve.scores)


def test_the_onnx_recipe():
    converter("onnxruntime"), converter("skl2onnx")
    names = run_page("docs/forests.md")
    expected = names["small"].predict_proba(names["X_test"])
    assert Path("forest.onnx").stat().st_size > 0
    assert names["probabilities"] == pytest.approx(expected, abs=1e-5)


def test_forest_guide():
    names = run_page("docs/forests.md", without="skl2onnx")
    small, X_test, y_test = names["small"], names["X_test"], names["y_test"]
    assert np.mean(names["light"].predict(X_test) == names["boosted"].predict(X_test)) > 0.97
    assert small.score(X_test, y_test) > names["forest"].score(X_test, y_test) - 0.03
    assert names["plain"].predict_proba(X_test) == pytest.approx(
        names["pruned"].predict_proba(X_test), abs=1e-12
    )


def test_better_weights_guide():
    names = run_page("docs/better_weights.md")
    assert names["recent"].weights["0"] > 0.5
    assert 0 < names["tuned"].best_threshold_ < 1


def test_forecast_guide():
    pytest.importorskip("statsforecast")
    forecast = run_page("docs/forecasts.md")["forecast"]
    assert (forecast["Blend-lo-95"] < forecast["Blend-lo-80"]).all()


def test_every_link_leads_to_a_file_and_a_heading():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
            target = page.parent / name if name else page
            assert target.exists(), (page.name, name)
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8")) if anchor else [""]
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, (page.name, name, anchor)


def test_tutorial():
    names = run_page("docs/tutorial.md")
    accuracy, X, y = names["accuracy"], names["X"], names["y"]
    assert len(names["result"].support) < 50
    assert accuracy(names["result"].weights) > accuracy(np.ones(100)) - 0.01
    expected = [result.objective for result in names["batches"]]
    assert names["objectives"](X[:, :8], y, 200) == pytest.approx(expected)


@pytest.mark.parametrize(
    "path", sorted((ROOT / "docs" / "examples").glob("*.py")), ids=lambda p: p.stem
)
def test_each_example_ends_in_a_picture(path, monkeypatch):
    shown = []
    monkeypatch.setattr(pyplot, "show", lambda: shown.extend(pyplot.gcf().axes))
    runpy.run_path(str(path))
    assert shown
    assert all(ax.has_data() and ax.get_xlabel() and ax.get_legend() for ax in shown)
