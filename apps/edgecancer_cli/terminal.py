"""Printing: results to stdout, progress to stderr, and users' text as text."""

import json
import sys
from collections.abc import Iterable, Sequence
from typing import Any

from edgecancer.progress import Progress

CLEAR_LINE = "\r\x1b[K"


def plain(text: str) -> str:
    """The text with control characters spelt out, so that a file name cannot drive the terminal."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def say(text: str) -> None:
    print(CLEAR_LINE * sys.stderr.isatty() + plain(text), file=sys.stderr, flush=True)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def with_interval(result: dict[str, Any], key: str) -> str:
    """A metric and, if it has one, its 95% interval."""
    shown = (lambda n: "-" if n is None else f"{n:.3f}") if key in ("mcc", "kappa") else percent
    ends = result["intervals"].get(key)
    return shown(result[key]) + (f" ({shown(ends[0])} to {shown(ends[1])})" if ends else "")


def signed(gap: dict[str, Any] | None) -> str:
    """A difference between two models, with its 95% interval."""
    if not gap:
        return "-"
    return f"{gap['value']:+.1%}" + (
        " ({:+.1%} to {:+.1%})".format(*gap["interval"]) if gap["interval"] else ""
    )


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[plain(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    if sys.stderr.isatty():
        print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
    for row in cells:
        print("  ".join(map(str.ljust, row, widths)).rstrip(), flush=True)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


class TerminalProgress(Progress):
    def note(self, text: str) -> None:
        say(text)

    def step(self, text: str, done: int, total: int) -> None:
        if sys.stderr.isatty():
            bar = "#" * (20 * done // total)
            print(
                f"{CLEAR_LINE}{text} [{bar:<20}] {done}/{total}",
                end="",
                file=sys.stderr,
                flush=True,
            )
