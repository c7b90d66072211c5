"""The five data sets of the paper's Table 1. docs/reproduction.md credits their creators."""

import bz2
import hashlib
import io
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..common.arrays import Floats
from .storage import Folder, cache_folder

_LIBSVM = "https://www.csie.ntu.edu.tw/~cjlin/libsvmtools/datasets/binary/"
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases/arrhythmia/"
_TIMEOUT = 30.0  # Seconds of silence from the server.
_MOSTLY_MISSING = 13  # The column of Arrhythmia that is "?" in most rows.


class _Source(NamedTuple):
    """Where a data set comes from, and how to know it."""

    url: str
    shape: tuple[int, int]
    text_sha256: str  # Of the upstream file, with a final newline.
    values_sha256: str  # Of the parsed numbers, so that a copy may differ in line ends or spacing.

    @property
    def file(self) -> str:
        return self.url.rpartition("/")[2]


_SOURCES = {
    "adult": _Source(
        _LIBSVM + "a9a",
        (32561, 123),
        "f5d5ffd8d865ff41328e7ee043e4b020816914ff6843ff15b98905ddbedce906",
        "cff8acf4c751923524b7f913929ccad5daf6709dbf619af1dd7e9aa15a03b18c",
    ),
    "arrhythmia": _Source(
        _UCI + "arrhythmia.data",
        (420, 278),
        "a7f0f4ca289a4c58b5ed85a9adb793189acd38425828ce3dfbb70adb45f30169",
        "e25b124851a7ddc9bb628c758797ded05ee0d13402990543aab20622bfea9db0",
    ),
    "phishing": _Source(
        _LIBSVM + "phishing",
        (11055, 68),
        "0cf66ef36604c393da9359b2e5d894a2df8aee31fd184633cefa138add2ef08a",
        "0f09851c5e45665716ade9f41162f89bd37442d419405a4fb60e722a120334c4",
    ),
    "sonar": _Source(
        _LIBSVM + "sonar_scale",
        (208, 60),
        "037cfd45bb601292b0ecfa6d21ac0ebe61564d85cfe6d4dd61f221b9157174c5",
        "3c20edd48ea9361e80457674e9c2d7f7fcac85c0a841aa9e2ea5fe5066b08ff7",
    ),
    "heart": _Source(
        _LIBSVM + "heart_scale",
        (270, 13),
        "5defa0a4c4c5bdaf3f55ae3828310252e8565c13ee37ce279e0b86d82e7f4ce9",
        "b189978f22390c41f3cece46a70dc0187bc52d48bcde4df19278c140f08f84e9",
    ),
}
NAMES = tuple(_SOURCES)


def load(
    name: str, data_dir: Folder | None = None, *, cache_dir: Folder | None = None
) -> tuple[Floats, Floats]:
    """Return a data set's dense features and its ±1 labels.

    Parameters
    ----------
    name : {"adult", "arrhythmia", "phishing", "sonar", "heart"}
    data_dir : path, optional
        A folder of copies under their upstream names, plain or with ``.bz2`` added. Without it
        the file is downloaded, once.
    cache_dir : path, optional
        Where downloads are kept; by default the user's cache folder.

    Raises
    ------
    OSError
        If the file cannot be found or fetched.
    ValueError
        If it does not hold the paper's data.
    """
    if name not in _SOURCES:
        raise ValueError(f"unknown data set {name!r}; choose from {', '.join(NAMES)}")
    source = _SOURCES[name]
    if data_dir is None:
        path = _download(source, cache_folder(cache_dir) / "data")
    else:
        path = _find(source, Path(data_dir).expanduser())
    content = path.read_bytes()
    try:
        text = (bz2.decompress(content) if path.suffix == ".bz2" else content).decode("utf-8-sig")
        lines = [line for line in map(str.strip, text.splitlines()) if line]
        if not lines:
            raise ValueError("it is empty")
        X, labels = _parse_arrhythmia(lines) if name == "arrhythmia" else _parse_libsvm(lines)
        if X.shape != source.shape:
            raise ValueError(f"its rows and features number {X.shape}, not {source.shape}")
        X = X if isinstance(X, np.ndarray) else X.toarray()
        y = np.where(labels == 1, 1.0, -1.0)
        if fingerprint(X, y) != source.values_sha256:
            raise ValueError("its values or their order differ from the original's")
    except (OSError, OverflowError, ValueError) as error:
        raise ValueError(
            f"{path} is not the paper's {name.title()} data: {str(error)[:200].rstrip('.')}. "
            f"Replace it with an unedited copy of {source.url}"
        ) from error
    return np.ascontiguousarray(X), y


