"""The fast path: Aer gives the ancilla's probabilities for many pairs from one circuit.

An index register holds a superposition of pairs, sum_l |l>|psi_l>|phi_l>. The usual H,
controlled-SWAP, H block acts on it, and the index is read together with the ancilla. No inner
product is computed outside Aer.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import ComplexArray, FloatArray, IntArray
from qswap._internal.progress import progress
from qswap.circuits.swap import add_controlled_swap, controlled_swap
from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.ensembles.sources import Source
from qswap.execution.duration import SECONDS_AN_AMPLITUDE
from qswap.execution.fast_copies import CIRCUIT_QUBITS, fast_outcomes
from qswap.execution.ideal import Probe, probabilities
from qswap.hardware.preview import Machine
from qswap.planning.plans import CopyPlan, Pairing, PairPlan, Plan, Settings
from qswap.planning.population import Population
from qswap.planning.references import reference_states
from qswap.schemes.batch import MATRIX_PRODUCT, Batch
from qswap.schemes.templates import Templates, simulation_method

# One call to Aer takes this many circuits, or fewer where they are wider than this.
_CIRCUITS_A_CALL = 16
_WIDE_QUBITS = 20
# Loading two states, testing them and reading the ancilla takes as long as this many gates.
_PASSES = 12
# A pair in a list costs several times a cell of a grid, so lists are for a smaller share than this.
SPARSE_SHARE = 1 / 6


class _Superposition(NamedTuple):
    """A circuit, the positions of the pairs that it tests, and each one's value of the index."""

    probe: Probe
    positions: IntArray
    indices: IntArray


class _Frame(NamedTuple):
    """The test's gates, the qubits of the two states, and the qubits that are read."""

    circuit: QuantumCircuit
    a: range
    b: range
    read: list[int]


