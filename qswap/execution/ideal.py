"""Exact outcome probabilities from ideal Aer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveProbabilities

from qswap._internal.arguments import ComplexArray, FloatArray
from qswap.execution.handles import succeeded
from qswap.schemes.batch import STATEVECTOR


@dataclass(frozen=True, eq=False)
class Probe:
    """A circuit without measurements, the amplitudes that it starts from, and the qubits to read."""

    circuit: QuantumCircuit
    read: Sequence[int]
    loads: Sequence[tuple[ComplexArray, Sequence[int]]] = ()


@cache
def _simulator() -> AerSimulator:
    return AerSimulator(fusion_enable=False, max_parallel_experiments=0)


def probabilities(probes: Sequence[Probe], method: str = STATEVECTOR) -> list[FloatArray]:
    """Return each probe's outcome probabilities; the first qubit read is the lowest bit."""
    circuits = []
    for probe in probes:
        circuit = probe.circuit.copy_empty_like()
        for amplitudes, qubits in probe.loads:
            # Aer knows these by name. Qiskit's own classes would check each amplitude in Python.
            if list(qubits) == list(range(circuit.num_qubits)):
                load = Instruction("set_statevector", len(qubits), 0, [amplitudes])
            else:
                load = Instruction("initialize", len(qubits), 0, amplitudes.tolist())
            circuit.append(load, list(qubits), copy=False)
        circuit.compose(probe.circuit, inplace=True, copy=False)
        circuit.append(SaveProbabilities(len(probe.read)), list(probe.read), copy=False)
        circuits.append(circuit)
    result = succeeded(_simulator().run(circuits, shots=1, method=method).result())
    return [np.asarray(experiment.data.probabilities) for experiment in result.results]
