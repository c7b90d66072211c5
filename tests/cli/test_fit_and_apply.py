"""`fit` and `apply` on each task and each form of prediction, against the Python API."""

import functools
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn import datasets, linear_model, naive_bayes, neighbors, tree
from sklearn.model_selection import cross_val_predict, train_test_split
from sklearn.preprocessing import scale

from fastfp import Problem
from fastfp.blending.blend import Blend
from fastfp.tables import table as tables

from ..cli_support import binary_table, write, write_members
from ..support import clarabel_weights, default_folds, run_python

FILES = "oof/* --labels train.csv --target label"


def best_mean(outputs, targets, weights=None, cap=None):
    """Return the solver's weights for a matrix with one row for each sample and class."""
    X = outputs.reshape(-1, outputs.shape[-1])
    weights = None if weights is None else np.repeat(weights, len(X) // len(weights))
    return Problem(X, targets.ravel(), weights).select(cap, sum_to_t1=True).weights


@functools.cache
def real_predictions(task):
    """Return labels, classes, and four models' out-of-fold and test predictions."""
    load = {"binary": datasets.load_breast_cancer, "multiclass": datasets.load_wine}
    data = load.get(task, datasets.load_diabetes)()
    if task == "regression":
        y, method = data.target, "predict"
        models = [linear_model.Ridge(), linear_model.Lasso(), neighbors.KNeighborsRegressor()]
        models.append(tree.DecisionTreeRegressor(max_depth=3, random_state=0))
    else:
        y, method = np.array(["red", "green", "blue"])[data.target], "predict_proba"
        models = [linear_model.LogisticRegression(), naive_bayes.GaussianNB()]
        models += [neighbors.KNeighborsClassifier(), tree.DecisionTreeClassifier(random_state=0)]
    X, X_test, y, _ = train_test_split(scale(data.data[:, :5]), y, random_state=0)
    oof = [cross_val_predict(model, X, y, method=method) for model in models]
    test = [getattr(model.fit(X, y), method)(X_test) for model in models]
    return y, getattr(models[0], "classes_", None), np.stack(oof, -1), np.stack(test, -1)


@pytest.mark.parametrize("suffix", [".csv", ".tsv.gz", ".parquet", ".npy"])
@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_real_models_match_the_python_api(shell, monkeypatch, task, suffix):
    monkeypatch.setattr(tables, "_BLOCK_ROWS", (37, 37))
    y, classes, oof, test = real_predictions(task)
    weights = np.arange(len(y)) % 4
    write("train.csv", {"id": np.arange(len(y)), "label": y, "w": weights, "note": "a, b"})
    for folder, values in [("oof", oof), ("test", test)]:
        for n in range(4):
            frame = pd.DataFrame(values[..., n], columns=["p"] if classes is None else classes)
            frame["id"] = np.arange(len(frame))
            if suffix != ".npy" and n:
                frame = frame.sample(frac=1, random_state=n).iloc[:, ::-1]
            write(f"{folder}/m{n}{suffix}", frame)
    report = shell.fit(f"{FILES} --id id --weight w --max-members 3")

    targets = y if classes is None else (y[:, None] == classes) * 1.0
    if task == "binary":
        oof, targets = oof[:, 1], targets[:, 1]

    def api(rows):
        return best_mean(oof[rows], targets[rows], weights[rows], 3)

    def error(predicted, rows=True):
        squares = ((predicted - targets) ** 2).reshape(len(y), -1).sum(axis=1)
        return np.average(squares, weights=weights * rows)

    w, held_out, fold = (
        api(slice(None)),
        np.empty(targets.shape),
        default_folds(y, 5, classes is not None),
    )
    alone = np.empty(targets.shape)
    for k in range(5):
        held_out[fold == k] = oof[fold == k] @ api(fold != k)
        best = np.argmin([error(oof[..., n], fold != k) for n in range(4)])
        alone[fold == k] = oof[fold == k][..., best]
    del report["squared_error"]["with_shrinkage"]
    assert (report["task"], report["status"], report["rows"]) == (task, "optimal", len(y))
    assert report["weights"] == pytest.approx({f"m{n}": w[n] for n in w.nonzero()[0]}, abs=1e-10)
    assert report["squared_error"] == pytest.approx(
        {
            "cross_validated": error(held_out),
            "fitted": error(oof @ w),
            "best_member": error(alone),
            "plain_mean": error(oof.mean(axis=-1)),
        }
    )

    for n in np.flatnonzero(w == 0):
        Path(f"test/m{n}{suffix}").unlink()
    out = shell.apply("test/*")
    if "id" in out:
        out = out.set_index(out["id"].astype(int)).sort_index()
    assert_allclose(out["label" if classes is None else classes], test @ w, atol=1e-9)
    expected = (test @ w)[:, 1] if task == "binary" else test @ w
    assert_allclose(Blend.load("blend.json").apply(test), expected, atol=1e-9)


def test_one_table_matches_clarabel(shell):
    table = binary_table().assign(fold=3)
    write("oof.csv", table, index=True)
    X = table[list("abc")].to_numpy()
    w = clarabel_weights(X, table["label"].to_numpy(float), 1.0, sum_to_t1=True)
    assert shell.fit("oof.csv --target label")["weights"] == pytest.approx(
        dict(zip("abc", w, strict=True)), abs=1e-5
    )
    write("test.csv", table[["c", "id", "b", "a"]].rename(columns=str.upper))
    assert_allclose(shell.apply("test.csv")["label"], X @ w, atol=1e-5)
    shell.run("fit oof.csv --target label --task regression")
    assert re.search(r"Task: regression.*Gap.*cross-validated.*best.*plain", shell.out, re.S)


@pytest.mark.parametrize(
    ("labels", "votes"),
    [
        ((0, 1), (-1, 1)),
        ((-1, 1), (-1, 1)),
        ((-1, 1), (0, 1)),
        ((1, 2), (1.0, 2.0)),
        ((9, 10), (9, 10)),
        ((False, True), (0, 1)),
        ((0, 1), (False, True)),
        (("no", "yes"), ("no", "yes")),
        (("no", "yes"), (-1, 1)),
    ],
)
@pytest.mark.parametrize("name", ["oof.csv", "oof.parquet"])
def test_spellings_of_two_classes(shell, labels, votes, name):
    table = binary_table().assign(a=lambda t: t["a"].round().astype(int))
    write(name, table)
    expected, out = shell.fit(f"{name} --target label"), shell.apply(name)
    table = table.assign(a=np.take(votes, table["a"]), label=np.take(labels, table["label"]))
    write(name, table)
    assert shell.fit(f"{name} --target label")["weights"] == pytest.approx(expected["weights"])
    assert_allclose(shell.apply(name)["label"], out["label"])
    assert_allclose(Blend.load("blend.json").apply(table), out["label"])
    assert shell.apply(f"{name} --hard")["label"].tolist() == [
        labels[p > 0.5] for p in out["label"]
    ]


def test_which_class_one_column_speaks_of(shell):
    table = binary_table()
    write_members(table)
    expected = shell.fit(FILES)["weights"]
    write("train.csv", table.assign(label=np.where(table["label"], "fraud", "legit")))
    assert "--positive fraud" in shell.refuse(f"fit {FILES}")
    assert shell.fit(f"{FILES} --positive fraud")["weights"] == pytest.approx(expected)
    for name in "abc":
        write(f"oof/{name}.csv", {"id": table["id"], "prob_fraud": table[name]})
    assert shell.fit(FILES)["weights"] == pytest.approx(expected)


@pytest.mark.parametrize("header", ["{}", "P_{}", "class {}", "{}.0", "p{}"])
def test_class_columns_by_any_prefix_with_a_class_that_no_row_has(shell, header):
    rng = np.random.default_rng(0)
    y, p = np.arange(30) % 3, rng.dirichlet(np.ones(4), (2, 30))
    write("train.csv", {"label": y})
    for name, values in zip("ab", p, strict=True):
        write(f"oof/{name}.csv", {header.format(k): values[:, k] for k in (2, 0, 3, 1)})
    w = best_mean(p.transpose(1, 2, 0), np.eye(4)[y])
    assert shell.fit(FILES)["weights"] == pytest.approx({"a": w[0], "b": w[1]})
    assert_allclose(shell.apply("oof/*"), p.transpose(1, 2, 0) @ w)


def test_one_table_with_a_column_for_each_member_and_class_or_with_labels(shell):
    y, classes, oof, _ = real_predictions("multiclass")
    oof = oof.copy()
    oof[..., 3] = np.eye(3)[oof[..., 3].argmax(axis=1)]
    table = {f"m{n}_{c}": oof[:, k, n] for k, c in enumerate(classes) for n in range(3)}
    write("oof.csv", {**table, "m3": classes[oof[..., 3].argmax(axis=1)], "y": y})
    w = best_mean(oof, (y[:, None] == classes) * 1.0)
    assert w[3] > 0
    shell.fit("oof.csv --target y")
    assert_allclose(shell.apply("oof.csv"), oof @ w, atol=1e-10)


def test_whole_number_targets_are_classes_only_if_predicted_as_such(shell):
    y = np.arange(30) % 4
    write("oof.csv", {"a": np.roll(y, 1), "b": y.clip(1, 3), "y": y})
    assert "--task multiclass or --task regression" in shell.refuse("fit oof.csv --target y")
    write("oof.csv", {"a": y + 0.25, "b": y.clip(1, 3), "y": y})
    assert shell.fit("oof.csv --target y")["task"] == "regression"
    assert "has 4" in shell.refuse("fit oof.csv --target y --task binary")


def test_the_target_and_folds_inside_member_files(shell):
    table = binary_table()
    write_members(table)
    expected = pytest.approx(shell.fit(FILES)["weights"])
    for name in "abc":  # As submissions.
        write(f"oof/{name}.csv", {"id": table["id"], "label": table[name]})
    assert shell.fit(FILES)["weights"] == expected
    assert "--labels" in shell.refuse("fit oof/* --target label")
    for name in "abc":
        write(f"oof/{name}.csv", {"kfold": 1, "label": table["label"], "oof": table[name], "s": 7})
    assert "--ignore" in shell.refuse(f"fit {FILES}")
    assert shell.fit(f"{FILES} --ignore s")["weights"] == expected
    assert shell.fit("oof/* train.csv --labels train.csv --ignore s")["weights"] == expected
    assert shell.fit("oof/* --target label --ignore s")["weights"] == expected
    write("oof/c.csv", table[["label", "c"]][::-1])
    assert "another order" in shell.refuse(f"fit {FILES} --ignore s")


@pytest.mark.parametrize(
    ("oof", "test"),
    [
        ("{}/oof.csv", "{}/test.csv"),
        ("oof_{}.csv", "test_{}.parquet"),
        ("1/{}/p.csv", "2/{}/p.csv"),
    ],
)
def test_members_are_found_again_by_their_paths(shell, oof, test):
    table = binary_table()
    write_members(table)
    shell.fit(FILES)
    expected = shell.apply("oof/*")
    for name in "abc":
        for pattern in (oof, test):
            write(pattern.format(name), table[["id", name]])
    shell.fit(f"{oof.format('[abc]')} --labels train.csv")
    assert_allclose(shell.apply(" ".join(map(test.format, "cab")))["label"], expected["label"])
    assert "named after the member" in shell.refuse(f"apply blend.json {test.format('[ab]')} -o x")


def test_a_matrix_and_labels_in_npy(shell):
    table = binary_table()
    X = table[list("abc")].to_numpy(np.float32)
    np.save("X.npy", np.asfortranarray(X))
    np.save("y.npy", np.where(table["label"], "yes", "no"))
    shell.fit("X.npy --labels y.npy")
    shell.run("apply blend.json X.npy -o out.npy")
    w = best_mean(X, table["label"].to_numpy(float))
    assert_allclose(np.load("out.npy"), X @ w)
    np.save("X.npy", np.column_stack([X, X]))
    assert "unnamed columns" in shell.refuse("apply blend.json X.npy -o out.npy")


def test_unnamed_class_columns_stay_in_sorted_order_whichever_is_positive(shell):
    table = binary_table()
    write("train.csv", {"label": np.where(table["label"], "yes", "no")})
    both = {name: np.float16([1 - table[name], table[name]]).T for name in "abc"}
    for name in "abc":
        write(f"oof/{name}.npy", both[name])
    expected, out = shell.fit(FILES)["weights"], shell.apply("oof/*")
    assert shell.fit(f"{FILES} --positive no")["weights"] == pytest.approx(expected, abs=1e-3)
    assert_allclose(shell.apply("oof/*"), out, atol=2e-3)
    columns = {f"{name}_{c}": both[name][:, k] for name in "abc" for k, c in enumerate(out)}
    for form in (both, columns, {name: pd.DataFrame(both[name]) for name in "abc"}):
        assert_allclose(Blend.load("blend.json").apply(form), out["no"], atol=2e-3)


def test_duplicates_draw_a_warning_and_a_member_for_the_other_class_is_refused(shell):
    table = binary_table()
    write("oof.csv", table.assign(twin=table["a"], flipped=1 - table["b"]))
    assert re.search("'flipped'.*chance.*--positive", shell.refuse("fit oof.csv --target label"))
    report = shell.fit("oof.csv --target label --ignore flipped", warns=True)
    assert report["duplicates"] == [["a", "twin"]]
    assert re.search("duplicate.*'a', 'twin'", shell.err)


def test_too_few_rows_to_cross_validate(shell):
    write("oof.csv", {"a": [1.5], "b": [3.5], "y": [2.0]})
    report = shell.fit("oof.csv --target y --task regression")
    assert report["weights"] == pytest.approx({"a": 0.75, "b": 0.25})
    assert report["squared_error"]["cross_validated"] is None


def test_without_pyarrow_the_message_says_how_to_get_it():
    code = """
        import sys
        sys.modules["pyarrow"], sys.stderr = None, sys.stdout
        from fastfp.cli import main
        assert main(["fit", "oof.csv"]) == 1
    """
    assert 'pip install ".[files]"' in run_python(code)


def test_diversity_is_a_fraction_of_the_range(shell):
    table = binary_table()
    write("oof.csv", table)
    X, y = table[list("abc")].to_numpy(), table["label"].to_numpy(float)
    low, high = Problem(X, y).diversity_range(1, sum_to_t1=True)
    w = clarabel_weights(X, y, 1.0, low + 0.6 * (high - low), sum_to_t1=True)
    assert np.abs(w - best_mean(X, y)).max() > 1e-2
    found = shell.fit("oof.csv --target label --diversity 0.6")["weights"]
    assert found == pytest.approx(dict(zip("abc", w, strict=True)), abs=1e-4)


def test_folds_are_read_from_a_column(shell, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_ROWS", (7, 7))
    table = binary_table().assign(site=np.repeat(["north", "south", "east", "north"], 10))
    write_members(table)
    write("train.csv", table[["id", "label", "site"]])
    X, y, error = table[list("abc")].to_numpy(), table["label"].to_numpy(float), 0.0
    for site in set(table["site"]):
        held = (table["site"] == site).to_numpy()
        error += np.sum((X[held] @ best_mean(X[~held], y[~held]) - y[held]) ** 2) / len(y)
    report = shell.fit(f"{FILES} --folds site")
    assert report["folds"] == 3
    assert report["squared_error"]["cross_validated"] == pytest.approx(error)
    assert "no column 'town'" in shell.refuse(f"fit {FILES} --folds town")
    write("train.csv", table.assign(site=table["site"].replace("east", "NA")))
    assert "row 22, column 'site'" in shell.refuse(f"fit {FILES} --folds site")


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_what_the_command_gives(shell, task, library):
    y, classes, oof, _ = real_predictions(task)
    columns = {f"m{n}": oof[:, n] if classes is None else oof[:, 1, n] for n in range(4)}
    if task == "multiclass":
        columns = {f"m{n}_{c}": oof[:, k, n] for k, c in enumerate(classes) for n in range(4)}
    rows = np.arange(len(y))
    columns |= {"id": rows, "label": y, "w": rows % 4, "site": rows // 40}
    write("oof.csv", columns)
    flags = "oof.csv --target label --weight w --folds site --max-members 3 --diversity 0.1"
    expected, table = shell.fit(flags), library.DataFrame(columns)
    options = {"sample_weight": table["w"], "cv": table["site"], "max_members": 3, "diversity": 0.1}
    blend = Blend.fit(table, table["label"], **options)
    assert blend == Blend.load("blend.json")
    assert blend.report == expected
    shell.run(f"fit {flags}")
    assert shell.out.startswith(f"{blend.report!r}\n")


def test_help_and_apply_do_not_import_numba(shell):
    write("oof.csv", binary_table())
    shell.fit("oof.csv --target label")
    code = """
        import contextlib, sys
        from fastfp.cli import main
        with contextlib.suppress(SystemExit):
            main(["--help"])
        assert main(["apply", "blend.json", "oof.csv", "-o", "out.csv"]) == 0
        print({"numba", "sklearn"} & set(sys.modules))
    """
    assert run_python(code).endswith("set()")
