"""States that users name by labels of their own, and the weights that they give those."""

import hashlib
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from qswap.ensembles.validation import probabilities
from qswap.planning.plans import Side

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def by_label(name: str, given: Any, seen: set[str]) -> dict[str, Any]:
    """Return one ensemble's weights by label, which must include all that the records use."""
    if given is None:
        given = {}
    # A pandas Series has items too, under the labels of its index.
    items = list(given.items() if hasattr(given, "items") else enumerate(given))
    weights = {label_text(label): weight for label, weight in items}
    if len(weights) < len(items):
        raise ValueError(f"The weights of {name} name a label twice.")
    if unknown := seen - set(weights):
        raise ValueError(
            f"The weights of {name} lack its label {_in_order(unknown)[0]!r}. Give a weight for "
            "each label; a plain sequence is for the labels 0, 1, ..."
        )
    return weights


def named_side(weights: Mapping[str, Any], pure: bool, counted: bool) -> Side:
    """Return a side. Labels that are all written as integers become those."""
    texts = _in_order(set(weights))
    if not texts:
        return Side(np.ones(1), pure, digest(np.array([""])), counted)
    labels: tuple[int | str, ...] = tuple(texts)
    if all(re.fullmatch(r"0|-?[1-9][0-9]*", text) for text in texts):
        labels = tuple(map(int, texts))
    shares = probabilities([weights[text] for text in texts], len(texts))
    fingerprint = digest(np.array(texts))
    if not counted:
        fingerprint += digest(shares)
    return Side(shares, pure, fingerprint, counted, labels=labels)


def label_text(label: object) -> str:
    """Write a label. 3 and 3.0 are one, as when a table of numbers passes through floats."""
    if isinstance(label, float) and label.is_integer():
        return str(int(label))
    return str(label)


def _in_order(labels: set[str]) -> list[str]:
    """Sort numbers by their value, and other labels by their text and the numbers in it."""
    if all(map(_NUMBER.fullmatch, labels)):
        return sorted(labels, key=lambda label: (float(label), label))

    def key(label: str) -> tuple[list[str | int], str]:
        parts = re.split(r"(\d+)", label)
        return [int(part) if place % 2 else part for place, part in enumerate(parts)], label

    return sorted(labels, key=key)


def digest(array: np.ndarray) -> str:
    """Return a hash of some numbers or texts."""
    return hashlib.sha256(array.tobytes()).hexdigest()[:32]
