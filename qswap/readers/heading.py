"""What the first lines of a text table say: its delimiter, its header, and where its rows begin."""

import csv
import re
from collections import Counter
from typing import NamedTuple

# A spreadsheet's error, such as #DIV/0!, is no comment.
COMMENT = re.compile(r'\s*"?(#(?![A-Z/0]+[!?]|N/A)|%|//|```|sep=)')
_DECIMAL = r"['(]?[-+\u2212]?[.,]?\d[-+\d.,efijm%* \u2212]*\)?"
_FORMULA = r"-?(nan|inf|sqrt\(.*|\(?\d[\d.]*[/*].*)"
_NUMBER = re.compile(rf"{_DECIMAL}|{_FORMULA}|0x[\da-f]+|0b[01]+|true|false", re.IGNORECASE)
_UNIT = re.compile(r"[-:\u2013]*|\(\D*\)|\[\D*\]|a\.?u\.?|none|unitless", re.IGNORECASE)
# Where two fit as well, the earlier is taken: a comma beside semicolons is a decimal mark.
_DELIMITERS = "\t;,|:"
SPACES = " "


class Heading(NamedTuple):
    """The form of a table.

    Attributes:
        delimiter: What parts its cells; `SPACES` for any run of those.
        width: The number of cells that most rows fill.
        names: The header's cells; none if there is no header.
        start: The number of lines above the rows. Beside the header, they are titles and comments.
        line: The header as it is written, if it is of words.
    """

    delimiter: str
    width: int
    names: list[str]
    start: int
    line: str = ""


def is_number(cell: str) -> bool:
    """Say whether a cell looks like a number. One that is mistyped should, too."""
    return bool(_NUMBER.fullmatch(cell))


def cells_of(line: str, delimiter: str) -> list[str]:
    """Cut one line."""
    if delimiter == SPACES:
        return line.replace('"', "").split()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]


def heading_of(lines: list[str], known: str, header: bool | None) -> Heading:
    """Find the form of a table from its first lines.

    Args:
        lines: Those lines.
        known: A pattern for the names of columns that the reader knows.
        header: Whether a first row of numbers names the columns; None to tell from the numbers.

    Returns:
        The form. No row of numbers lies above its start, unless a header follows that row.

    Raises:
        ValueError: If there are no rows, or the first could be a header as well.
    """
    plain = {n: line for n, line in enumerate(lines) if line.strip() and not COMMENT.match(line)}
    delimiter = _delimiter(list(plain.values()))
    rows = {n: row for n, line in plain.items() if any(row := cells_of(line, delimiter))}
    if not rows:
        raise ValueError("no line holds data.")
    width, _ = _usual([_filled(row) for row in rows.values()])
    settings = _settings(rows, known)
    has_numbers = {n: n not in settings and any(map(is_number, row)) for n, row in rows.items()}
    first = next((n for n in rows if has_numbers[n] and _filled(rows[n]) >= width), len(lines))
    words = [n for n in rows if n < first and not has_numbers[n]]
    named, names = _header(
        {n: rows[n] for n in words if n not in settings}, known, width, delimiter
    )
    start = max(words, default=-1) + 1
    if names:
        start = named + 1 + all(map(_UNIT.fullmatch, rows.get(named + 1, ["no row"])))
    elif 0 < first < len(lines) and lines[first - 1].startswith("#"):  # As NumPy writes a header.
        commented = re.split(r"[\s,;]+", lines[first - 1][1:].strip())
        names = commented if len(commented) == width and _has_known(commented, known) else []
    below = [row for n, row in rows.items() if n >= start]
    may_be_numbers = below and not names and header is not False
    if may_be_numbers and (header or _is_numbering(below[0], below[1:], delimiter)):
        return Heading(delimiter, width, below[0], next(n for n in rows if n >= start) + 1)
    for n in rows:
        is_mistyped = width == 1 and re.fullmatch(r"\S?\d\d+\S?\d*", rows[n][0])
        if n < start and (is_mistyped or (has_numbers[n] and not names)):
            raise ValueError(
                f"line {n + 1} is neither a header nor data. If it is a title, put # before it."
            )
    return Heading(delimiter, width, names, start, lines[named] if names and words else "")


def _settings(rows: dict[int, list[str]], known: str) -> set[int]:
    """Find first rows such as "Shots: 1000". Without a colon, a known header must follow them."""
    found: set[int] = set()
    for n, row in rows.items():
        if sum(_has_known([cell], known) for cell in row) >= min(2, len(row)):
            return found
        if not (_filled(row) <= 2 and re.fullmatch(r"[A-Za-z][A-Za-z_ ]+:?", row[0])):
            break
        found.add(n)
    return {n for n in found if rows[n][0].endswith(":")}


def _header(
    rows: dict[int, list[str]], known: str, width: int, delimiter: str
) -> tuple[int, list[str]]:
    """Among rows of words, find the first with a known name; or else the last, if it spans the table."""
    if delimiter == SPACES:
        rows = {n: row for n, row in rows.items() if len(row) == width}
    for n, row in rows.items():
        if _has_known(row, known) and _filled(row) >= min(2, width - (not row[0])):
            return n, row
    n, row = max(rows.items(), default=(-1, [""]))
    return n, row if _filled(row) >= max(1, width - (not row[0])) else []


def _has_known(row: list[str], known: str) -> bool:
    return any(re.fullmatch(known, cell, re.IGNORECASE) for cell in row)


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _usual(counts: list[int]) -> tuple[int, int]:
    """Return the commonest count, and how common it is. Of several, it is the last."""
    return Counter(reversed(counts)).most_common(1)[0]


def _delimiter(lines: list[str]) -> str:
    """Return the mark that cuts the most lines into equally many cells."""

    def agreement(mark: str) -> int:
        rows = [cells_of(line, mark) for line in lines if mark in line]
        # A ket's bar is no delimiter, though it comes once in every line.
        counts = [len(row) for row in rows if len(row) > 1 and (mark != "|" or _filled(row) > 1)]
        return _usual(counts)[1] if counts and mark in "".join(lines[-3:]) else 0

    best = max(_DELIMITERS, key=agreement)
    return best if agreement(best) > 1 or (agreement(best) and best in lines[-1]) else SPACES


def _is_numbering(row: list[str], later: list[list[str]], delimiter: str) -> bool:
    """Say whether a row of numbers is a header, as pandas writes one for unnamed columns."""
    if not later or (delimiter == SPACES and len(row) > 1):
        return False
    if not row[0]:  # Above the index.
        is_numbered = re.fullmatch("0+", row[1]) and all(map(str.isalnum, row[1:]))
        return bool(is_numbered) and all(each[0] for each in later)
    numbers = list(filter(is_number, row))
    if row[: len(numbers)] != list(map(str, range(len(numbers)))):
        return False
    # Above strings that keep their leading zeros, a lone 0 is no such string.
    is_unlike = any(re.fullmatch("0[01]+", each[0]) for each in later)
    if len(numbers) > 2 or is_unlike or any(cell.startswith("(") for cell in later[0]):
        return True
    if len(row) > len(numbers):
        return all(map(is_number, later[0]))
    cells = [each[0] for each in later]
    is_alike = all("." in cell for cell in cells) or (
        len(cells) > 1 and min(map(len, cells)) == max(map(len, cells)) > 1
    )
    if len(row) == 2 or is_alike:
        raise ValueError(
            f"its first line, {' and '.join(row)}, could be a header or data. Say which with header=True or "
            "False (--header or --no-header)."
        )
    return False
