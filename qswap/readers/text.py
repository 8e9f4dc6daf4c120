"""Text files to rows of cells, for every reader of tables."""

import csv
import io
from pathlib import Path
from typing import IO

MAX_TEXT_BYTES = 5 * 10**8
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


def rows(text: str) -> list[Row]:
    """Return each line's number and cells. Comments, empty lines and empty columns are left out."""
    lines = [
        (number, line)
        for number, line in enumerate(text.splitlines(), 1)
        if line.strip(' \t,;|"\xa0') and not line.lstrip(' "').startswith(("#", "%", "sep="))
    ]
    last = "".join(line for _, line in lines[-3:])
    delimiter = next((mark for mark in ";\t|," if mark in last), ",")
    cells = csv.reader((line for _, line in lines), delimiter=delimiter, skipinitialspace=True)
    table = [[cell.strip() for cell in row] for row in cells]
    if len(table) != len(lines):
        raise ValueError("a quotation mark is never closed.")
    used = {place for row in table for place, cell in enumerate(row) if cell}
    return [
        (number, [cell for place, cell in enumerate(row) if place in used])
        for (number, _), row in zip(lines, table, strict=True)
    ]


def number(cell: str, line: int) -> float:
    """Return a cell's number. A comma is a decimal point, unless it could part thousands."""
    text = cell.replace("\u2212", "-")
    whole, _, rest = text.lstrip("+-").partition(",")
    if len(rest) == 3 and whole.strip("0") and len(whole) <= 3:
        raise ValueError(f"line {line}: {cell!r} could be thousands or a fraction. Drop the comma.")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"line {line}: {cell!r:.60} is not a number.") from None