class FastPath:
    """Stands in for a device: it draws each pair's counts from Aer's exact probabilities."""

    machine = Machine("aer", paid=False, noisy=False)
    witnessed = False
    identity: str | None = None
    notes: tuple[str, ...] = ()

    def drawn(self, plan: Plan, a: Ensemble, b: Ensemble, rng: np.random.Generator) -> Batch:
        """Return a batch that has its counts, and no circuit left to run."""
        if isinstance(plan, CopyPlan):
            sides = zip(map(source_of, (a, b)), plan.sides, strict=False)
            return Batch(plan, outcomes=tuple(self.outcomes(*each, rng) for each in sides))
        assert isinstance(plan, PairPlan)
        references = None
        if Pairing.AR in plan.blocks:
            references = Ensemble(reference_states(a.dimension))
        zeros = []
        for pairing, pairs in plan.blocks.items():
            chances = self.chances(*pairing.pick(a, b, references), pairs.rows, pairs.columns)
            zeros.append(rng.binomial(pairs.shots, chances))
        return Batch(plan, zeros=tuple(zeros))

    def chances(self, a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return the chance that the ancilla reads 0, for each pair (rows[e], columns[e])."""
        return _zero_probabilities(source_of(a), source_of(b), rows, columns)

    def outcomes(self, source: Source, settings: Settings, rng: np.random.Generator) -> IntArray:
        """Draw the bits of each single copy, as a number."""
        return fast_outcomes(source, settings, rng)

    def seconds(self, plan: Plan, a: Ensemble, b: Ensemble) -> float:
        """Say roughly how long a round takes, where that is long."""
        first, second = source_of(a), source_of(b)
        if not isinstance(plan, PairPlan) or simulation_method(first, second) == MATRIX_PRODUCT:
            return 0.0
        amplitudes = 2 ** (first.width + second.width + 1) * sum(map(len, plan.blocks.values()))
        return _PASSES * SECONDS_AN_AMPLITUDE * amplitudes


class Remembered(FastPath):
    """As a `backend`, the fast path for repeated estimates: Aer tests each pair only once."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], FloatArray] = {}

    def table(self, a: Ensemble, b: Ensemble) -> FloatArray:
        """Return the chance that the ancilla reads 0, for every pair."""
        key = a.fingerprint, b.fingerprint
        if key not in self._known:
            everyone = Population(np.ones(len(a)), np.ones(len(b))).all()
            self._known[key] = super().chances(a, b, *everyone).reshape(len(a), len(b))
        return self._known[key]

    def chances(self, a: Ensemble, b: Ensemble, rows: IntArray, columns: IntArray) -> FloatArray:
        """Look the pairs up."""
        return self.table(a, b)[rows, columns]


def _zero_probabilities(a: Source, b: Source, rows: IntArray, columns: IntArray) -> FloatArray:
    method = simulation_method(a, b)
    pair_qubits = a.width + b.width + 1
    index_bits = max(0, CIRCUIT_QUBITS - pair_qubits)
    each_call = max(1, _CIRCUITS_A_CALL >> max(0, pair_qubits - _WIDE_QUBITS))
    if method == MATRIX_PRODUCT:
        circuits = _single_pairs(a, b, rows, columns)
        each_call = _CIRCUITS_A_CALL
    elif len(rows) < SPARSE_SHARE * len(a) * len(b) or index_bits < 2:
        circuits = _lists(a, b, rows, columns, index_bits)
    else:
        circuits = _grids(a, b, rows, columns, index_bits)
    result = np.empty(len(rows))
    with progress(len(rows), "pairs", "SWAP tests on Aer") as bar:
        while some := list(islice(circuits, each_call)):
            outcomes = probabilities([each.probe for each in some], method)
            for each, joint in zip(some, outcomes, strict=True):
                zero, one = (half[each.indices] for half in joint.reshape(2, -1))
                result[each.positions] = zero / (zero + one)
                bar.update(len(each.positions))
    return result


def _grids(
    a: Source, b: Source, rows: IntArray, columns: IntArray, index_bits: int
) -> Iterator[_Superposition]:
    """Test a rectangle of the overlap matrix at a time, with one index for each side."""
    a_bits, b_bits = (len(a) - 1).bit_length(), (len(b) - 1).bit_length()
    column_bits = min(b_bits, max(index_bits // 2, index_bits - a_bits))
    row_bits = index_bits - column_bits
    grid = (rows >> row_bits) * ((len(b) >> column_bits) + 1) + (columns >> column_bits)
    order = np.argsort(grid.astype(np.min_scalar_type(grid.max())), kind="stable")
    sizes = np.bincount(grid)
    for positions in np.split(order, np.cumsum(sizes[sizes > 0])[:-1]):
        i, j = rows[positions], columns[positions]
        first = _indexed(a.registers(np.arange(i.min(), i.max() + 1)))
        second = _indexed(b.registers(np.arange(j.min(), j.max() + 1)))
        high, low = _index_bits(first), _index_bits(second)
        frame = _frame(high + low, a.width, b.width, a.num_qubits)
        loads = [
            (first.ravel(), [*range(low, low + high), *frame.a]),
            (second.ravel(), [*range(low), *frame.b]),
        ]
        indices = ((i - i.min()) << low) + (j - j.min())
        yield _Superposition(Probe(frame.circuit, frame.read, loads), positions, indices)


def _lists(
    a: Source, b: Source, rows: IntArray, columns: IntArray, index_bits: int
) -> Iterator[_Superposition]:
    """Test a list of pairs at a time, with one index for the pair."""
    for start in range(0, len(rows), 2**index_bits):
        some = np.arange(start, min(start + 2**index_bits, len(rows)))
        first = _indexed(a.registers(rows[some]))
        second = _indexed(b.registers(columns[some])) * np.sqrt(len(some))
        frame = _frame(_index_bits(first), a.width, b.width, a.num_qubits)
        if len(some) == 1:
            loads = [(first.ravel(), frame.a), (second.ravel(), frame.b)]
        else:
            state = np.zeros((2, len(second), *first.shape), complex)
            np.multiply(second[:, None], first, out=state[0])
            loads = [(state.ravel(), range(frame.circuit.num_qubits))]
        yield _Superposition(Probe(frame.circuit, frame.read, loads), some, np.arange(len(some)))


def _single_pairs(
    a: Source, b: Source, rows: IntArray, columns: IntArray
) -> Iterator[_Superposition]:
    """Test one pair at a time, by its own gates."""
    templates = Templates(a, b, controlled_swap(a.num_qubits))
    for sweep in templates.sweeps(rows, len(a) + columns, np.ones(len(rows), int)):
        template = sweep.circuit.remove_final_measurements(inplace=False)
        for position, values in zip(sweep.rows.entries, sweep.rows.values, strict=True):
            probe = Probe(template.assign_parameters(values), [0])
            yield _Superposition(probe, np.array([position]), np.zeros(1, int))


def _indexed(states: ComplexArray) -> ComplexArray:
    """Return sum_l |state l>|l>, normalised, with one column for each value of the index."""
    table = np.zeros((states.shape[1], 1 << (len(states) - 1).bit_length()), complex)
    table[:, : len(states)] = states.T / np.sqrt(len(states))
    return table


def _index_bits(table: ComplexArray) -> int:
    return table.shape[1].bit_length() - 1


@lru_cache(maxsize=64)
def _frame(index_bits: int, width_a: int, width_b: int, num_qubits: int) -> _Frame:
    """Lay out the index, a, b and the ancilla from the lowest qubit up, and add the test."""
    ancilla = index_bits + width_a + width_b
    a = range(index_bits, index_bits + width_a)
    b = range(index_bits + width_a, ancilla)
    circuit = QuantumCircuit(ancilla + 1)
    add_controlled_swap(circuit, ancilla, a[:num_qubits], b[:num_qubits])
    return _Frame(circuit, a, b, [*range(index_bits), ancilla])
