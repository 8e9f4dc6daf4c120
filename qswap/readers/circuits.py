"""Circuits from OpenQASM 2, OpenQASM 3, QPY and Stim files."""

import re
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit, qasm2, qpy

from qswap._internal import storage
from qswap._internal.arguments import MAX_QUBITS
from qswap.readers.text import read_text

QASM_SUFFIXES = (".qasm", ".qasm2", ".qasm3")
# Memory limits, checked before a parser builds anything. A register may well be wider than the
# qubits that a circuit uses, so its limit is looser than theirs.
MAX_QASM_BYTES = 10**8
_MAX_DECLARED_BITS = 100 * MAX_QUBITS

_COMMENT_OR_STRING = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
# The size of a register, or the number of a physical qubit such as $5.
_REGISTER = re.compile(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[\s*(\d+)\s*\]|\$(\d+)")


def read_circuits(path: Path) -> list[QuantumCircuit]:
    """Return the circuits in a QPY file, or the one in an OpenQASM or Stim file."""
    if path.suffix.lower() == ".qpy":
        with storage.reading(path, "QPY") as file:
            return list(qpy.load(file))
    if path.suffix.lower() == ".stim":
        from qswap.clifford.from_stim import parse_stim

        with storage.reading(path, "Stim") as file:
            return [parse_stim(read_text(file, path, MAX_QASM_BYTES))]
    with storage.reading(path, "OpenQASM") as file:
        circuit = _parse(read_text(file, path, MAX_QASM_BYTES), path.parent)
    circuit.name = path.name
    return [circuit]


def read_circuit(path: Path) -> QuantumCircuit:
    """Return the one circuit in a file."""
    circuits = read_circuits(path)
    if len(circuits) != 1:
        raise ValueError(f"{path} holds {len(circuits)} circuits, not one.")
    return circuits[0]


def _parse(text: str, folder: Path) -> QuantumCircuit:
    """Return the circuit in OpenQASM of either version, whose includes lie in `folder`."""
    code = _COMMENT_OR_STRING.sub(_blank_comment, text)
    if not code.strip():
        raise ValueError("it is empty.")
    for size, physical_qubit in _REGISTER.findall(code):
        bits = int(size or physical_qubit)
        if bits > _MAX_DECLARED_BITS:
            raise ValueError(f"it declares {bits:,} bits; the limit is {MAX_QUBITS:,} qubits.")
    if re.match(r"\s*OPENQASM\s+3", code) or "stdgates.inc" in code:
        return _parse_qasm3(code)
    return _parse_qasm2(code, folder)


def _blank_comment(found: re.Match[str]) -> str:
    """Keep a string as it is, and of a comment only the line breaks, for errors' line numbers."""
    string = found[1]
    return string or "\n" * found[0].count("\n")


def _parse_qasm2(code: str, folder: Path) -> QuantumCircuit:
    """Return the circuit in OpenQASM 2."""
    # Qiskit writes gates such as cswap and sx without defining them. A file's own definition wins.
    own = set(re.findall(r"\bgate\s+(\w+)", code))
    known = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in own]
    return qasm2.loads(
        code,
        include_path=[folder],
        custom_instructions=known,
        custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
    )


def _parse_qasm3(code: str) -> QuantumCircuit:
    """Return the circuit in OpenQASM 3, refusing an angle such as 1/2, which there means 0."""
    import openqasm3
    from openqasm3 import ast, visitor
    from qiskit_qasm3_import import convert

    class AngleChecker(visitor.QASMVisitor):
        def visit_QuantumGate(self, node: ast.QuantumGate) -> None:
            for argument in node.arguments:
                integer_value(argument)

    def integer_value(node: Any) -> int | None:
        """Return the value of an expression of integers, or None for any other."""
        if isinstance(node, ast.IntegerLiteral):
            return node.value
        if isinstance(node, ast.UnaryExpression):
            value = integer_value(node.expression)
            return None if value is None else -value
        if isinstance(node, ast.BinaryExpression):
            x, y = integer_value(node.lhs), integer_value(node.rhs)
            if x is not None and y is not None:
                return _integer_operation(node.op.name, x, y)
        return None

    try:
        program = openqasm3.parse(code)
    except Exception as error:
        raise ValueError(str(error) or "its OpenQASM 3 syntax is wrong.") from error
    AngleChecker().visit(program)
    return convert(program)


def _integer_operation(operator: str, x: int, y: int) -> int | None:
    """Return x + y, x - y, x * y or x / y, refusing a division that rounds; None for the rest."""
    if operator != "/":
        return {"+": x + y, "-": x - y, "*": x * y}.get(operator)
    if y == 0:
        return 0  # The importer has the last word on a division by zero.
    if x % y:
        raise ValueError(
            f"OpenQASM 3 rounds {x}/{y} to a whole number. Write {x}.0/{y} for the fraction."
        )
    return x // y
