"""What programs write by default, the flags that overrule a guess, and decimal marks."""

import csv
import gzip
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastfp import Blend

from ...cli_support import best_pair, regression_table, write

TABLE = regression_table()
BEST = best_pair(TABLE)


def as_r_writes(path, sep, *, corner="", quote='"', dec=".", table=TABLE):
    """The forms of R 4's write.table, write.csv and write.csv2."""
    lines = [corner + sep.join(f"{quote}{name}{quote}" for name in table)]
    for i, row in enumerate(table.to_numpy().tolist(), 1):
        lines.append(sep.join([f"{quote}{i}{quote}", *(str(x).replace(".", dec) for x in row)]))
    Path(path).write_text("\n".join(lines) + "\n")


WRITERS = {
    "write.table": lambda: as_r_writes("t.txt", " "),
    "write.table with decimal commas": lambda: as_r_writes("t.txt", " ", dec=","),
    "write.table with tabs": lambda: as_r_writes("t.txt", "\t"),
    "write.table without quotes": lambda: as_r_writes("t.txt", ",", quote=""),
    "write.csv": lambda: as_r_writes("t.txt", ",", corner='"",'),
    "write.csv2": lambda: as_r_writes("t.txt", ";", corner='"";', dec=","),
    "savetxt": lambda: np.savetxt("t.txt", TABLE, header="y a b"),
    "savetxt with commas": lambda: np.savetxt("t.txt", TABLE, header="y,a,b", delimiter=","),
    "pandas": lambda: TABLE.to_csv("t.txt"),
    "pandas without a corner": lambda: TABLE.to_csv("t.txt", index_label=False),
    "polars": lambda: pl.DataFrame(TABLE.to_dict("list")).with_row_index().write_csv("t.txt"),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_what_programs_write(shell, writer):
    WRITERS[writer]()
    report = shell.fit("t.txt --target y")
    assert (report["weights"], report["rows"], report["members"]) == (BEST, 40, ["a", "b"])
    assert shell.apply("t.txt")["y"].to_numpy() == pytest.approx(
        TABLE[["a", "b"]].to_numpy() @ [report["weights"][name] for name in "ab"]
    )


@pytest.mark.parametrize(
    "save",
    [
        np.savetxt,
        lambda n, v: as_r_writes(n, " ", table=v.to_frame("x")),
        lambda n, v: as_r_writes(n, " ", dec=",", table=v.to_frame("x")),
    ],
)
def test_a_vector_in_each_file(shell, save):
    for name in "yab":
        save(f"{name}.txt", TABLE[name])
    assert shell.fit("a.txt b.txt --labels y.txt")["weights"] == BEST


@pytest.mark.parametrize("form", ["%10.4f", "% .4f"])
def test_columns_padded_with_spaces_are_refused_as_such(shell, form):
    np.savetxt("t.txt", TABLE - 5, form, header="y a b")
    assert "the columns are padded with spaces" in shell.refuse("fit t.txt --target y")


def test_a_matrix_without_names_that_holds_the_target(shell):
    np.savetxt("t.txt", TABLE)
    weights = shell.fit("t.txt --target 0")["weights"]
    assert weights == best_pair(TABLE, "12")
    np.savetxt("new.txt", [[1.5, 0.0], [0.0, 1.5]])
    assert shell.apply("new.txt")["0"].tolist() == pytest.approx([1.5 * weights[n] for n in "12"])


def test_a_header_that_is_one_name_short_is_refused_in_doubt(shell):
    TABLE.set_axis([f"car{i}" for i in range(40)]).to_csv("t.csv", index_label=False)
    assert "must name each of the 4 columns" in shell.refuse("fit t.csv --target y")


def test_unquoted_row_names_beside_ids_with_exponents(shell):
    table = TABLE.assign(id=[f"{i}e+05" for i in range(1, 41)])[["id", "y", "a", "b"]][:9]
    table.to_csv("t.tsv", sep="\t", index_label=False)
    assert shell.fit("t.tsv --target y")["weights"] == best_pair(table)


@pytest.mark.parametrize("head", ["p, v2\n", "Run, 7\n\np\n"])
def test_a_comma_above_a_single_column(shell, head):
    write("y.csv", TABLE[["y"]])
    for name in "ab":
        Path(f"{name}.csv").write_text(head + TABLE[name].to_csv(index=False, header=False))
    assert shell.fit("a.csv b.csv --labels y.csv")["weights"] == BEST


def test_row_names_beside_a_last_column_with_gaps(shell):
    TABLE.assign(note=["ok", None] * 20).to_csv("t.csv", index_label=False)
    assert shell.fit("t.csv --target y --ignore note")["weights"] == BEST


@pytest.mark.parametrize("labels", [["Grade 1.5", "Grade 2.5"], ["18 - 24", "25 - 34"]])
def test_a_column_of_labels_is_not_split_at_spaces(shell, labels):
    y = np.resize(labels, 30)
    for name, column in {"y": y, "a": [*y[:20], *y[1:11]], "b": [*y[1:11], *y[10:]]}.items():
        write(f"{name}.csv", {"my label": column})
    assert shell.fit("a.csv b.csv --labels y.csv")["classes"] == labels


@pytest.mark.parametrize("tags", ["a|b|c|d", "1|2|3|4", "x" * 140_000], ids=["a", "1", "long"])
def test_a_remark_in_a_file_with_no_key(shell, tags):
    table = TABLE[:6]
    write("y.csv", table[["y"]])
    for name in "ab":
        write(f"{name}.csv", {"p": table[name], "tags": tags})
    assert shell.fit("a.csv b.csv --labels y.csv --ignore tags")["weights"] == best_pair(table)


def test_flags_overrule_the_guesses(shell):
    TABLE.to_csv("t.csv", sep=":", index=False)
    assert shell.fit("t.csv --target y --delimiter :")["weights"] == BEST
    TABLE.set_axis(["0.1", "0.5", "0.9"], axis=1).to_csv("t.csv", index=False)
    assert shell.fit("t.csv --target 0.1 --header")["weights"] == best_pair(TABLE, ["0.5", "0.9"])
    TABLE.set_axis([f"r{i}" for i in range(40)]).to_csv("t.csv", header=False)
    assert "--no-header" in shell.refuse("fit t.csv --target 1")
    report = shell.fit("t.csv --target 1 --no-header --ignore 0")
    assert (report["weights"], report["rows"]) == (best_pair(TABLE, "23"), 40)
    TABLE.to_csv("t.csv", sep=";", index=False)
    assert "not a number with --decimal ','" in shell.refuse("fit t.csv --target y --decimal ,")


def test_labels_without_a_header_keep_their_first_row(shell):
    y = np.resize(["cat", "dog", "eel"], 30)
    for name, labels in {"y": y, "a": [*y[:20], *y[:10]], "b": [*y[1:11], *y[10:]]}.items():
        np.savetxt(f"{name}.csv", labels, fmt="%s")
    assert shell.fit("a.csv b.csv --labels y.csv")["rows"] == 30


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_an_encoding_is_named_and_never_guessed(shell, encoding):
    TABLE.rename(columns={"a": "modèle"}).to_csv("t.csv", index=False, encoding=encoding)
    assert "--encoding" in shell.refuse("fit t.csv --target y")
    weights = shell.fit(f"t.csv --target y --encoding {encoding}")["weights"]
    assert weights == best_pair(TABLE, ["modèle", "b"])
    assert len(shell.apply(f"t.csv --encoding {encoding}")) == 40


def test_a_late_byte_of_another_encoding_names_the_flag(shell):
    regression_table(3000).assign(id=[*range(2999), "é"]).to_csv("t.csv", encoding="cp1252")
    assert "--encoding" in shell.refuse("fit t.csv --target y")


@pytest.mark.parametrize("sep", [",", "\t"])
@pytest.mark.parametrize("note", ["3,7", "a;\nb;\nc;\n", "a|b|c|d|e|f", "1.234,5"])
def test_an_unused_column_changes_nothing(shell, note, sep):
    TABLE[["y"]].assign(note=note).to_csv("y.csv", sep=sep, index=False, float_format="%.3f")
    write("t.csv", TABLE[["a", "b"]])
    assert shell.fit("t.csv --labels y.csv --target y")["weights"] == BEST


def test_each_column_has_its_own_mark(shell):
    commas = TABLE["a"].map(lambda x: str(x).replace(".", ","))
    TABLE.assign(a=commas).to_csv("t.csv", index=False, float_format="%.3f")
    assert shell.fit("t.csv --target y")["weights"] == BEST


def test_numbers_that_can_be_read_in_two_ways(shell):
    TABLE.to_csv("t.csv", sep=";", index=False, float_format="%.3f")
    assert "--decimal" in shell.refuse("fit t.csv --target y")
    assert shell.fit("t.csv --target y --decimal .")["weights"] == BEST
    prices = (1000 * TABLE).round().assign(a=lambda t: t["a"] + 0.5)
    write("t.csv", prices.assign(y=prices["y"].map("{:,.0f}".format)))
    assert shell.fit("t.csv --target y")["weights"] == best_pair(prices)
    assert shell.fit("t.csv --target y --decimal .")["weights"] == best_pair(prices)


def test_a_usual_mark_that_the_other_files_contradict(shell):
    prices = (1000 * TABLE).round() + np.array([0, 0.5, 0.5])
    write("t.csv", prices[["a", "b"]])
    write("y.csv", {"y": prices["y"].map("{:,.0f}".format), "note": "ok"}, sep=";")
    assert "see --decimal" in shell.refuse("fit t.csv --labels y.csv --target y")
    assert shell.fit("t.csv --labels y.csv --target y --decimal .")["weights"] == best_pair(prices)
    write("t.csv", TABLE.assign(w=5000))  # Sample weights have a scale of their own.
    assert shell.fit("t.csv --target y --weight w")["weights"] == BEST


def test_a_late_number_that_contradicts_the_assumed_mark(shell):
    table = regression_table(2100)
    write("t.tsv", table.assign(y=[*table["y"][:-1].map("{:.3f}".format), "1.234,5"]))
    assert "row 2101, column 'y'" in shell.refuse("fit t.tsv --target y")


@pytest.mark.parametrize("form", ["${:,.0f}", "{:.1f} €", "{:.0f}%", "{:.0f} dollars"])
@pytest.mark.parametrize("members_too", [False, True])
def test_a_target_with_a_unit_is_refused_under_its_own_name(shell, form, members_too):
    table = (1000 * TABLE).map(form.format)
    write("t.csv", table if members_too else (1000 * TABLE).assign(y=table["y"]))
    assert "column 'y'" in shell.refuse("fit t.csv --target y")


def test_parquet_with_gzip_inside_or_around_it(shell):
    TABLE.to_parquet("t.parquet.gz", compression="gzip")
    assert shell.fit("t.parquet.gz --target y")["weights"] == BEST
    Path("t.parquet.gz").write_bytes(gzip.compress(TABLE.to_parquet()))
    assert "gunzip it" in shell.refuse("fit t.parquet.gz --target y")


@pytest.mark.parametrize("name", ["~t.csv", "~t.parquet", "s3:t.parquet", "t[1]{}%s.csv"])
def test_names_stay_text(shell, name):
    names = ["a.b[0]*", "a"]
    table = TABLE.set_axis(["y", *names], axis=1)
    Path(name).write_bytes(table.to_parquet() if "parq" in name else table.to_csv().encode())
    report = shell.fit(f"'{name}' --target y --members '{names[0]}' --members a")
    assert report["weights"] == best_pair(TABLE, names)


@st.composite
def saved_as(draw):
    """Return a suffix, and a function that saves a table with ids in some layout."""
    suffix = draw(st.sampled_from([".csv", ".csv", ".txt", ".csv.gz", ".parquet"]))
    index, as_floats, seed = draw(st.booleans()), draw(st.booleans()), draw(st.integers(0, 3))
    options = {
        "sep": draw(st.sampled_from(",;\t| ")),
        "decimal": draw(st.sampled_from(".,")),
        "quoting": draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC])),
        "lineterminator": draw(st.sampled_from(["\n", "\r\n"])),
        "float_format": draw(st.sampled_from([None, "%.3f", "%.5f", "%.6e"])),
        "index_label": draw(st.sampled_from([None, False])),
    }
    title = draw(st.sampled_from(["", "", "\ufeff", "Run 7\n", "Run 7, Tuesday; v2\n\n"]))
    total = draw(st.booleans())

    def save(stem, table):
        table = table.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
        if suffix == ".parquet":
            return table.astype({"id": float if as_floats else str}).to_parquet(stem + suffix)
        table = table.reset_index(drop=True).astype({"id": str})
        if total:
            table.loc[len(table)] = ["Total" if c == "id" else table[c].sum() for c in table]
        text = (title + table.to_csv(index=index, **options)).encode()
        return Path(stem + suffix).write_bytes(gzip.compress(text) if "gz" in suffix else text)

    return suffix, save


