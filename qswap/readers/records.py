"""Records of SWAP tests, from CSV files."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from qswap._internal import storage
from qswap._internal.arguments import one_of
from qswap.planning.plans import AMONG_STATES, Pairing
from qswap.readers import text
from qswap.schemes.records import KNOWN_PAIRS, Records, Weights, tallied
from qswap.schemes.swap_data import SwapData

# A test of b against a is one of a against b, with its labels the other way round.
_REVERSED = "ba"
_BLOCKS = (*AMONG_STATES, _REVERSED, *KNOWN_PAIRS)
_COUNT_NAMES = (
    "((n|num|number)[_ ]?(of[_ ])?)?(counts?|shots)|n|freq(uency)?|occurrences|repetitions"
)


class _Columns(NamedTuple):
    first: int
    second: int
    outcome: int
    amount: int | None
    block: int | None


def load_records(
    path: storage.PathLike,
    *,
    block: str | None = None,
    design: str = "random",
    weights: Weights | Path = None,
    bell_bits: str | None = None,
    dimension: int | None = None,
    pure: bool = True,
) -> SwapData:
    """Read a table of SWAP tests that were taken elsewhere; see `from_records`.

    Args:
        path: A CSV file with the columns first, second and outcome, and optionally count and block.
        block: "ab" or "aa", if all rows are of one kind. Otherwise a column "block" says each
            row's, or every label starts with its ensemble's letter, as in a3 and b7. Rows
            whose block is "identical" or "orthogonal" correct noise.
        design: How the pairs were chosen: "random", "drawn" or "all".
        weights: "equal"; a pair with each ensemble's weights; or a CSV file with the columns label
            and weight. Its column "ensemble" says a or b, unless the labels start with those.
        bell_bits: For Bell tests, which bits come from one pair of qubits: "halves" or "adjacent".
        dimension: The states' dimension, which the Wasserstein estimate can use.
        pure: Whether each label stands for one pure state.

    Returns:
        The tallies, with their labels.

    Raises:
        ValueError: If the columns are unclear, a row does not say whose states it tests, or the
            numbers of shots contradict the design or the weights.
    """
    if isinstance(weights, Path) or (isinstance(weights, str) and weights != "equal"):
        weights = _load_weights(Path(weights).expanduser())
    path = Path(path).expanduser()
    with storage.reading(path, "records") as file:
        table = text.table(text.read_text(file, path), _is_data)
        columns = _columns(table)
        labels = np.array([table.columns[columns.first], table.columns[columns.second]])
        if columns.block is not None:
            names = np.char.lower(table.columns[columns.block])
        elif block:
            names = np.full(len(table.lines), str(one_of("block", block, AMONG_STATES)))
        else:
            names = np.char.lower(np.char.add(*labels.astype("U1")))
        known = np.isin(names, [str(name) for name in _BLOCKS])
        if not known.all() and columns.block is not None:
            raise ValueError(
                f"line {table.lines[known.argmin()]}: the block {str(names[known.argmin()])!r:.60} "
                f"is none of {', '.join(_BLOCKS)}."
            )
        if not known.all():
            raise ValueError(
                f"line {table.lines[known.argmin()]} does not say whose states it tests. Add a "
                "column 'block' with ab, aa or bb, start labels with a or b, or give block= "
                "(--block on the command line)."
            )
        first, second = np.where(names == _REVERSED, labels[::-1], labels)
        names = np.where(names == _REVERSED, Pairing.AB.value, names)
        if bell_bits is None:
            outcomes = np.array(table.numbers(columns.outcome))
        else:
            outcomes = np.array(table.columns[columns.outcome])
        counts = np.ones(len(names))
        if columns.amount is not None:
            counts = np.array(table.numbers(columns.amount), float)
        records = Records(first, second, outcomes, counts)
        tables = {name: records.take(names == name) for name in np.unique(names).tolist()}
        return tallied(tables, design, weights, bell_bits, dimension, pure)


def _load_weights(path: Path) -> tuple[dict[str, float], dict[str, float]]:
    """Read the weight of each label, for a and for b."""
    with storage.reading(path, "weights") as file:
        table = text.table(text.read_text(file, path), _is_weight)
        header = [name.lower().removesuffix("s") for name in table.names]
        if header.count("label") != 1 or header.count("weight") != 1:
            raise ValueError("name its columns label, weight, and optionally ensemble.")
        labels = table.columns[header.index("label")]
        owners = [label[0] for label in labels]
        if "ensemble" in header:
            owners = table.columns[header.index("ensemble")]
        values = table.numbers(header.index("weight"))
        weights: dict[str, dict[str, float]] = {"a": {}, "b": {}}
        for line, owner, label, value in zip(table.lines, owners, labels, values, strict=True):
            own = weights.get(owner.lower())
            if own is None:
                raise ValueError(
                    f"line {line} does not say whose state it weighs. Add a column 'ensemble' "
                    "with a or b, or start labels with a or b."
                )
            if label in own:
                raise ValueError(f"line {line} repeats the label {label!r}.")
            if not 0 <= value < np.inf:
                raise ValueError(
                    f"line {line}: the weight {value:g} must be finite, and 0 or more."
                )
            own[label] = value
        return weights["a"], weights["b"]


def _is_weight(row: list[str]) -> bool:
    """Whether a row weighs a state. One with a mistyped weight must not pass for a header."""
    return _is_data(row) or any(re.fullmatch(r"[abAB]\S*", cell) for cell in row)


def _is_data(row: list[str]) -> bool:
    return any(re.fullmatch(r"[-+\u2212]?\d[-+\d.,eE]*", cell) for cell in row)


def _columns(table: text.Table) -> _Columns:
    """Find each column by its name or, failing that, by its place."""
    header = [name.lower() for name in table.names]
    row = [column[0] for column in table.columns]
    left = list(range(len(row)))
    if len(row) > 3 and table.is_numbering(0):
        left.remove(0)

    def take(pattern: str) -> int | None:
        named = [i for i in left if header and re.fullmatch(pattern, header[i])]
        if len(named) != 1:
            return None
        left.remove(named[0])
        return named[0]

    # With three columns left, they can only be the labels and the outcome.
    block = take("block|kind|type") if len(left) > 3 else None
    if not header and len(left) == 4:
        block = next((i for i in left if row[i].lower() in _BLOCKS), None)
        left = [i for i in left if i != block]
    amount = take(_COUNT_NAMES) if len(left) > 3 else None
    outcome = take("outcome|ancilla|result|bits?|bitstring")
    if {"first", "second"} <= set(header) and outcome is not None:
        left = [header.index("first"), header.index("second")]
    if outcome is None and len(left) == 3:
        outcome = left.pop()
    if len(left) != 2 or outcome is None:
        raise ValueError(
            "its columns are unclear. Name them first, second, outcome, and optionally count and block."
        )
    return _Columns(left[0], left[1], outcome, amount, block)
