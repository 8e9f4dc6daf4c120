"""Bit strings and counts from files."""

import ast
import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap.clifford.shots import as_bits
from qswap.readers import text

_OUTCOME = re.compile(r"0[xX][0-9a-fA-F]+|0[bB][01]+|\d[\d\s]*")
_AMOUNT = re.compile(r"count|shot|freq|prob|occurr|weight|^[np]$", re.IGNORECASE)
_INDEX = re.compile(r"^shot$|\bid$|_id$|index|shot.?(number|no)", re.IGNORECASE)
_KEY = re.compile(r"bit|outcome|state|string|key|result|sample|measure", re.IGNORECASE)
# A line that is a comment, or the fence of a Markdown code block.
_COMMENT_OR_FENCE = re.compile(r"^[ \t]*(//|```).*$", re.MULTILINE)
# The start of JSON or of a printed dict or list, which may follow comments, "name =" or "Counter(".
_LITERAL_START = re.compile(r"\s*(#.*\s*)*(\w+ *= *)?[\w.]*\(?(<.*>,)?\s*[\[{]")


def load_samples(
    path: storage.PathLike, *, shots: int | None = None, num_bits: int | None = None
) -> BitArray:
    """Read measured bit strings, or their counts or probabilities, from a file.

    Bit 0 is the rightmost of a string, as in Qiskit.

    Args:
        path: A file of counts as JSON or as a printed dict, of one bit string a line, or with a
            table such as CSV; or a .npy file with one shot a row.
        shots: The number of shots behind probabilities. For counts, it must be their total.
        num_bits: The width of integer or hexadecimal outcomes. For bit strings, it must be their
            length.

    Returns:
        The bits, with one entry a shot.

    Raises:
        FileNotFoundError: If there is no such file.
        ValueError: If the file holds no samples that can be read without guessing, or if `shots` or
            `num_bits` is missing where it is needed, or contradicts the file.

    Examples:
        >>> from pathlib import Path
        >>> _ = Path("counts.json").write_text('{"00": 3, "11": 5}')
        >>> bits = qs.load_samples("counts.json")
        >>> bits.num_bits, bits.num_shots
        (2, 8)
    """
    path = Path(path).expanduser()
    with storage.reading(path, "samples") as file:
        if path.suffix.lower() == ".npy":
            return as_bits(storage.read_npy(file), num_bits, shots)
        content = text.read_text(file, path)
        if "//" in content or "```" in content:
            content = _COMMENT_OR_FENCE.sub("", content)
        samples = _literal(content) if _LITERAL_START.match(content) else _table(content, num_bits)
        if isinstance(samples, dict) and isinstance(samples.get("counts"), dict):
            num_bits = num_bits or samples.get("num_bits")
            samples = samples["counts"]
        return as_bits(samples, num_bits, shots)


def _added(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    """Return counts in which the lines of an outcome add up."""
    counts = dict(pairs)
    if len(counts) == len(pairs):
        return counts
    counts.clear()
    for key, value in pairs:
        counts[key] = counts[key] + value if key in counts else value
    return counts


def _literal(content: str) -> Any:
    try:
        value = json.loads(content, object_pairs_hook=_added)
    except json.JSONDecodeError as error:
        # A printed Counter or NumPy number is a plain value in a wrapper.
        bare = re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", content.strip())
        bare = re.sub(r"^\w+ *= *", "", bare)
        bare = re.sub(r"^\w+\((<.*>,)?", "(", bare)
        try:
            value = ast.literal_eval(bare)
        except SyntaxError, ValueError:
            raise ValueError(f"it is neither JSON nor a printed dict: {error}.") from None
    if isinstance(value, list) and value and isinstance(value[0], dict):
        if len(value) > 1:
            raise ValueError(f"it holds {len(value)} sets of counts. Save one in each file.")
        return value[0]
    return value


def _table(content: str, num_bits: int | None) -> Any:
    if "e+00" in content[:1000]:  # As np.savetxt writes bits.
        content = re.sub(r"(?<![\d.])([01])\.0+e\+00", r"\1", content)
    # A mistyped first shot must not pass for a header.
    table = text.table(
        content, lambda row: _OUTCOME.fullmatch(row[0]) or re.match("[01]{2}", row[0])
    )
    if len(table.columns) == 1 and re.search(r"[\s:]", table.columns[0][0]):
        table = _spaced(table)
    width = len(table.columns)
    if width == 1:
        return table.columns[0]
    names = table.names or [""] * width
    columns = table.columns
    # A column that numbers the rows is no count; nor is one with leading zeros.
    if table.is_numbering(0) and (width > 2 or _is_bits(columns[1])):
        names, columns = names[1:], columns[1:]
        table = replace(table, names=names, columns=columns)
    amounts = [
        i for i, name in enumerate(names) if _AMOUNT.search(name) and not _INDEX.search(name)
    ]
    keys = [i for i, name in enumerate(names) if i not in amounts and not _INDEX.search(name)]
    if (
        not amounts
        and all(_is_bits(columns[i]) for i in keys)
        and not _once_each(columns, num_bits)
    ):
        numbered = [re.fullmatch(r"(\D*?)\W?(\d+)\W?", name) for name in names]
        prefixes = {found[1] for found in numbered if found}
        if all(numbered) and len(prefixes) == 1:
            keys.sort(key=lambda i: -int(re.sub(r"\D", "", names[i])))
        return ["".join(cells) for cells in zip(*(columns[i] for i in keys), strict=True)]
    if (
        not amounts
        and len(keys) == 2
        and not any(re.match(r"0\d", cell) for cell in columns[keys[1]])
    ):
        keys, amounts = keys[:1], keys[1:]
    if len(keys) > 1:
        keys = [i for i in keys if _KEY.search(names[i])] if amounts else []
    if len(keys) != 1:
        raise ValueError(
            'its columns are unclear. Name them "bitstring" and "count" or "probability", or give '
            "one column of zeros and ones for each bit."
        )
    if not amounts:
        return columns[keys[0]]
    amount = min(amounts, key=lambda i: "count" not in names[i].lower())
    return _added(list(zip(columns[keys[0]], table.numbers(amount), strict=True)))


def _is_bits(column: list[str]) -> bool:
    return not "".join(column).encode().translate(None, b"01 ") and len(set(map(len, column))) == 1


def _once_each(columns: list[list[str]], num_bits: int | None) -> bool:
    """Whether two columns are distinct outcomes with counts of 1, rather than a bit that is always 1."""
    if len(columns) != 2 or set(columns[1]) != {"1"}:
        return False
    width = len("".join(columns[0][0].split()))
    if num_bits:
        return width == num_bits
    return width > 1 and len(set(columns[0])) == len(columns[0])


def _spaced(table: text.Table) -> text.Table:
    """Split lines at spaces: into named columns, or into an outcome and a last word."""
    (column,) = table.columns
    names = "".join(table.names).split()
    cells = [line.replace(":", " ").split() for line in column]
    if len(names) < 2 or any(len(words) != len(names) for words in cells):
        if min(map(len, cells)) < 2:
            return table
        names = ["bitstring", "count"] if ":" in column[0] else []
        cells = [["".join(words[:-1]), words[-1]] for words in cells]
    return text.Table(names, list(map(list, zip(*cells, strict=True))), table.lines)
