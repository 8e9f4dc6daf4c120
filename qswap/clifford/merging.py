"""Fewer gates for the tableau, on which each costs some microseconds."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from qiskit.quantum_info import Clifford

from qswap._internal.private_api import apply_gates

# A standard gate's name, and its wires.
type Gate = tuple[str, Sequence[int]]

# The cheaper ones come first.
_ONE_QUBIT_GATES = ("id", "x", "z", "y", "s", "sdg", "sx", "sxdg", "h")
# For each wire of a two-qubit gate, a gate whose powers commute with it there.
_COMMUTING = {"cz": ("s", "s"), "cx": ("s", "sx"), "cy": ("s", "y")}
_IDENTITY = 0
# Each of those gates is the identity after so many times.
_PERIOD = 4


class _Group(NamedTuple):
    """The 24 Cliffords on one qubit, by number.

    Attributes:
        after: For each gate's name, what it makes of each.
        splits: For each gate's name, each as the fewest gates and then a power of that gate.
    """

    after: dict[str, list[int]]
    splits: dict[str, dict[int, tuple[list[str], int]]]


def merged(gates: Iterable[Gate], num_wires: int) -> Iterator[Gate]:
    """Yield gates that do the same. Those on one wire wait, and are merged, as long as they can."""
    after, splits = _group()
    waiting = [_IDENTITY] * num_wires
    for name, wires in gates:
        if len(wires) == 1:
            waiting[wires[0]] = after[name][waiting[wires[0]]]
            continue
        for wire, commuting in zip(wires, _COMMUTING.get(name, ("id", "id")), strict=True):
            names, waiting[wire] = splits[commuting][waiting[wire]]
            for each in names:
                yield each, (wire,)
        yield name, wires
    for wire, element in enumerate(waiting):
        for each in splits["id"][element][0]:
            yield each, (wire,)


@cache
def _group() -> _Group:
    """Multiply out the group on Qiskit's tableau, breadth first."""
    elements = [Clifford.from_label("I")]
    numbers = {elements[0].tableau.tobytes(): _IDENTITY}
    words: list[list[str]] = [[]]
    after: dict[str, list[int]] = {name: [] for name in _ONE_QUBIT_GATES}
    for number, element in enumerate(elements):
        for name in _ONE_QUBIT_GATES:
            product = element.copy()
            apply_gates(product, [(name, [0])])
            found = numbers.setdefault(product.tableau.tobytes(), len(elements))
            if found == len(elements):
                elements.append(product)
                words.append([*words[number], name])
            after[name].append(found)

    splits: dict[str, dict[int, tuple[list[str], int]]] = {name: {} for name in after}
    for name, own in splits.items():
        for number, word in enumerate(words):
            whole, power = number, _IDENTITY
            for _ in range(_PERIOD):
                own.setdefault(whole, (word, power))
                whole, power = after[name][whole], after[name][power]
    return _Group(after, splits)
