"""Text tables, by one rule: every row and column is accounted for, or is an error that names it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from qswap._internal.arguments import FloatArray, IntArray, one_of
from qswap.readers.heading import COMMENT, SPACES, Heading, cells_of, heading_of, is_number

# The form of a table is found from this many lines, or fewer where they are this long in all.
_HEAD_LINES = 200
_HEAD_CHARACTERS = 10**5
# A memory limit, which only rows of very unequal lengths can reach.
_MAX_CELLS = 10**8

# Names that any table may have, of columns that change no result.
REMARKS = (
    r"notes?|comments?|remarks?|date|time|timestamp|backend|device|job([ _]?id)?|"
    r"id|index|row|#|shot([ _]?(id|index|no|number))?|unnamed: \d+"
)
COUNTS = (
    r"((n|num|number)[_ ]?(of[_ ])?)?(counts?|shots)|n|freq(uency|uencies)?|occurrences|repetitions"
)
_GROUPED = r"^[-+]?[1-9]\d{0,2}([., ]\d{3})+$"


@dataclass(frozen=True, eq=False)
class Column:
    """A column's place from 1, its name if it has one, and its cells, which are null where empty."""

    place: int
    name: str
    cells: pl.Series

    def __str__(self) -> str:
        return f"column {self.name!r:.60}" if self.name else f"column {self.place}"

    @property
    def numbers_rows(self) -> bool:
        """Whether it just counts the rows, from 0 or from 1."""
        numbers = self.cells.cast(pl.Int64, strict=False)
        is_plain = self.cells[0] in ("0", "1") and not numbers.has_nulls()
        return is_plain and bool((numbers.diff().drop_nulls() == 1).all())


