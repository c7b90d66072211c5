"""Files as people save them, faults in them, alignment, and safe output."""

import gzip
import io
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastfp.files import align, file
from fastfp.files import ids as repeats
from fastfp.files.decimals import settle_marks
from fastfp.files.formats import Dialect, open_table
from fastfp.tables import table as tables
from fastfp.tables.table import Place

from ..cli_support import binary_table, write, write_members

FILES = "oof/* --labels train.csv --target label"


def each_line(change):
    return lambda text: "".join(f"{change(line)}\n" for line in text.splitlines())


def header(change):
    return lambda text: change(text[: text.index("\n")]) + text[text.index("\n") :]


def european(text):
    return text.replace(",", ";").replace(".", ",")


quoted = each_line(lambda line: '"' + line.replace(",", '","') + '"')
FORMS = {
    "byte order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "no last newline": str.rstrip,
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": european,
    "tabs and decimal commas": lambda text: european(text).replace(";", "\t"),
    "quoted": quoted,
    "quoted decimal commas": lambda text: quoted(text).replace(".", ","),
    "spaces": lambda text: text.replace(",", " , "),
    "blank rows": lambda text: "\n" + text.replace("\n005", "\n\n  \n,,,,\n005") + ",\n\n",
    "title": lambda text: "Run 7\n\n" + text,
    "title with a comma": lambda text: "Run 7, Tuesday\n" + text,
    "padded title": lambda text: "Run 7" + "," * text.split()[0].count(",") + "\n" + text,
    "several titles": lambda text: "# Run 7\n# By: script, v2\n\n" + text,
    "Excel's hint": lambda text: "sep=;\n" + european(text),
    "index": lambda text: each_line(lambda line: "9," + line)(text)[1:],
    "empty last column": each_line(lambda line: line + ","),
    "header's case": header(lambda line: line.replace("id", " ID").replace("label", "Label ")),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(shell, form):
    table = binary_table()
    write("oof.csv", table)
    write_members(table)
    expected, out = shell.fit("oof.csv --target label"), shell.apply("oof.csv")
    for path in map(Path, ["oof.csv", "train.csv", "oof/b.csv"]):
        path.write_bytes(FORMS[form](path.read_text()).encode())
    for fitted, applied in [("oof.csv --target label", "oof.csv"), (FILES, "oof/*")]:
        report = shell.fit(fitted)
        assert (report["weights"], report["rows"]) == (expected["weights"], 40)
        assert_allclose(shell.apply(applied).iloc[:, 1], out["label"])


def numbers_in(path, text):
    path.write_text(text, encoding="utf-8")
    table = open_table(path, (), Dialect())
    settle_marks([Place(table, column := len(table.names) - 1)])
    return table.top.numbers(column).tolist()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("p\n0,5\n0,25\n1\n", [0.5, 0.25, 1]),
        ("0.5\n0.25\n", [0.5, 0.25]),
        ("0\n0.5\n0.25\n", [0.5, 0.25]),
        ("Run 7\n\np\n0.5\n", [0.5]),
        ("id;p\na;1,234\nb;2\n", [1.234, 2]),
        ("id;p\na;1.234\nb;1.234,5\nc;−0,5\n", [1234, 1234.5, -0.5]),
        ('id,p\na,"1,234"\nb,"1,234.5"\nc,+1E3\n', [1234, 1234.5, 1000]),
        ("id;p\na;1 234,5\nb;1,5e-3\n", [1234.5, 0.0015]),
        ('id,p\na,"1,234"\nb,7\n', "row 2, column 'p': '1,234' may hold a decimal mark"),
        ("id;p\na;1.234\nb;7\n", "'1.234' may hold a decimal mark"),
        ("id,p\na,0,5\nb,0,25\n", "must name each of the 3 columns"),
        ("0\n1\n0\n1\n", "header or data"),
        ("p\n0.5\n\n0.25\n", "row 3, column 'p': the cell is empty"),
        ("id,p\na,5%\n", "'5%' is not a number"),
        ("id,p\n", "no rows"),
        ("\n", "is empty"),
    ],
)
def test_numbers_and_headers_that_need_care(tmp_path, text, expected):
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            numbers_in(tmp_path / "a.csv", text)
    else:
        assert numbers_in(tmp_path / "a.csv", text) == expected


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.booleans())
def test_every_float_is_read_exactly(tmp_path_factory, values, commas):
    text = "id,p\n" + "".join(f"r,{value!r}\n" for value in values)
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    assert numbers_in(path, european(text) if commas else text) == values


