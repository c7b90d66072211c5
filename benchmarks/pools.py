"""Pools of members to measure on: generated, or read from the user's file."""

import functools
import os
import re
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import fastfp

SMALL = os.environ.get("FASTFP_BENCH_SMALL") == "1"  # Sizes that only show that the suite works.
KINDS = ["votes", "real"]
T1 = 1.0

# The paper trains 100 members on two thirds of each data set.
PAPER_SHAPES = {
    "sonar": (138, 100),
    "heart": (180, 100),
    "arrhythmia": (280, 100),
    "phishing": (7370, 100),
    "adult": (21707, 100),
}

_FACTORS = 24
_SPREAD = {"votes": 0.235, "real": 0.42}  # Members' own error, over the error that they share.
_DIVERSITY_SHARE = 0.25

Data = tuple[NDArray[Any], NDArray[np.float64]]


class Case(NamedTuple):
    """The arguments of one solve."""

    X: NDArray[np.float64]
    y: NDArray[np.float64]
    t1: float
    t2: float


def generate(rows: int, members: int, kind: str = "votes", seed: int = 0) -> Data:
    """Return the outputs of members as alike as bagged SVMs are, and ±1 labels.

    Each member's margin is a shared one, plus its own mix of a few common factors, plus noise.
    Members differ in how well they see the label, so the optimum keeps only some of them. The
    mean cosine between two members is about 0.87 for "votes", and 0.92 for "real" outputs.
    """
    rng, spread = np.random.default_rng(seed), _SPREAD[kind]
    loadings = rng.normal(size=(_FACTORS, members)) / np.arange(1, _FACTORS + 1)[:, None] ** 0.5
    loadings *= 0.85 * spread / np.linalg.norm(loadings, axis=0)
    skill = 1.0 + 0.06 * spread * rng.normal(size=members)
    mix = np.vstack([skill, np.ones(members), loadings])

    X, y = np.empty((rows, members)), rng.choice([-1.0, 1.0], rows)
    size = max(1, 2**16 // members)  # In blocks, so that the peak memory is that of X.
    for start in range(0, rows, size):
        block, labels = X[start : start + size], y[start : start + size]
        causes = np.column_stack([labels, rng.normal(size=(len(block), 1 + _FACTORS))])
        np.matmul(causes, mix, out=block)
        block += 1.8 * spread * (rng.random(block.shape) - 0.5)
        if kind == "votes":
            np.copysign(1.0, block, out=block)
    return X, y


def skewed(rows: int, members: int) -> Data:
    """Return biased predictions, with errors in common, of a target that has a long right tail."""
    rng = np.random.default_rng(0)
    signal, bias = rng.normal(size=rows), rng.uniform(-0.3, 0.6, members)
    common = rng.normal(size=(rows, 4)) @ rng.normal(0, 0.15, (4, members))
    own = rng.normal(bias, rng.uniform(0.1, 0.6, members), (rows, members))
    return signal[:, None] + common + own, signal + rng.lognormal(0, 0.8, rows) - 1


def load(path: str | Path) -> Data:
    """Read ``X`` (samples by members) and ``y`` from an ``.npz`` file, as float64."""
    if not Path(path).is_file():
        raise ValueError(f"{path}: no such file")
    if not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not an .npz file; write it with numpy.savez(path, X=X, y=y)")
    with np.load(path) as arrays:
        if not {"X", "y"} <= set(arrays):
            raise ValueError(f"{path} must hold arrays named X and y, but holds {list(arrays)}")
        X, y = arrays["X"], arrays["y"]
    try:
        fastfp.Problem(X, y)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error
    return np.ascontiguousarray(X, dtype=np.float64), np.asarray(y, dtype=np.float64).ravel()


def is_votes(X: NDArray[Any]) -> bool:
    """Return whether every entry is ±1."""
    return bool(np.all(np.abs(X) == 1))


def constrain(X: NDArray[np.float64], y: NDArray[np.float64]) -> Case:
    """Set t2 a quarter of the way up its range, so that the diversity constraint binds."""
    low, high = fastfp.Problem(X, y).diversity_range(T1)
    return Case(X, y, T1, low + _DIVERSITY_SHARE * (high - low))


def names(*usual: str) -> list[str]:
    """Return the pools that a benchmark runs on: `usual`, or else the file in ``FASTFP_POOL``."""
    path = os.environ.get("FASTFP_POOL")
    if path:
        return [Path(path).name]
    return ["300x12"] if SMALL else list(usual)


@functools.lru_cache(maxsize=1)  # asv repeats a benchmark's setup before each sample.
def named(name: str, kind: str | None) -> Case:
    """Return a pool from `names`: one of the paper's shapes, "MxN", or the user's file.

    A `kind` of None takes the user's pool as it is, and otherwise means votes.

    Raises
    ------
    NotImplementedError
        If the user's pool is of the other kind, which makes asv skip the benchmark.
    """
    shape = re.fullmatch(r"([1-9]\d*)x([1-9]\d*)", name)
    if shape or name in PAPER_SHAPES:
        rows, members = map(int, shape.groups()) if shape else PAPER_SHAPES[name]
        return constrain(*generate(rows, members, kind or "votes"))
    # The dashboard shows the file's name, and not the folder that it was in.
    path = Path(os.environ.get("FASTFP_POOL", name))
    X, y = load(path if path.name == name else name)
    if kind and is_votes(X) != (kind == "votes"):
        raise NotImplementedError(f"{name} is not a pool of kind {kind!r}")
    return constrain(X, y)