class Table:
    """Columns of text, which a reader takes until none is left.

    Args:
        text: The file's text.
        known: A pattern for the names of the columns that the reader knows.
        header: Whether a first row of numbers names the columns, where that is unclear.
        ignore: The names of columns to leave out.
        decimal: The decimal mark, "." or ",", where the numbers leave it open.

    Attributes:
        left: The columns that have not been taken.
        remarks: Those that were set aside, by their names.
        lines: Each row's line in the file.
        has_header: Whether any column has a name.
    """

    def __init__(
        self,
        text: str,
        known: str,
        *,
        header: bool | None = None,
        ignore: Iterable[str] = (),
        decimal: str | None = None,
    ) -> None:
        if '="' in text:  # A spreadsheet's way to keep leading zeros.
            text = re.sub(r'"="("\d+")""|=("\d+")', r"\1\2", text)
        lines = pl.Series([text]).str.split("\n").explode(empty_as_null=False)
        head = lines.head(_HEAD_LINES)
        count = max(8, int((head.str.len_bytes().cum_sum() < _HEAD_CHARACTERS).sum()))
        shown = [re.sub(r'"(\d+)"', r"\1", line) for line in head.head(count)]
        form = heading_of(shown, f"{known}|{REMARKS}", header)
        frame, self.lines = _rows(lines, form)
        self.has_header = bool(form.names)
        self._delimiter = form.delimiter
        self._decimal = None if decimal is None else one_of("decimal", decimal, ".,")
        names = form.names + [""] * (frame.width - len(form.names))
        columns = map(Column, range(1, frame.width + 1), names, frame, strict=True)
        self.left = [each for each in columns if each.cells.null_count() < frame.height]
        for name in [ignore] if isinstance(ignore, str) else ignore:
            if name not in names:
                raise ValueError(
                    f"it has no column {name!r} to ignore, only {', '.join(names):.200}."
                )
            self.left = [each for each in self.left if each.name != name]
        is_unknown = not any(re.fullmatch(known, name, re.IGNORECASE) for name in names)
        for each in self.left if is_unknown and not any(map(is_number, names)) else []:
            if each.name and (each.cells == each.name).any():
                raise ValueError(f"the header's {each.name!r} is also a value, so it may be a row.")
        self.remarks = self.take_all(REMARKS)
        self._all = list(self.left)
        if not self.left:
            raise ValueError("no line holds data.")

    def take_all(self, pattern: str) -> list[Column]:
        """Take the columns whose names match."""
        matches = re.compile(pattern, re.IGNORECASE).fullmatch
        taken = [each for each in self.left if each.name and matches(each.name)]
        self.left = [each for each in self.left if not (each.name and matches(each.name))]
        return taken

    def take(self, pattern: str) -> Column | None:
        """Take the one column whose name matches, if there is one."""
        taken = self.take_all(pattern)
        if len(taken) > 1:
            raise ValueError(f"{taken[0]} and {taken[1]} mean the same. {_ignoring(taken[1])}")
        return taken[0] if taken else None

    def take_index(self) -> Column | None:
        """Take a first column that has no name though others do, as pandas' index; or that numbers shots."""
        if not (self.has_header and self.left and self.left[0].place == 1):
            return None
        first = self.left[0]
        numbers_shots = first.name.lower() == "shots" and len(self.lines) > 3 and first.numbers_rows
        return self.left.pop(0) if numbers_shots or not first.name else None

    def refuse_left(self, advice: str) -> None:
        """Refuse a column that no one has taken."""
        for column in self.left:
            if not column.name:
                self.text(column)
            raise ValueError(f"{column} is not understood. {advice} {_ignoring(column)}".strip())

    def text(self, column: Column) -> pl.Series:
        """Return a column's cells, which must all be filled."""
        empty = column.cells.is_null()
        if empty.any():
            if not column.name and 2 * empty.sum() > len(empty):
                raise ValueError(f"line {self.lines[empty.arg_min()]} has a value too many.")
            raise ValueError(f"line {self.lines[empty.arg_max()]} has no value in {column}.")
        return column.cells

    def numbers(self, column: Column, whole: bool = False) -> FloatArray:
        """Return a column's real numbers; `whole` if they count something."""
        cells = self.plain([column], whole)
        values = cells.cast(pl.Float64, strict=False)
        self.refuse(values.is_null(), [column], ": {} is not a number")
        return values.to_numpy()

    def plain(self, columns: Sequence[Column], whole: bool = False) -> pl.Series:
        """Return the cells of some columns in turn, with a decimal point and no other mark."""
        cells = pl.concat(list(map(self.text, columns)))
        if self._is_plain:
            return cells
        cells = cells.str.replace_many(["\u2212", "\xa0", "\u202f"], ["-", " ", " "])
        grouped = cells.str.contains(_GROUPED)
        marked = grouped & cells.str.contains("[.,]")
        mark = self._decimal or self._evident_decimal
        if mark is None and whole and not (marked.all() and cells.str.ends_with("000").all()):
            return cells.zip_with(~grouped, cells.str.replace_all("[., ]", ""))
        if mark is None:
            problem = ': {} could be thousands or a fraction. Give decimal="." or "," (--decimal)'
            self.refuse(marked, columns, problem)
        other = "," if mark == "." else "."
        has_thousands = cells.str.contains(rf"^[-+]?[1-9]\d{{0,2}}([{other} ]\d{{3}})+([.,]\d*)?$")
        cells = cells.zip_with(~has_thousands, cells.str.replace_all(f"[{other} ]", ""))
        return cells.str.replace_all(",", ".", literal=True)

    def refuse(self, is_bad: pl.Series, columns: Sequence[Column], problem: str) -> None:
        """Refuse the first bad cell of some columns, given in turn. It fills `problem`'s blank."""
        if not is_bad.any():
            return
        index, row = divmod(int(is_bad.arg_max() or 0), len(self.lines))
        column = columns[index]
        is_text = not any(map(is_number, column.cells.drop_nulls().head(_HEAD_LINES)))
        advice = _ignoring(column) if is_text and column in self.left else ""
        problem = problem.format(f"{column.cells[row]!r:.60}")
        raise ValueError(f"in {column}, line {self.lines[row]}{problem}. {advice}".strip())

    @cached_property
    def _cells(self) -> pl.Series:
        return pl.concat([each.cells for each in self._all])

    @cached_property
    def _is_plain(self) -> bool:
        """Whether its numbers are written as Python writes them."""
        if self._decimal == "," or self._delimiter == ";":
            return False
        return not self._cells.str.contains_any([",", " ", "\u2212", "\xa0", "\u202f"]).any()

    @cached_property
    def _evident_decimal(self) -> str | None:
        """The decimal mark that some number shows, by being no multiple of thousands."""
        clear = self._cells.filter(~self._cells.str.contains(_GROUPED))
        for mark in ",.":
            if clear.str.contains(
                rf"^\(?[-+\u2212]?[\d., ]*[{mark}]\d+([eE][-+]?\d+)?([-+%ij].*)?$"
            ).any():
                return mark
        return "." if self._delimiter == "," else None


