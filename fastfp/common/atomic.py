"""Writing a file so that a failure leaves the older one whole."""

import errno
import os
import secrets
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_NO_ROOM = {
    errno.ENOSPC: "the disk is full",
    errno.EDQUOT: "the disk quota is full",
    errno.EFBIG: "the file is too large for this disk or this process",
}


def require_writable(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse, before any long work, a path that cannot be written or is one of the `inputs`."""
    if path.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(f"cannot write {path}: permission denied")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is also an input, and would be lost; choose another output")


@contextmanager
def _naming_full_disk(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in _NO_ROOM or error.__cause__ is not None:  # Or it is named already.
            raise
        message = f"cannot write {what}: {_NO_ROOM[error.errno]} ({os.strerror(error.errno)})"
        raise OSError(error.errno, message) from error


@contextmanager
def scratch_file() -> Iterator[BinaryIO]:
    """Yield a temporary file that has no name, so that nothing can leave it behind."""
    what = f"a temporary file in {tempfile.gettempdir()} (TMPDIR sets the folder)"
    with _naming_full_disk(what), tempfile.TemporaryFile() as file:
        yield file


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a new file, which takes the place of `path` if the block ends without an error."""
    path = Path(path)
    if path.exists() and not path.is_file():  # A device or a pipe must stay what it is.
        with _naming_full_disk(str(path)), path.open("wb") as file:
            yield file
        return
    real = path.resolve()  # Write through a symbolic link.
    draft = real.with_name(f".fastfp-{secrets.token_hex(6)}.tmp")
    try:
        try:
            draft.touch(exist_ok=False)
        except OSError as error:
            raise OSError(error.errno, f"cannot write {path}: {error.strerror}") from error
        with _naming_full_disk(str(path)), draft.open("wb") as file:
            if real.exists():
                shutil.copymode(real, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(real)
    finally:
        if draft.exists():
            draft.unlink()
