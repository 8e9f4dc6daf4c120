"""Circuits from OpenQASM, QPY and Stim files."""

from pathlib import Path

import numpy as np
from qiskit import QuantumCircuit, qpy

from qswap._internal.private_api import drop_layout, set_layout
from qswap._internal.walk import walk
from qswap.ensembles.lowering import lower
from qswap.readers.files import opened
from qswap.readers.qasm import MAX_QASM_BYTES, parse

# A circuit in these gates, on a register as wide as a chip, was compiled for that chip.
_NATIVE = frozenset(
    {"rz", "sx", "x", "id", "rx", "rzz", "cx", "cz", "ecr", "measure", "reset", "barrier", "delay"}
)
_SMALLEST_CHIP = 5
# People write X and CX too. Without an SX, only a register too wide for a state vector shows a chip.
_WIDEST_BY_HAND = 26


def read_circuits(path: Path) -> list[QuantumCircuit]:
    """Return the circuits in a QPY file, or the one in an OpenQASM or Stim file."""
    kind = {".qpy": "QPY", ".stim": "Stim"}.get(path.suffix.lower(), "OpenQASM")
    with opened(path, kind) as source:
        if source.suffix == ".qpy":
            return list(qpy.load(source.file))
        if source.suffix == ".stim":
            from qswap.clifford.from_stim import parse_stim

            return [parse_stim(source.text(MAX_QASM_BYTES))]
        circuit = parse(source.text(MAX_QASM_BYTES), path.parent)
    circuit.name = path.name
    if (
        circuit.layout is not None
    ):  # It names physical qubits, and the importer's layout is incomplete.
        drop_layout(circuit)
        circuit.ensure_physical()
        circuit.metadata["physical"] = True
    return [circuit]


def read_circuit(path: Path) -> QuantumCircuit:
    """Return the one circuit in a file."""
    circuits = read_circuits(path)
    if len(circuits) != 1:
        raise ValueError(f"{path} holds {len(circuits)} circuits, not one.")
    return circuits[0]


def as_measured(circuit: QuantumCircuit) -> QuantumCircuit:
    """Give a file's circuit the layout that its measurements show, since OpenQASM keeps no other.

    Args:
        circuit: The circuit, which is changed.

    Returns:
        The circuit. If it measures all its qubits, or was compiled for a chip, the qubit that is read
        into the j-th classical bit is qubit j of its state.
    """
    is_physical = circuit.metadata.get("physical")
    if circuit.layout is not None and not is_physical:
        return circuit
    reads = [(bits[0], qubits[0]) for step, qubits, bits in walk(circuit) if step.name == "measure"]
    places = [qubit for _, qubit in sorted(reads)]
    width = circuit.num_qubits
    is_compiled = is_physical or _is_for_a_chip(circuit)
    is_one_to_one = len(dict(reads)) == len(set(places)) == len(reads) > 0
    if is_one_to_one and (len(places) == width or is_compiled):
        others = sorted(set(range(width)) - set(places))
        set_layout(circuit, QuantumCircuit(len(places)), places + others, range(width))
        if others:
            _keep_layout_if_spares_are_empty(circuit)
    return circuit


def _is_for_a_chip(circuit: QuantumCircuit) -> bool:
    gates = circuit.count_ops().keys()
    is_telling = "sx" in gates or circuit.num_qubits > _WIDEST_BY_HAND
    return circuit.num_qubits >= _SMALLEST_CHIP and gates <= _NATIVE and is_telling


def _keep_layout_if_spares_are_empty(circuit: QuantumCircuit) -> None:
    """Routing leaves the qubits that it borrows in |0>. Any others are part of the state."""
    try:
        lower(circuit, np.zeros((1, circuit.num_parameters)))
    except ValueError:
        drop_layout(circuit)
