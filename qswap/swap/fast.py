"""The fast path: Aer gives the ancilla's probabilities for many pairs from one circuit.

An index register holds a superposition of pairs, sum_l |l>|psi_l>|phi_l>. The usual H,
controlled-SWAP, H block acts on it, and the index is read together with the ancilla. No inner
product is computed outside Aer.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray
from qswap._internal.progress import progress
from qswap.analysis.designs import Population
from qswap.circuits.swap import add_test
from qswap.ensembles.ensemble import Ensemble
from qswap.execution.ideal import Probe, probabilities
from qswap.execution.jobs import MPS
from qswap.swap.requests import Templates, simulation_method

_TILE_QUBITS = 17
# A tile, the positions of the pairs that it answers, and their places in its index register.
_Tile = tuple[Probe, IntArray, IntArray]


def zero_probabilities(a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray) -> FloatArray:
    """Return the chance that the ancilla reads 0, for each pair (rows[e], columns[e])."""
    method = simulation_method(a, b)
    pair_qubits = a.width + b.width + 1
    if method == MPS:
        tiles, batch = _single_pairs(a, b, rows, columns), 16
    else:
        tiles = _tiles(a, b, rows, columns, max(0, _TILE_QUBITS - pair_qubits))
        batch = max(1, 16 >> max(0, pair_qubits - 20))
    result = np.empty(len(rows))
    with progress(len(rows), "pairs", "SWAP tests on Aer") as bar:
        while some := list(islice(tiles, batch)):
            outcomes = probabilities([probe for probe, _, _ in some], method)
            for (_, positions, places), joint in zip(some, outcomes, strict=True):
                zero, one = joint.reshape(2, -1)
                zero = zero[places]
                result[positions] = zero / (zero + one[places])
                bar.update(len(positions))
    return result


class Remembered:
    """As a `backend`, the fast path for repeated estimates: Aer tests each pair only once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], FloatArray] = {}

    def table(self, a: Ensemble, b: Ensemble) -> FloatArray:
        """Return the chance that the ancilla reads 0, for every pair."""
        key = a.fingerprint, b.fingerprint
        if key not in self._known:
            everyone = Population(np.ones(len(a)), np.ones(len(b))).all()
            self._known[key] = zero_probabilities(a, b, *everyone).reshape(len(a), len(b))
        return self._known[key]

    def __call__(self, a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray) -> FloatArray:
        return self.table(a, b)[rows, columns]


def _tiles(
    a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray, bits: int
) -> Iterator[_Tile]:
    """Cover the pairs with grids where they are dense, and with lists elsewhere."""
    column_bits = min((len(b) - 1).bit_length(), max(bits // 2, bits - (len(a) - 1).bit_length()))
    row_bits = bits - column_bits
    # A pair in a list costs three times as much as a cell of a grid.
    if 6 * len(rows) < len(a) * len(b) or bits < 2:
        yield from _lists(a, b, rows, columns, bits)
        return
    cells = (rows >> row_bits) * ((len(b) >> column_bits) + 1) + (columns >> column_bits)
    order = np.argsort(cells.astype(np.min_scalar_type(cells.max())), kind="stable")
    sizes = np.bincount(cells)
    for positions in np.split(order, np.cumsum(sizes[sizes > 0])[:-1]):
        i, j = rows[positions], columns[positions]
        first, second = (
            _indexed(side.registers(np.arange(members.min(), members.max() + 1)))
            for side, members in ((a, i), (b, j))
        )
        high, low = _bits(first), _bits(second)
        circuit, qubits_a, qubits_b, read = _frame(high + low, a.width, b.width, a.num_qubits)
        loads = [
            (first.ravel(), [*range(low, low + high), *qubits_a]),
            (second.ravel(), [*range(low), *qubits_b]),
        ]
        yield Probe(circuit, read, loads), positions, ((i - i.min()) << low) + (j - j.min())


def _lists(
    a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray, bits: int
) -> Iterator[_Tile]:
    for start in range(0, len(rows), 2**bits):
        some = np.arange(start, min(start + 2**bits, len(rows)))
        first = _indexed(a.registers(rows[some]))
        second = _indexed(b.registers(columns[some])) * np.sqrt(len(some))
        circuit, qubits_a, qubits_b, read = _frame(_bits(first), a.width, b.width, a.num_qubits)
        if len(some) == 1:
            loads = [(first.ravel(), qubits_a), (second.ravel(), qubits_b)]
        else:
            state = np.zeros((2, len(second), *first.shape), complex)
            np.multiply(second[:, None], first, out=state[0])
            loads = [(state.ravel(), range(circuit.num_qubits))]
        yield Probe(circuit, read, loads), some, np.arange(len(some))


def _indexed(states: ComplexArray) -> ComplexArray:
    """Return sum_l |state l>|l>, normalised, with one column for each value of the index."""
    table = np.zeros((states.shape[1], 1 << (len(states) - 1).bit_length()), complex)
    table[:, : len(states)] = states.T / np.sqrt(len(states))
    return table


def _bits(table: ComplexArray) -> int:
    return table.shape[1].bit_length() - 1


@lru_cache(maxsize=64)
def _frame(
    index_bits: int, width_a: int, width_b: int, num_qubits: int
) -> tuple[QuantumCircuit, range, range, list[int]]:
    """Lay out the index, a, b and the ancilla from the lowest qubit up, and add the test."""
    ancilla = index_bits + width_a + width_b
    a, b = range(index_bits, index_bits + width_a), range(index_bits + width_a, ancilla)
    circuit = QuantumCircuit(ancilla + 1)
    add_test(circuit, ancilla, a[:num_qubits], b[:num_qubits])
    return circuit, a, b, [*range(index_bits), ancilla]


def _single_pairs(a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray) -> Iterator[_Tile]:
    ones = np.ones(len(rows), int)
    for positions, _, request in Templates(a, b).requests(rows, len(a) + columns, ones):
        template = request.circuit.remove_final_measurements(inplace=False)
        for position, values in zip(positions, request.values, strict=True):
            probe = Probe(template.assign_parameters(values), [0])
            yield probe, np.array([position]), np.zeros(1, int)
