from pathlib import Path
from typing import Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import print_json, print_table


def compare(
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Saved output of `bench --json`.")
    ],
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Draw accuracy against latency, as PNG, SVG or PDF."),
    ] = None,
    json: options.Json = False,
) -> None:
    """Merge the bench results of several boards into one table and one plot."""
    from edgecancer import results

    entries = results.read_results(files)
    if json:
        print_json(entries)
    else:
        print_table([results.HEADINGS, *map(results.row, entries)])
    if plot:
        results.plot(entries, plot)
