from pathlib import Path
from typing import Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import TerminalProgress, print_json, print_table


def slide(
    file: Annotated[Path, typer.Argument(help="A slide that OpenSlide reads.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: NAME-results, in this folder.")
    ] = None,
    um_per_px: Annotated[
        float | None,
        typer.Option(callback=options.positive, help="The slide's scale. Default: what it states."),
    ] = None,
    model: options.Model = None,
    organ: options.Organ = None,
    threads: options.AllThreads = None,
    provider: options.Provider = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace earlier results.")
    ] = False,
    json: options.Json = False,
) -> None:
    """Classify a whole slide's tissue, into a CSV, a heat map, a summary and GeoJSON for QuPath."""
    from edgecancer.classifier import Classifier
    from edgecancer.errors import require_extra
    from edgecancer.parallel import CORES

    require_extra("slide", "Reading a slide")
    from edgecancer.slide_results import check_replaceable, write_results
    from edgecancer.slides import Slide

    opened = Slide(file, Classifier(model, threads or CORES, provider, organ), um_per_px)
    out = out or Path(f"{file.stem}-results")
    check_replaceable(out, overwrite)
    summary = write_results(opened, out, TerminalProgress())
    if json:
        print_json(summary)
        return
    print_table(
        [
            ("slide", summary["label"] or f"{summary['status']}: {summary['reason']}"),
            (
                "tissue",
                f"{summary['tiles']} tiles of {summary['tile_px']} px at {opened.um_per_px} µm/px",
            ),
            *((f"  {name}", count) for name, count in summary["counts"].items()),
            ("results", out),
        ]
    )
