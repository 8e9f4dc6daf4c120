"""Tables of numbers as NumPy, MATLAB, Julia, pandas and spreadsheets print them."""

import re

import numpy as np

from qswap.arguments import ComplexArray
from qswap.readers import text

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eEf][-+]?\d+)?"
_SECOND_PART = re.compile(rf"(?<=[\d.]) *([-+]) *(-?)({_NUMBER}) ?\*?(?:im|[ijIJ])\b")
_WRAPPER = re.compile(
    r"\A[^\[\]]*?(?<!\S)(?:[\w.{}]+\(?)?\[(?=\s*[-+\d.(\[])(.*)\][^\[\]]*\Z", re.DOTALL
)
_LABEL = re.compile(r"|id|index|label|name|state|row|unnamed.*|#", re.IGNORECASE)


def numbers(content: str) -> tuple[list[str], ComplexArray, float]:
    """Return a table's column names, if any; its values; and how much printing may have rounded them."""
    content = content.replace("\u2212", "-").replace("\xa0", " ")
    if cut := re.search(r"\.\.\.|[…⋮]|Columns? \d+ through|e[-+]\d+ \*", content):
        raise ValueError(
            f"it was printed in a shortened or scaled form ({cut[0]!r}). Write the whole array to a "
            "file, with np.savetxt, writematrix or writedlm."
        )
    # NumPy's savetxt writes its header as a comment.
    content = re.sub(
        r"\A\s*# *(?=(?:re|im|x|weight|real)[\w\[\]]*[\s,;]+\w)", "", content, flags=re.IGNORECASE
    )
    if found := _WRAPPER.match(content):
        rows = re.findall(r"\[([^\[\]]*)\]", found[1]) or re.split(r"[;\n]", found[1])
        content = "\n".join(" ".join(row.replace(",", " ").split()) for row in rows)
    content = _SECOND_PART.sub(
        lambda part: f"{'-' if (part[1] == '-') != bool(part[2]) else '+'}{part[3]}j", content
    )
    if not re.search(r"[,;\t|]", "".join(content.strip().splitlines()[-1:])):
        content = re.sub(r"(?<=[^\s,#%]) +(?=[^\s,])", "\t", content)
    header, rows = text.table(content, _is_data)
    if not header and len(rows) > 1 and _is_header(rows[0][1], rows[1][1]):
        header, rows = rows[0][1], rows[1:]
    kept = [i for i in range(len(rows[0][1])) if not (header and _LABEL.fullmatch(header[i]))]
    cells = [[row[i] for i in kept] for _, row in rows]
    values = np.array(
        [[_value(cell, line) for cell in row] for (line, _), row in zip(rows, cells, strict=True)]
    )
    sample = " ".join(" ".join(row) for row in cells[:200])
    digits = max(map(len, re.findall(r"[.,](\d+)", sample)), default=0)
    values = values if values.imag.any() or re.search("[ijIJ]", sample) else values.real
    return (
        [header[i] for i in kept] if header else [],
        values,
        0.5 * 10.0**-digits if digits > 1 else 0.0,
    )


def _parsed(cell: str) -> complex:
    plain = re.sub(r"(?<=\d)f(?=[-+]?\d)", "e", cell.replace(",", ".")).replace(" ", "")
    return complex(re.sub(r"(?:im|[iI])(\)?)$", r"j\1", plain))


def _value(cell: str, line: int) -> complex:
    try:
        return complex(cell)
    except ValueError:
        try:
            return _parsed(cell)
        except ValueError:
            raise ValueError(f"line {line}: {cell!r:.60} is not a number.") from None


def _is_data(row: list[str]) -> bool:
    """Whether a row is mostly numbers. One with a typing error must not pass for a header."""
    numeric = [bool(re.fullmatch(r"\(?[-+]?[\d.,][-+\d.,eEfijIJm ]*\)?", cell)) for cell in row]
    return 2 * sum(numeric) >= len(row) and not (
        len(row) == 2 and row[0].isalpha() and row[1].isdecimal()
    )


def _is_header(first: list[str], second: list[str]) -> bool:
    """Whether a row of numbers names its columns, as pandas and basis labels do."""
    count = len(first)
    if first == [f"{i:0{max(2, count.bit_length() - 1)}b}" for i in range(count)]:
        return True
    if first != list(map(str, range(count))):
        return False
    if count == 2 and "(" not in "".join(second) and min(map(len, second)) > 12:
        raise ValueError(
            'its first line, 0 and 1, could be a header or a state. Delete it, or write "0.0" for 0.'
        )
    return count > 2 or "(" in "".join(second)
