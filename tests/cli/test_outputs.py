"""No output destroys a file, leaves one behind, or fails without naming the cause."""

import errno
import io
import os
import signal
import sys
from pathlib import Path

import pandas as pd
import pytest

from fastfp.cli import main

from ..cli_support import binary_table, write, write_members

FILES = "oof/* --labels train.csv --target label"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_a_forgotten_output_name_destroys_nothing(shell):
    write_members(binary_table())
    Path("blend.json").touch()
    shell.fit(FILES)
    kept = shell.fit(f"{FILES} --max-members 2")["weights"]
    (pruned,) = set("abc") - set(kept)
    files, before = " ".join(f"oof/{name}.csv" for name in (pruned, *kept)), contents()
    assert "not a blend file" in shell.refuse(f"fit --labels train.csv -o {files}")
    assert "would be lost" in shell.refuse(f"apply blend.json -o {files}")
    assert contents() == before


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_leaves_no_temporary_file(shell, monkeypatch):
    write_members(binary_table())
    shell.fit(FILES)
    before = contents()

    def terminate(_):
        assert len(contents()) == len(before) + 1
        assert callable(signal.getsignal(signal.SIGTERM))
        signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(os, "fsync", terminate)
    shell.run("apply blend.json oof/* -o out.csv", 128 + signal.SIGTERM)
    assert contents() == before
    assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("name", ["blend.json", "out.csv", "out.parquet"])
def test_a_full_disk_is_named(shell, monkeypatch, name):
    write_members(binary_table())
    shell.fit(FILES)
    before = contents()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    command = f"fit {FILES}" if name == "blend.json" else "apply blend.json oof/*"
    assert f"cannot write {name}: the disk is full" in shell.refuse(f"{command} -o {name}")
    assert contents() == before


@pytest.mark.parametrize(("first", "warns"), [("=1+1", True), ("@x", True), ("-5", False)])
def test_an_id_that_a_spreadsheet_would_run(shell, first, warns):
    table = binary_table()
    write("t.csv", table.assign(id=[first, *table["id"][1:]]))
    shell.fit("t.csv --target label")
    assert shell.apply("t.csv")["id"][0] == first
    assert ("formula" in shell.err) == warns


def test_a_console_that_lacks_a_letter(shell, monkeypatch):
    write("t.csv", pd.DataFrame(binary_table()).rename(columns={"a": "łódź"}))
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["fit", "t.csv", "--target", "label"]) == 0
    console.flush()
    assert rb"\u0142" in console.buffer.getvalue()
