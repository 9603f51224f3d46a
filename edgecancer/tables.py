"""CSV tables: reading them as spreadsheets save them, and writing them so that text stays text."""

import csv
import io
from collections.abc import Iterable
from pathlib import Path

from edgecancer.errors import EdgeCancerError
from edgecancer.files import write_bytes

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'")
Row = tuple[int, list[str]]


def csv_line(cells: Iterable[object]) -> str:
    """One line of CSV. Text that a spreadsheet would run as a formula gets a leading quote."""
    line = io.StringIO()
    csv.writer(line).writerow(
        f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
        for cell in cells
    )
    return line.getvalue().removesuffix("\r\n") + "\n"


def write_csv(path: Path, rows: Iterable[Iterable[object]]) -> None:
    write_bytes(path, "".join(map(csv_line, rows)).encode(errors="surrogateescape"))


def read_csv(path: Path) -> list[list[str]]:
    """The rows that `write_csv` was given, as text."""
    with path.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
        return [list(map(unquote, row)) for row in csv.reader(stream)]


def unquote(cell: str) -> str:
    """The text that `csv_line` was given."""
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def read_rows(path: Path) -> list[Row]:
    """Line numbers and trimmed cells, from the first row with two cells on, without empty rows."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        tables = [_parse(text, delimiter) for delimiter in ",;\t|"]
    except (UnicodeDecodeError, csv.Error):
        raise EdgeCancerError(f"{path} is not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    rows = max(tables, key=lambda table: sum(_filled(row) > 1 for row in table))
    start = next((index for index, row in enumerate(rows) if _filled(row) > 1), None)
    if start is None:
        raise EdgeCancerError(f"{path} needs two columns: a file name and a value.")
    width = max(len(cells) for _, cells in rows)
    return [(line, cells + [""] * (width - len(cells))) for line, cells in rows[start:]]


def _parse(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(
        io.StringIO(text.replace("\0", "")), delimiter=delimiter, skipinitialspace=True
    )
    rows = [(reader.line_num, [unquote(cell.strip()) for cell in cells]) for cells in reader]
    return [row for row in rows if _filled(row)]


def _filled(row: Row) -> int:
    return sum(map(bool, row[1]))
