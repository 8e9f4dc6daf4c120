"""States measured one at a time, each qubit in the basis of a Pauli."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from qswap._internal.arguments import BoolArray, IntArray
from qswap._internal.bits import to_columns
from qswap.circuits.swap import single_template
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.execution.jobs import MPS, Request
from qswap.execution.seam import Plan, Run

# What turns X, Y and Z into Z.
_TURNS = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], np.eye(2) * 2**0.5]) / 2**0.5
# For each shot: its state, its basis for each qubit, and the set of shots that it belongs to.
Design = tuple[IntArray, IntArray, IntArray]


@dataclass(frozen=True, eq=False, repr=False)
class Copies:
    """The shots of a run on single copies: for each ensemble, each shot's state, bases, set and bits."""

    states: list[IntArray]
    bases: list[IntArray]
    parts: list[IntArray]
    bits: list[BoolArray]
    source: str
    folder: Path | None
    notes: tuple[str, ...]

    @property
    def shots(self) -> int:
        """The number of shots, which is also the number of copies."""
        return sum(map(len, self.bits))


def measure(
    function: str,
    ensembles: Mapping[str, Ensemble],
    arguments: Mapping[str, Any],
    design: Callable[[Ensemble, np.random.Generator], Design],
    options: dict[str, Any],
) -> Copies:
    """Run each ensemble's rows, on Aer unless a backend is given."""
    sides = list(ensembles.values())
    check_comparable(*sides)
    if any(side.carrier is not side for side in sides):
        raise ValueError(
            "Single copies need states that can be chosen. Use Ensemble(ensemble.states)."
        )

    def make(rng: np.random.Generator) -> Plan:
        requests, notes = [], dict[str, IntArray]()
        for index, side in enumerate(sides):
            states, bases, parts = design(side, rng)
            order = np.lexsort([*bases.T, states, side.groups[states]])
            states, bases = states[order], bases[order]
            # Shots of one state in one basis share a row, and rows of one skeleton a request.
            rows = np.flatnonzero(
                np.diff(states, prepend=-1) | np.diff(bases, axis=0, prepend=3).any(1)
            )
            shots, starts = (
                np.diff(rows, append=len(states)),
                np.flatnonzero(np.diff(side.groups[states[rows]])) + 1,
            )
            for some in np.split(np.arange(len(rows)), starts):
                requests.append(_request(side, states[rows[some]], bases[rows[some]], shots[some]))
            notes |= {
                f"states{index}": states,
                f"bases{index}": bases,
                f"parts{index}": parts[order],
            }
        return requests, notes

    options["backend"] = options.get("backend") or "aer"
    with Run(function, ensembles, arguments, **options) as run:
        plan, results = run.round(make)
    assert run.device is not None
    states, bases, parts = (
        [plan.notes[f"{n}{i}"] for i in range(len(sides))] for n in ("states", "bases", "parts")
    )
    bits = np.split(
        np.vstack(list(map(to_columns, results))), np.cumsum(list(map(len, states)))[:-1]
    )
    notes = (
        run.notes
        + ["Device noise is not corrected, and the error bar leaves it out."] * run.device.noisy
    )
    return Copies(
        states,
        bases,
        parts,
        bits,
        run.device.name,
        run.folder.path if run.folder else None,
        tuple(notes),
    )


def _request(side: Ensemble, members: IntArray, bases: IntArray, shots: IntArray) -> Request:
    distinct, inverse = np.unique(members, return_inverse=True)
    preparation = side.preparation(distinct).take(inverse)
    slots, gates = [step[0] for step in preparation.skeleton if len(step) == 1], preparation.gates
    for qubit, slot in {qubit: slot for slot, qubit in enumerate(slots)}.items():
        if qubit < side.num_qubits:
            gates[:, slot] = _TURNS[bases[:, qubit]] @ gates[:, slot]
    circuit, method = (
        single_template(preparation, side.num_qubits),
        MPS if side.width > 22 else "statevector",
    )
    return Request(circuit, replace(preparation, gates=gates).angles(), shots, method)
