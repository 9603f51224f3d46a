"""Tables that give each image a label or a group."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgecancer.errors import EdgeCancerError, some, unknown
from edgecancer.tables import Row, read_rows

HEADINGS = {
    "label": ("label", "class", "diagnosis", "grade", "category", "target"),
    "group": ("group", "patient", "case", "subject", "slide", "field"),
}


@dataclass(frozen=True)
class Listing:
    """A table's value for each image that it names, and the heading of that column."""

    values: dict[str, str]
    heading: str


def _key(text: str) -> str:
    return unicodedata.normalize("NFKC", " ".join(text.split())).casefold()


def _tails(path: str) -> Iterator[str]:
    """The path, then the same with fewer and fewer of its folders."""
    parts = _key(path).replace("\\", "/").split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


class _Finder:
    """Finds images by what a table calls them: with or without folders and ending, in any case."""

    def __init__(self, images: Sequence[str]) -> None:
        self._whole: dict[str, list[str]] = defaultdict(list)
        self._partial: dict[str, list[str]] = defaultdict(list)
        for image in images:
            for spelling in (image, image.rpartition(".")[0]):
                whole, *shorter = _tails(spelling)
                self._whole[whole].append(image)
                for tail in shorter:
                    self._partial[tail].append(image)

    def __call__(self, name: str) -> list[str]:
        tails = list(_tails(name))
        found = self._whole.get(tails[0]) or self._partial.get(tails[0])
        # The table may also give folders above the data's own.
        found = found or next((self._whole[tail] for tail in tails if tail in self._whole), [])
        return [name] if name in found else found


def read_listing(path: Path, images: Sequence[str], kind: str, column: str | None) -> Listing:
    """Read the labels or groups of `images`, which are relative paths. Other rows are passed over."""
    rows, find = read_rows(path), _Finder(images)
    hits = [sum(bool(find(cells[at])) for _, cells in rows) for at in range(len(rows[0][1]))]
    if not max(hits):
        raise EdgeCancerError(f"No column of {path} names the images, such as {images[0]}.")
    names = hits.index(max(hits))
    headings, at = _value_column(path, rows, names, find, kind, column)
    values: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, cells in rows:
        found = find(cells[names])
        if len(found) > 1:
            raise EdgeCancerError(
                f"{path}, line {line}: '{cells[names]}' could be {some(found)}. Give its folder too."
            )
        if found and cells[at]:
            value = spellings.setdefault(_key(cells[at]).rstrip("."), cells[at])
            if values.setdefault(found[0], value) != value:
                raise EdgeCancerError(
                    f"{path}, line {line}: {found[0]} has two {kind}s, "
                    f"'{values[found[0]]}' and '{value}'. Keep one."
                )
    missing = [image for image in images if image not in values]
    if missing:
        raise EdgeCancerError(
            f"{path} gives no {kind} for {some(missing)}. Add them, or move them out of the folder."
        )
    return Listing(values, headings[at])


def _words(heading: str) -> list[str]:
    return re.findall(r"[^\W_]+", _key(heading))


def _refines(rows: list[Row], fine: int, broad: int) -> bool:
    """Whether one column is the other, or divides each of its values further."""
    pairs = {(cells[fine], cells[broad]) for _, cells in rows}
    fine_values, broad_values = map(set, zip(*pairs, strict=True))
    return fine == broad or len(pairs) == len(fine_values) > len(broad_values)


def _value_column(
    path: Path, rows: list[Row], names: int, find: _Finder, kind: str, chosen: str | None
) -> tuple[list[str], int]:
    """The headings, and the index of the column that holds the values."""
    first = next(index for index, (_, cells) in enumerate(rows) if find(cells[names]))
    used = [at for at in range(len(rows[0][1])) if any(cells[at] for _, cells in rows[first:])]
    others = [at for at in used if at != names]
    # The header is the first of the fullest rows above the data: a title has fewer cells.
    above = [cells for _, cells in rows[:first]] or [[""] * len(rows[0][1])]
    headings = max(above, key=lambda cells: sum(bool(cells[at]) for at in used))
    if chosen is not None:
        found = [at for at in others if _words(headings[at]) == _words(chosen)]
        if not found:
            raise unknown(f"column of {path}", chosen, (headings[at] for at in others))
        return headings, found[0]
    # A lone column is the one, unless its heading says that it holds the other kind.
    rivals = {word for other, words in HEADINGS.items() if other != kind for word in words}
    if len(others) == 1 and not rivals.intersection(_words(headings[others[0]])):
        return headings, others[0]
    for word in HEADINGS[kind]:
        found = [at for at in others if _words(headings[at]) == [word]]
        found = found or [at for at in others if word in _words(headings[at])]
        # Of a grade and its sub-grades, or patients and their slides, the broader is meant.
        for at in found:
            if all(_refines(rows[first:], other, at) for other in found):
                return headings, at
        if found:
            others = found
            break
    if not others:
        raise EdgeCancerError(f"{path} names the images, but its {kind} column is empty.")
    choices = some(f"'{headings[at]}'" for at in others)
    raise EdgeCancerError(
        f"Which column of {path} holds the {kind}: {choices}? Name its heading with --{kind}-column."
    )
