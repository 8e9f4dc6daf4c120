"""The shots of a narrow noisy circuit, for all its rows of angles at once.

Twirling gives a circuit very many rows of few shots each, and Aer spends a millisecond or more
on each row. Here the rows are an axis of NumPy's arrays. Each row's chances are exact, and its
shots are drawn from them.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.bits import from_integers
from qswap.execution.channels import ZERO_STATE
from qswap.execution.fusing import FusedCircuit, Step

# The numbers in the largest array of the rows that are simulated together: 1 MB, to stay in the
# cache from gate to gate.
_CHUNK_NUMBERS = 2**17


class _Group(NamedTuple):
    """Qubits that gates have joined. They are in a product state with all others.

    Attributes:
        qubits: The physical qubits.
        state: The means of their Paulis, with an axis for the rows and then one for each qubit.
    """

    qubits: tuple[int, ...]
    state: FloatArray


def chances(circuit: FusedCircuit, values: FloatArray) -> FloatArray:
    """Return the chance of each outcome for each row of parameters.

    Args:
        circuit: The circuit, with its noise.
        values: Its parameters, one column each.

    Returns:
        An array of shape (rows, 2^m). Bit i of an outcome is the i-th lowest of the m classical
        bits that are written.
    """
    matrices = circuit.run_matrices(values)
    zero = np.tile(ZERO_STATE, (len(values), 1))
    group_of = {q: _Group((q,), zero) for step in circuit.steps for q in step.qubits}
    for step in circuit.steps:
        group = _after(step, [group_of[qubit] for qubit in step.qubits], matrices)
        group_of.update(dict.fromkeys(group.qubits, group))
    whole, *others = {group.qubits: group for group in group_of.values()}.values()
    for group in others:
        whole = _joined(whole, group)
    highest_first = sorted(circuit.clbits, key=circuit.clbits.__getitem__, reverse=True)
    return _led_by(whole, highest_first).state.reshape(len(values), -1)


def sampled(
    circuit: FusedCircuit, values: FloatArray, shots: int, num_bits: int, rng: np.random.Generator
) -> BitArray:
    """Draw independent shots of each row of parameters.

    Args:
        circuit: The circuit, with its noise.
        values: Its parameters, one column each.
        shots: The shots of each row.
        num_bits: The classical bits of a shot. Those that are never written read 0.
        rng: What draws the shots.

    Returns:
        The shots, row after row.
    """
    numbers = [0]
    for clbit in sorted(circuit.clbits.values()):
        numbers += [number | 1 << clbit for number in numbers]
    packed = from_integers(numbers, num_bits).array
    result = np.empty((len(values), shots, packed.shape[1]), np.uint8)
    for rows in _chunks(circuit, len(values), shots):
        result[rows] = packed.take(_drawn(chances(circuit, values[rows]), shots, rng), axis=0)
    return BitArray(result.reshape(-1, packed.shape[1]), num_bits)


def _chunks(circuit: FusedCircuit, rows: int, shots: int) -> Iterator[slice]:
    """Cut the rows so that their states, their runs' weights and their shots each fit the cache."""
    sizes: dict[int, int] = {}
    largest = max(shots, math.prod(circuit.terms.shape[:2]))
    for step in circuit.steps:
        sizes.update(dict.fromkeys(step.qubits, step.size))
        largest = max(largest, math.prod(sizes.values()))
    together = max(1, _CHUNK_NUMBERS // largest)
    return (slice(start, start + together) for start in range(0, rows, together))


def _drawn(by_row: FloatArray, shots: int, rng: np.random.Generator) -> IntArray:
    """Draw outcomes from each row's chances, by bisecting all their cumulative sums at once."""
    rows, outcomes = by_row.shape
    below = (by_row.cumsum(axis=1) - by_row).ravel()
    uniform = rng.random((rows, shots))
    starts = outcomes * np.arange(rows)[:, None]
    places = np.repeat(starts, shots, axis=1)
    for bit in reversed(range(outcomes.bit_length() - 1)):
        places += (below.take(places + 2**bit) <= uniform) * 2**bit
    return places - starts


def _after(step: Step, groups: Sequence[_Group], matrices: FloatArray) -> _Group:
    """Do a step, given the group of each of its qubits. Return the one that they are then in."""
    runs = [matrices[run, :, : step.size] for run in step.runs]
    if step.gate is None:
        return _turned(_led_by(groups[0], step.qubits), runs[0])
    if groups[0] is groups[1]:
        group = _turned(_turned(_led_by(groups[0], step.qubits), runs[0]), runs[1])
    else:
        own = zip(groups, step.qubits, runs, strict=True)
        group = _joined(*(_turned(_led_by(each, [qubit]), run) for each, qubit, run in own))
        group = _led_by(group, [qubit for qubit in group.qubits if qubit not in step.qubits])
    # The step's two qubits now have the last two axes, so one product serves all rows.
    state = group.state.reshape(-1, len(step.gate)) @ step.gate.T
    return _Group(group.qubits, state.reshape(group.state.shape))


def _led_by(group: _Group, first: Sequence[int]) -> _Group:
    """Put the axes of some qubits first, and keep the order of the others."""
    if group.qubits[: len(first)] == tuple(first):
        return group
    qubits = (*first, *(qubit for qubit in group.qubits if qubit not in first))
    axes = [1 + group.qubits.index(qubit) for qubit in qubits]
    return _Group(qubits, group.state.transpose(0, *axes))


def _turned(group: _Group, matrices: FloatArray) -> _Group:
    """Apply each row's matrix to the first qubit, whose axis becomes the last without a copy."""
    rows, size, *others = group.state.shape
    state = group.state.reshape(rows, size, -1).swapaxes(1, 2) @ matrices.swapaxes(1, 2)
    return _Group((*group.qubits[1:], group.qubits[0]), state.reshape(rows, *others, -1))


def _joined(first: _Group, second: _Group) -> _Group:
    """Return the product state of two groups."""
    rows = len(first.state)
    state = first.state.reshape(rows, -1, 1) * second.state.reshape(rows, 1, -1)
    shape = first.state.shape + second.state.shape[1:]
    return _Group(first.qubits + second.qubits, state.reshape(shape))
