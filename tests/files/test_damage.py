"""Damaged files end in a message, and so do files past the limits."""

import gzip
import json
import random
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastfp import Blend
from fastfp.blending import storage
from fastfp.common import resources
from fastfp.files.formats import dialect
from fastfp.files.formats import text as text_files
from fastfp.tables.labels import label_key
from fastfp.tables.names import class_groups

from ..cli_support import binary_table, write

PIECES = [b'"', b",", b";", b"\n", b"\r", b"\0", b"\xff", b" ", b"1e999", b"-", b"{}", b"Total"]


def damaged(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        # Headers and footers steer the reading, so they get most of the damage.
        at = rng.choice([rng.randrange(len(data) + 1), rng.randrange(130), -rng.randrange(900)])
        new = rng.choice([rng.randbytes(1), rng.choice(PIECES), b""])
        data[at : rng.choice([at + len(new), at + len(new), at, at + 9, None])] = new
    return bytes(data)


@pytest.mark.parametrize("name", ["t.csv", "t.tsv.gz", "t.parquet", "t.npy"])
def test_a_damaged_table_never_gives_a_traceback(shell, name):
    write(name, binary_table())
    flags = f"{name} --target {3 if 'npy' in name else 'label'}"
    shell.fit(flags)
    whole, refusals = Path(name).read_bytes(), []

    @given(st.integers(0, 2**32))
    def check(seed):
        Path(name).write_bytes(damaged(whole, random.Random(seed)))
        refusals.append(shell.fit_or_refuse(flags) is None)
        shell.run(f"apply blend.json {name} -o out.csv", status=None)

    check()
    assert any(refusals)


JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.floats()
    | st.sampled_from([10**400, -1, 0, 2])
    | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("name"), inner),
    max_leaves=4,
)


def test_a_damaged_blend_never_gives_a_traceback(shell):
    write("t.csv", binary_table())
    shell.fit("t.csv --target label")
    whole, refusals = Path("blend.json").read_bytes(), []

    @settings(max_examples=3 * settings().max_examples)
    @given(st.integers(0, 2**32), JSON)
    def check(seed, value):
        rng, saved = random.Random(seed), json.loads(whole)
        holder = rng.choice([saved, saved, saved["members"][0], saved["seen"][0]])
        holder[rng.choice(sorted(holder))] = value
        Path("blend.json").write_bytes(
            json.dumps(saved).encode() if seed % 4 else damaged(whole, rng)
        )
        refusals.append(shell.run("apply blend.json t.csv -o out.csv", status=None))

    check()
    assert any(refusals)


@pytest.mark.parametrize(
    "column",
    [
        pa.nulls(40),
        pa.array([[0.5]] * 40),
        pa.array([{"x": 1}] * 40),
        pa.array([b"\xff"] * 40),
        pa.array(range(40), pa.duration("s")),
        pa.array([2**60] * 40, pa.timestamp("ms")),
    ],
)
@pytest.mark.parametrize("name", ["id", "label", "a", "index", ""])
def test_a_column_of_an_odd_type_never_gives_a_traceback(shell, column, name):
    table = binary_table()
    write("y.csv", table[["label"]])
    pq.write_table(pa.table(table.to_dict("list") | {name: column}), "t.parquet")
    for flags in ("--target label", "--labels y.csv"):
        report = shell.fit_or_refuse(f"t.parquet {flags}")
        assert report is None or report["rows"] == 40


@pytest.mark.parametrize("head", ["", "y,a\n" + "1.5,2.5\n" * 100])
def test_a_line_past_the_limit(shell, monkeypatch, head):
    for module in (dialect, text_files):
        monkeypatch.setattr(module, "LONGEST_LINE", 1 << 20)
    Path("t.csv.gz").write_bytes(gzip.compress(head.encode() + b"a" * (1 << 22), 1))
    assert "is over 1 MiB" in shell.refuse("fit t.csv.gz --target y")


def test_a_table_too_wide_for_memory_is_refused_before_its_rows_are_read(shell, monkeypatch):
    monkeypatch.setattr(resources, "has_room_for_gram", lambda members, extra=0: members < 100)
    np.save("y.npy", [0.5, 1.5])
    np.savetxt("x.csv", np.full((2, 200), 0.5), "%.1f", ",")
    assert "x.csv has 200 columns of predictions" in shell.refuse("fit x.csv --labels y.npy")


def test_long_cells_and_many_names_take_no_quadratic_time():
    label = "1" * 1_000_000 + "x"
    assert label_key(label) == label
    names = [f"M{i}_{name}" for i in range(20_000) for name in ("no", "yes")]
    groups, _ = class_groups(names, ["no", "yes"])
    assert groups == {f"M{i}": [2 * i, 2 * i + 1] for i in range(20_000)}


def test_columns_past_the_limit(shell):
    np.save("y.npy", [0.5, 1.5])
    np.save("x.npy", np.zeros((2, 50_001)))
    np.savetxt("x.csv", np.full((2, 50_001), 0.5), "%.1f", ",")
    for name in ("x.npy", "x.csv"):
        assert "limit is 50,000. Is it transposed" in shell.refuse(f"fit {name} --labels y.npy")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" " * (storage.MOST_BYTES + 1), "over 16 MiB"),
        ("[" * 100_000, "over 32 levels"),
        ("[" * 33 + "]" * 33, "over 32 levels"),
        ("[" * 32 + "]" * 32, "lacks"),
    ],
    ids=["large", "endless", "deep", "within"],
)
def test_a_blend_file_past_the_limits(tmp_path, text, message):
    (tmp_path / "blend.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        Blend.load(tmp_path / "blend.json")