def _ignoring(column: Column) -> str:
    if not column.name:
        return ""
    return f"To leave it out, pass ignore=[{column.name!r}] (--ignore)."


def _rows(lines: pl.Series, form: Heading) -> tuple[pl.DataFrame, IntArray]:
    """Return the cells below a heading, without comments and empty rows, and each row's line."""
    body = lines[form.start :].str.strip_chars(" \xa0")
    marked = body.str.contains(r'^\s*"?(#|%|//|```|sep=)').arg_true().to_list()
    comments = [n for n in marked if _is_comment(body[n], form.start + n + 1, form)]
    if form.names and form.start and not any(map(is_number, form.names)):
        comments += (body == lines[form.start - 1].strip()).arg_true().to_list()  # Joined files.
    body = body.scatter(sorted(set(comments)), "")
    delimiter = form.delimiter
    if delimiter == SPACES:
        body = body.str.replace_all(r"[ \t\xa0]+", " ")
    widths = body.str.count_matches(delimiter, literal=True) + 1
    width = max(int(widths.to_numpy().max(initial=1)), len(form.names))
    # A cell with a line break in it spreads its row over several lines.
    is_continued = body.str.count_matches('"', literal=True).cum_sum() % 2 == 1
    if is_continued.any():
        width = int(widths.head(_HEAD_LINES).sum()) if form.names else width
    if width * len(body) > _MAX_CELLS:
        raise ValueError(f"line {form.start + (widths.arg_max() or 0) + 1} has too many values.")
    starts = (~is_continued.shift(1, fill_value=False)).arg_true().to_numpy() + form.start + 1
    try:
        frame = pl.read_csv(
            (body.str.join("\n").item() + "\n").encode(),
            has_header=False,
            separator=delimiter,
            schema={f"column_{place + 1}": pl.String for place in range(width)},
            missing_columns="insert",
            raise_if_empty=False,
        )
    except pl.exceptions.PolarsError:
        line = form.start + (is_continued.arg_max() or 0) + 1
        raise ValueError(f"from line {line} on, a quotation mark is out of place.") from None
    stripped = pl.all().str.strip_chars()
    frame = frame.select(pl.when(stripped != "").then(stripped).name.keep())
    is_filled = frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    return frame.filter(is_filled), starts[is_filled.arg_true().to_numpy()]


def _is_comment(line: str, number: int, form: Heading) -> bool:
    """Say whether a line that begins with a mark such as # is a comment, and not a row with a label."""
    row = cells_of(line, form.delimiter)
    first_name = form.names[0].lower() if form.names else None
    holds_labels = first_name in (
        "",
        "name",
        "label",
        "state",
        "id",
        "first",
        "second",
        "note",
        "job",
    )
    if not COMMENT.match(line):
        return False
    if len(row) != max(form.width, len(form.names)) or not any(map(is_number, row[1:])):
        return True
    if first_name in ("first", "second") and re.match(r"#\s", row[0]):
        raise ValueError(
            f"line {number} could be a comment or a row. Delete it, or mend its label."
        )
    return not holds_labels
