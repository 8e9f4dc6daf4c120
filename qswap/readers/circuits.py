"""Circuits from OpenQASM 2, OpenQASM 3 and QPY files."""

import io
import re
from pathlib import Path

from qiskit import QuantumCircuit, qasm2, qasm3, qpy

from qswap import storage
from qswap.arguments import MAX_QUBITS

QASM_SUFFIXES = (".qasm", ".qasm2", ".qasm3")
MAX_QASM_BYTES = 10**8

_COMMENT_OR_STRING = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
_REGISTER = re.compile(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[\s*(\d+)\s*\]|\$(\d+)")
_INTEGER_QUOTIENT = re.compile(r"[(,+*-]\s*(\d+)\s*\)*\s*/\s*\(*\s*(\d+)(?![\d.eE])")


def read_circuits(path: Path) -> list[QuantumCircuit]:
    """Return the circuits in a QPY file, or the one in an OpenQASM file."""
    if path.suffix.lower() == ".qpy":
        with storage.reading(path, "QPY") as file:
            return list(qpy.load(file))
    with storage.reading(path, "OpenQASM") as file:
        if path.stat().st_size > MAX_QASM_BYTES:
            raise ValueError(f"it passes the limit of {MAX_QASM_BYTES // 10**6} MB.")
        circuit = _parse(io.TextIOWrapper(file, "utf-8-sig").read(), path.parent)
    circuit.name = path.name
    return [circuit]


def _parse(text: str, folder: Path) -> QuantumCircuit:
    code = _COMMENT_OR_STRING.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    for size, physical in _REGISTER.findall(code):
        if int(size or physical) > 100 * MAX_QUBITS:
            raise ValueError(
                f"it declares {int(size or physical):,} bits; the limit is {MAX_QUBITS:,} qubits."
            )
    if re.match(r"\s*OPENQASM\s+3", code) or "stdgates.inc" in code:
        for top, bottom in _INTEGER_QUOTIENT.findall(code):
            if int(bottom) and int(top) % int(bottom):
                raise ValueError(
                    f"OpenQASM 3 rounds {top}/{bottom} down to {int(top) // int(bottom)}. "
                    f"Write {top}.0/{bottom} for the fraction."
                )
        try:
            return qasm3.loads(code)
        except Exception as error:
            raise ValueError(str(error) or "its OpenQASM 3 syntax is wrong.") from error
    # Qiskit writes gates such as cswap and sx without defining them. A file's own definition wins.
    own = set(re.findall(r"\bgate\s+(\w+)", code))
    known = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in own]
    return qasm2.loads(
        code,
        include_path=[folder],
        custom_instructions=known,
        custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
    )
