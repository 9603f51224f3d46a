from pathlib import Path
from typing import Annotated, Any

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import percent, print_json, print_table, say

STAGES = {
    "model alone": "model_ms",
    "decode": "decode_ms",
    "preprocess": "preprocess_ms",
    "inference": "inference_ms",
    "file to answer": "end_to_end_ms",
}


def print_entries(entries: list[dict[str, Any]]) -> None:
    from edgecancer.results import device_name, model_name

    def shown(key: str, style: str) -> list[str]:
        return ["-" if entry[key] is None else style.format(entry[key]) for entry in entries]

    throttled = [
        ", ".join(entry["throttling"] or ()) or ("no" if entry["throttled"] is False else "-")
        for entry in entries
    ]
    print_table(
        [
            ("model", *map(model_name, entries)),
            ("device", *map(device_name, entries)),
            (
                "runtime",
                *("{backend} {runtime_version}, {provider}".format(**entry) for entry in entries),
            ),
            ("threads", *shown("threads", "{}")),
            ("size", *shown("size_bytes", "{:,} bytes")),
            ("parameters", *shown("parameters", "{:,}")),
            ("MACs", *shown("macs", "{:,}")),
            ("FLOPs", *shown("flops", "{:,}")),
            ("queries", *shown("queries", "{:,}")),
            ("load", *shown("load_ms", "{:.1f} ms")),
            ("ms", *["p50 / p90 / p99"] * len(entries)),
            *(
                (f"  {name}", *shown(key, "{0[p50]:.3f} / {0[p90]:.3f} / {0[p99]:.3f}"))
                for name, key in STAGES.items()
            ),
            ("throughput", *shown("images_per_s", "{:,.0f} images/s")),
            ("peak memory", *shown("peak_memory_mb", "{:.0f} MB")),
            ("temperature", *shown("temperature_c", "{:.1f} C")),
            ("power", *shown("power_w", "{:.2f} W")),
            ("energy", *shown("energy_mj", "{:.2f} mJ/image")),
            ("throttled", *throttled),
            ("accuracy", *(percent(entry["accuracy"]) for entry in entries)),
        ]
    )


def bench(
    model: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Any .tflite or .onnx classifier; repeat to compare. Default: bundled.",
        ),
    ] = None,
    images: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Images to time on. Labelled ones also give accuracy."),
    ] = None,
    labels: options.Labels = None,
    label_column: options.LabelColumn = None,
    seconds: Annotated[
        float | None,
        typer.Option(
            callback=options.positive, help="Time each model for this long, not for --queries."
        ),
    ] = None,
    queries: Annotated[int, typer.Option(min=1, help="How many answers to time.")] = 1024,
    threads: options.Threads = 1,
    provider: options.Provider = None,
    um_per_px: options.UmPerPx = None,
    json: options.Json = False,
) -> None:
    """Measure latency, memory, energy and operations on this machine."""
    import tempfile

    from edgecancer.data import Source, load_if_labelled
    from edgecancer.folders import require_images
    from edgecancer.synthetic import write_tiles
    from edgecancer.timing import Job, measure_apart

    with tempfile.TemporaryDirectory() as scratch:
        if images is None:
            say(
                "Timing synthetic 768 px JPEGs. Decoding depends on the picture, so give real ones with --images."
            )
            write_tiles(Path(scratch), each=2, side_px=768)
        paths = [Path(path) for path in require_images(str(images or scratch))]
        labelled = load_if_labelled(Source(images, labels, None, label_column)) if images else None
        entries = [
            measure_apart(
                Job(
                    file,
                    paths,
                    labelled,
                    not images,
                    seconds,
                    queries,
                    threads,
                    provider,
                    um_per_px,
                )
            )
            for file in model or (None,)
        ]
    for entry in entries:
        if entry["throttled"]:
            say(
                f"The board throttled while timing {entry['name']}: {', '.join(entry['throttling'])}."
            )
    (print_json if json else print_entries)(entries)
