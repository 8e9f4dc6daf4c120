"""Text tables, by one rule: every row and column is accounted for, or is an error that names it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from qswap._internal.arguments import FloatArray, one_of
from qswap.readers.cells import cells_below
from qswap.readers.heading import SPACES, heading_of, is_number

# The form of a table is found from this many lines, or fewer where they are this long in all.
_HEAD_LINES = 60
_HEAD_CHARACTERS = 10**5
_LEAST_HEAD_LINES = 8
# What a number may hold that Python would not write.
_MARKS = ", \u2212\xa0\u202f"

# Names that any table may have, of columns that change no result.
REMARKS = (
    r"notes?|comments?|remarks?|date|time|timestamp|backend|device|job([ _]?id)?|"
    r"id|index|shot[ _]?(id|index|no|number)|unnamed: \d+"
)
# These are remarks only if they number the rows.
_NUMBERINGS = r"row|#|shot"
COUNTS = r"((n|num|number)[_ ]?(of[_ ])?)?(counts?|shots)|n|freq(uency|uencies)?|occurrences|repetitions|#"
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
        if '"' in text and '="' in text:  # A spreadsheet's way to keep leading zeros.
            text = re.sub(r'"="("\d+")""|=("\d+")', r"\1\2", text)
        head = _first_lines(text)
        form = heading_of(head, f"{known}|{REMARKS}|{_NUMBERINGS}", header)
        body = text[sum(map(len, head[: form.start])) + form.start :]
        frame, self.lines = cells_below(body, form)
        marks = _MARKS if '"' in body else _MARKS.replace(form.delimiter, "")
        self._has_marks = any(mark in body for mark in marks)
        self.has_header = bool(form.names)
        self._delimiter = form.delimiter
        self._decimal = None if decimal is None else one_of("decimal", decimal, ".,")
        names = form.names + [""] * (frame.width - len(form.names))
        if not frame.height:
            raise ValueError("no line holds data.")
        is_known = [bool(name and re.fullmatch(known, name, re.IGNORECASE)) for name in names]
        # An empty column is no column, unless its name says that it should hold something.
        places = [
            i for i, cells in enumerate(frame) if is_known[i] or cells.null_count() < len(cells)
        ]
        numbers = range(len(places)) if form.delimiter == SPACES else places
        self.left = [
            Column(number + 1, names[place], frame.to_series(place))
            for number, place in zip(numbers, places, strict=True)
        ]
        for name in [ignore] if isinstance(ignore, str) else ignore:
            if name not in names:
                raise ValueError(
                    f"it has no column {name!r} to ignore, only {', '.join(names):.200}."
                )
            self.left = [each for each in self.left if each.name != name]
        for each in self.left if not any(is_known) and not any(map(is_number, names)) else []:
            if each.name and (each.cells == each.name).any():
                raise ValueError(f"the header's {each.name!r} is also a value, so it may be a row.")
        self.remarks = self.take_all(REMARKS)
        numberings = [c for c in self.left if re.fullmatch(_NUMBERINGS, c.name.lower())]
        self.remarks += [each for each in numberings if len(self.lines) > 2 and each.numbers_rows]
        self.left = [each for each in self.left if each not in self.remarks]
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
        numbers_shots = first.name.lower() == "shots" and first.numbers_rows
        numbers_shots &= len(self.lines) > 3 or first.cells[0] == "0"
        return self.left.pop(0) if numbers_shots or not first.name else None

    def refuse_left(self, advice: str) -> None:
        """Refuse a column that no one has taken."""
        for column in self.left:
            if not column.name:
                self.text(column)
            raise ValueError(f"{column} is not understood. {advice} {_ignoring(column)}".strip())

    def text(self, column: Column) -> pl.Series:
        """Return a column's cells, which must all be filled."""
        if column.cells.has_nulls():
            empty = column.cells.is_null()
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
        if whole and self._decimal is None:
            # Beside a bare integer, the marks of 2.000 and 1,200 can only part thousands.
            is_bare = cells.str.contains(r"^\d+$")
            if is_bare.any() and (is_bare | cells.str.contains(_GROUPED)).all():
                return cells if is_bare.all() else cells.str.replace_all("[., ]", "")
        if not (self._has_marks or self._decimal == "," or self._delimiter == ";"):
            return cells
        cells = cells.str.replace_many(["\u2212", "\xa0", "\u202f"], ["-", " ", " "])
        grouped = cells.str.contains(_GROUPED)
        marked = grouped & cells.str.contains("[.,]")
        mark = self._decimal or self._evident_decimal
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
    def _evident_decimal(self) -> str | None:
        """The decimal mark that some number shows, by being no multiple of thousands."""
        clear = self._cells.filter(~self._cells.str.contains(_GROUPED))
        for mark in ",.":
            if clear.str.contains(
                rf"^\(?[-+\u2212]?[\d., ]*[{mark}]\d+([eE][-+]?\d+)?([-+%ij].*)?$"
            ).any():
                return mark
        has_commas = self._cells.str.contains(",", literal=True).any()
        return "." if self._delimiter == "," or not (has_commas or self._delimiter == ";") else None


def _first_lines(text: str) -> list[str]:
    end = -1
    for count in range(1, _HEAD_LINES + 1):
        end = text.find("\n", end + 1)
        if end < 0:
            return text.split("\n")
        if end > _HEAD_CHARACTERS and count >= _LEAST_HEAD_LINES:
            break
    return text[:end].split("\n")


def _ignoring(column: Column) -> str:
    if not column.name:
        return ""
    return f"To leave it out, pass ignore=[{column.name!r}] (--ignore)."
