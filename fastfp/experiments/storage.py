"""The cache folder, and files that are either whole or absent."""

import functools
import hashlib
import os
import warnings
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from ..common import atomic
from ..common.source_code import source_of

Folder = str | os.PathLike[str]


def cache_folder(chosen: Folder | None = None) -> Path:
    """Return the chosen folder, or else the user's cache folder for fastfp."""
    import pooch

    return Path(pooch.os_cache("fastfp") if chosen is None else chosen).expanduser()


@functools.cache
def code_fingerprint() -> str:
    """Return a digest that changes with any of the package's code, and with NumPy and Numba."""
    versions = f"{version('numpy')} {version('numba')}".encode()
    return hashlib.sha256(versions + source_of()).hexdigest()


def cached(folder: Path, key: str, compute: Callable[[], bytes]) -> bytes:
    """Return the bytes kept under `key`, computing them if they are missing or damaged."""
    path = folder / hashlib.sha256(key.encode()).hexdigest()

    def seal(content: bytes) -> bytes:
        # Sealing the key in too catches a sound file under the wrong name.
        return hashlib.sha256(key.encode() + content).hexdigest().encode()

    with suppress(OSError):
        stored_seal, _, content = path.read_bytes().partition(b"\n")
        if stored_seal == seal(content):
            return content
    content = compute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with atomic.replacing(path) as file:
            file.write(seal(content) + b"\n" + content)
    except OSError as error:
        warnings.warn(
            f"cannot cache in {folder} ({error.strerror}), so the next run will start afresh; "
            "choose another folder with --cache-dir",
            stacklevel=1,
        )
    return content
