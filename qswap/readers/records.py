"""Records of SWAP tests, from CSV files."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from qswap._internal import storage
from qswap._internal.arguments import one_of
from qswap.readers import text
from qswap.swap.data import SwapData
from qswap.swap.records import from_columns

_BLOCKS = ("ab", "aa", "bb", "ba")
_NAMES = {
    "block": "block|kind|type",
    "count": "counts?|shots|n",
    "outcome": "outcome|ancilla|result|bit",
}


def load_records(
    path: storage.PathLike,
    *,
    block: str | None = None,
    dimension: int | None = None,
    pure: bool = True,
) -> SwapData:
    """Read a CSV file of label, label and outcome; see `from_records`.

    Args:
        block: "ab" or "aa", if all rows are of one kind. Otherwise a column "block" says each
            row's, or every label starts with its ensemble's letter, as in a3 and b7.
    """
    path = Path(path).expanduser()
    with storage.reading(path, "records") as file:
        table = text.table(text.read_text(file, path), _is_data)
        first, second, outcome, count, kind = _places(table)
        labels = np.array([table.columns[first], table.columns[second]])
        if kind is not None:
            names = np.char.lower(table.columns[kind])
        elif block:
            names = np.full(len(table.lines), one_of("block", block, _BLOCKS[:3]))
        else:
            names = np.char.lower(np.char.add(*labels.astype("U1")))
        if not (known := np.isin(names, _BLOCKS)).all():
            raise ValueError(
                f"line {table.lines[known.argmin()]} does not say whose states it tests. Add a column "
                "'block' with ab, aa or bb, start labels with a or b, or give block= (--block on the "
                "command line)."
            )
        labels, names = (
            np.where(names == "ba", labels[::-1], labels),
            np.where(names == "ba", "ab", names),
        )
        counts = np.ones(len(names)) if count is None else table.numbers(count)
        columns = [*labels, np.array(table.numbers(outcome)), np.array(counts)]
        tables = {n: [column[names == n] for column in columns] for n in _BLOCKS if n in names}
        return from_columns(tables, dimension, pure)


def _is_data(row: list[str]) -> bool:
    return any(re.fullmatch(r"[-+\u2212]?\d[-+\d.,eE]*", cell) for cell in row)


def _places(table: text.Table) -> tuple[Any, ...]:
    """Return the columns of the two labels, the outcome, the count and the block."""
    header, row = table.names, [column[0] for column in table.columns]
    others = list(range(int(len(row) > 3 and table.is_numbering(0)), len(row)))
    found: dict[str, int | None] = {}
    for role, words in _NAMES.items():
        named = [i for i in others if header and re.fullmatch(words, header[i], re.IGNORECASE)]
        # With three columns left, the others can only be labels.
        found[role] = (
            named[0] if len(named) == 1 and (role == "outcome" or len(others) > 3) else None
        )
        if role == "block" and not header and len(others) == 4:
            found[role] = next((i for i in others if row[i].lower() in _BLOCKS), None)
        others = [i for i in others if i != found[role]]
    if {"first", "second"} <= set(names := [name.lower() for name in header]) and found["outcome"]:
        others = [names.index("first"), names.index("second")]
    if found["outcome"] is None and len(others) == 3:
        found["outcome"] = others.pop()
    if len(others) != 2 or found["outcome"] is None:
        raise ValueError(
            "its columns are unclear. Name them first, second, outcome, and optionally count and block."
        )
    return *others, found["outcome"], found["count"], found["block"]
