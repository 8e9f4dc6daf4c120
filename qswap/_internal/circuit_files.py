"""Circuits as bytes, and the hash by which a stored run knows its circuit."""

import hashlib
import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, qpy
from qiskit.circuit import Delay, Instruction
from qiskit.circuit.classical import expr

from qswap._internal import values
from qswap._internal.walk import walk, with_replaced

# QPY reads every delay back in steps of dt, so one in another unit is stored under these names.
_UNITS = {f"qswap_delay_{unit}": unit for unit in ("s", "ms", "us", "ns", "ps")}


def circuit_bytes(circuits: Sequence[QuantumCircuit]) -> np.ndarray:
    """Return circuits as an array of QPY bytes."""
    buffer = io.BytesIO()
    qpy.dump([with_replaced(each, ["delay"], _named_by_unit) for each in circuits], buffer)
    return np.frombuffer(buffer.getvalue(), np.uint8)


def circuits_from(array: np.ndarray) -> list[QuantumCircuit]:
    """Invert `circuit_bytes`."""
    circuits = qpy.load(io.BytesIO(array.tobytes()))
    return [with_replaced(each, _UNITS, _as_delay) for each in circuits]


def _named_by_unit(delay: Delay) -> Instruction:
    name = f"qswap_delay_{delay.unit}"
    return Instruction(name, 1, 0, delay.params) if name in _UNITS else delay


def _as_delay(stand_in: Instruction) -> Delay:
    return Delay(float(stand_in.params[0]), _UNITS[stand_in.name])


def encode_with_circuits(value: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Split a storable value into a tree for JSON, and arrays that hold its circuits too."""
    tree, arrays, circuits = values.encode(value)
    if circuits:
        arrays["circuits"] = circuit_bytes(circuits)
    return tree, arrays


def decode_with_circuits(tree: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    """Invert `encode_with_circuits`."""
    circuits = circuits_from(arrays["circuits"]) if "circuits" in arrays else []
    return values.decode(tree, arrays, circuits)


def circuit_fingerprint(circuit: QuantumCircuit) -> str:
    """Hash a circuit that has no custom gate, leaving out the names that Qiskit makes up."""
    loops: dict[str, str] = {}

    def renumbered(name: re.Match[str]) -> str:
        return loops.setdefault(name[0], f"_loop_i_{len(loops)}")

    text = re.sub(r"_loop_i_\d+", renumbered, repr(_outline(circuit)))
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _outline(circuit: QuantumCircuit) -> list[object]:
    lines: list[object] = [circuit.num_qubits, circuit.num_clbits]
    for instruction, qubits, clbits in walk(circuit):
        lines += [instruction.name, qubits + clbits]
        # A unitary's matrix shows only in its operation.
        owner = instruction if instruction.is_standard_gate() else instruction.operation
        lines += map(_parameter, owner.params)
        if instruction.name == "delay":
            lines.append(getattr(owner, "unit", None))
        if instruction.is_control_flow():
            lines += _branching(circuit, instruction.operation)
    return lines


def _parameter(value: Any) -> object:
    if isinstance(value, QuantumCircuit):
        return _outline(value)
    if isinstance(value, np.ndarray):
        return value.tobytes()  # Its text would lose digits, and the middle of a large matrix.
    return str(value)


def _branching(circuit: QuantumCircuit, operation: Any) -> list[object]:
    """Describe what decides which of an operation's blocks runs."""
    lines: list[object] = []
    test = getattr(operation, "condition", getattr(operation, "target", None))
    if isinstance(test, tuple):
        subject, value = test
        is_register = isinstance(subject, ClassicalRegister)
        test = expr.equal(subject, int(value) if is_register else bool(value))
    if test is not None:
        lines.append(_with_indices(circuit, expr.lift(test)))
    if hasattr(operation, "cases_specifier"):
        lines += [case for case, _ in operation.cases_specifier()]
    return lines


def _with_indices(circuit: QuantumCircuit, expression: expr.Expr) -> str:
    """Write an expression with the indices of its bits in place of their names."""
    index = {bit: place for place, bit in enumerate(circuit.clbits)}
    text = str(expression)
    for variable in expr.iter_vars(expression):
        read = variable.var
        bits = read if isinstance(read, ClassicalRegister) else [read]
        text = text.replace(str(read), str([index.get(bit) for bit in bits]))
    return text