def test_any_dialect_layout_and_format_gives_the_same_blend_or_a_refusal(shell):
    table, outcomes = TABLE.assign(id=np.arange(100, 140)), []

    @settings(max_examples=120)
    @given(st.tuples(saved_as(), saved_as(), saved_as()), st.sampled_from(["t", "yt", "yab"]))
    def check(forms, layout):
        columns = {"y": "y", "a": "a", "b": "b", "t": "ab" if "y" in layout else "yab"}
        files = []
        for stem, (suffix, save) in zip(layout, forms, strict=False):
            save(stem, table[["id", *columns[stem]]])
            files.append(stem + suffix)
        report = shell.fit_or_refuse(
            f"{'--labels' * (len(files) > 1)} {' '.join(files)} --target y"
        )
        outcomes.append(report is not None)
        assert report is None or (report["weights"], report["rows"]) == (BEST, 40)

    check()
    assert np.mean(outcomes) > 0.5  # Many of the random forms are ambiguous.


@pytest.mark.parametrize("separator", [" ", "'", "\xa0", "\u202f", "\u2019"])
def test_each_thousands_separator(shell, separator):
    rng = np.random.default_rng(0)
    table = (rng.uniform(2000, 9000, (40, 1)) + rng.normal(size=(40, 3)) * [0, 50, 70]).round(2)
    for name, mark in ("plain.csv", ""), ("grouped.csv", separator):
        rows = (";".join(f"{x:,.2f}".replace(",", mark) for x in row) for row in table)
        Path(name).write_text("y;a;b\n" + "\n".join(rows), encoding="utf-8")
    assert shell.fit("grouped.csv --target y") == shell.fit("plain.csv --target y")


def test_a_few_thousands_among_hundreds(shell):
    Blend.fit({"a": TABLE["a"], "b": TABLE["b"]}, TABLE["y"]).save("blend.json")
    Path("new.csv").write_text('id,a,b\n1,"1,010",975\n2,980,990\n3,970,960\n')
    expected = Blend.load("blend.json").apply({"a": [1010, 980, 970], "b": [975, 990, 960]})
    assert shell.apply("new.csv")["y"].tolist() == pytest.approx(expected)