@pytest.mark.parametrize(
    ("name", "line", "message"),
    [
        ("oof/b.csv", "030,", "b.csv, row 32, column 'p': the cell is empty"),
        ("oof/b.csv", "\n \n030,NA", "b.csv, row 34, column 'p': 'NA' is a missing value"),
        ("oof/b.csv", "030,nan", "b.csv, row 32, column 'p': 'nan' is not a finite"),
        ("oof/b.csv", "030,1.5", "b.csv, row 32, column 'p': '1.5' is not a probability"),
        ("oof/b.csv", "030", "b.csv, row 32: 1 cells, but the file has 2"),
        ("oof/b.csv", ",0.5", "b.csv, row 32, column 'id': the cell is empty"),
        ("oof/b.csv", "", "train.csv, row 32, column 'id': the id '030' is missing from .*b.csv"),
        ("oof/b.csv", "30,0.5", "the id '030' is missing"),
        ("oof/b.csv", "002,0.5", "b.csv, row 32, column 'id': the id '002' is repeated from row 4"),
        ("oof/b.csv", "030,1\nx,1", "b.csv, row 33, .* the id 'x' is missing from train.csv"),
        ("train.csv", "030,?", r"train.csv, row 32, column 'label': '\?' is not a number"),
        ("train.csv", "002,1", "train.csv, row 32, column 'id': the id '002' is repeated"),
    ],
)
@pytest.mark.parametrize("block", [10, 1000])
def test_a_fault_names_file_row_and_column(shell, monkeypatch, name, line, message, block):
    monkeypatch.setattr(tables, "_BLOCK_ROWS", (block, block))
    write_members(binary_table())
    Path(name).write_text(re.sub("030,.*", line, Path(name).read_text()))
    assert re.search(message, shell.refuse(f"fit {FILES} -o blend.json"))
    assert not Path("blend.json").exists()


def test_faults_of_whole_files(shell):
    table = binary_table()
    write_members(table)
    write("short.csv", table[["a"]][1:])
    write("null.parquet", table[["a"]].mask(table[["a"]].index.to_frame().to_numpy() == 4))
    write("twice.csv", table.rename(columns={"b": "a"}))
    write("minus.csv", table.assign(w=1 - np.arange(40)))
    Path("cut.csv.gz").write_bytes(gzip.compress(table.to_csv().encode())[:-30])
    Path("wide.csv").write_text(table.to_csv(), encoding="utf-16")
    for name in ("bad.parquet", "bad.npy", "book.xlsx"):
        Path(name).write_text("id,p\n")
    for arguments, message in [
        (f"short.csv {FILES}", "short.csv has 39 rows, but train.csv has 40"),
        (f"short.csv {FILES} --id id", "short.csv has no column 'id'"),
        (f"null.parquet {FILES}", "null.parquet, row 5, column 'a': the cell is empty"),
        (f"oof/a.csv {FILES}", "given twice"),
        (f"{FILES} --max-members 0", "--max-members must be at least 1"),
        (f"{FILES} -o nowhere/blend.json", "no folder nowhere"),
        (f"{FILES} -o oof/../train.csv", "also an input"),
        ("twice.csv --target label", "2 columns are named 'a'"),
        ("minus.csv --target label --weight w", "row 4, column 'w': '-1' is a negative weight"),
        ("minus.csv --target y", "has no column 'y'"),
        ("cut.csv.gz --target label", "cannot read cut.csv.gz"),
        ("wide.csv --target label", "wide.csv is not UTF-8"),
        ("bad.parquet --target label", "cannot read bad.parquet"),
        ("bad.npy --target label", "cannot read bad.npy"),
        ("book.xlsx --target label", "the formats are"),
        ("gone.csv --target label", "gone.csv: no such file"),
        ("oof --target label", "is a folder"),
    ]:
        assert message in shell.refuse(f"fit {arguments}")


