from pathlib import Path
from typing import Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import plain


def scope(
    source: Annotated[
        str,
        typer.Argument(
            help="A USB camera's number or /dev path, picamera[:N], csi[:N], or a video file."
        ),
    ] = "0",
    size: Annotated[
        str, typer.Option(metavar="WxH", help="The frame size to ask a camera for.")
    ] = "1280x720",
    host: Annotated[
        str, typer.Option(help="Where to listen. Any but loopback needs a token.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8470,
    token: Annotated[
        str | None,
        typer.Option(envvar="EDGECANCER_TOKEN", help="Default: a new one, where one is needed."),
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where saved frames go.")] = Path(
        "captures"
    ),
    model: options.Model = None,
    organ: options.Organ = None,
    provider: options.Provider = None,
    um_per_px: options.UmPerPx = None,
) -> None:
    """Show a microscope camera's picture and its label, live, in a local web page.

    This is a research tool, not a medical device.
    """
    from edgecancer.classifier import Classifier
    from edgecancer.errors import require_extra

    require_extra("scope", "The live page")
    from edgecancer_scope.cameras import choose_camera
    from edgecancer_scope.runner import Runner
    from edgecancer_scope.server import serve

    classifier = Classifier(model, 1, provider, organ)
    classifier.manifest.preprocessing.check_scale(um_per_px)
    runner = Runner(choose_camera(source, size), classifier, um_per_px, out)
    serve(runner, host, port, token, lambda url: print(plain(f"Open {url}"), flush=True))
