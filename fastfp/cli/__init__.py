"""The ``fastfp`` command. Each subcommand's module has ``configure(parser)`` and ``run(args)``."""

import argparse
import sys
import warnings
from collections.abc import Sequence

from .. import __version__
from . import apply, demo, fit, reproduce

# These modules import their heavy dependencies inside `run`, so that --help is quick.
_COMMANDS = {"fit": fit, "apply": apply, "demo": demo, "reproduce": reproduce}


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    print(f"fastfp: warning: {message}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a subcommand, and turn what the user can mend into one line and an exit status of 1."""
    parser = argparse.ArgumentParser(prog="fastfp", description="Sparse, diverse ensemble weights.")
    parser.add_argument("--version", action="version", version=f"fastfp {__version__}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    args = parser.parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = _show_warning
            _COMMANDS[args.command].run(args)
    except (ValueError, OSError, ImportError) as error:
        print(f"fastfp: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("fastfp: interrupted", file=sys.stderr)
        return 130
    return 0
