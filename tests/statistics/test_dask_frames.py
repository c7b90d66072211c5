"""The rows of Dask frames are paired rightly or refused, whatever was done to the frame."""

import time

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import fastfp
from fastfp import Problem

from ..support import outputs
from .cluster import local_client

MEMBERS = list("abcde")
ROWS = 240
rng = np.random.default_rng(0)
X, Y = outputs(ROWS, 5)
TABLE = pd.DataFrame(X, columns=MEMBERS).assign(
    y=Y + X[:, 0], k=rng.permutation(ROWS), g=rng.integers(0, 12, ROWS), unused=rng.random(ROWS)
)
SHOPS = pd.DataFrame({"g": rng.permutation(12)})


def if_dask(frame, **options):
    return options if isinstance(frame, dd.DataFrame) else {}


def only_in_dask(change):
    return lambda frame: change(frame) if isinstance(frame, dd.DataFrame) else frame


def merged(frame, broadcast):
    other = dd.from_pandas(SHOPS, 2) if isinstance(frame, dd.DataFrame) else SHOPS
    return frame.merge(other, on="g", **if_dask(frame, broadcast=broadcast))


ORDERLY = {
    "filter": lambda f: f[f["g"] != 3],
    "assign": lambda f: f.assign(a=f["a"] + 0.5 * f["b"]),
    "centre": lambda f: f.assign(c=f["c"] - f["c"].mean()),
    "dropna": lambda f: f.dropna(),
    "reset_index": lambda f: f.reset_index(drop=True),
    "fewer": only_in_dask(lambda f: f.repartition(npartitions=3)),
    "more": only_in_dask(lambda f: f.repartition(npartitions=11)),
}
STEPS = ORDERLY | {
    "groupby": lambda f: f.groupby("k").mean(**if_dask(f, split_out=3)).reset_index(),
    "tree groupby": lambda f: f.groupby("k").mean().reset_index(),
    "drop_duplicates": lambda f: f.drop_duplicates("k"),
    "merge": lambda f: merged(f, False),
    "broadcast merge": lambda f: merged(f, True),
    "sort": lambda f: f.sort_values("unused"),
    "set_index": lambda f: f.set_index("unused").reset_index(),
    "shuffle": only_in_dask(lambda f: f.shuffle("g")),
    "tasks shuffle": only_in_dask(lambda f: f.shuffle("g", shuffle_method="tasks")),
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder, spread = tmp_path_factory.mktemp("frames"), dd.from_pandas(TABLE, 8)
    spread.to_parquet(folder / "parquet", write_index=False)
    spread.to_csv(folder / "csv" / "*.csv", index=False)
    stored = dd.read_parquet(folder / "parquet"), dd.read_csv(folder / "csv" / "*.csv")
    return dict(zip(("parquet", "csv", "pandas"), (*stored, spread), strict=True))


@pytest.fixture(scope="module", params=["threads", "distributed"])
def scheduler(request):
    if request.param == "threads":
        yield "threads"
    else:
        with local_client(processes=False, set_as_default=False) as client:
            yield client


def wait_until_idle(scheduler):
    """A cluster can hang if it is sent a shuffle while it is forgetting the same one."""
    for _ in range(500 if isinstance(scheduler, Client) else 0):
        if not scheduler.cluster.scheduler.tasks:
            time.sleep(0.05)
            return
        time.sleep(0.01)


def assert_same_rows(problem, table, weights=None):
    expected = Problem(table[MEMBERS], table["y"], weights)._stats
    assert_allclose(problem._stats.gram, expected.gram, rtol=1e-9, atol=1e-9)


@settings(max_examples=settings().max_examples // 4)
@given(
    st.sampled_from(["parquet", "csv", "pandas"]),
    st.lists(st.sampled_from(list(STEPS)), max_size=3),
)
def test_any_chain_of_steps_pairs_as_pandas_does_or_is_refused(sources, scheduler, source, steps):
    frame, table = sources[source], TABLE
    for step in steps:
        frame, table = STEPS[step](frame), STEPS[step](table)
    wait_until_idle(scheduler)
    with dask.config.set(scheduler=scheduler):
        members, y = frame[MEMBERS], frame["y"]
        assert_same_rows(Problem(members, y, frame["g"] + 1), table, table["g"] + 1)
        for pair in [
            (members.values, y.values),
            (members, table["y"].to_numpy()),
            (table[MEMBERS].to_numpy(), y),
            (members, y.repartition(npartitions=2)),
        ]:
            try:
                assert_same_rows(Problem(*pair), table)
            except ValueError as error:
                refused = str(error)
                assert "may not pair up" in refused
                is_array = not isinstance(pair[0], dd.DataFrame | np.ndarray)
                assert not ORDERLY.keys() >= set(steps) or (is_array and "centre" in steps)


@pytest.mark.parametrize("step", STEPS)
def test_columns_of_one_frame_pair_up_however_they_are_taken(sources, step):
    frame, table = STEPS[step](sources["parquet"]), STEPS[step](TABLE)
    dropped = frame.drop(columns=["y", "k", "g", "unused"])
    for members in dropped, frame.astype(float).loc[:, MEMBERS], 0.5 * (2 * frame[MEMBERS]):
        assert_same_rows(Problem(members, frame[["y"]].fillna(0)), table)
    assert_same_rows(Problem(frame[MEMBERS], np.arcsinh(np.sinh(frame["y"]))), table)
    some = frame["g"] > 2
    assert_same_rows(Problem(frame.loc[some, MEMBERS], frame.loc[some, "y"]), table[table.g > 2])


def test_only_the_needed_columns_are_read_and_only_once():
    reads = []

    def load(start, columns=None):
        reads.append(columns)
        return TABLE[start : start + 60][columns or list(TABLE)]

    frame = dd.from_map(load, range(0, ROWS, 60), meta=TABLE[:0]).shuffle("g")
    assert_same_rows(Problem(frame[MEMBERS] + 0, frame["y"]), TABLE)
    assert reads == [[*MEMBERS, "y", "g"]] * 4


def test_other_rows_are_paired_by_a_key_in_the_index(sources):
    keyed = TABLE.set_index("k")
    shuffled = keyed["y"].sample(frac=1, random_state=0)
    spread = sources["parquet"].groupby("k").mean(split_out=3)
    orderly = dd.from_pandas(keyed, 3, sort=False)
    for frame in keyed, orderly, spread:
        for y in shuffled, dd.from_pandas(shuffled, 3, sort=False), sources["csv"].set_index("k").y:
            assert_same_rows(Problem(frame[MEMBERS], y), TABLE)
    with pytest.raises(ValueError, match="indexes of y and X differ"):
        Problem(orderly[MEMBERS], dd.from_pandas(shuffled[1:], 3, sort=False))


def test_an_index_that_names_no_row_pairs_nothing_that_moved(sources):
    by_shop = sources["pandas"].set_index("g"), sources["csv"].set_index("g")
    sorted_on_the_way_in = dd.from_pandas(TABLE[::-1], 3)
    for members, y in (by_shop[0], by_shop[1].y), (sorted_on_the_way_in, TABLE.y.to_numpy()[::-1]):
        with pytest.raises(ValueError, match="may not pair up"):
            Problem(members[MEMBERS], y)


def test_steps_that_hide_a_move_are_refused(sources):
    moved, plain = merged(sources["parquet"], False)[MEMBERS], sources["pandas"]
    twice = dd.concat([plain, plain], interleave_partitions=True)
    for members, y in [
        (dd.from_dask_array(moved.values, columns=MEMBERS), TABLE.y.to_numpy()),
        (dd.from_delayed(moved.to_delayed(), moved._meta), TABLE.y.to_numpy()),
        (twice[MEMBERS], np.tile(TABLE.y, 2)),
        (moved.persist(), sources["csv"].y),
    ]:
        with pytest.raises(ValueError, match=r"may not pair up|indexes of y and X differ"):
            Problem(members, y)


def test_other_frames_that_keep_their_order_are_taken(sources):
    plain, y = sources["pandas"], TABLE.y.to_numpy()
    for frame in [
        dd.from_dask_array(da.from_array(X, (70, 5)), columns=MEMBERS),
        dd.from_delayed([dask.delayed(TABLE.copy)()], TABLE[:0]),
        plain.loc[0:ROWS],
        plain.map_partitions(pd.DataFrame.copy),
    ]:
        assert_same_rows(Problem(frame[MEMBERS], y), TABLE)
    assert_same_rows(Problem(plain.loc[9:99, MEMBERS], plain.loc[9:99, "y"]), TABLE.loc[9:99])


def test_a_function_that_shuffles_anew_in_each_run_is_paired_by_index():
    keyed = TABLE.set_index("k").sort_index()
    members = dd.from_pandas(keyed[MEMBERS], 4).map_partitions(lambda part: part.sample(frac=1))
    for y in keyed.y, dd.from_pandas(keyed.y, 4):
        assert_same_rows(Problem(members, y), TABLE)


def test_the_remedies_work(sources):
    frame = sources["parquet"].drop_duplicates("k")
    both, kept = frame[[*MEMBERS, "y"]].values, frame.persist()
    assert_same_rows(Problem(both[:, :-1], both[:, -1]), TABLE)
    assert_same_rows(Problem(kept[MEMBERS].values, kept["y"].values), TABLE)
    assert_same_rows(Problem(kept[MEMBERS], kept["y"].compute().to_numpy()), TABLE)


def test_calls_that_need_the_rows_in_memory_pair_them_too(sources):
    frame = sources["parquet"].groupby("k").mean().reset_index()
    expected = fastfp.solve(TABLE[MEMBERS], TABLE["y"], 1, sum_to_t1=True).weights
    found = fastfp.bootstrap(frame[MEMBERS], frame["y"], 1, sum_to_t1=True, n_resamples=2)
    assert_allclose(found.result.weights, expected, atol=1e-9)
    blend = fastfp.Blend.fit({name: frame[name] for name in MEMBERS}, frame["y"], cv=None)
    assert_allclose([blend.weights.get(name, 0) for name in MEMBERS], expected, atol=1e-9)
    model = fastfp.SparseEnsembleRegressor([LinearRegression()]).fit(frame[MEMBERS], frame["y"])
    assert model.score(TABLE[MEMBERS], TABLE["y"]) > 0.5
