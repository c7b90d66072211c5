"""Reading, aligning and writing prediction files, in blocks of rows. Needs the `files` extra."""

try:
    import pyarrow  # noqa: F401
except ImportError as error:
    raise ImportError(
        'reading prediction files needs pyarrow; in the fastfp clone, run: pip install ".[files]"'
    ) from error
