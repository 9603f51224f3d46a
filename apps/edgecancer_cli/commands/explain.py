from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import plain, say

GRID_ROWS = 40


def explain(
    images: Annotated[
        list[str], typer.Argument(metavar="IMAGE...", help="Image files and folders.")
    ],
    run: Annotated[
        str | None,
        typer.Option(
            metavar="bundled|RUN", help="Four kinds of map from a run folder. Needs TensorFlow."
        ),
    ] = None,
    model: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="The class activation map of a converted file. Default: bundled."
        ),
    ] = None,
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="With --run: grad-cam, grad-cam++, score-cam or faster-score-cam. Default: all."
        ),
    ] = None,
    target: Annotated[
        str | None, typer.Option("--class", help="The class to explain. Default: the top one.")
    ] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the pictures go.")] = Path(
        "explanations"
    ),
    um_per_px: options.UmPerPx = None,
) -> None:
    """Draw where a model looks, over each image and as one grid."""
    from edgecancer import explanations, heat
    from edgecancer.errors import ImageError, require_extra
    from edgecancer.folders import expand
    from edgecancer.parallel import CORES, in_order
    from edgecancer.pictures import save_png

    if model and (run or method):
        raise typer.BadParameter("--run and --method are for a run folder", param_hint="--model")
    find: Callable[[Any], explanations.Explanation]
    if run or method:
        from edgecancer.planning import parent_run
        from edgecancer.runs import NETWORK

        require_extra("train", "Explaining a run")
        opened = parent_run(run or "bundled")
        preprocessing = opened.settings.preprocessing

        from edgecancer.architectures import load
        from edgecancer.training.saliency import Saliency

        saliency = Saliency(load(opened.folder / NETWORK), preprocessing)
        classes = opened.settings.classes
        find = partial(
            explanations.from_network, saliency, classes, methods=method or (), chosen=target
        )
    else:
        from edgecancer.classifier import Classifier

        classifier = Classifier(model)
        preprocessing = classifier.manifest.preprocessing
        find = partial(explanations.from_file, classifier, chosen=target)
    preprocessing.check_scale(um_per_px)
    rows, stems, failed = list[Any](), set[str](), list[str]()

    def explained() -> Iterator[tuple[str, explanations.Explanation, Path, bool]]:
        # Listed first, since --out may lie inside a folder that is given.
        for number, path in enumerate(list(expand(images)), 1):
            try:
                found = find(preprocessing.read(path, um_per_px))
            except ImageError as error:
                failed.append(path)
                say(f"Error: {path}: {error}")
                continue
            stem = Path(path).stem
            stem += f"-{number}" * (stem.casefold() in stems)
            stems.add(stem.casefold())
            yield path, found, out / stem, number - len(failed) <= GRID_ROWS

    def write(job: tuple[str, explanations.Explanation, Path, bool]) -> Any:
        path, found, stem, in_grid = job
        pictures = explanations.write_overlays(path, found, preprocessing, stem, in_grid)
        return path, found.caption, stem, pictures

    # Compressing the pictures takes far longer than finding a class map.
    for path, caption, stem, pictures in in_order(write, explained(), CORES, most_at_once=1):
        if pictures:
            rows.append((plain(f"{Path(path).name}: {caption}"), pictures))
        print(plain(f"{path}: {caption} -> {stem}.*.png"))
    if rows:
        save_png(out / "grid.png", heat.grid(rows))
        print(plain(f"Grid of {len(rows)}: {out / 'grid.png'}"))
    if failed:
        raise typer.Exit(1)
