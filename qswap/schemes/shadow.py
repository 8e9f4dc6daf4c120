"""Single copies, with each qubit measured in the basis of a Pauli."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import IntArray
from qswap._internal.bits import to_columns
from qswap.analysis.copies import Copies, Snapshots
from qswap.circuits.swap import single_template
from qswap.ensembles.preparation import Preparation
from qswap.ensembles.sources import Source
from qswap.planning.plans import CopyPlan, Settings
from qswap.schemes.batch import MATRIX_PRODUCT, STATEVECTOR, Batch, Rows, Sweep
from qswap.schemes.scheme import Scheme

# What turns X, Y and Z into Z.
_TURNS = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], np.eye(2) * 2**0.5]) / 2**0.5
# Only basis states are wider than this, and they suit a matrix product.
_MOST_STATEVECTOR_QUBITS = 22


class Shadow(Scheme[Copies]):
    """One state a circuit.

    Args:
        sources: How circuits make each ensemble.
    """

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources

    def batch(self, plan: CopyPlan, data: Copies, rng: np.random.Generator) -> Batch:
        """Return a sweep for each skeleton, in which shots of one state and basis share a row."""
        sweeps = []
        first_entry = 0
        for side, (source, settings) in enumerate(zip(self.sources, plan.sides, strict=True)):
            starts = settings.run_starts()
            shots = np.diff(starts, append=len(settings))
            runs = settings.take(starts)
            groups = source.groups[runs.states]
            method = MATRIX_PRODUCT if source.width > _MOST_STATEVECTOR_QUBITS else STATEVECTOR
            for group in np.unique(groups).tolist():
                own = np.flatnonzero(groups == group)
                preparation = _turned(source, runs.states[own], runs.bases[own])
                circuit = single_template(preparation, source.num_qubits)
                rows = Rows.of_data(preparation.angles(), shots[own], first_entry + own)
                sweeps.append(Sweep(circuit, rows, (side, group), method))
            first_entry += len(starts)
        return Batch(plan, tuple(sweeps))

    def added(self, data: Copies, batch: Batch, bits: Sequence[BitArray]) -> Copies:
        """Return each shot's bits beside its settings. Single copies take one round."""
        assert isinstance(batch.plan, CopyPlan)
        settings: Sequence[Settings] = batch.plan.sides
        columns, _ = batch.by_entry([to_columns(each) for each in bits])
        by_side = np.split(columns, np.cumsum([len(each) for each in settings])[:-1])
        return replace(data, sides=tuple(map(Snapshots, settings, by_side)))


def _turned(source: Source, members: IntArray, bases: IntArray) -> Preparation:
    """Return some states' gates, with the turn to each qubit's basis merged into its last one."""
    distinct, inverse = np.unique(members, return_inverse=True)
    preparation = source.preparation(distinct).take(inverse)
    qubit_of_gate = [step[0] for step in preparation.skeleton if len(step) == 1]
    last_gate = {qubit: index for index, qubit in enumerate(qubit_of_gate)}
    gates = preparation.gates
    for qubit in range(source.num_qubits):
        gates[:, last_gate[qubit]] = _TURNS[bases[:, qubit]] @ gates[:, last_gate[qubit]]
    return preparation