def fingerprint(*arrays: Floats) -> str:
    """Return a SHA-256 of shapes and values that is the same on every platform."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(repr(array.shape).encode())
        digest.update((array + 0.0).astype("<f8").tobytes())  # Adding 0 turns -0 into 0.
    return digest.hexdigest()


def _parse_libsvm(lines: list[str]) -> tuple[Any, Floats]:
    from sklearn.datasets import load_svmlight_file

    return load_svmlight_file(io.BytesIO("\n".join(lines).encode()), zero_based=False)


def _parse_arrhythmia(lines: list[str]) -> tuple[Any, Floats]:
    """Drop one column, then the incomplete rows, which leaves the shape in the paper's Table 1."""
    with warnings.catch_warnings(action="ignore"):  # No rows at all: the shape check says so.
        table = np.loadtxt(
            [line.replace("?", "nan") for line in lines], delimiter=",", quotechar='"', ndmin=2
        )
    table = table[:, np.arange(table.shape[1]) != _MOSTLY_MISSING]
    table = table[~np.isnan(table).any(axis=1)]
    return table[:, :-1], table[:, -1]


def _find(source: _Source, folder: Path) -> Path:
    if not folder.is_dir():
        raise NotADirectoryError(f"{folder} is not a folder; --data-dir takes the files' folder")
    for path in folder / source.file, folder / f"{source.file}.bz2":
        if path.is_file():
            return path
    raise FileNotFoundError(
        f"{folder} holds neither {source.file} nor {source.file}.bz2; save {source.url} there"
    )


def _root_cause(error: BaseException) -> str:
    """Return the message of the first error in a chain, which requests wraps several times."""
    while (earlier := error.__cause__ or error.__context__) is not None:
        error = earlier
    return str(error)[:200] or type(error).__name__


def _download(source: _Source, folder: Path) -> Path:
    import pooch
    import requests  # Comes with pooch.

    def fetch(url: str, partial: str, _: object) -> None:
        pooch.HTTPDownloader(timeout=_TIMEOUT)(url, partial, None)
        # Copies of Phishing exist with and without the final newline; one checksum then fits both.
        if not Path(partial).read_bytes().endswith(b"\n"):
            with Path(partial).open("ab") as file:
                file.write(b"\n")

    try:
        return Path(
            pooch.retrieve(
                source.url, source.text_sha256, fname=source.file, path=folder, downloader=fetch
            )
        )
    except requests.HTTPError as error:
        cause = f"the server answered {getattr(error.response, 'status_code', 'with an error')}"
    except requests.exceptions.ChunkedEncodingError:
        cause = "the download was cut short"
    except requests.exceptions.SSLError as error:
        cause = f"its certificate or TLS was refused: {_root_cause(error)}"
    except requests.exceptions.ProxyError as error:
        cause = f"the proxy failed: {_root_cause(error)}"
    except requests.Timeout:
        cause = f"the server stopped answering for {_TIMEOUT:g} s"
    except requests.ConnectionError as error:
        cause = f"{_root_cause(error)}; are you offline?"
    except requests.RequestException as error:
        cause = _root_cause(error)
    except ValueError:
        cause = "wrong checksum: the download was cut short, or the file has changed"
    except OSError as error:
        raise OSError(
            f"cannot keep downloads in {folder} ({error.strerror or 'permission denied'}); "
            "choose another folder with --cache-dir"
        ) from error
    raise OSError(
        f"could not download {source.url} ({cause}). Try again, or save it by hand as "
        f"{source.file} in a folder, and pass that folder as --data-dir"
    )
