"""``fastfp reproduce``, end to end."""

import json
import sys

import numpy as np
import pytest
import scipy.stats
from sklearn.datasets import make_classification

from fastfp.cli import main
from fastfp.experiments import convergence, datasets, methods, pools


@pytest.fixture
def reproduce(tmp_path, monkeypatch):
    """Run the command in a scratch folder, never downloading, and return its JSON."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(methods, "_TIMING_SECONDS", 0.0)

    def run(*flags, status=0):
        fixed = ["--data-dir", ".", "--cache-dir", "cache", "--json", "out.json"]
        assert main(["reproduce", *fixed, *map(str, flags)]) == status
        return None if status else json.loads((tmp_path / "out.json").read_text())

    return run


@pytest.fixture
def small(monkeypatch):
    """Stand small data in for the paper's, with fewer members, kernels and grid points."""

    def load(name, *_, **__):
        X, labels = make_classification(90, 5, flip_y=0.2, random_state=len(name))
        return X, 2.0 * labels - 1

    monkeypatch.setattr(datasets, "load", load)
    monkeypatch.setattr(pools, "MEMBERS", 8)
    monkeypatch.setattr(pools, "SVMS", pools.SVMS[:1])
    monkeypatch.setattr(methods, "T1", (1.0,))


def untimed(value):
    if isinstance(value, dict):
        return {key: untimed(item) for key, item in value.items() if "seconds" not in key}
    return list(map(untimed, value)) if isinstance(value, list) else value


def test_heart(shared, reproduce, capsys):
    report = reproduce("--datasets", "heart", "--data-dir", shared / "data")
    found = report["datasets"]["heart"]["methods"]
    assert found["majority"]["accuracy"] == pytest.approx(100 * 150 / 270)
    assert all(found[name]["accuracy"] > 75 for name in found.keys() - {"majority", "closed_form"})
    for name in "exact", "relaxation":
        assert abs(found[name]["gap"]) < 1e-9
        assert found[name]["violation"] < 1e-9
        assert found[name]["members"] < 50
    printed = capsys.readouterr().out
    assert "capped" not in printed
    (row, _) = (line for line in printed.splitlines() if line.startswith("| eq. (3.2)"))
    assert f"{found['fixed_point']['accuracy']:.2f} +-" in row
    assert "81.65" in row


def test_one_seed_gives_one_result(small, reproduce, monkeypatch):
    both = untimed(reproduce("--datasets", "Heart,adult", "heart"))
    assert list(both["datasets"]) == ["adult", "heart"]
    assert untimed(reproduce("--datasets", "adult", "--datasets", "heart")) == both
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    alone = untimed(reproduce("--datasets", "heart", "--cache-dir", "fresh"))
    assert alone["datasets"]["heart"] == both["datasets"]["heart"]
    other = untimed(reproduce("--datasets", "heart", "--seed", 1))
    assert other["datasets"] != alone["datasets"]


def test_summaries_follow_from_the_folds(small, reproduce):
    report = reproduce("--datasets", "adult", "arrhythmia", "phishing")

    def accuracies(name):
        found = [dataset["methods"][name] for dataset in report["datasets"].values()]
        folds = np.array([[fold["accuracy"] for fold in one["folds"]] for one in found])
        assert [one["accuracy_sd"] for one in found] == pytest.approx(folds.std(axis=1, ddof=1))
        return folds

    exact = accuracies("exact")
    assert report["overall"]["exact"]["accuracy"] == pytest.approx(exact.mean())
    for name in "closed_form", "vote":
        other = accuracies(name)
        assert report["overall"]["exact"][f"p_against_{name}"] == pytest.approx(
            {
                "by_dataset": scipy.stats.ttest_rel(exact.mean(axis=1), other.mean(axis=1)).pvalue,
                "by_fold": scipy.stats.ttest_rel(exact.ravel(), other.ravel()).pvalue,
            }
        )


def test_capped_bags_are_announced_and_may_be_tiny(small, reproduce, capsys):
    report = reproduce("--datasets", "sonar", "--bag-rows", 2)
    assert report["datasets"]["sonar"]["bags_capped"]
    assert "capped at 2 rows (--bag-rows)" in capsys.readouterr().out


def test_plot(small, reproduce, tmp_path, monkeypatch):
    values = 1 / np.arange(1, 20)
    curves = [
        convergence.Curve("cyclic", steps, values, values, stop)
        for steps, stop in [(convergence._PAPER, 19), (convergence._OURS, None)]
    ]
    monkeypatch.setattr(convergence, "trace", lambda _: curves)
    reproduce("--datasets", "heart", "--plot")
    assert (tmp_path / "convergence.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--bag-rows", 0], "--bag-rows must be at least 2"),
        (["--seed", -1], "--seed must be from 0"),
        (["--json", "absent/out.json"], "no folder absent"),
        (["--json", "."], "it is a folder"),
        (["--plot", "plot.txt"], "must end in .png"),
        (["--plot", "a.png", "--json", "./a.png"], "the same file"),
        ([], "neither a9a nor a9a.bz2"),
    ],
)
def test_mistakes_are_caught_before_any_work(reproduce, tmp_path, capsys, flags, message):
    reproduce(*flags, status=1)
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_an_unknown_data_set_is_refused(reproduce, capsys):
    with pytest.raises(SystemExit):
        reproduce("--datasets", "iris")
    assert "choose from adult, arrhythmia" in capsys.readouterr().err


def test_plot_without_matplotlib_says_how_to_get_it(reproduce, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    reproduce("--plot", status=1)
    assert 'pip install ".[plot]"' in capsys.readouterr().err
