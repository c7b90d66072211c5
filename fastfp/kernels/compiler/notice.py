"""While the first call compiles: say so if a person is watching, and keep the collector out."""

import gc
import sys
from typing import Any

from numba.core import event

_PACKAGE = __name__.partition(".")[0]


def _is_watched() -> bool:
    """Return whether standard error is a terminal or a notebook."""
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class _Listener(event.Listener):
    """Numba calls it under its compiler's lock, and only for code that is not in the cache."""

    def __init__(self) -> None:
        self._told, self._outermost, self._collecting = False, None, False

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        if self._outermost or not str(dispatcher.py_func.__module__).startswith(f"{_PACKAGE}."):
            return
        if not self._told and _is_watched():
            print(
                "fastfp: compiling kernels, which later runs load from a cache ...", file=sys.stderr
            )
        # The compiler makes millions of objects, and next to none of them are garbage.
        self._told, self._outermost, self._collecting = True, dispatcher, gc.isenabled()
        gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] is self._outermost:
            self._outermost = None
            if self._collecting:
                gc.enable()


def listen() -> None:
    """Start watching the compiler."""
    event.register("numba:compile", _Listener())
