"""Tables of shots, or of outcomes with their counts."""

import re
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from qswap._internal.arguments import FloatArray
from qswap.readers.tables import COUNTS, Column, Table

_SHOTS = r"((n|num|number|total)[_ ]?(of[_ ])?)?shots"
_SHARE = r"p|prob(s|abilit(y|ies))?|quasi.*|weights?|fraction"
_PERCENT = r"percent(age)?|.*%.*"
_OUTCOME = (
    r"(bit[ _]?strings?|bits|outcomes?|states?|keys?|results?|samples?|measurements?|strings?)"
)
_NUMBERED = re.compile(r"(.*?)\W?(\d+)\W?")
_BIT = r"[a-z]+[_(\[]?\d+[)\]]?"
_ADVICE = 'Name the columns "bitstring" and "count" or "probability", or give one for each bit.'
# Printed shares may differ from the counts' by this much.
_SHARE_TOLERANCE = 0.01


class TableSamples(NamedTuple):
    """What a table holds.

    Attributes:
        samples: The outcomes, listed or counted.
        shots: The number of shots, if it states that.
        names_bits: Whether its header gives the order of bits.
        numbers_bits: Whether it does so only by pandas' 0, 1, 2, which the user may overrule.
    """

    samples: Any
    shots: int | None
    names_bits: bool
    numbers_bits: bool = False


def table_samples(text: str, num_bits: int | None, **hints: Any) -> TableSamples:
    """Return the samples in a table."""
    table = Table(text, "|".join([COUNTS, _SHARE, _PERCENT, _OUTCOME, _BIT]), **hints)
    index = table.take_index()
    amounts, shots = _amounts(table)
    if outcome := table.take(_OUTCOME):
        table.refuse_left(_ADVICE)
        table.left = [outcome]
    elif index is not None and (not table.left or _holds_outcomes(index, table, amounts)):
        table.left.insert(0, index)
    columns = table.left
    for each in columns:
        table.text(each)
    is_unnamed = all(not each.name or each.name.isdecimal() for each in columns)
    if amounts is None and is_unnamed and len(columns) > 1:
        if not table.has_header and len(table.lines) > 2 and columns[0].numbers_rows:
            columns = columns[1:] if len(columns) > 2 or _is_bits(columns[1]) else columns
        if len(columns) == 2 and _begins_with_counts(*columns):
            amounts = table.numbers(columns.pop(0), whole=True)
        elif len(columns) > 1 and _ends_with_counts(columns, num_bits):
            amounts = table.numbers(columns.pop(), whole=True)
    if not columns:
        raise ValueError(f"it has no column of outcomes. {_ADVICE}")
    numbers_bits = len(columns) > 1 and all(each.name.isdecimal() for each in columns)
    columns, names_bits = _highest_first(table, columns)
    outcomes = pl.select(pl.concat_str([_digits(table.text(each)) for each in columns])).to_series()
    if len(columns) == 1:
        problem = (
            ": {} may have lost digits, as a number that a spreadsheet rounded. Save it as text"
        )
        table.refuse(outcomes.str.contains(r"^\d[.,]?\d*[eE]\+\d+$"), columns, problem)
        table.refuse(
            ~outcomes.str.contains(r"(?i)^(0x[\da-f]+|0b[01]+|[\d\s]+)$"),
            columns,
            ": {} is no outcome",
        )
    if amounts is None:
        return TableSamples(outcomes.to_list(), None, names_bits, numbers_bits)
    rows = pl.DataFrame({"outcome": outcomes, "amount": amounts})
    totals = rows.group_by("outcome", maintain_order=True).sum()
    return TableSamples(dict(totals.rows()), shots, names_bits, numbers_bits)