@settings(max_examples=25)
@given(st.lists(st.integers(-20, 120), min_size=1, max_size=12), st.booleans(), st.booleans())
def test_a_repeated_id_is_found_in_any_order(tmp_path_factory, ids, rising, text):
    ids = sorted(ids) if rising else ids
    path = tmp_path_factory.getbasetemp() / ("ids.csv" if text else "ids.parquet")
    write(str(path), {"id": ids, "p": 0.5})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "_BLOCK_ROWS", (3, 3))
        patch.setattr(repeats, "_RUN", 4)
        blocks = align.aligned(
            [table := open_table(path, (), Dialect())], ["id"], [Place(table, 1)], 1
        )
        if len(set(ids)) == len(ids):
            assert sum(len(rows[table]) for rows in blocks) == len(ids)
        else:
            with pytest.raises(ValueError, match="is repeated"):
                list(blocks)


def test_files_that_part_ways_late_and_store_ids_differently(shell, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_ROWS", (7, 7))
    table = binary_table().assign(id=np.arange(40))
    write_members(table)
    expected = shell.fit(FILES)
    Path("oof/b.csv").unlink()
    write(
        "oof/b.parquet", table[["id", "b"]].iloc[[*range(30), *range(39, 29, -1)]], row_group_size=9
    )
    assert shell.fit(FILES) == expected


@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "out.parquet"])
def test_ids_stay_as_typed(shell, name):
    ids = ["007", "7", "1e3", "1000", "1.0", "1" * 20, "1" * 19 + "2", "NA", 'a,"b"', "é\n1", " x"]
    table = binary_table(len(ids)).assign(id=ids)
    write_members(table)
    shell.fit(FILES)
    shell.run(f"apply blend.json oof/* -o {name}")
    if name.endswith("parquet"):
        out = pd.read_parquet(name)
    else:
        out = pd.read_csv(name, sep="\t" if "tsv" in name else ",", dtype=str, na_filter=False)
    assert out["id"].tolist() == ids


def test_a_row_far_longer_than_the_first_ones(shell):
    table = binary_table(3000)
    write_members(table)
    expected = shell.fit(FILES)
    write("train.csv", table.assign(essay=[""] * 2999 + ["word,\n" * 400_000]))
    assert shell.fit(FILES) == expected


def test_a_late_failure_leaves_the_older_output_whole(shell, monkeypatch):
    monkeypatch.setattr(tables, "_BLOCK_ROWS", (7, 7))
    table = binary_table()
    write("oof.csv", table)
    shell.fit("oof.csv --target label")
    shell.apply("oof.csv")
    write("empty.csv", table.assign(b=[*table["b"][:-1], None]))
    write("repeat.csv", table.assign(id=[*table["id"][:-1], "000"]))
    write("lacking.csv", table.drop(columns="b"))
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "row 41, column 'b'" in shell.refuse("apply blend.json empty.csv -o out.csv")
    assert "row 41, column 'id'" in shell.refuse("apply blend.json repeat.csv -o out.csv")
    assert "member 'b'" in shell.refuse("apply blend.json lacking.csv -o out.csv")
    assert "also an input" in shell.refuse("apply blend.json oof.csv -o ./oof.csv")
    assert "not a blend file" in shell.refuse("apply oof.csv oof.csv -o out.csv")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
