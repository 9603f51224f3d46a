from pathlib import Path
from typing import Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.commands.train import print_run
from edgecancer_cli.terminal import say


def ensemble(
    members: Annotated[
        list[Path], typer.Argument(metavar="RUN...", help="Finished runs with the same classes.")
    ],
    out: Annotated[Path, typer.Option(metavar="RUN", help="A new folder for the ensemble.")],
    data: options.MovedData = None,
) -> None:
    """Make a run that averages other runs' probabilities. It converts to one file like any other."""
    from edgecancer.errors import require_extra
    from edgecancer.runs import open_finished_run

    require_extra("train", "An ensemble")
    opened = list(map(open_finished_run, members))

    from edgecancer.training.ensembles import ensemble as combine

    print_run(out, combine(opened, out, data))
    say(f"Next: edgecancer convert {out} --int8")
