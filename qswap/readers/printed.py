"""Arrays and dicts as Python, NumPy, MATLAB and Julia print them."""

import ast
import json
import re
from collections import Counter
from typing import Any

_NUMBER = r"(?:\d+(?:\.\d*)?|\.\d+)(?:[eEf][-+]?\d+)?"
_SPACED_PART = re.compile(rf"(?<=[\d.])(?: +([-+]) *|([-+]) +)({_NUMBER}) ?\*?(?:im|[ijIJ])\b")
_BRACKETED = re.compile(
    r"\A[^\[\]]*?(?<!\S)(?:[\w.{}]+\(?)?\[(?=\s*[-+\d.(\[])(.*)\][^\[\]]*\Z", re.DOTALL
)
_SHORTENED = re.compile(r"\.\.\.|[…⋮]|Columns? \d+ through|e[-+]\d+ \*")
# This many characters at each end show how the whole was printed.
_SHOWN = 5000
# NumPy wraps a line at 75 characters, so a wrapped one holds more than half of that.
_LEAST_WRAPPED = 36
_COMMENT_OR_FENCE = re.compile(r"^[ \t]*(#|//|```).*$", re.MULTILINE)
# The start of JSON or of a printed dict or list, which may follow "name =" or "Counter(".
_LITERAL_START = re.compile(r"\s*((#|//|```).*\s*)*(\w+ *= *)?[\w.]*\(?(<.*>,)?\s*[\[{]")


def as_table(text: str) -> str:
    """Return a printed array as lines of cells. A table stays as it is."""
    ends = text if len(text) < 2 * _SHOWN else text[:_SHOWN] + text[-_SHOWN:]
    if cut := _SHORTENED.search(_COMMENT_OR_FENCE.sub("", ends)):
        raise ValueError(
            f"it was printed in a shortened or scaled form ({cut[0]!r}). Write the whole array to a "
            "file, with np.savetxt, writematrix or writedlm."
        )
    found = _BRACKETED.match(text) if "[" in ends else None
    if found and not re.search(r"\n[^\n=]*\d[,;\t ]+[-+(]?\d|\n\s*[-+(]?\d", text[found.end(1) :]):
        text = "\n".join(" ".join(row.replace(",", " ").split()) for row in _rows(found[1]))
        ends = text
    return _SPACED_PART.sub(r"\1\2\3j", text) if _SPACED_PART.search(ends) else text


def _rows(inside: str) -> list[str]:
    """Return the rows between a text's first and last bracket."""
    if re.match(r"\s*\[\s*\[", inside):
        raise ValueError("it holds an array of three axes. Save that with np.save.")
    if "]" in inside:
        return re.findall(r"\[([^\[\]]*)\]", f"[{inside}]")
    # NumPy wraps one long state over several lines; MATLAB starts a row on each.
    is_numpys = ";" not in inside and "i" not in inside
    if is_numpys and len(inside.splitlines()[0]) > _LEAST_WRAPPED:
        return [inside]
    return re.split(r"[;\n]", inside)


def is_literal(text: str) -> bool:
    """Say whether a text is JSON, or a printed dict or list."""
    return bool(_LITERAL_START.match(text)) and not re.match(r"\s*\w+\[\d+\][,;\s]", text)


def literal(text: str) -> Any:
    """Read JSON, or a printed dict or list. No code runs."""
    if not text.lstrip().startswith(("{", "[")) or "//" in text or "```" in text:
        text = _COMMENT_OR_FENCE.sub("", text)
    try:
        return json.loads(text, object_pairs_hook=_with_repeats_added)
    except json.JSONDecodeError as error:
        lines = list(filter(str.strip, text.splitlines()))
        if len(lines) > 1 and all(is_literal(line) and "}" in line for line in lines):
            return [literal(line.rstrip(", ")) for line in lines]
        # A printed Counter or NumPy number is a plain value in a wrapper.
        bare = re.sub(r"\bnp\.\w+\(([^()]*)\)", r"\1", text.strip())
        bare = re.sub(r"^\w+ *= *", "", bare)
        bare = re.sub(r"^\w+\((<.*>,)?", "(", bare)
        try:
            tree = ast.parse(bare, mode="eval").body
            if not isinstance(tree, ast.Dict):
                return ast.literal_eval(tree)
            keys = [ast.literal_eval(key) for key in tree.keys if key is not None]
            values = map(ast.literal_eval, tree.values)
            return _with_repeats_added(list(zip(keys, values, strict=True)))
        except SyntaxError, ValueError:
            raise ValueError(f"it is neither JSON nor a printed dict: {error}.") from None


def _with_repeats_added(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON's own reader would keep the last of two equal keys, and drop the other's shots."""
    found = dict(pairs)
    if len(found) == len(pairs):
        return found
    ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
    if not all(isinstance(value, int | float) for _, value in pairs):
        raise ValueError(f"it has the key {key!r:.60} twice.")
    totals = dict.fromkeys(found, 0)
    for key, value in pairs:
        totals[key] += value
    return totals
