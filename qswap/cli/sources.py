"""Ensembles named on the command line: a path, or a family such as haar:200."""

import re
from collections.abc import Callable
from pathlib import Path

import numpy as np

from qswap import ensembles
from qswap.ensembles import Ensemble
from qswap.readers.ensembles import load_ensemble

_FAMILIES: dict[str, tuple[str, Callable[..., Ensemble]]] = {
    "haar": ("SIZE[:QUBITS]", ensembles.haar),
    "cluster": ("SIZE[:QUBITS]", ensembles.cluster),
    "ising": ("SIZE[:QUBITS]", ensembles.ising),
    "circular": ("SIZE", ensembles.circular),
    "basis": ("QUBITS", lambda qubits, rng: ensembles.basis(qubits)),
    "hard-a": ("SIZE", lambda size, rng: ensembles.hard_pair(size)[0]),
    "hard-b": ("SIZE", lambda size, rng: ensembles.hard_pair(size)[1]),
}


def ensemble(source: str, seed: int, position: int = 0, normalize: bool = False) -> Ensemble:
    """Return the ensemble that `source` names. Each position draws its own states from a seed."""
    name, *numbers = source.split(":")
    path, _, qubits = source.rpartition("@")
    if re.fullmatch(r"\d+(,\d+)*", qubits) and Path(path).is_file() and not Path(source).exists():
        from qswap.readers.circuits import read_circuit

        return Ensemble.projected(read_circuit(Path(path)), map(int, qubits.split(",")))
    if Path(source).exists() or not (name in _FAMILIES or (numbers and len(name) > 1)):
        return load_ensemble(source, normalize=normalize)
    usage, family = _FAMILIES.get(name, ("", ensembles.haar))
    if not (
        usage and 0 < len(numbers) <= 1 + usage.count(":") and all(map(str.isdecimal, numbers))
    ):
        forms = ", ".join(f"{name}:{usage}" for name, (usage, _) in _FAMILIES.items())
        raise ValueError(f"{source} is neither a file nor one of the families {forms}.")
    return family(*map(int, numbers), rng=np.random.default_rng([seed, 1 + position]))


def pair(a: str, b: str, seed: int, normalize: bool) -> tuple[Ensemble, Ensemble]:
    """Return a command's two ensembles."""
    return ensemble(a, seed, 0, normalize), ensemble(b, seed, 1, normalize)


def describe(source: str, ensemble: Ensemble) -> str:
    """Return a line for the output's table."""
    return f"{source} ({repr(ensemble).removeprefix('<Ensemble of ')[:-1]})"
