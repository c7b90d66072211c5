"""The ``fastfp`` command. Each subcommand's module has ``configure(parser)`` and ``run(args)``."""

import argparse
import atexit
import gc
import io
import re
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .. import __version__
from . import apply, demo, fit, reproduce

# These modules import their heavy dependencies inside `run`, so that --help is quick.
_COMMANDS = {"fit": fit, "apply": apply, "demo": demo, "reproduce": reproduce}
_OBJECTS_PER_COLLECTION = 200_000
# An argument of `Blend.fit` in a message, or else quoted text, which is the user's own.
_ARGUMENT = re.compile(
    r"(?<![\w-])(members|ignore|id|positive|task|logits|by|shrinkage)=(?:True|'([^']*)')?|(?<!\w)'[^']*'"
)


def _with_flags(message: object) -> str:
    """Spell the arguments that a message names as flags: ``--task binary`` for task='binary'."""

    def flag(found: re.Match[str]) -> str:
        value = "" if found[2] is None else f" {shlex.quote(found[2])}"
        return f"--{found[1]}{value}" if found[1] else found[0]

    return _ARGUMENT.sub(flag, str(message))


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"fastfp: warning: {_with_flags(message)}", file=sys.stderr)


class _Once(argparse.Action):
    """Stores a flag's value, and refuses another: only one of them could be used."""

    def __call__(self, parser: Any, args: Any, value: Any, flag: str | None = None) -> None:
        if vars(args).setdefault("given", {}).setdefault(self.dest, value) != value:
            raise argparse.ArgumentError(self, "given twice, but it takes one value")
        setattr(args, self.dest, value)


class _Terminated(BaseException):
    """A signal asked the process to end. Its argument is the signal's number."""


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    """Turn a request to end into an exception, so that unfinished files are removed."""

    def terminate(number: int, _: object) -> None:
        raise _Terminated(number)

    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        numbers = []
    try:
        for number in numbers:
            signal.signal(number, terminate)
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and turn what the user can mend into one line and an exit status of 1."""
    if argv is None:  # The process is ours. Most objects are Numba's modules, and never garbage.
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        atexit.register(gc.freeze)
    parser = argparse.ArgumentParser(prog="fastfp", description="Sparse, diverse ensemble weights.")
    parser.add_argument("--version", action="version", version=f"fastfp {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        if module in (fit, apply):
            command.register("action", None, _Once)
        module.configure(command)
    args = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):  # A console may lack a name's letters.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings(), _unwinding_on_signals():
            warnings.showwarning = _show_warning
            _COMMANDS[args.command].run(args)
    except (ValueError, OSError, ImportError) as error:
        print(f"fastfp: error: {_with_flags(error)}", file=sys.stderr)
        return 1
    except MemoryError:
        print(
            "fastfp: error: out of memory; is a file transposed, or far too wide?", file=sys.stderr
        )
        return 1
    except _Terminated as request:
        print("fastfp: terminated", file=sys.stderr)
        return 128 + int(request.args[0])
    except KeyboardInterrupt:
        print("fastfp: interrupted", file=sys.stderr)
        return 130
    return 0