def test_output_goes_through_a_link_and_keeps_its_mode(shell):
    write("oof.csv", binary_table())
    shell.fit("oof.csv --target label")
    Path("real.csv").touch(0o600)
    Path("out.csv").symlink_to("real.csv")
    assert len(shell.apply("oof.csv")) == len(pd.read_csv("real.csv")) == 40
    assert Path("real.csv").stat().st_mode & 0o777 == 0o600


def test_progress_shows_on_a_terminal(shell, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    write("oof.csv", binary_table())
    monkeypatch.setattr(align, "_PROGRESS_AFTER", 0)
    shell.fit("oof.csv --target label")  # Which checks for silence.
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    shell.fit("oof.csv --target label")
    assert "reading" in terminal.getvalue()


@pytest.mark.parametrize("name", ["oof.csv", "oof.parquet"])
def test_memory_does_not_grow_with_the_rows(shell, monkeypatch, name):
    import pyarrow as pa

    monkeypatch.setattr(tables, "_BLOCK_ROWS", (1000, 1000))
    monkeypatch.setattr(repeats, "_RUN", 5000)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    held, take = [], file.Cursor.take

    def watched(cursor, count):
        if count == 1000:
            held.append(pa.total_allocated_bytes() + tracemalloc.get_traced_memory()[0])
        return take(cursor, count)

    write(name, binary_table(80_000).sample(frac=1, random_state=0))
    shell.fit(f"{name} --target label")
    monkeypatch.setattr(file.Cursor, "take", watched)
    for command in (f"fit {name} --target label", f"apply blend.json {name} -o out.csv"):
        held.clear()
        tracemalloc.start()
        try:
            shell.run(command)
        finally:
            tracemalloc.stop()
        assert len(held) > 80
        # Keeping one number of each row would add 0.4 MB.
        assert min(held[-20:]) - max(held[10:20]) < 200_000


@pytest.mark.parametrize("low", [0, -1, 7])
@pytest.mark.parametrize("statistics", [True, False])
def test_parquet_statistics_give_the_classes_that_a_read_gives(shell, low, statistics):
    table = binary_table().sort_values("label")  # No row group but one has both classes.
    table["label"] += low
    write("oof.csv", table)
    expected = shell.fit("oof.csv --target label")
    write("oof.parquet", table, row_group_size=7, write_statistics=statistics)
    assert shell.fit("oof.parquet --target label") == expected


@pytest.mark.parametrize(
    ("value", "fault"), [(1.5, "is not a probability"), (np.inf, "is not a finite number")]
)
def test_a_faulty_probability_far_down_is_named(shell, value, fault):
    table = binary_table(rows=tables.TOP_ROWS + 500)
    table.loc[tables.TOP_ROWS + 400, "b"] = value
    write("oof.parquet", table)
    message = shell.refuse("fit oof.parquet --target label")
    assert f"row {tables.TOP_ROWS + 401}, column 'b': '{value}' {fault}" in message


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_rows_with_an_empty_label_are_left_out_and_counted(shell, suffix):
    table = binary_table().astype({"label": "Int64"})
    write_members(table[:-5], suffix)
    expected = shell.fit(f"oof/* --labels train{suffix}")
    write_members(table.assign(label=table["label"][:-5]), suffix)
    found = shell.fit(f"oof/* --labels train{suffix}")
    assert (found["rows"], found["rows_left_out"]) == (35, 5)
    assert found["weights"] == pytest.approx(expected["weights"])


def test_parquet_pages_of_any_size_are_read_exactly(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "t.parquet"
    for case in range(100):
        values = rng.random(int(10 ** rng.uniform(3, 4.7))).round(rng.integers(1, 9))
        pages = {"use_dictionary": bool(case % 2), "data_page_size": int(2 ** rng.uniform(8, 20))}
        write(path, {"a": values}, **pages)
        blocks = open_table(path, (), Dialect()).blocks([0], 1000)
        assert np.array_equal(np.concatenate([block["0"].to_numpy() for block in blocks]), values)
