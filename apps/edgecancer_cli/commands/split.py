from pathlib import Path
from typing import Annotated

import typer

from edgecancer_cli import options
from edgecancer_cli.terminal import TerminalProgress, plain, print_table


def split(
    data: options.Data,
    out: Annotated[Path, typer.Option(metavar="CSV", help="Where to write the split.")] = Path(
        "split.csv"
    ),
    labels: options.Labels = None,
    groups: options.Groups = None,
    label_column: options.LabelColumn = None,
    group_column: options.GroupColumn = None,
    classes: options.Classes = None,
    shares: options.Shares = "70,15,15",
    random_split: options.RandomSplit = False,
    seed: options.Seed = 0,
) -> None:
    """Find copies and siblings, split the data without parting them, and report what is odd."""
    from collections import Counter

    from edgecancer import splits
    from edgecancer.data import Source, load_dataset
    from edgecancer.grouping import group, kept_apart, oddities

    fractions = splits.check_shares(options.numbers(shares))
    splits.check_replaceable(out)
    dataset = load_dataset(
        Source(data, labels, groups, label_column, group_column, options.names(classes))
    )
    apart = kept_apart(dataset, random_split)
    grouping = group(dataset, random_split, TerminalProgress())
    samples = grouping.dataset.samples
    sizes = Counter(sample.group for sample in samples)
    summary = f"{len(samples)} images in {len(sizes)} groups, the largest of {max(sizes.values())}."
    print_table([(summary,), *((line,) for line in oddities(grouping))])
    dataset = splits.assign(grouping.dataset, fractions, seed)
    splits.write_split(out, dataset)
    counts = Counter((sample.label, sample.split) for sample in dataset.samples)
    rows = [(name, *(counts[name, side] for side in splits.SPLITS)) for name in dataset.classes]
    print_table([("class", *splits.SPLITS), *rows])
    print(plain(f"Kept apart: {apart}. Wrote {out}."))
