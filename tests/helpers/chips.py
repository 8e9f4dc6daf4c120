"""Targets with chosen errors, and circuits to put on them."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import CouplingMap, InstructionProperties

from qswap.schemes.batch import Rows, Sweep

TYPICAL = {"sx": 3e-4, "x": 3e-4, "id": 3e-4, "cz": 4e-3, "measure": 0.01}


def line(num_qubits, **errors):
    """A backend with even errors, but for those given, such as cz={(1, 2): 1.0}."""
    backend = GenericBackendV2(
        num_qubits,
        ["rz", "sx", "x", "cz"],
        coupling_map=CouplingMap.from_line(num_qubits),
        control_flow=True,
        seed=0,
    )
    for name, typical in TYPICAL.items():
        for qubits, figures in list(backend.target.get(name, {}).items()):
            error = errors.get(name, {}).get(tuple(sorted(qubits)), typical)
            changed = InstructionProperties(figures.duration, error)
            backend.target.update_instruction_properties(name, qubits, changed)
    return backend


def sweep_of(circuit, values=None, **fields):
    """A sweep of a circuit, by default with one row of random angles."""
    if values is None:
        values = np.random.default_rng(0).uniform(0, 6, (1, circuit.num_parameters))
    count = len(values)
    return Sweep(circuit, Rows.of_data(values, np.ones(count, int), np.arange(count)), **fields)


def ghz(num_qubits):
    circuit = QuantumCircuit(num_qubits)
    circuit.h(0)
    for qubit in range(1, num_qubits):
        circuit.cx(qubit - 1, qubit)
    circuit.measure_all()
    return circuit


def swap_template():
    """The SWAP test of two one-qubit states with free angles."""
    angles = ParameterVector("angle", 6)
    circuit = QuantumCircuit(3, 1)
    circuit.u(*angles[:3], 1)
    circuit.u(*angles[3:], 2)
    circuit.barrier()
    circuit.h(0)
    circuit.cswap(0, 1, 2)
    circuit.h(0)
    circuit.measure(0, 0)
    return circuit


def places(circuit, name):
    """List the qubits of each instruction of a name."""
    steps = circuit.get_instructions(name)
    return [tuple(circuit.find_bit(qubit).index for qubit in step.qubits) for step in steps]
