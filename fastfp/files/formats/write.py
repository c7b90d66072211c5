"""Writing blocks of rows as CSV, TSV, their gzip, Parquet or .npy."""

import csv
import gzip
import io
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from ...common import atomic, validation
from ...common.spelling import WITH_POINT
from ..buffers import is_text, text_to_arrow, to_numpy
from . import PARQUET, split_name

_FORMULA = r"^\s*[=+@-]."


def _first_formula(text: Any) -> str | None:
    """Return the first cell that a spreadsheet would run, if there is one."""
    marked = text.filter(pc.match_substring_regex(text, _FORMULA))
    marked = marked.filter(pc.invert(pc.match_substring_regex(marked, WITH_POINT)))
    return marked[0].as_py() if len(marked) else None


def _warning_of_formulas(path: Path, names: list[str], blocks: Iterator[Any]) -> Iterator[Any]:
    """Pass the blocks on as they are, and warn once."""
    formula = _first_formula(text_to_arrow(names))
    for block in blocks:
        for column in filter(is_text, block.columns):
            formula = formula or _first_formula(column)
        yield block
    if formula:
        validation.warn(
            f"{path} holds {formula[:60]!r} as it was typed, which a spreadsheet would run as a "
            "formula; import the file as text"
        )


def _write_text(file: Any, names: list[str], blocks: Iterator[Any], delimiter: str) -> None:
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(names)
    file.write(header.getvalue().encode())
    for block in blocks:
        # Arrow quotes all text or none, and refuses none if a cell holds a delimiter or a quote.
        for quoting in ("none", "needed"):
            text = pa.BufferOutputStream()
            options = pyarrow.csv.WriteOptions(
                include_header=False, delimiter=delimiter, quoting_style=quoting
            )
            try:
                pyarrow.csv.write_csv(block, text, options)
                break
            except pa.ArrowInvalid:
                if quoting == "needed":
                    raise
        file.write(text.getvalue())


def _write_npy(file: BinaryIO, width: int, blocks: Iterator[Any]) -> None:
    def write_header(rows: int) -> None:
        shape = (rows, width) if width > 1 else (rows,)
        header = {"descr": np.dtype(np.float64).str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)

    write_header(rows := 0)  # NumPy pads it, so that the count can grow in place.
    for block in blocks:
        file.write(np.column_stack([to_numpy(column) for column in block.columns]).tobytes())
        rows += len(block)
    file.seek(0)
    write_header(rows)


def write_table(path: Path, blocks: Iterator[Any]) -> None:
    """Write Arrow tables with the same columns as one file, in the format that its name gives."""
    _, suffix, gzipped = split_name(path)
    first = next(blocks)
    blocks = chain([first], blocks)
    with atomic.replacing(path) as file:
        if suffix in PARQUET:
            compression = "gzip" if gzipped else "snappy"
            with pq.ParquetWriter(file, first.schema, compression=compression) as writer:
                for block in blocks:
                    writer.write_table(block)
        elif suffix == ".npy":
            _write_npy(file, first.num_columns, blocks)
        else:
            blocks = _warning_of_formulas(path, first.column_names, blocks)
            with gzip.GzipFile("", "wb", 6, file, 0) if gzipped else nullcontext(file) as text:
                _write_text(text, first.column_names, blocks, "\t" if suffix == ".tsv" else ",")
