"""Naming members after their files, and finding their files again by those names."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from ..common.text import listing
from ..tables.names import folded, without_role
from .formats import split_name


def _endings(path: Path) -> list[str]:
    """Return the names that a file can go by: its stem, then with ever more folders."""
    folders = Path(os.path.normpath(path.absolute())).parts[1:-1]
    parts = [*folders, split_name(path)[0]]
    return ["/".join(parts[-depth:]) for depth in range(1, len(parts) + 1)]


def member_names(paths: Sequence[Path]) -> list[str]:
    """Return each file's stem, with as many folders as it takes to tell it from the others."""
    endings = [_endings(path) for path in paths]
    counts = Counter(name for names in endings for name in names)
    for path, names in zip(paths, endings, strict=True):
        if counts[names[-1]] > 1:
            raise ValueError(f"{path}: the member {names[0]!r} is given twice")
    return [next(name for name in names if counts[name] == 1) for names in endings]


def is_file_of(name: str, path: Path) -> bool:
    """Return whether `member_files` could take this file for the member's."""
    keys: list[Callable[[str], str]] = [folded, without_role]
    return any(key(name) and key(name) in map(key, _endings(path)) for key in keys)


def member_files(names: Sequence[str], paths: Sequence[Path]) -> list[Path]:
    """Return each member's file: by its name or, failing that, as test_svm goes with oof_svm."""
    paths = list(dict.fromkeys(paths))
    keys: list[Callable[[str], str]] = [str, folded, without_role]
    endings = [_endings(path) for path in paths]
    spellings = [[set(map(key, each)) for each in endings] for key in keys]
    found: dict[str, Path] = {}
    for key, known in zip(keys, spellings, strict=True):
        for name in names:
            if name in found or not key(name):
                continue
            files = [path for path, each in zip(paths, known, strict=True) if key(name) in each]
            if len(files) > 1:
                raise ValueError(f"the member {name!r} could be any of {listing(files)}")
            if files and files[0] not in found.values():
                found[name] = files[0]
    if missing := [name for name in names if name not in found]:
        raise ValueError(
            f"no file or column is named after the member {listing(missing)}; "
            f"the files are {listing(paths)}"
        )
    return [found[name] for name in names]
