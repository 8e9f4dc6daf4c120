"""The cells below a table's heading, as Polars cuts them.

A large file is seldom untidy, so each kind of tidying is done only if a quick search calls for it.
"""

import re

import numpy as np
import polars as pl

from qswap._internal.arguments import IntArray
from qswap.readers.heading import COMMENT, SPACES, Heading, cells_of, is_number

# A memory limit, which only rows of very unequal lengths can reach.
_MAX_CELLS = 10**8
_MARKED_LINE = re.compile(r'^[ \t]*"?(#|%|//|```|sep=).*', re.MULTILINE)
# Names of a first column whose values may begin with a mark such as #.
_HOLDS_LABELS = (
    "",
    "name",
    "label",
    "state",
    "id",
    "first",
    "second",
    "note",
    "job",
    "row",
    "index",
)
# So many characters show what the other labels are like.
_SHOWN = 2000


def cells_below(body: str, form: Heading) -> tuple[pl.DataFrame, IntArray]:
    """Return the cells, without comments and empty rows, and each row's line. Empty cells are null."""
    if any(mark in body for mark in "#%/`="):
        body = _MARKED_LINE.sub(
            lambda line: "" if _is_comment(line[0], form, body) else line[0], body
        )
    if form.line and not any(map(is_number, form.names)):  # Joined files repeat their header.
        body = re.sub(rf"(?m)^{re.escape(form.line)}$", "", body) if form.line in body else body
    is_spaced = form.delimiter == SPACES
    # NumPy parts its columns by equal runs of spaces, which only add empty columns.
    frame = None if is_spaced and (form.names or "\t" in body) else _cut(body, form)
    if frame is None or (is_spaced and set(frame.null_count().row(0)) - {0, frame.height}):
        lines = _lines(body).str.strip_chars().str.replace_all(r"\s+", " ")
        frame = _cut(lines.str.join("\n").item(), form)
    numbers = form.start + 1 + np.arange(frame.height)
    if '"' in body:  # A cell with a line break in it spreads its row over several lines.
        breaks = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n"))).to_series()
        numbers += breaks.cum_sum().shift(1, fill_value=0).to_numpy()
    if not is_spaced and any(mark in body for mark in ' "\xa0'):
        stripped = pl.all().str.strip_chars()
        frame = frame.select(pl.when(stripped != "").then(stripped).name.keep())
    if min(frame.null_count().row(0)) == 0:
        return frame, numbers
    is_filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return frame.filter(is_filled), numbers[is_filled.to_numpy()]


def _lines(body: str) -> pl.Series:
    return pl.Series(body.split("\n"))


def _cut(body: str, form: Heading) -> pl.DataFrame:
    """Cut at the width of the first line; or if that fails, at the width of the widest."""
    width = max(len(form.names), body[: body.find("\n")].count(form.delimiter) + 1)
    try:
        return _read(body, form.delimiter, width)
    except pl.exceptions.PolarsError:
        lines = _lines(body)
    widths = lines.str.count_matches(form.delimiter, literal=True).to_numpy() + 1
    if int(widths.max()) * len(widths) > _MAX_CELLS:
        raise ValueError(f"line {form.start + widths.argmax() + 1} has too many values.")
    try:
        return _read(body, form.delimiter, max(width, int(widths.max())))
    except pl.exceptions.PolarsError:
        is_odd = lines.str.count_matches('"', literal=True) % 2 == 1
        line = form.start + (is_odd.arg_max() or 0) + 1
        raise ValueError(f"from line {line} on, a quotation mark is out of place.") from None


def _read(body: str, delimiter: str, width: int) -> pl.DataFrame:
    return pl.read_csv(
        body.encode(),
        has_header=False,
        separator=delimiter,
        schema={f"column_{place + 1}": pl.String for place in range(width)},
        missing_columns="insert",
        raise_if_empty=False,
    )


def _is_comment(line: str, form: Heading, body: str) -> bool:
    """Say whether a line that begins with a mark such as # is a comment, and not a row with a label."""
    if not COMMENT.match(line):
        return False
    row = cells_of(line, form.delimiter)
    label = row[0].lstrip("#%/")
    is_row = len(row) == max(form.width, len(form.names)) and any(map(is_number, row[1:]))
    if not (is_row and label[:1].strip() and form.names and form.names[0].lower() in _HOLDS_LABELS):
        return True
    unmarked_alike = re.sub(r"\d+", r"\\d+", re.escape(label)) + re.escape(form.delimiter)
    if re.match(f"(?s)(.*\n)?{unmarked_alike}", body[:_SHOWN]):
        raise ValueError(
            f"{line!r:.60} could be a comment or a row. For a comment, put a space after {row[0][0]}."
        )
    return False
