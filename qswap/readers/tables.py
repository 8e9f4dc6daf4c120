"""Tables of numbers as NumPy, MATLAB, Julia, pandas and spreadsheets print them."""

import re

import numpy as np

from qswap._internal.arguments import ComplexArray
from qswap.readers import text

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eEf][-+]?\d+)?"
_SECOND_PART = re.compile(rf"(?<=[\d.]) *([-+]) *(-?)({_NUMBER}) ?\*?(?:im|[ijIJ])\b")
_WRAPPER = re.compile(
    r"\A[^\[\]]*?(?<!\S)(?:[\w.{}]+\(?)?\[(?=\s*[-+\d.(\[])(.*)\][^\[\]]*\Z", re.DOTALL
)
_KNOWN = re.compile(r"weights?|[xyz]|.*(?<![a-z])(re(al)?|im(ag)?)(?![a-z]).*", re.IGNORECASE)
_LABEL = re.compile(r"|id|index|label|name|state|row|unnamed.*|#", re.IGNORECASE)


def numbers(content: str) -> tuple[list[str], ComplexArray, float]:
    """Return a table's column names, if any; its values; and how much printing may have rounded them."""
    content = content.replace("\u2212", "-").replace("\xa0", " ")
    # The first and last lines show how the whole was printed.
    head = content if len(content) < 20_000 else content[:10_000] + content[-10_000:]
    cut = re.search(r"\.\.\.|[…⋮]|Columns? \d+ through|e[-+]\d+ \*", head)
    if cut:
        raise ValueError(
            f"it was printed in a shortened or scaled form ({cut[0]!r}). Write the whole array to a "
            "file, with np.savetxt, writematrix or writedlm."
        )
    found = _WRAPPER.match(content) if "[" in head else None
    if found and not re.search(r"\n\s*[-+(]?\d", content[found.end(1) :]):
        content = "\n".join(" ".join(row.replace(",", " ").split()) for row in _bracketed(found[1]))
    if any(part[0] != _joined(part) for part in _SECOND_PART.finditer(head)):
        content = _SECOND_PART.sub(_joined, content)
    table = text.table(content, _is_data, spaced=True)
    names = table.names
    columns = table.columns
    lines = table.lines
    # NumPy's savetxt writes its header as a comment.
    comments = re.findall(r"(?m)^#(.*)", head[:10_000])
    above = re.split(r"[\s,;]+", comments[-1].strip() if comments else "")
    if not names and len(above) == len(columns) and any(map(_KNOWN.fullmatch, above)):
        names = above
    if not names and len(lines) > 1 and _is_header(columns):
        names = [column[0] for column in columns]
        columns = [column[1:] for column in columns]
        lines = lines[1:]
    # Named columns of labels, or of words alone, are passed over.
    kept = [
        i
        for i, column in enumerate(columns)
        if not (names and (_LABEL.fullmatch(names[i]) or not re.search(r"\d", "".join(column))))
    ]
    cell = re.search(r"\(\d[\d.,]*\)", content) if "(" in content else None
    if cell:
        raise ValueError(f"{cell[0]} could be a negative number. Write it with a minus sign.")
    if not kept:
        raise ValueError("it has no column of numbers.")
    values: np.ndarray = np.array([_values(columns[i], lines) for i in kept]).T
    sample = " ".join(" ".join(columns[i][:200]) for i in kept)
    digits = max(map(len, re.findall(r"[.,](\d+)", sample)), default=0)
    rounding = 0.5 * 10.0**-digits if digits > 1 else 0.0
    if not values.imag.any() and not re.search("[ijIJ]", sample):
        values = values.real
    if names:
        names = [names[i] for i in kept]
    return names, values, rounding


def _joined(part: re.Match[str]) -> str:
    """Write an imaginary part as Python does."""
    operator, sign, digits = part.groups()
    is_negative = (operator == "-") != (sign == "-")
    return f"-{digits}j" if is_negative else f"+{digits}j"


def _values(column: list[str], lines: list[int]) -> list[complex]:
    try:
        return list(map(complex, column))
    except ValueError:
        return list(map(_value, column, lines, strict=True))


def _value(cell: str, line: int) -> complex:
    plain = re.sub(r"(?<=\d)f(?=[-+]?\d)", "e", cell.replace(",", ".")).replace(" ", "")
    try:
        return complex(re.sub(r"(?:im|[iI])(\)?)$", r"j\1", plain))
    except ValueError:
        raise ValueError(f"line {line}: {cell!r:.60} is not a number.") from None


def _is_data(row: list[str]) -> bool:
    """Whether a row is mostly numbers. One with a typing error must not pass for a header."""
    if any(cell.lower().startswith("weight") for cell in row):
        return False
    if len(row) == 2 and row[0].isalpha() and row[1].isdecimal():
        return False
    numeric = [cell for cell in row if re.fullmatch(r"\(?[-+]?[\d.,][-+\d.,eEfijIJm ]*\)?", cell)]
    return 2 * len(numeric) >= len(row)


def _is_header(columns: list[list[str]]) -> bool:
    """Whether a first row of numbers names its columns, as pandas and basis labels do."""
    first = [column[0] for column in columns]
    count = len(columns)
    if first == [f"{i:0{max(2, count.bit_length() - 1)}b}" for i in range(count)]:
        return True
    if first != list(map(str, range(count))):
        return False
    rest = "".join(cell for column in columns for cell in column[1:200])
    if count == 2 and "(" not in rest and re.search("[.j]", rest):
        raise ValueError(
            'its first line, 0 and 1, could be a header or a state. Delete it, or write "0.0" for 0.'
        )
    return count > 2 or "(" in rest


def _bracketed(inside: str) -> list[str]:
    """Return the rows between a text's first and last bracket."""
    if re.match(r"\s*\[\s*\[", inside):
        raise ValueError("it holds an array of three axes. Save that with np.save.")
    if "]" in inside:
        return re.findall(r"\[([^\[\]]*)\]", f"[{inside}]")
    # NumPy wraps one long state over several lines; MATLAB starts a row on each.
    wrapped = ";" not in inside and "i" not in inside and len(inside.splitlines()[0]) > 36
    return [inside] if wrapped else re.split(r"[;\n]", inside)
