"""Builds the command line, and turns faults into one line and an exit status."""

import io
import os
import sys
import warnings
from collections.abc import Iterable
from importlib import import_module
from typing import Annotated, Any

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


def _command(name: str) -> Any:
    return getattr(import_module(f"edgecancer_cli.commands.{name}"), name)


def build(commands: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    app.callback()(_root)
    for name in commands:
        app.command(name)(_command(name))
    return app


def _run(arguments: list[str]) -> None:
    name, *rest = arguments or [""]
    if name == "classify" and rest and not any(word.startswith("-") for word in rest):
        # With no option there is nothing to parse, and Typer's parser would add half the time.
        _command(name)(rest)
    else:
        # Only the command that was asked for is loaded.
        build([name] if name in COMMANDS else COMMANDS)(prog_name="edgecancer")


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file name may hold what the terminal's encoding cannot.
        sys.stdout.reconfigure(errors="backslashreplace")
    # What Pillow warns of is either harmless or becomes that image's error.
    warnings.filterwarnings("ignore", module="PIL")
    try:
        _run(sys.argv[1:])
    except typer.Exit as stop:
        sys.exit(stop.exit_code)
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
