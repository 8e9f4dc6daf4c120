"""OpenQASM of either version, through Qiskit's parsers and their hooks for more gates."""

import re
from collections import Counter
from pathlib import Path

from qiskit import QuantumCircuit, qasm2

from qswap._internal.arguments import MAX_QUBITS
from qswap.readers.files import opened
from qswap.readers.qasm_gates import known_gates

# Memory limits, checked before a parser builds anything. A register may well be wider than the
# qubits that a circuit uses, so its limit is looser than theirs.
MAX_QASM_BYTES = 10**8
_MAX_DECLARED_BITS = 100 * MAX_QUBITS
# Each level of gates, or of included files, takes several of Python's 1,000 frames.
MAX_NESTING = 50
# Each gate that a definition unfolds to is a Python object of about a kilobyte.
MAX_UNFOLDED_GATES = 10**6

_COMMENT_OR_STRING = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?\*/', re.DOTALL)
# The size of a register, or the number of a physical qubit such as $5.
_REGISTER = re.compile(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[\s*(\d+)\s*\]|\$(\d+)")
_INCLUDE = re.compile(r'\binclude\s*"([^"]*)"\s*;')
_LIBRARIES = ("qelib1.inc", "stdgates.inc", "hqslib1.inc", "hqslib1_dev.inc", "oqclib1.inc")
_DEFINITION = re.compile(r"\bgate\s+(\w+)[^{]*\{([^}]*)\}")
_WORD = re.compile(r"\b[A-Za-z_]\w*")
# What pytket and PennyLane add to version 2, and only the parser of version 3 takes.
_BEYOND_VERSION_2 = re.compile(r"hqslib1|\bif\s*\(\s*\w+\s*\[")
# Qiskit writes initialize as a gate that begins with resets, which no gate may hold.
_RESETS = re.compile(r"(?:\s*reset\s+\w+\s*;)+")
_WITH_AMPLITUDES = r"\b(?:initialize|state_preparation|multiplexer|isometry)\w*\([^;{]*\)"


def parse(text: str, folder: Path) -> QuantumCircuit:
    """Return the circuit in a program whose own includes lie in `folder`."""
    code = _with_includes(text, folder, MAX_NESTING)
    if not code.strip():
        raise ValueError("it is empty.")
    for size, physical_qubit in _REGISTER.findall(code):
        bits = int(size or physical_qubit)
        if bits > _MAX_DECLARED_BITS:
            raise ValueError(f"it declares {bits:,} bits; the limit is {MAX_QUBITS:,} qubits.")
    own = _defined_gates(code)
    code, resetting = _without_resets_in_gates(code)
    is_version_3 = bool(re.match(r"\s*OPENQASM\s+3", code)) or "stdgates.inc" in code
    if is_version_3 or _BEYOND_VERSION_2.search(code):
        from qswap.readers.qasm3 import parse_qasm3

        circuit = parse_qasm3(code, own, is_version_3)
    else:
        circuit = _parse_qasm2(code, own)
    return _with_resets_before(circuit, resetting) if resetting else circuit


def _with_includes(text: str, folder: Path, levels: int) -> str:
    """Return code without comments, in which each included file stands on the line that names it."""
    # Of a comment only the line breaks stay, for errors' line numbers.
    code = _COMMENT_OR_STRING.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
    included: set[str] = set()

    def contents(found: re.Match[str]) -> str:
        if found[1] in _LIBRARIES:
            return found[0]
        if not levels or found[1] in included:
            raise ValueError(
                f"it includes {found[1]} twice, or past the limit of {MAX_NESTING} levels."
            )
        included.add(found[1])
        with opened(folder / found[1], "OpenQASM") as source:
            text = source.text(MAX_QASM_BYTES)
        return _with_includes(text, folder, levels - 1).replace("\n", " ")

    return _INCLUDE.sub(contents, code)


def _defined_gates(code: str) -> set[str]:
    """Name the gates that a program defines, and refuse those that would unfold past a limit."""
    sizes: dict[str, int] = {}
    depths: dict[str, int] = {}

    def unfolded(body: str, statements: int) -> tuple[int, int]:
        calls = Counter(word for word in _WORD.findall(body) if word in sizes) if sizes else {}
        size = statements + sum(count * sizes[name] for name, count in calls.items())
        depth = max(map(depths.__getitem__, calls), default=0)
        if size > MAX_UNFOLDED_GATES or depth >= MAX_NESTING:
            raise ValueError(
                f"its own gates pass the limit of {MAX_UNFOLDED_GATES:,} when unfolded, "
                f"or of {MAX_NESTING} levels."
            )
        return size, depth + 1

    for name, body in _DEFINITION.findall(code):
        sizes[name], depths[name] = unfolded(body, body.count(";"))
    unfolded(_DEFINITION.sub("", code), 0)
    return set(sizes)


def _without_resets_in_gates(code: str) -> tuple[str, set[str]]:
    """Take the resets out of each `initialize`, and name those gates."""
    names = set()

    def stripped(found: re.Match[str]) -> str:
        if not (found[1].startswith("initialize") and _RESETS.match(found[2])):
            return found[0]
        names.add(found[1])
        return _RESETS.sub("", found[0], count=1)

    return _DEFINITION.sub(stripped, code), names


def _with_resets_before(circuit: QuantumCircuit, names: set[str]) -> QuantumCircuit:
    result = circuit.copy_empty_like()
    for instruction in circuit.data:
        if instruction.name in names:
            result.reset(instruction.qubits)
        result.append(instruction)
    return result


def _parse_qasm2(code: str, own: set[str]) -> QuantumCircuit:
    # An amplitude that Qiskit writes as an argument may be complex. Its gate's body does not use it.
    code = (
        re.sub(
            _WITH_AMPLITUDES,
            _real_arguments,
            code,
        )
        if "j" in code
        else code
    )
    registers = set(re.findall(r"\b[qc]reg\s+(\w+)", code))
    opaque = set(re.findall(r"\bopaque\s+(\w+)", code))
    calls = set(re.findall(r"(?:^|[;{)])\s*([a-z]\w*)", code, re.MULTILINE)) - own - registers
    known = [
        qasm2.CustomInstruction(name, gate.angles, gate.qubits, gate.build, builtin=True)
        for name, gate in known_gates().items()
        if name in calls - opaque
    ]
    known += [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name in opaque]
    return qasm2.loads(
        code,
        include_path=(),
        custom_instructions=known,
        custom_classical=qasm2.LEGACY_CUSTOM_CLASSICAL,
    )


def _real_arguments(call: re.Match[str]) -> str:
    return re.sub(r"(?<=\d)j", "", call[0])
