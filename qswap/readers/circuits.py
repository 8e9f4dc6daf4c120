"""Circuits from OpenQASM 2, OpenQASM 3 and QPY files."""

import re
from pathlib import Path
from typing import Any

from qiskit import QuantumCircuit, qasm2, qpy

from qswap._internal import storage
from qswap._internal.arguments import MAX_QUBITS
from qswap.readers.text import read_text

QASM_SUFFIXES = (".qasm", ".qasm2", ".qasm3")
MAX_QASM_BYTES = 10**8

_COMMENT_OR_STRING = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_REGISTER = re.compile(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[\s*(\d+)\s*\]|\$(\d+)")


def read_circuits(path: Path) -> list[QuantumCircuit]:
    """Return the circuits in a QPY file, or the one in an OpenQASM file."""
    if path.suffix.lower() == ".qpy":
        with storage.reading(path, "QPY") as file:
            return list(qpy.load(file))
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
    code = _COMMENT_OR_STRING.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    if not code.strip():
        raise ValueError("it is empty.")
    for size, physical in _REGISTER.findall(code):
        if int(size or physical) > 100 * MAX_QUBITS:
            raise ValueError(
                f"it declares {int(size or physical):,} bits; the limit is {MAX_QUBITS:,} qubits."
            )
    if re.match(r"\s*OPENQASM\s+3", code) or "stdgates.inc" in code:
        return _parse_qasm3(code)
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
    import openqasm3
    from openqasm3 import ast, visitor
    from qiskit_qasm3_import import convert

    def integer(node: Any) -> int | None:
        """Return the value of an expression of integers, and refuse one that rounds."""
        if isinstance(node, ast.UnaryExpression):
            value = integer(node.expression)
            return None if value is None else -value
        if not isinstance(node, ast.BinaryExpression):
            return node.value if isinstance(node, ast.IntegerLiteral) else None
        x, y = integer(node.lhs), integer(node.rhs)
        if x is None or y is None:
            return None
        if node.op.name == "/" and y and x % y:
            raise ValueError(
                f"OpenQASM 3 rounds {x}/{y} to a whole number. Write {x}.0/{y} for the fraction."
            )
        return {"+": x + y, "-": x - y, "*": x * y, "/": y and x // y}.get(node.op.name)

    class Angles(visitor.QASMVisitor):
        def visit_QuantumGate(self, node: ast.QuantumGate) -> None:
            for argument in node.arguments:
                integer(argument)

    try:
        program = openqasm3.parse(code)
    except Exception as error:
        raise ValueError(str(error) or "its OpenQASM 3 syntax is wrong.") from error
    Angles().visit(program)
    return convert(program)
