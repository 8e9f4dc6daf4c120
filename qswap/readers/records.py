"""Records of SWAP tests, from CSV files."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from qswap._internal import storage
from qswap._internal.arguments import one_of
from qswap.planning.plans import AMONG_STATES, Pairing
from qswap.readers.files import opened
from qswap.readers.tables import COUNTS, Column, Table
from qswap.schemes.records import KNOWN_PAIRS, Records, Weights, tallied
from qswap.schemes.swap_data import SwapData

# A test of b against a is one of a against b, with its labels the other way round.
_REVERSED = "ba"
_BLOCKS = [str(name) for name in (*AMONG_STATES, _REVERSED, *KNOWN_PAIRS)]
_BLOCK = "block|kind|type"
_OUTCOME = "outcome|ancilla|result|bits?|bitstring"
_ADVICE = "Name the columns first, second, outcome, and optionally count and block."


def load_records(
    path: storage.PathLike,
    *,
    block: str | None = None,
    design: str = "random",
    weights: Weights | Path = None,
    bell_bits: str | None = None,
    dimension: int | None = None,
    pure: bool = True,
    header: bool | None = None,
    ignore: Iterable[str] = (),
    decimal: str | None = None,
) -> SwapData:
    """Read a table of SWAP tests that were taken elsewhere; see `from_records`.

    Args:
        path: A table with the columns first, second and outcome, and optionally count and block.
        block: "ab" or "aa", if all rows are of one kind. Otherwise a column "block" says each
            row's, or every label starts with its ensemble's letter, as in a3 and b7. Rows
            whose block is "identical" or "orthogonal" correct noise.
        design: How the pairs were chosen: "random", "drawn" or "all".
        weights: "equal"; a pair with each ensemble's weights; or a CSV file with the columns label
            and weight. Its column "ensemble" says a or b, unless the labels start with those.
        bell_bits: For Bell tests, which bits come from one pair of qubits: "halves" or "adjacent".
        dimension: The states' dimension, which the Wasserstein estimate can use.
        pure: Whether each label stands for one pure state.
        header: Whether a table's first row of numbers names its columns, where that is unclear.
        ignore: The names of a table's columns to leave out.
        decimal: A table's decimal mark, "." or ",", where its numbers leave that open.

    Returns:
        The tallies, with their labels.

    Raises:
        ValueError: If the columns are unclear, a row does not say whose states it tests, or the
            numbers of shots contradict the design or the weights.
    """
    if isinstance(weights, Path) or (isinstance(weights, str) and weights != "equal"):
        weights = _load_weights(Path(weights).expanduser(), decimal)
    with opened(Path(path).expanduser(), "records") as source:
        known = f"first|second|{_OUTCOME}|{_BLOCK}|{COUNTS}"
        table = Table(source.text(), known, header=header, ignore=ignore, decimal=decimal)
        table.take_index()
        count = table.take(COUNTS)
        blocks = table.take(_BLOCK) or _unnamed_blocks(table)
        *pair, outcome = _tests(table)
        labels = np.array([table.text(each).to_list() for each in pair])
        names = _block_names(table, blocks, block, labels)
        first, second = np.where(names == _REVERSED, labels[::-1], labels)
        names = np.where(names == _REVERSED, Pairing.AB.value, names)
        outcomes = (
            table.numbers(outcome) if bell_bits is None else np.array(table.text(outcome).to_list())
        )
        counts = np.ones(len(names)) if count is None else table.numbers(count, whole=True)
        records = Records(first, second, outcomes, counts)
        tables = {name: records.take(names == name) for name in np.unique(names).tolist()}
        return tallied(tables, design, weights, bell_bits, dimension, pure)


def _unnamed_blocks(table: Table) -> Column | None:
    """Without a header, set a first column of row numbers aside, and take one of blocks."""
    if table.has_header:
        return None
    found = next(filter(_holds_blocks, table.left), None) if len(table.left) > 3 else None
    table.left = [each for each in table.left if each is not found]
    if len(table.left) > 3 and len(table.lines) > 2 and table.left[0].numbers_rows:
        table.left.pop(0)
    return found


def _holds_blocks(column: Column) -> bool:
    return str(column.cells[0]).lower() in _BLOCKS


def _tests(table: Table) -> list[Column]:
    """Take the two labels and the outcome. Those that no name gives come in that order."""
    named = [table.take(pattern) for pattern in ("first", "second", _OUTCOME)]
    missing = named.count(None)
    if missing and len(table.left) != missing:
        for column in table.left:
            table.text(column)
        names = ", ".join(each.name for each in table.left if each.name)
        raise ValueError(
            f"its columns are unclear: {names or 'none has a name'}. {_ADVICE} "
            "ignore= (--ignore) leaves any out."
        )
    columns = [each or table.left.pop(0) for each in named]
    table.refuse_left(_ADVICE)
    return columns


def _block_names(
    table: Table, column: Column | None, given: str | None, labels: np.ndarray
) -> np.ndarray:
    """Return whose states each row tests."""
    if column is not None:
        names = table.text(column).str.to_lowercase()
        table.refuse(
            ~names.is_in(_BLOCKS), [column], f": the block {{}} is none of {', '.join(_BLOCKS)}"
        )
        if given and not (names == given).all():
            raise ValueError(f"it has {column}, so it takes no block= (--block).")
        return np.array(names.to_list())
    if given:
        return np.full(len(table.lines), str(one_of("block", given, AMONG_STATES)))
    letters = np.char.lower(np.char.add(*labels.astype("U1")))
    if not (is_known := np.isin(letters, _BLOCKS)).all():
        raise ValueError(
            f"line {table.lines[is_known.argmin()]} does not say whose states it tests. Add a "
            "column 'block' with ab, aa or bb, start labels with a or b, or give block= "
            "(--block on the command line)."
        )
    return letters


def _load_weights(path: Path, decimal: str | None) -> tuple[dict[str, float], dict[str, float]]:
    """Read the weight of each label, for a and for b."""
    with opened(path, "weights") as source:
        table = Table(source.text(), "labels?|weights?|ensembles?", decimal=decimal)
        table.take_index()
        label, weight, owner = map(table.take, ("labels?", "weights?", "ensembles?"))
        if label is None or weight is None or table.left:
            raise ValueError(
                "name its columns label, weight, and optionally ensemble, and no others."
            )
        labels = table.text(label)
        owners = (labels.str.head(1) if owner is None else table.text(owner)).str.to_lowercase()
        problem = " does not say whose state it weighs. Give a column 'ensemble' with a or b"
        table.refuse(~owners.is_in(["a", "b"]), [owner or label], problem)
        table.refuse(~(owners + labels).is_first_distinct(), [label], " repeats the label {}")
        weights: dict[str, dict[str, float]] = {"a": {}, "b": {}}
        rows = zip(table.lines, owners, labels, table.numbers(weight).tolist(), strict=True)
        for line, side, name, value in rows:
            if not 0 <= value < np.inf:
                raise ValueError(
                    f"line {line}: the weight {value:g} must be finite, and 0 or more."
                )
            weights[side][name] = value
        return weights["a"], weights["b"]
