"""Ensembles named on the command line: a path, or a family such as haar:200."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from qswap.ensembles import Ensemble, families
from qswap.readers.ensembles import load_ensemble

_FAMILIES: dict[str, tuple[str, Callable[..., Ensemble]]] = {
    "haar": ("SIZE[:QUBITS]", families.haar),
    "cluster": ("SIZE[:QUBITS]", families.cluster),
    "ising": ("SIZE[:QUBITS]", families.ising),
    "circular": ("SIZE", families.circular),
    "basis": ("QUBITS", lambda qubits, rng: families.basis(qubits)),
    "hard-a": ("SIZE", lambda size, rng: families.hard_pair(size)[0]),
    "hard-b": ("SIZE", lambda size, rng: families.hard_pair(size)[1]),
}


def ensembles(seed: int, *sources: str, layouts: list[str], **options: Any) -> list[Ensemble]:
    """Return what each source names. Each draws its own states from the seed."""
    if len(layouts) not in (0, 1, len(sources)):
        raise ValueError("Give --layout once, or once for each ensemble.")
    return [
        _ensemble(
            source,
            [seed, 1 + i],
            options | {"layout": layouts[i % len(layouts)] if layouts else None},
        )
        for i, source in enumerate(sources)
    ]


def _ensemble(source: str, seed: list[int], options: dict[str, Any]) -> Ensemble:
    name, *numbers = source.split(":")
    if stack := re.fullmatch(r"(.+\.np[yz])(?::(-?\d+)|\[(-?\d+)\])", source):
        return load_ensemble(stack[1], index=int(stack[2] or stack[3]), **options)
    path, _, qubits = source.rpartition("@")
    if re.fullmatch(r"\d+(,\d+)*", qubits) and Path(path).is_file() and not Path(source).exists():
        from qswap.readers.circuits import read_circuit

        return Ensemble.projected(read_circuit(Path(path)), map(int, qubits.split(",")))
    if Path(source).exists() or not (name in _FAMILIES or (numbers and len(name) > 1)):
        return load_ensemble(source, **options)
    usage, family = _FAMILIES.get(name, ("", families.haar))
    if not (
        usage and 0 < len(numbers) <= 1 + usage.count(":") and all(map(str.isdecimal, numbers))
    ):
        forms = ", ".join(f"{name}:{usage}" for name, (usage, _) in _FAMILIES.items())
        raise ValueError(f"{source} is neither a file nor one of the families {forms}.")
    return family(*map(int, numbers), rng=np.random.default_rng(seed))


def describe(source: str, ensemble: Ensemble) -> str:
    """Return a line for the output's table."""
    return f"{source} ({repr(ensemble).removeprefix('<Ensemble of ')[:-1]})"