def _amounts(table: Table) -> tuple[FloatArray | None, int | None]:
    """Take each row's count or probability, and the number of shots if a column repeats that."""
    shots = table.take(_SHOTS)
    counted = table.take(COUNTS)
    share = table.take(f"{_SHARE}|{_PERCENT}")
    total = None if shots is None else table.numbers(shots, whole=True)
    amounts = total if counted is None else table.numbers(counted, whole=True)
    if share is None:
        return amounts, None
    is_percent = re.fullmatch(_PERCENT, share.name.lower()) or share.cells.str.ends_with("%").all()
    shares = table.numbers(Column(share.place, share.name, share.cells.str.strip_chars_end("% ")))
    shares = shares / 100 if is_percent else shares
    if amounts is None:
        return shares, None
    if (
        abs(amounts / amounts.sum() - shares / shares.sum()).max()
        <= _SHARE_TOLERANCE * shares.max()
    ):
        return amounts, None
    if counted is None and not np.ptp(amounts):
        return shares, int(amounts[0])
    if abs(amounts / amounts.sum() - shares).max() <= _SHARE_TOLERANCE:
        return amounts, None
    raise ValueError(
        f"{counted or shots} and {share} disagree. Leave one out with ignore= (--ignore)."
    )


def _digits(cells: pl.Series) -> pl.Series:
    """Undo what spreadsheets, NumPy and pandas do to a bit or a string of them."""
    if not cells.str.contains("[^01]").any():
        return cells
    cells = cells.str.strip_chars("'|>⟩").str.replace(r"^(\d)\.0*(e\+00)?$", "${1}")
    return cells.str.replace(r"(?i)^true$", "1").str.replace(r"(?i)^false$", "0")


def _is_bits(column: Column) -> bool:
    digits = _digits(column.cells.drop_nulls())
    return bool(digits.str.contains("^[01 ]+$").all()) and digits.str.len_bytes().n_unique() == 1


def _holds_outcomes(index: Column, table: Table, amounts: FloatArray | None) -> bool:
    """Say whether pandas' index holds the outcomes of a series of counts, and does not number shots."""
    if amounts is not None or [each.name for each in table.left] != ["0"]:
        return False
    if index.numbers_rows and not _is_bits(table.left[0]):
        raise ValueError(
            f"its columns could be outcomes and counts, or row numbers and outcomes. {_ADVICE}"
        )
    return not index.numbers_rows and (_is_bits(index) or not _is_bits(table.left[0]))


def _begins_with_counts(first: Column, last: Column) -> bool:
    """Say whether counts come before their bit strings, as `uniq -c` writes them."""
    if _is_bits(first) or not _is_bits(last) or len(last.cells[0]) == 1:
        return False
    if not last.cells.str.starts_with("0").any():
        raise ValueError(f"either of its columns could hold the counts. {_ADVICE}")
    return True


def _ends_with_counts(columns: list[Column], num_bits: int | None) -> bool:
    """Say whether the last of some unnamed columns counts the others, or holds more of their bits."""
    *others, last = columns
    if not _is_bits(last):
        return not last.cells.str.contains(r"^0\d").any()
    width = sum(len(_digits(each.cells.drop_nulls())[0].replace(" ", "")) for each in others)
    if _digits(last.cells).str.starts_with("0").any() or (
        width == len(others) and len(_digits(last.cells)[0]) == 1
    ):
        return not all(map(_is_bits, others))
    if num_bits:
        return width >= num_bits or not all(map(_is_bits, others))
    if (last.cells == "1").all() and pl.DataFrame(
        [each.cells for each in others]
    ).is_unique().all():
        return True
    raise ValueError(
        f"{last} could hold counts or more bits. Give num_bits= (--bits), or a header."
    )


def _highest_first(table: Table, columns: list[Column]) -> tuple[list[Column], bool]:
    """Check the columns of several bits or registers, and sort them if they are named like q0."""
    if len(columns) == 1:
        return columns, False
    numbered = {each: found for each in columns if (found := _NUMBERED.fullmatch(each.name))}
    stems = [found[1] for found in numbered.values()]
    if len(stems) > len(set(stems)) and len(set(stems)) == 1:
        table.left = [each for each in columns if each not in numbered]
        table.refuse_left(_ADVICE)
    for each in columns:
        digits = _digits(table.text(each))
        is_odd = ~digits.str.contains("^[01 ]+$") | (digits.str.len_bytes() != len(digits[0]))
        table.refuse(is_odd, [each], f": {{}} is no bit or register. {_ADVICE[:-1]}")
    if len(numbered) < len(columns) or len(set(stems)) > 1:
        return columns, False
    return sorted(columns, key=lambda each: -int(numbered[each][2])), True
