"""Tables of states: amplitudes, their parts, or Bloch vectors, with weights."""

import re

import numpy as np
import polars as pl

from qswap.readers.layouts import Contents
from qswap.readers.printed import as_table
from qswap.readers.tables import Column, Table

_WEIGHT = r"w|weights?(\W.*)?|p|prob(abilit(y|ies))?|counts?"
_LABEL = r"label|name|state"
_PART = re.compile(r"(?<![a-z])(?:(re(?:al)?)|im(?:ag(?:inary)?)?)(?![a-z])", re.IGNORECASE)
_AXIS = r"(?:bloch|[srnb]|sigma)?[\W_]*([xyz])\W*"
_AMPLITUDE = r"\|?[01]{2,}\W?|\|[01]\W|amp.*"
_KNOWN = f"{_WEIGHT}|{_LABEL}|{_AXIS}|.*{_PART.pattern}.*"
# So many cells show how many digits were printed.
_SHOWN_CELLS = 200


def table_contents(text: str, **hints: object) -> Contents:
    """Return the numbers in a table, and what its header says of them."""
    text = as_table(text)
    # Amplitudes may be named by their basis states, which look like numbers.
    text = (
        re.sub(r"\A(\s*)(0+0)(?=([,;\t ]+)0+1\3)", r"\1|\2>", text)
        if text.startswith("00")
        else text
    )
    if text.startswith("|00"):
        hints = {"header": True} | hints
    table = Table(text, _KNOWN, **hints)  # type: ignore[arg-type]
    labels = [*table.remarks, *table.take_all(_LABEL), *filter(None, [table.take_index()])]
    weight = table.take(_WEIGHT)
    columns, layout = _arranged(table)
    array, rounding = _values(table, columns)
    if layout == "parts":
        array = array[:, ::2] + 1j * array[:, 1::2]
        layout = "vector" if array.shape[1] == 1 else None
        columns = []
    if array.shape[1] == 1:
        _check_order(labels)
    # Columns that are named in different ways may not all be amplitudes.
    stems = {re.sub(r"\d+", "", each.name) for each in columns}
    doubtful = ", ".join(each.name for each in columns[:8]) if len(stems) > 1 and not layout else ""
    weights = None if weight is None else _values(table, [weight])[0][:, 0]
    return Contents(array, weights, layout, rounding, is_text=True, doubtful_names=doubtful)


def _arranged(table: Table) -> tuple[list[Column], str | None]:
    """Take the columns of the states in their order, with the layout that their names give."""
    if axes := table.take_all(_AXIS):
        letters = [re.findall(_AXIS, each.name.lower())[0] for each in axes]
        if sorted(letters) != ["x", "y", "z"]:
            raise ValueError(
                f"it has the axes {', '.join(letters)}; Bloch vectors need x, y and z."
            )
        table.refuse_left("Bloch vectors have the columns x, y and z.")
        return [axes[place] for place in np.argsort(letters)], "bloch"
    if parts := table.take_all(f".*{_PART.pattern}.*"):
        table.refuse_left("The others are real and imaginary parts.")
        return _paired(parts), "parts"
    if table.take_all("theta|phi"):
        raise ValueError("it has angles, and Bloch vectors need the columns x, y and z.")
    if amplitudes := table.take_all(_AMPLITUDE):
        table.refuse_left("The others are amplitudes.")
        labels = [re.sub(r"\D", "", each.name) for each in amplitudes]
        if all(re.fullmatch("[01]{2,}", each) for each in labels) and len(labels) != 2 ** len(
            labels[0]
        ):
            raise ValueError(
                f"its amplitudes are of {', '.join(labels):.60}. Give each basis state a column."
            )
        return _by_number(amplitudes), "rows" if len(amplitudes) > 1 else None
    if len(table.lines) > 2 and len(table.left) > 1 and table.left[0].numbers_rows:
        raise ValueError(f"{table.left[0]} numbers the rows. Delete it, or name it id.")
    if not table.left:
        raise ValueError("it has no column of amplitudes.")
    return table.left, None


