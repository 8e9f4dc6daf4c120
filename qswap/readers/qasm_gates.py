"""The gates that Qiskit, Cirq, PennyLane, Braket and pytket write without defining them."""

from collections.abc import Callable
from functools import cache
from math import pi
from typing import NamedTuple

from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import Gate, library


class KnownGate(NamedTuple):
    """What builds a gate from its angles, and the numbers of those and of its qubits."""

    build: Callable[..., Gate]
    angles: int
    qubits: int


def _global_phase(angle: float) -> Gate:
    """PennyLane gives it a qubit."""
    return QuantumCircuit(1, global_phase=angle).to_gate()


def _ising(alpha: float, beta: float, gamma: float) -> Gate:
    circuit = QuantumCircuit(2)
    circuit.rxx(alpha, 0, 1)
    circuit.ryy(beta, 0, 1)
    circuit.rzz(gamma, 0, 1)
    return circuit.to_gate()


def _molmer_sorensen(first: float, second: float, angle: float) -> Gate:
    circuit = QuantumCircuit(2)
    circuit.rz(-first, 0)
    circuit.rz(-second, 1)
    circuit.rxx(angle, 0, 1)
    circuit.rz(first, 0)
    circuit.rz(second, 1)
    return circuit.to_gate()


def _phased_swap(angle: float) -> Gate:
    circuit = QuantumCircuit(2, global_phase=angle / 2)
    circuit.swap(0, 1)
    circuit.rzz(angle, 0, 1)
    return circuit.to_gate()


def _phase_on(first: int, second: int) -> KnownGate:
    """Return the gate that turns the phase of one of two qubits' basis states."""

    def build(angle: float) -> Gate:
        flipped = [qubit for qubit, value in enumerate((first, second)) if not value]
        circuit = QuantumCircuit(2)
        circuit.x(flipped)
        circuit.cp(angle, 0, 1)
        circuit.x(flipped)
        return circuit.to_gate()

    return KnownGate(build, 1, 2)


@cache
def _qiskits() -> dict[str, KnownGate]:
    standard = {
        name: KnownGate(gate.base_class, len(gate.params), gate.num_qubits)
        for name, gate in library.get_standard_gate_name_mapping().items()
        if isinstance(gate, Gate) and gate.num_qubits
    }
    legacy = {
        gate.name: KnownGate(gate.constructor, gate.num_params, gate.num_qubits)
        for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS
        if gate.name != "delay"
    }
    return standard | legacy


@cache
def known_gates() -> dict[str, KnownGate]:
    """Return each gate by its name."""
    gates = _qiskits()
    other_names = {
        "i": "id", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg", "cv": "csx", "cnot": "cx",
        "ccnot": "ccx", "phaseshift": "p", "cphaseshift": "cp", "xx": "rxx", "yy": "ryy",
        "zz": "rzz", "prx": "r", "phase": "p", "cphase": "cp", "CX": "cx",
        "U1q": "r", "Rz": "rz", "RZZ": "rzz",
    }  # fmt: skip
    gates = gates | {name: gates[meant] for name, meant in other_names.items()}
    gates |= {
        "gphase": KnownGate(_global_phase, 1, 1),
        "ZZ": KnownGate(lambda: library.RZZGate(pi / 2), 0, 2),
        "Rxxyyzz": KnownGate(_ising, 3, 2),
        "xy": KnownGate(lambda angle: library.XXPlusYYGate(-angle), 1, 2),
        "gpi": KnownGate(lambda axis: library.RGate(pi, axis), 1, 1),
        "gpi2": KnownGate(lambda axis: library.RGate(pi / 2, axis), 1, 1),
        "ms": KnownGate(_molmer_sorensen, 3, 2),
        "pswap": KnownGate(_phased_swap, 1, 2),
        "cphaseshift00": _phase_on(0, 0),
        "cphaseshift01": _phase_on(0, 1),
        "cphaseshift10": _phase_on(1, 0),
    }
    return gates
