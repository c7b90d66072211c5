"""Which format a file's name stands for."""

from collections.abc import Sequence
from pathlib import Path

from ..file import File
from .dialect import Dialect
from .npy import NpyFile
from .parquet import ParquetFile
from .text import TextFile

__all__ = ["PARQUET", "Dialect", "open_table", "split_name"]

PARQUET = (".parquet", ".pq")
_SUFFIXES = (".csv", ".tsv", ".txt", ".npy", *PARQUET)
_FOREIGN = (
    *(".xlsx", ".xls", ".ods", ".zip", ".bz2", ".xz", ".zst"),
    *(".npz", ".pkl", ".feather", ".arrow", ".rds", ".rdata", ".json"),
)


def split_name(path: Path) -> tuple[str, str, bool]:
    """Return a file's name without its format, the format's suffix, and whether it is gzipped."""
    gzipped = path.suffix.lower() == ".gz" or path.name.lower().endswith(".parquet.gzip")
    inner = Path(path.stem if gzipped else path.name)
    suffix = inner.suffix.lower()
    if suffix in _FOREIGN or (gzipped and suffix == ".npy"):
        raise ValueError(f"{path}: the formats are CSV, TSV, their gzip, Parquet and .npy")
    return (inner.stem, suffix, gzipped) if suffix in _SUFFIXES else (inner.name, "", gzipped)


def open_table(path: Path, expected: Sequence[str], dialect: Dialect) -> File:
    """Read a file's header. `expected` names columns that tell a header from a title."""
    if not path.exists():
        raise ValueError(f"{path}: no such file")
    if not path.is_file():
        raise ValueError(f"{path} is a {'folder' if path.is_dir() else 'stream'}; name a file")
    _, suffix, gzipped = split_name(path)
    if suffix in (*PARQUET, ".npy"):
        return NpyFile(path) if suffix == ".npy" else ParquetFile(path)
    return TextFile(path, gzipped, expected, dialect)
