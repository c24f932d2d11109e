"""The `crowd` command. Each subcommand is a function in the module of its name."""

import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module, metadata

from cyclopts import App

COMMANDS: tuple[str, ...] = ("demo", "animate", "view", "serve", "inspect", "build", "validate", "bench")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status. Bad input is reported without a traceback."""
    app = App(
        name="crowd",
        help="Batched crowd animation.",
        version=lambda: metadata.version("crowdgait"),
        result_action="return_value",
    )
    for name in COMMANDS:
        app.command(getattr(import_module(f"{__name__}.{name}"), name))
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # ids and file names may be in any script
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda text, *_, **__: print(f"crowd: warning: {text}", file=sys.stderr)
            return int(app(arguments) or 0)
    except (ValueError, KeyError, OSError, ImportError) as error:
        message = error.args[0] if isinstance(error, KeyError) else error
        print(f"crowd: {message}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
