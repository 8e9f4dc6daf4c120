"""The fast path for single copies: one circuit gives a basis's probabilities for many states.

An index register holds sum_l |l>|psi_l>. The state's qubits are turned into the basis, and read
together with the index.
"""

from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import IntArray
from qswap.analysis.snapshots.shots import X, Y, numbered
from qswap.ensembles.sources import Source
from qswap.execution.ideal import Probe, probabilities
from qswap.planning.plans import Settings
from qswap.schemes.copy_outcomes import by_basis, drawn_outcomes

# A circuit of this many qubits, index included, has a state vector of 2 MB, which stays in cache.
CIRCUIT_QUBITS = 17
_CIRCUITS_A_CALL = 32


class _Superposition(NamedTuple):
    """A circuit, the shots that it stands for, and each one's value of the index."""

    probe: Probe
    shots: IntArray
    indices: IntArray


def fast_outcomes(source: Source, settings: Settings, rng: np.random.Generator) -> IntArray:
    """Draw each shot's bits from Aer's probabilities, as a number with qubit 0 lowest."""
    outcomes = np.empty(len(settings), np.uint8)
    for some in batched(_superpositions(source, settings), _CIRCUITS_A_CALL, strict=False):
        for each, joint in zip(some, probabilities([each.probe for each in some]), strict=True):
            chances = joint.reshape(-1, 2**source.num_qubits)[: each.indices.max() + 1]
            outcomes[each.shots] = drawn_outcomes(chances, each.indices, rng)
    return outcomes


def _superpositions(source: Source, settings: Settings) -> Iterator[_Superposition]:
    step = 2 ** (CIRCUIT_QUBITS - source.width)
    for shots in by_basis(settings):
        examples, indices = numbered(settings.states[shots])
        states = settings.states[shots][examples]
        for start in range(0, len(states), step):
            registers = source.registers(states[start : start + step])
            index_bits = (len(registers) - 1).bit_length()
            amplitudes = np.zeros((2**index_bits, 2**source.width), complex)
            amplitudes[: len(registers)] = registers / np.sqrt(len(registers))
            circuit = QuantumCircuit(source.width + index_bits)
            for qubit, basis in enumerate(settings.bases[shots[0]]):
                if basis == Y:
                    circuit.sdg(qubit)
                if basis in (X, Y):
                    circuit.h(qubit)
            read = [*range(source.num_qubits), *range(source.width, circuit.num_qubits)]
            probe = Probe(circuit, read, [(amplitudes.ravel(), range(circuit.num_qubits))])
            own = indices // step == start // step
            yield _Superposition(probe, shots[own], indices[own] - start)
