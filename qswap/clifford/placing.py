"""Where a Clifford circuit runs on a device, and what that device states of its parts."""

from typing import Any, NamedTuple

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.transpiler import Target

from qswap._internal.arguments import FloatArray
from qswap.circuits.standard import with_registers
from qswap.clifford.faults import Kind, Part
from qswap.clifford.gates import plain
from qswap.execution.connect import connect
from qswap.hardware.compiling import compile_for
from qswap.hardware.figures import stated_error
from qswap.hardware.placement import Errors
from qswap.schemes.batch import STABILIZER, Rows, Sweep

# A device states the mean infidelity of a gate on d dimensions. A Pauli error is (d + 1) / d as likely.
_RATE_PER_ONE_QUBIT_ERROR = 3 / 2
_RATE_PER_TWO_QUBIT_ERROR = 5 / 4
_NATIVE_GATES = {"rz", "sx", "x", "id", "cx", "cz", "ecr"}
_IN_ANY_BASIS = {"measure", "reset", "barrier", "delay", "if_else"}


class Placed(NamedTuple):
    """A circuit of plain gates on a device's own qubits, and that device."""

    circuit: QuantumCircuit
    target: Target

    @property
    def couplers(self) -> list[tuple[int, ...]]:
        """All of the device's."""
        return sorted(Errors.of(self.target).couplers)

    def stated_rates(self, parts: list[Part]) -> FloatArray:
        """Return each part's chance of an error by the device's figures; 0 where it has none."""
        couplers = Errors.of(self.target).couplers
        errors = []
        for kind, qubits in parts:
            match kind:
                case Kind.COUPLER:
                    errors.append(_RATE_PER_TWO_QUBIT_ERROR * couplers.get(qubits, 0))
                case Kind.PULSE:
                    errors.append(
                        _RATE_PER_ONE_QUBIT_ERROR * stated_error(self.target, "sx", qubits)
                    )
                case Kind.MEASUREMENT:
                    errors.append(stated_error(self.target, "measure", qubits))
                case _:
                    errors.append(0)
        return np.array(errors)


def for_a_device(circuit: QuantumCircuit) -> QuantumCircuit:
    """Return plain gates. Those of a transpiled circuit stay in its basis, by which a device knows it."""
    gates = plain(circuit)
    names = set(circuit.count_ops()) - _IN_ANY_BASIS
    is_transpiled = {"rz", "sx"} <= names <= _NATIVE_GATES
    if not is_transpiled or set(gates.count_ops()) - _IN_ANY_BASIS <= names:
        return gates
    return plain(transpile(gates, basis_gates=sorted(names), optimization_level=0))


def placed(circuit: QuantumCircuit, backend: Any) -> Placed:
    """Place a circuit as `sample` does: where it is if it is laid out, and else on good qubits."""
    target, name = backend, "the target"
    if not isinstance(backend, Target):
        machine = connect(backend).machine
        target, name = machine.target, machine.name
    if target is None:
        raise ValueError(f"{name} states no qubits or error rates. Leave the backend out.")
    gates = with_registers(for_a_device(circuit))
    rows = Rows.of_data(np.empty((1, 0)), np.ones(1, int), np.zeros(1, int))
    sweep = Sweep(gates, rows, method=STABILIZER, level=0, laid_out=circuit.layout is not None)
    return Placed(plain(compile_for(sweep, target, name)), target)
