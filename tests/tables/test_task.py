"""The task has one reading, or is asked for."""

import numpy as np
import pandas as pd
import pytest

from fastfp import Blend

from ..cli_support import best_pair, binary_table, write

rng = np.random.default_rng(1)


def test_a_class_that_no_row_has_is_named_like_the_others(shell):
    write("y.csv", {"y": np.arange(30.0) % 3})
    for name in "ab":
        write(f"{name}.csv", pd.DataFrame(rng.dirichlet(np.ones(4), 30)).add_prefix("p_"))
    assert shell.fit("a.csv b.csv --labels y.csv")["classes"] == ["0.0", "1.0", "2.0", "3"]


@pytest.mark.parametrize("labels", [[0, 1], [-1, 1], [1, 2]])
def test_scores_are_not_regressed_on_two_classes(labels):
    y = np.resize(labels, 40)
    table = pd.DataFrame(3 * (y - y.mean())[:, None] + rng.normal(size=(40, 2)), columns=["a", "b"])
    with pytest.raises(ValueError, match=r"logits=True.*task='regression'"):
        Blend.fit(table, y)
    assert Blend.fit(table, y, logits=True).task == "binary"
    forced = Blend.fit(table, y, task="regression", members="*")
    assert forced.task == "regression"


def test_labels_of_many_classes_are_told_from_counts():
    y = np.arange(600) % 30
    guesses = np.where(rng.random((2, 600)) < 0.7, y, rng.integers(30, size=(2, 600)))
    assert Blend.fit(guesses.T, y).task == "multiclass"
    assert Blend.fit((y + rng.integers(-2, 3, (2, 600))).T, y).task == "regression"


def test_a_few_whole_numbers_that_may_be_either_are_asked_about():
    y = np.resize([2, 3, 4, 3], 16)
    table = pd.DataFrame({"flat": np.full(16, 3), "last": np.roll(y, 1)})
    with pytest.raises(ValueError, match="classes or counts; pass task="):
        Blend.fit(table, y)
    assert Blend.fit(table, y, task="regression").apply(table).shape == (16,)


def test_probabilities_of_the_first_class_need_positive():
    table = binary_table()
    flipped, expected = 1 - table[["a", "b"]], best_pair(table.assign(y=table["label"]))
    with pytest.raises(ValueError, match=r"worse than chance.*positive='0'"):
        Blend.fit(flipped, table["label"], members="*")
    assert Blend.fit(flipped, table["label"], positive=0).weights == expected


def test_probabilities_of_all_classes_must_sum_to_one():
    y = np.arange(60) % 3
    P = (np.eye(3)[y] + rng.dirichlet(np.ones(3), 60)) / 2
    with pytest.raises(ValueError, match="'inflated' do not sum to 1"):
        Blend.fit({"honest": P, "inflated": np.sqrt(P)}, y, metric="log_loss")
    with pytest.raises(ValueError, match="do not sum to 1"):
        Blend.fit({"a": P}, y).apply({"a": P / 2})


def test_classes_that_differ_as_text_stay_apart():
    y = np.resize(["2.1", "2.10", "2.2"], 30)
    assert sorted(Blend.fit({"a": y}, y).classes) == ["2.1", "2.10", "2.2"]


def test_sorted_rows_are_read_as_shuffled_ones():
    y = np.repeat([1, -1], 3000)
    X, order = np.tanh(y[:, None] + rng.uniform(-0.9, 0.9, (6000, 2))), rng.permutation(6000)
    expected = best_pair(pd.DataFrame({"y": y, "a": X[:, 0], "b": X[:, 1]}), "01")
    assert Blend.fit(X, y).weights == expected
    assert Blend.fit(X[order], y[order]).weights == expected
