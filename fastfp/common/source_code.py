"""The package's own source, for the keys of caches. It may be in a folder or in a zip file."""

from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable


def _walk(entry: Traversable) -> Iterator[bytes]:
    if entry.name.endswith(".py"):
        yield entry.read_bytes()
    elif entry.name != "__pycache__" and entry.is_dir():
        for child in sorted(entry.iterdir(), key=lambda child: child.name):
            yield from _walk(child)


def source_of(*paths: str) -> bytes:
    """Return the code in these files and folders of the package; by default in all of it."""
    package = files(__name__.partition(".")[0])
    entries = [package.joinpath(path) for path in paths] or [package]
    return b"".join(code for entry in entries for code in _walk(entry))
