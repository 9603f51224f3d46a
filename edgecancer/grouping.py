"""Merging the groups that a user gives with the families that the pixels show."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

from edgecancer.data import Dataset, read_all
from edgecancer.errors import UsageError, require_extra, some
from edgecancer.images import image_size
from edgecancer.progress import SILENT, Progress

# A size gives a class away if this many images have it, and this share of them are in the class.
TELLING_IMAGES = 10
TELLING_SHARE = 0.9


@dataclass(frozen=True)
class Grouping:
    dataset: Dataset
    sizes: list[tuple[int, int]]
    # Sets of images, by index, with the same pixels.
    copies: list[list[int]]


def kept_apart(dataset: Dataset, random: bool) -> str:
    """What a split of this data keeps on one side."""
    if random and dataset.grouped_by:
        raise UsageError("--random-split would part the groups of --groups. Give one or the other.")
    if random:
        return "nothing"
    return f"{dataset.grouped_by} and near-copies" if dataset.grouped_by else "near-copies"


def group(dataset: Dataset, random: bool = False, progress: Progress = SILENT) -> Grouping:
    """Put every image in a group: with its siblings or, for a random split, alone."""
    require_extra("split", "Splitting data")
    from scipy.cluster.hierarchy import DisjointSet

    from edgecancer import siblings

    samples = dataset.samples
    signatures = []
    for one in read_all(dataset.paths, siblings.signature):
        signatures.append(one)
        progress.step("Reading images", len(signatures), len(samples))
    by_pixels, by_group = defaultdict(list), defaultdict(list)
    for index, sample in enumerate(samples):
        by_pixels[signatures[index].digest].append(index)
        by_group[sample.group or index].append(index)
    copies = [members for members in by_pixels.values() if len(members) > 1]
    families = DisjointSet(range(len(samples)))
    if not random:
        for first, *rest in (*copies, *by_group.values()):
            for index in rest:
                families.merge(first, index)
        siblings.join_siblings(signatures, families, progress)
    names: dict[int, str] = {}
    for index, sample in enumerate(samples):
        names.setdefault(families[index], sample.group or f"g{len(names) + 1}")
    grouped = tuple(replace(s, group=names[families[index]]) for index, s in enumerate(samples))
    sizes = list(read_all(dataset.paths, image_size))
    return Grouping(replace(dataset, samples=grouped), sizes, copies)


def oddities(grouping: Grouping) -> list[str]:
    """What in the data could mislead a model or a figure."""
    samples, found = grouping.dataset.samples, []
    totals = Counter(sample.label for sample in samples)
    (largest, most), *_, (smallest, least) = totals.most_common() * 2
    if most >= 2 * least:
        found.append(
            f"Unbalanced classes: '{largest}' has {most} images and '{smallest}' has {least}."
        )
    if grouping.copies:
        spare = sum(len(members) - 1 for members in grouping.copies)
        pairs = (" = ".join(samples[at].path for at in members[:2]) for members in grouping.copies)
        found.append(f"{spare} files are exact copies of another: {some(pairs, 2)}.")
    for members in grouping.copies:
        if len({samples[index].label for index in members}) > 1:
            named = some(f"{samples[index].path} ('{samples[index].label}')" for index in members)
            found.append(f"Copies with conflicting labels: {named}.")
    by_size: dict[str, Counter[str]] = defaultdict(Counter)
    for (width, height), sample in zip(grouping.sizes, samples, strict=True):
        by_size[f"{width} x {height}"][sample.label] += 1
        by_size["square" if width == height else "non-square"][sample.label] += 1
    for size, labels in by_size.items():
        (label, number), total = labels.most_common(1)[0], labels.total()
        usual = totals[label] / len(samples)
        if total >= TELLING_IMAGES and number / total >= TELLING_SHARE > usual:
            found.append(
                f"Image size gives a class away: {number} of the {total} {size} images are '{label}'."
            )
    return found
