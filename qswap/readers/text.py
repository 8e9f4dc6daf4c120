"""Text files to rows of cells, for every reader of tables."""

import csv
import io
import re
from collections.abc import Callable
from pathlib import Path
from typing import IO

MAX_TEXT_BYTES = 5 * 10**8
_COMMENTS = ("#", "%", "//", "```", "sep=")
Row = tuple[int, list[str]]


def read_text(file: IO[bytes], path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """Return a file's text, which must be UTF-8 and not empty."""
    if path.stat().st_size > limit:
        raise ValueError(f"it passes the limit of {limit // 10**6} MB.")
    try:
        text = io.TextIOWrapper(file, "utf-8-sig").read()
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8 text. Save it again with that encoding.") from None
    if not text.strip():
        raise ValueError("it is empty.")
    return text


def table(text: str, is_data: Callable[[list[str]], object]) -> tuple[list[str], list[Row]]:
    """Return the header, if there is one, and each line of data with its number.

    Titles, comments, empty lines, empty columns and repeats of the header are left out.
    """
    lines = [
        (number, line)
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(' \t,;|"\xa0') and not line.lstrip(' "').startswith(_COMMENTS)
    ]
    last = "".join(line for _, line in lines[-3:])
    delimiter = next((mark for mark in ";\t|," if mark in last), ",")
    reader = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    cells = [[cell.strip() for cell in row] for row in reader]
    if len(cells) != len(lines):
        raise ValueError("a quotation mark is never closed.")
    start = next(
        (
            i
            for i, row in enumerate(cells)
            if is_data([c for c in row if c]) and not _names_index(cells[i : i + 2])
        ),
        None,
    )
    if start is None:
        raise ValueError("no line holds data.")
    header = cells[start - 1] if start else []
    rows = [
        (n, row) for (n, _), row in zip(lines[start:], cells[start:], strict=True) if row != header
    ]
    used = sorted({place for _, row in rows for place, cell in enumerate(row) if cell})
    for line, row in rows:
        if len(row) <= used[-1] or not all(row[place] for place in used):
            raise ValueError(f"line {line} has {sum(map(bool, row))} values, not {len(used)}.")
    names = [header[place] for place in used] if len(header) > used[-1] else []
    return names, [(line, [row[place] for place in used]) for line, row in rows]


def _names_index(rows: list[list[str]]) -> bool:
    """Whether the first of two rows is a header from pandas, which leaves the index unnamed."""
    return len(rows) == 2 and not rows[0][0] and bool(rows[1][0])


def number(cell: str, line: int) -> float:
    """Return a cell's number. A comma is a decimal point, unless it could part thousands."""
    text = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", cell.replace("\u2212", "-"))
    whole, _, rest = text.lstrip("+-").partition(",")
    if len(rest) == 3 and whole.strip("0") and len(whole) <= 3:
        raise ValueError(f"line {line}: {cell!r} could be thousands or a fraction. Drop the comma.")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"line {line}: {cell!r:.60} is not a number.") from None
