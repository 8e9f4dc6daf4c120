"""Pairs of states to requests: one template for each two skeletons, and a row for each pair."""

from collections.abc import Iterator

import numpy as np

from qswap.arguments import IntArray
from qswap.circuits.swap import pair_template
from qswap.ensembles.ensemble import Ensemble
from qswap.execution.jobs import Request

MPS = "matrix_product_state"
MAX_TEST_QUBITS = 27


def simulation_method(a: Ensemble, b: Ensemble) -> str:
    """Choose Aer's method for the tests of two ensembles."""
    qubits = a.width + b.width + 1
    bond = sum(max((p.bond_bits() for p in e.preparations), default=e.width // 2) for e in (a, b))
    if qubits <= MAX_TEST_QUBITS:
        return MPS if qubits > max(19, 3 * bond + 12) else "statevector"
    if all(side.preparations or side.width <= 13 for side in (a, b)) and (
        a.preparations or b.preparations
    ):
        return MPS
    raise ValueError(
        f"Simulating SWAP tests of these amplitudes takes {qubits} qubits, and the limit is "
        f"{MAX_TEST_QUBITS}. Use the exact functions, or give the states as circuits."
    )


def pair_requests(
    a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray, shots: IntArray
) -> Iterator[tuple[IntArray, Request]]:
    """Yield requests, each with the positions of the pairs that its rows test."""
    structures = a.groups[rows] * max(1, len(b.preparations)) + b.groups[columns]
    order = np.argsort(structures, kind="stable")
    method = simulation_method(a, b)
    for positions in np.split(order, np.flatnonzero(np.diff(structures[order])) + 1):
        preparations, values = [], []
        for ensemble, members in ((a, rows[positions]), (b, columns[positions])):
            distinct, inverse = np.unique(members, return_inverse=True)
            preparations.append(ensemble.preparation(distinct))
            values.append(preparations[-1].angles()[inverse])
        circuit = pair_template(preparations[0], preparations[1], a.num_qubits)
        yield positions, Request(circuit, np.hstack(values), shots[positions], method)
