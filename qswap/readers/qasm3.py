"""OpenQASM 3, and the programs of version 2 that only its parser takes."""

import re
from typing import Any

import openqasm3
from openqasm3 import ast, visitor
from qiskit import QuantumCircuit
from qiskit_qasm3_import.converter import ConvertVisitor

from qswap._internal.private_api import define_qasm3_gate
from qswap.readers.qasm_gates import known_gates

# The parser is in Python, and takes about a second for 10 kB, and 2 MB of memory.
MAX_QASM3_BYTES = 10**6


def parse_qasm3(code: str, own: set[str], is_version_3: bool) -> QuantumCircuit:
    """Return the circuit in a program without comments, which defines the gates in `own` itself."""
    if len(code) > MAX_QASM3_BYTES:
        raise ValueError(
            f"it passes the limit of {MAX_QASM3_BYTES // 10**6} MB. Use OpenQASM 2 or QPY."
        )
    if not is_version_3:
        code = re.sub(r"OPENQASM\s+2[.\d]*", "OPENQASM 3", code).replace("^", "**")
        code = re.sub(r"\bgphase\((.*?)\)[^;]*", r"gphase(\1)", code)
    try:
        program = openqasm3.parse(code)
    except Exception as error:
        raise ValueError(str(error) or "its OpenQASM 3 syntax is wrong.") from error
    _Mender(is_version_3).visit(program)
    return _Converter(own).convert(program).circuit


class _Converter(ConvertVisitor):
    """Qiskit's importer, which here knows each vendor's gates as soon as they are called."""

    def __init__(self, own: set[str]) -> None:
        super().__init__()
        self._unused = {name: gate for name, gate in known_gates().items() if name not in own}

    def visit_Include(self, node: ast.Include, context: Any) -> Any:
        return context

    def visit_Pragma(self, node: ast.Pragma, context: Any) -> Any:
        if not node.command.strip().startswith(("braket result", "braket verbatim")):
            raise ValueError(
                f"its pragma {node.command.strip()!r:.60} changes the circuit, and is unknown."
            )
        return context

    def visit_Program(self, node: ast.Program, context: Any) -> Any:
        calls = _Calls()
        calls.visit(node)
        for name in calls.names & self._unused.keys():
            define_qasm3_gate(self, context, node, name, *self._unused[name])
        return super().visit_Program(node, context)


class _Calls(visitor.QASMVisitor):
    def __init__(self) -> None:
        self.names: set[str] = set()

    def visit_QuantumGate(self, node: ast.QuantumGate) -> None:
        self.names.add(node.name.name)


class _Mender(visitor.QASMTransformer):
    """Rewrites what the importer would refuse, or silently get wrong."""

    def __init__(self, is_version_3: bool) -> None:
        self._is_version_3 = is_version_3
        self._renamed: dict[str, str] = {}

    def visit_QuantumGateDefinition(self, node: ast.QuantumGateDefinition) -> Any:
        # The importer binds a gate's angles in the order of their names, and not as they are listed.
        self._renamed = {
            each.name: f"_angle{place:06}" for place, each in enumerate(node.arguments)
        }
        self.generic_visit(node)
        self._renamed = {}
        return node

    def visit_Identifier(self, node: ast.Identifier) -> ast.Identifier:
        node.name = self._renamed.get(node.name, node.name)
        return node

    def visit_QuantumGate(self, node: ast.QuantumGate) -> ast.QuantumGate:
        node.arguments = list(map(self.visit, node.arguments))
        return node

    def visit_BinaryExpression(self, node: ast.BinaryExpression) -> ast.BinaryExpression:
        self.generic_visit(node)
        match node.lhs, node.rhs:
            case ast.IndexExpression(index=[ast.IntegerLiteral()]), ast.IntegerLiteral(value=value):
                node.rhs = ast.BooleanLiteral(bool(value))  # It compares one bit.
        x, y = _integer(node.lhs), _integer(node.rhs)
        if node.op.name == "/" and x is not None and y and x % y:
            if self._is_version_3:
                raise ValueError(
                    f"OpenQASM 3 rounds {x}/{y} to a whole number. Write {x}.0/{y} for the fraction."
                )
            node.lhs = ast.FloatLiteral(float(x))
        return node

    def visit_Box(self, node: ast.Box) -> Any:
        self.generic_visit(node)
        return node.body


def _integer(node: Any) -> int | None:
    """Return the value of an expression of integers, or None for any other."""
    if isinstance(node, ast.IntegerLiteral):
        return node.value
    if isinstance(node, ast.UnaryExpression):
        value = _integer(node.expression)
        return None if value is None else -value
    if isinstance(node, ast.BinaryExpression):
        x, y = _integer(node.lhs), _integer(node.rhs)
        if x is not None and y is not None:
            return {"+": x + y, "-": x - y, "*": x * y, "/": y and x // y}.get(node.op.name)
    return None
