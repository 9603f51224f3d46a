"""Builds the command line, and turns faults into one line and an exit status."""

import atexit
import gc
import io
import os
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated

import typer

from edgecancer import __version__
from edgecancer.errors import EdgeCancerError, UsageError
from edgecancer_cli.terminal import say

COMMANDS = (
    "demo",
    "models",
    "split",
    "train",
    "ensemble",
    "convert",
    "classify",
    "slide",
    "scope",
    "evaluate",
    "crossval",
    "explain",
    "bench",
    "compare",
    "doctor",
)


def _version(asked: bool) -> None:
    if asked:
        print(f"edgecancer {__version__}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, help="Print the version.")
    ] = False,
) -> None:
    """Train, convert, run and measure lung and colon cancer image classifiers for edge devices.

    This is a research tool, not a medical device. Do not use it for diagnosis.
    """


def build(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_root)
    for name in commands:
        app.command(name)(getattr(import_module(f"edgecancer_cli.commands.{name}"), name))
    return app


def main() -> None:
    # Searching the imported modules for garbage, as they load and at exit, slows every short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name may hold what the terminal's encoding cannot.
        sys.stdout.reconfigure(errors="backslashreplace")
    # What Pillow warns of is either harmless or becomes that image's error.
    warnings.filterwarnings("ignore", module="PIL")
    try:
        # Only the command that was asked for is loaded.
        build(set(sys.argv[1:2]) & set(COMMANDS) or COMMANDS)(prog_name="edgecancer")
    except KeyboardInterrupt:
        sys.exit(130)
    except (EdgeCancerError, OSError) as error:
        if not isinstance(error, BrokenPipeError):
            say(f"Error: {error}")
        try:
            sys.stdout.flush()
        except OSError:
            # Python would try again as it exits, and complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(2 if isinstance(error, UsageError) else 1)
