"""Running `fastfp fit` and `fastfp apply` in a scratch folder."""

import json
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fastfp.cli import main


class Shell:
    def __init__(self, capsys):
        self.capsys = capsys

    def run(self, command, status=0):
        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            found = main(shlex.split(command))
        self.out, self.err = self.capsys.readouterr()
        assert found == status or (status is None and found in (0, 1)), self.err
        return found

    def fit_or_refuse(self, arguments):
        """Return the report, or None after an error message."""
        if self.run(f"fit {arguments} --json", None):
            assert "fastfp: error: " in self.err
            return None
        return json.loads(self.out)

    def fit(self, arguments, warns=False):
        self.run(f"fit {arguments} --json -o blend.json")
        assert bool(self.err) == warns, self.err
        return json.loads(self.out)

    def apply(self, arguments):
        self.run(f"apply blend.json {arguments} -o out.csv")
        return pd.read_csv("out.csv", dtype={"id": str}, keep_default_na=False)

    def refuse(self, command):
        self.run(command, 1)
        assert self.err.splitlines()[-1].startswith("fastfp: error: ")
        return self.err


def write(name, columns, **options):
    path, frame = Path(name), pd.DataFrame(columns)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False, **options)
    elif path.suffix == ".npy":
        np.save(path, frame.drop(columns="id", errors="ignore").to_numpy().squeeze())
    else:
        frame.to_csv(path, **{"index": False, "sep": "\t" if ".tsv" in name else ","} | options)


def binary_table(rows=40, seed=0):
    """Return ids, three members that all earn a weight, and 0/1 labels."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, rows)
    members = {name: (0.2 + 0.6 * y + rng.normal(0, 0.3, rows)).clip(0, 1) for name in "abc"}
    return pd.DataFrame({"id": [f"{i:03}" for i in range(rows)], **members, "label": y}).round(6)


def write_members(table, suffix=".csv"):
    write(f"train{suffix}", table[["id", "label"]])
    for name in "abc":
        write(f"oof/{name}{suffix}", {"id": table["id"], "p": table[name]})


def regression_table(rows=40, seed=0):
    """Return a target and two members that both earn a weight."""
    rng = np.random.default_rng(seed)
    y = rng.uniform(2, 9, rows)
    a, b = y + rng.normal(0, 0.3, (2, rows))
    return pd.DataFrame({"y": y, "a": a, "b": b}).round(3)


def best_pair(table, names="ab"):
    """Return the best weights of the columns a and b, by the closed form for two members."""
    y, a, b = (table[name].to_numpy(float) for name in "yab")
    w = (y - b) @ (a - b) / ((a - b) @ (a - b))
    return pytest.approx(dict(zip(names, (w, 1 - w), strict=True)), abs=1e-9)
