"""Records of SWAP tests, from CSV files."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from qswap import storage
from qswap.arguments import one_of
from qswap.readers import text
from qswap.swap.data import SwapData
from qswap.swap.records import from_records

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
        header, rows = text.table(
            text.read_text(file, path),
            lambda row: (
                len(row) > 2 and any(re.fullmatch(r"[-+\u2212]?[01]([.,]0*)?", c) for c in row)
            ),
        )
        first, second, outcome, count, kind = _places(header, rows)
        tables: dict[str, list[Any]] = defaultdict(list)
        for line, row in rows:
            labels = [row[first], row[second]]
            name = (row[kind] if kind is not None else block or labels[0][0] + labels[1][0]).lower()
            if name not in _BLOCKS:
                raise ValueError(
                    f"line {line} does not say whose states it tests. Add a column 'block' with ab, aa "
                    "or bb, start labels with a or b, or give block= (--block on the command line)."
                )
            numbers = [
                text.number(row[outcome], line),
                1 if count is None else text.number(row[count], line),
            ]
            tables["".join(sorted(name))].append(
                [*(labels[::-1] if name == "ba" else labels), *numbers]
            )
        if block:
            one_of("block", block, _BLOCKS[:3])
        return from_records(
            tables.get("ab"), tables.get("aa"), tables.get("bb"), dimension=dimension, pure=pure
        )


def _places(header: list[str], rows: list[text.Row]) -> tuple[Any, ...]:
    """Return the columns of the two labels, the outcome, the count and the block."""
    row, numbering = (
        rows[0][1],
        [list(map(str, range(first, first + len(rows)))) for first in (0, 1)],
    )
    others = list(range(len(row)))
    if len(row) > 3 and len(rows) > 2 and [cells[0] for _, cells in rows] in numbering:
        others.remove(0)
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
    if found["outcome"] is None and len(others) == 3:
        found["outcome"] = others.pop()
    if len(others) != 2 or found["outcome"] is None:
        raise ValueError(
            "its columns are unclear. Name them first, second, outcome, and optionally count and block."
        )
    return *others, found["outcome"], found["count"], found["block"]