def _by_number(columns: list[Column]) -> list[Column]:
    return sorted(columns, key=lambda each: int(re.sub(r"\D", "", each.name) or 0))


def _paired(parts: list[Column]) -> list[Column]:
    """Return each amplitude's real part, and then its imaginary one."""
    real = [each for each in parts if _PART.findall(each.name)[0]]
    imaginary = {_PART.sub("", each.name): each for each in parts if each not in real}
    if sorted(_PART.sub("", each.name) for each in real) != sorted(imaginary) or 2 * len(
        real
    ) != len(parts):
        names = ", ".join(each.name for each in parts[:8])
        raise ValueError(f"the columns {names} do not pair up as real and imaginary parts.")
    return [c for each in _by_number(real) for c in (each, imaginary[_PART.sub("", each.name)])]


def _values(table: Table, columns: list[Column]) -> tuple[np.ndarray, float]:
    """Return real or complex numbers, a row for each line, and how far printing may have moved them."""
    cells = table.plain(columns)
    shown = " ".join(cells.gather_every(1 + len(cells) // _SHOWN_CELLS))
    digits = max(map(len, re.findall(r"\.(\d+)", shown)), default=0)
    parts = [cells.cast(pl.Float64, strict=False)]
    if parts[0].has_nulls():
        parts = _complex_parts(cells, parts[0])
    if parts[0].has_nulls() or parts[-1].has_nulls():  # As MATLAB and Julia write them.
        cells = cells.str.replace_all(r"(\d)f", "${1}e").str.replace(
            r"\*?(im|[iIJ])(\)?)$", "j${2}"
        )
        cells = cells.str.replace("+-", "-", literal=True).str.replace(r"(^|[-+(])j", "${1}1j")
        parts = _complex_parts(cells, cells.cast(pl.Float64, strict=False))
        parts = parts if cells.str.contains("j").any() else parts[:1]
    if parts[0].has_nulls():
        table.refuse(
            cells.str.contains(r"^\([\d.]+\)$"),
            columns,
            ": {} could be a negative number. Write it with a minus sign",
        )
    table.refuse(parts[0].is_null() | parts[-1].is_null(), columns, ": {} is not a number")
    values = np.column_stack([each.to_numpy() for each in parts])
    array = values.view(complex if len(parts) > 1 else float).reshape(len(columns), -1).T
    return array, 0.5 * 10.0**-digits if digits > 1 else 0.0


def _complex_parts(cells: pl.Series, plain: pl.Series) -> list[pl.Series]:
    """Cut numbers such as (1-2j), 3j and 4, whose `plain` values are known where they are real."""
    cell, body, cut = pl.col("cell"), pl.col("body"), pl.col("cut")
    is_complex = body.str.len_bytes() < cell.str.len_bytes()
    real = pl.when(cut > 0).then(body.str.head(cut).cast(pl.Float64, strict=False)).otherwise(0.0)
    imaginary = body.str.slice(cut).cast(pl.Float64, strict=False)
    return (
        pl.LazyFrame({"cell": cells.str.strip_prefix("(").str.strip_suffix(")"), "plain": plain})
        .with_columns(body=cell.str.strip_suffix("j"))
        .with_columns(cut=(body.str.find(r"[0-9.][-+]") + 1).fill_null(0))
        .select(
            real=pl.when(is_complex).then(real).otherwise("plain"),
            imaginary=pl.when(is_complex).then(imaginary).otherwise(0.0),
        )
        .collect()
        .get_columns()
    )


def _check_order(labels: list[Column]) -> None:
    """Refuse one state's amplitudes if their labels are not those of the whole basis, in order."""
    for column in labels:
        digits = column.cells.str.strip_chars("|>⟩")
        if column.numbers_rows or not digits.str.contains(r"^\d+$").all():
            continue
        if digits.str.to_integer(base=2, strict=False).to_list() != list(range(len(digits))):
            raise ValueError(
                f"{column} does not list all basis states in order, as one state needs."
            )
