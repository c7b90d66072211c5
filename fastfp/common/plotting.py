"""matplotlib, which is an extra."""

from typing import Any


def pyplot() -> Any:
    """Import pyplot, or say how to install it."""
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            'drawing needs matplotlib; in the fastfp clone, run: pip install ".[plot]"'
        ) from error
    return pyplot
