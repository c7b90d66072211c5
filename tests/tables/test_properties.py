"""What must never change a result."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastfp import Blend
from fastfp.tables.labels import label_key

from ..cli_support import write

SEEDS, TASKS = st.integers(0, 10_000), st.sampled_from(["values", "counts", "binary", "labels"])
NAMES = st.text("abcdeimorsy_0123 ", min_size=1, max_size=8).map(lambda name: f"m{name}z")


def draw(task, seed):
    """Return a keyed table of three members and the target y."""
    generator = np.random.default_rng(seed)
    rows = int(generator.integers(30, 90))
    truth, noise = generator.normal(size=rows), generator.normal(0, 0.6, (3, rows))
    columns = np.r_[[truth], truth + noise]
    if task == "counts":
        columns = np.round(50 + 12 * columns)
    elif task == "binary":
        columns = np.r_[[truth > 0], 1 / (1 + np.exp(-2 * columns[1:]))]
    elif task == "labels":
        columns = np.take(["cat", "dog", "fox"], np.digitize(columns, [-0.5, 0.5]))
    table = pd.DataFrame(dict(zip("yabc", columns, strict=True)))
    return table.assign(id=generator.permutation(1000)[:rows]), generator


def fitted(table):
    return Blend.fit(table, table["y"], cv=None)


@settings(max_examples=20)
@given(TASKS, SEEDS)
def test_shuffling_the_rows_of_keyed_files(shell, task, seed):
    table, generator = draw(task, seed)
    for name in "yabc":
        write(f"{name}.csv", table[["id", name]].sample(frac=1, random_state=generator))
    blend = fitted(table)
    assert shell.fit("a.csv b.csv c.csv --labels y.csv")["weights"] == pytest.approx(blend.weights)
    out = shell.apply("a.csv b.csv c.csv").astype({"id": int}).set_index("id").loc[table["id"]]
    assert_allclose(out.to_numpy().squeeze(), blend.apply(table), atol=1e-9)


@given(TASKS, SEEDS, st.lists(NAMES, min_size=3, max_size=3, unique_by=lambda n: str(n.split())))
def test_renaming_the_members(task, seed, names):
    table, new = draw(task, seed)[0], dict(zip("abc", names, strict=True))
    expected = {new[name]: weight for name, weight in fitted(table).weights.items()}
    assert fitted(table.rename(columns=new)).weights == pytest.approx(expected)


@given(TASKS, SEEDS, st.lists(st.sampled_from(["ok", "see 4", "a,b", "", "1st"]), min_size=1))
def test_adding_a_column_of_text(task, seed, words):
    table, generator = draw(task, seed)
    expected = fitted(table).weights
    table.insert(int(generator.integers(5)), "note", np.resize(["fine", "x", *words], len(table)))
    assert fitted(table).weights == expected


@given(TASKS, SEEDS, st.integers(1, 30))
def test_cutting_new_rows_into_batches(task, seed, size):
    table = draw(task, seed)[0].sort_values("a")
    blend = fitted(table)
    batches = [blend.apply(table[start : start + size]) for start in range(0, len(table), size)]
    assert_allclose(np.concatenate(batches), blend.apply(table), atol=1e-14)


@settings(max_examples=20)
@given(TASKS, SEEDS, st.sampled_from(["t.csv", "t.parquet", "t.tsv"]))
def test_a_frame_and_its_file_give_one_blend(shell, task, seed, name):
    table = draw(task, seed)[0]
    write(name, table)
    found, expected = shell.fit(f"{name} --target y"), Blend.fit(table, table["y"]).report
    for key in "weights", "squared_error":
        assert found.pop(key) == pytest.approx(expected.pop(key))
    # Arrow spells the class 1.0 as 1.
    assert list(map(label_key, found.pop("classes") or ())) == list(
        map(label_key, expected.pop("classes") or ())
    )
    assert found | {"gap": 0} == {**expected, "gap": 0}
