"""Reading, aligning and writing prediction files, in blocks of rows. Needs the `files` extra."""

from importlib.util import find_spec

if _missing := [name for name in ("pyarrow", "clevercsv") if find_spec(name) is None]:
    raise ImportError(
        f"reading prediction files needs {' and '.join(_missing)}; "
        'in the fastfp clone, run: pip install ".[files]"'
    )
