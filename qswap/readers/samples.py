"""Bit strings and counts from files."""

import ast
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qiskit.primitives import BitArray

from qswap import storage
from qswap.clifford.shots import as_bits
from qswap.readers import text

_OUTCOME = re.compile(r"0[xX][0-9a-fA-F]+|0[bB][01]+|\d[\d\s]*")
_AMOUNT = re.compile(r"count|shot|freq|prob|occurr|weight|^[np]$", re.IGNORECASE)
_KEY = re.compile(r"bit|outcome|state|string|key|result|sample|measure", re.IGNORECASE)


def load_samples(
    path: storage.PathLike, *, shots: int | None = None, num_bits: int | None = None
) -> BitArray:
    """Read counts as JSON or a printed dict, one bit string a line, CSV, or .npy.

    Args:
        shots: the number of shots behind probabilities.
        num_bits: the width of integer or hexadecimal outcomes.
    """
    path = Path(path).expanduser()
    with storage.reading(path, "samples") as file:
        if path.suffix.lower() == ".npy":
            return as_bits(storage.read_npy(file), num_bits, shots)
        content = re.sub(r"(?m)^\s*(//|```).*$", "", text.read_text(file, path))
        literal = re.match(r"\s*(#.*\s*)*[\w.]*\(?\s*[\[{]", content)
        samples = _literal(content) if literal else _table(content)
        if isinstance(samples, dict) and isinstance(samples.get("counts"), dict):
            samples, num_bits = samples["counts"], num_bits or samples.get("num_bits")
        return as_bits(samples, num_bits, shots)


def _added(pairs: Iterable[tuple[Any, Any]]) -> dict[Any, Any]:
    """Return counts in which the lines of an outcome add up."""
    counts: dict[Any, Any] = {}
    for key, value in pairs:
        counts[key] = counts[key] + value if key in counts else value
    return counts


def _literal(content: str) -> Any:
    try:
        value = json.loads(content, object_pairs_hook=_added)
    except json.JSONDecodeError as error:
        # A printed Counter or NumPy number is a plain value in a wrapper.
        bare = re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", content.strip())
        try:
            value = ast.literal_eval(re.sub(r"^\w+\(", "(", bare))
        except (SyntaxError, ValueError):
            raise ValueError(f"it is neither JSON nor a printed dict: {error}.") from None
    if isinstance(value, list) and value and isinstance(value[0], dict):
        if len(value) > 1:
            raise ValueError(f"it holds {len(value)} sets of counts. Save one in each file.")
        return value[0]
    return value


def _table(content: str) -> Any:
    # A mistyped first shot must not pass for a header.
    header, rows = text.table(
        content, lambda row: _OUTCOME.fullmatch(row[0]) or re.match("[01]{2}", row[0])
    )
    if len(rows[0][1]) == 1:
        rows = _spaced(rows, header)
        header = header[0].split() if header and len(rows[0][1]) == 2 else header
    width = len(rows[0][1])
    header = header if len(header) == width else []
    if width == 1:
        return [row[0] for _, row in rows]
    names = [re.fullmatch(r"(\D*?)\W?(\d+)\W?", name) for name in header]
    if all(len(cell) == 1 and cell in "01" for _, row in rows for cell in row) and (
        all(names) or not any(map(_AMOUNT.search, header))
    ):
        order = list(range(width))
        if names and all(names) and len({name[1] for name in names if name}) == 1:
            order.sort(key=lambda place: -int(names[place][2]))  # type: ignore[index]
        return ["".join(row[place] for place in order) for _, row in rows]
    keys = [i for i, name in enumerate(header) if _KEY.search(name) and not _AMOUNT.search(name)]
    amounts = [
        i for i, name in enumerate(header) if _AMOUNT.search(name) and name.lower() != "shot"
    ]
    if not (header and (keys or amounts)) and width == 2:
        keys, amounts = [0], [1]
    if width == 2 and not keys and len(amounts) == 1:
        keys = [1 - amounts[0]]
    others = [n for i, n in enumerate(header) if i not in keys + amounts and n.lower() != "shot"]
    if len(keys) != 1 or (not amounts and any(others)):
        raise ValueError(
            'its columns are unclear. Name them "bitstring" and "count" or "probability", or give '
            "one column of zeros and ones for each bit."
        )
    if not amounts:
        return [row[keys[0]] for _, row in rows]
    amount = min(amounts, key=lambda place: "count" not in header[place].lower() if header else 0)
    return _added((row[keys[0]], _amount(row[amount], line)) for line, row in rows)


def _amount(cell: str, line: int) -> float:
    return int(cell) if cell.isdecimal() else text.number(cell, line)


def _spaced(rows: list[text.Row], header: list[str]) -> list[text.Row]:
    """Split a count off each line, unless its last word is one more register of bits."""
    parts = [(line, re.sub(r"\s*:\s*", " ", row[0]).rsplit(maxsplit=1)) for line, row in rows]
    if any(len(words) < 2 for _, words in parts):
        return rows
    lasts = {words[1] for _, words in parts}
    counted = ":" in rows[0][1][0] or (header and _AMOUNT.search(header[0].split()[-1]))
    bits = not "".join(lasts).strip("01") and len(set(map(len, lasts))) == 1
    return rows if bits and not counted else parts
