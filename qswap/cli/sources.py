"""Ensembles named on the command line: a path, or a family such as haar:200."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qswap.ensembles import Ensemble, families
from qswap.readers.ensembles import load_ensemble


@dataclass(frozen=True)
class _Family:
    """What follows a family's name, and the function that takes those numbers and `rng`."""

    usage: str
    draw: Callable[..., Ensemble]
    max_numbers: int = 1

    def accepts(self, numbers: list[str]) -> bool:
        return 1 <= len(numbers) <= self.max_numbers and all(map(str.isdecimal, numbers))


_FAMILIES = {
    "haar": _Family("SIZE[:QUBITS]", families.haar, max_numbers=2),
    "cluster": _Family("SIZE[:QUBITS]", families.cluster, max_numbers=2),
    "ising": _Family("SIZE[:QUBITS]", families.ising, max_numbers=2),
    "circular": _Family("SIZE", families.circular),
    "basis": _Family("QUBITS", lambda qubits, rng: families.basis(qubits)),
    "hard-a": _Family("SIZE", lambda size, rng: families.hard_pair(size)[0]),
    "hard-b": _Family("SIZE", lambda size, rng: families.hard_pair(size)[1]),
}

# One ensemble of a stack, as in states.npy:3 or states.npy[-1].
_STACK_ENTRY = re.compile(
    r"(?P<path>.+\.(?:np[yz]|mat))(?::(?P<colon>-?\d+)|\[(?P<bracket>-?\d+)\])"
)
# The measured qubits of a projected ensemble, as after the @ in circuit.qasm@0,1.
_QUBIT_LIST = re.compile(r"\d+(,\d+)*")


def ensembles(seed: int, *sources: str, layouts: list[str], **options: Any) -> list[Ensemble]:
    """Return the ensemble that each source names.

    Args:
        seed: Each family draws its states from this and its place among the sources.
        *sources: Each is a path; one entry of a stack, such as states.npy:3; a circuit and its
            measured qubits, such as circuit.qasm@0,1; or a family, such as haar:200.
        layouts: The layout of each file's numbers, or one for all, or none.
        **options: Further keywords for `load_ensemble`.

    Returns:
        The ensembles, in the order of `sources`.

    Raises:
        ValueError: If a source is neither a readable file nor a family, or `layouts` has another
            length.
        FileNotFoundError: If a path leads nowhere.
    """
    each_layout = _layout_of_each(layouts, len(sources))
    found = []
    for place, (source, layout) in enumerate(zip(sources, each_layout, strict=True), start=1):
        found.append(_ensemble(source, [seed, place], layout=layout, **options))
    return found


def describe(source: str, ensemble: Ensemble) -> str:
    """Return a line for the output's table, such as "haar:200 (200 pure states of 1 qubit)"."""
    contents = repr(ensemble).removeprefix("<Ensemble of ").removesuffix(">")
    return f"{source} ({contents})"


def _layout_of_each(layouts: list[str], count: int) -> Sequence[str | None]:
    if not layouts:
        return [None] * count
    if len(layouts) == 1:
        return layouts * count
    if len(layouts) != count:
        raise ValueError("Give --layout once, or once for each ensemble.")
    return layouts


def _ensemble(source: str, seed: list[int], **options: Any) -> Ensemble:
    if not source.strip():
        raise ValueError("A source is empty. Give a file, a folder, or a family such as haar:200.")
    source = os.path.expanduser(source)
    entry = _STACK_ENTRY.fullmatch(source)
    if entry:
        index = int(entry["colon"] or entry["bracket"])
        return load_ensemble(entry["path"], index=index, **options)
    if Path(source).exists():
        return load_ensemble(source, **options)

    path, _, qubits = source.rpartition("@")
    if _QUBIT_LIST.fullmatch(qubits) and Path(path).is_file():
        from qswap.readers.circuits import read_circuit

        return Ensemble.projected(read_circuit(Path(path)), map(int, qubits.split(",")))

    name, *numbers = source.split(":")
    if name in _FAMILIES and _FAMILIES[name].accepts(numbers):
        return _FAMILIES[name].draw(*map(int, numbers), rng=np.random.default_rng(seed))
    # One letter before a colon is a Windows drive, and no misspelled family.
    if name in _FAMILIES or (numbers and len(name) > 1):
        forms = ", ".join(f"{known}:{family.usage}" for known, family in _FAMILIES.items())
        raise ValueError(f"{source} is neither a file nor one of the families {forms}.")
    return load_ensemble(source, **options)  # Its error names the file that is missing.
