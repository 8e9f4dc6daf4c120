"""Text files to rows of cells, for every reader of tables."""

import csv
import io
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import IO

# A memory limit: a file is read whole, and its cells take several times its size.
MAX_TEXT_BYTES = 5 * 10**8
# A spreadsheet's error, such as #DIV/0!, is no comment.
_COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)|%|//|```|sep=")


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


@dataclass(frozen=True)
class Table:
    """Columns of cells, with their names if the file has a header, and each row's line number."""

    names: list[str]
    columns: list[list[str]]
    lines: list[int]

    def numbers(self, place: int) -> list[float]:
        """Return a column's numbers; integers, if all are written as such."""
        try:
            return list(map(int, self.columns[place]))
        except ValueError:
            return list(map(_number, self.columns[place], self.lines, strict=True))

    def is_numbering(self, place: int) -> bool:
        """Whether a column just numbers the rows, from 0 or from 1."""
        column = self.columns[place]
        first = 1 if column[0] == "1" else 0
        return len(column) > 2 and all(cell == str(i) for i, cell in enumerate(column, first))


def table(text: str, is_data: Callable[[list[str]], object], spaced: bool = False) -> Table:
    """Cut text into columns. Titles, comments, empty lines and columns, and repeated headers go.

    Args:
        text: The file's text.
        is_data: Whether a row's cells are data, rather than a title or a header.
        spaced: Whether spaces part the cells, where nothing else does.

    Returns:
        The columns, from the first row of data on.

    Raises:
        ValueError: If there is no data, or a line does not fit the others.
    """
    every = text.splitlines()
    starts = [line.lstrip(' \t,;|"\xa0')[:8] for line in every]
    numbers = [
        n
        for n, start in enumerate(starts, 1)
        if start and not (start[0] in "#%/`s" and _COMMENT.match(start))
    ]
    lines = [every[n - 1] for n in numbers]
    delimiter = next((mark for mark in ";\t|," if mark in "".join(lines[-3:])), None)

    def cells(some: list[str]) -> list[tuple[str, ...]]:
        # The garbage collector passes over tuples of text, and would search lists again and again.
        if spaced and not delimiter:
            return [tuple(line.split()) for line in some]
        rows = list(map(tuple, csv.reader(some, delimiter=delimiter or ",", skipinitialspace=True)))
        if len(rows) != len(some):
            raise ValueError("a quotation mark is never closed.")
        return rows

    head = [[cell.strip() for cell in row] for row in cells(lines[:100])]
    found = (i for i, row in enumerate(head) if any(row) and is_data(list(filter(None, row))))
    start = next((i for i in found if not _names_index(head[i : i + 2])), None)
    if start is None:
        raise ValueError("no line holds data.")
    # The names may have a row of units below them.
    units = start > 1 and len(head[start - 2]) == len(head[start]) > 1 and all(head[start - 2][1:])
    if units and any(map(is_data, ([cell] for cell in head[start - 1] if cell))):
        raise ValueError(f"line {numbers[start - 1]} is neither a header nor data.")
    header: list[str] = []
    heading = None
    if start > 0:
        header_row = start - 2 if units else start - 1
        header = head[header_row]
        heading = lines[header_row]
    numbers = [n for n in numbers[start:] if every[n - 1] != heading]
    lines = [every[n - 1] for n in numbers]
    parts = (
        zip_longest(*cells(lines), fillvalue="")
        if spaced or re.search('[,;|"\t]', text)
        else [lines]
    )
    stripped = (list(map(str.strip, part)) for part in parts)
    columns = {place: column for place, column in enumerate(stripped) if any(column)}
    for column in columns.values():
        if "" in column:
            # One long row leaves a gap in all the others, and is itself the fault.
            counts = [sum(map(bool, row)) for row in zip(*columns.values(), strict=True)]
            usual = max(set(counts), key=counts.count)
            row = next((i for i, count in enumerate(counts) if count != usual), column.index(""))
            raise ValueError(f"line {numbers[row]} has a value too few or too many.")
    names = [header[place] for place in columns] if len(header) > max(columns, default=0) else []
    return Table(names, list(columns.values()), numbers)


def _names_index(rows: list[list[str]]) -> bool:
    """Whether the first of two rows is a header from pandas, which leaves the index unnamed."""
    if len(rows) != 2 or rows[0][0] or not rows[1][0]:
        return False
    names = rows[0][1:]
    return names[:1] in (["0"], ["00"], ["000"], ["0000"]) and all(map(str.isalnum, names))


def _number(cell: str, line: int) -> float:
    """Return a cell's number. A comma is a decimal point, unless it could part thousands."""
    if "," not in cell and cell.isascii() and " " not in cell:
        with suppress(ValueError):
            return float(cell)
    text = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", cell.replace("\u2212", "-"))
    whole, _, rest = text.lstrip("+-").partition(",")
    if len(rest) == 3 and whole.strip("0") and len(whole) <= 3:
        raise ValueError(f"line {line}: {cell!r} could be thousands or a fraction. Drop the comma.")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise ValueError(f"line {line}: {cell!r:.60} is not a number.") from None
