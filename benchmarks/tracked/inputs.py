"""Narrow and wide pools, and each form that the input may come in. One thread."""

from typing import Any

import numpy as np

import fastfp

from .. import measure, peers, pools
from .many import forecasts

FORMS = [
    "votes", "int8 votes", "votes by columns", "votes in a table", "0/1 votes", "bool votes",
    "bootstrap counts", "class weights", "real", "real by columns", "real float32",
]  # fmt: skip


def in_form(X: np.ndarray, y: np.ndarray, form: str) -> dict[str, np.ndarray]:
    """Return the arguments X, y and perhaps sample_weight, from votes or from real outputs."""
    if form in ("0/1 votes", "bool votes"):
        return {"X": (X > 0).astype(bool if form == "bool votes" else float), "y": (y > 0) * 1.0}
    if form == "votes in a table":
        table = np.column_stack([X, y])
        return {"X": table[:, :-1], "y": table[:, -1]}
    if form == "bootstrap counts":
        drawn = np.random.default_rng(0).integers(len(y), size=len(y))
        return {"X": X, "y": y, "sample_weight": np.bincount(drawn, minlength=len(y))}
    if form == "class weights":
        return {"X": X, "y": y, "sample_weight": np.where(y > 0, 2.1, 0.7)}
    dtype = "int8" if "int8" in form else "float32" if "float32" in form else "float64"
    return {"X": np.asarray(X, dtype, "F" if "columns" in form else "C"), "y": y}


class InputForm:
    """`solve_incremental` on Adult's shape, as users hold the data."""

    param_names = ("pool", "form")
    params = (pools.names("adult"), FORMS)
    repeat = (3, 200, 1.0)

    def setup(self, pool: str, form: str) -> None:
        measure.use_threads(1)
        if not hasattr(self, "arguments"):
            found = pools.named(pool, "real" if "real" in form else "votes")
            self.arguments = in_form(found.X, found.y, form)

    def time_call(self, *_: str) -> None:
        fastfp.solve_incremental(t1=pools.T1, **self.arguments)


def narrow_pool(members: int, dtype: str, order: str) -> tuple[np.ndarray, ...]:
    """Return many rows of a few members' forecasts, and their targets."""
    X, y = forecasts(300 if pools.SMALL else 30_000, members)
    return np.asarray(X, dtype, order), y.astype(dtype)


class NarrowPool:
    """`solve_incremental` on 30,000 rows of a few members, beside the closed form."""

    param_names = ("members", "dtype", "order")
    params = ([5] if pools.SMALL else [5, 10, 20], ["float64", "float32"], ["C", "F"])
    repeat = (3, 200, 0.5)

    def setup(self, *form: Any) -> None:
        measure.use_threads(1)
        self.data = narrow_pool(*form)

    def time_solve_incremental(self, *_: Any) -> None:
        fastfp.solve_incremental(*self.data, pools.T1)

    def time_numpy_closed_form(self, *_: Any) -> None:
        peers.closed_form(*self.data)


class WidePool:
    """`solve_incremental` through a working set, on generated pools."""

    param_names = ("shape", "form")
    params = (
        ["1200x300"]
        if pools.SMALL
        else ["20000x300", "20000x1000", "20000x4000", "1000x10000", "1000x100000"],
        FORMS[-3:],
    )
    repeat = (3, 20, 2.0)

    def setup(self, shape: str, form: str) -> None:
        measure.use_threads(1)
        if not hasattr(self, "arguments"):
            self.arguments = in_form(*pools.generate(*map(int, shape.split("x")), "real"), form)

    def time_call(self, *_: str) -> None:
        fastfp.solve_incremental(t1=pools.T1, **self.arguments)

    def track_peak_memory(self, *_: str) -> int:
        self.time_call()
        return measure.peak_bytes(self.time_call)

    track_peak_memory.unit = "bytes"
