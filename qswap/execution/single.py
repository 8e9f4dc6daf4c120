"""Runs of one circuit, whose result is its bits."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Unpack

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit.classical import expr
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import whole
from qswap.execution.folder import circuit_bytes, circuits_from
from qswap.execution.jobs import STABILIZER, Request
from qswap.execution.seam import Run, RunOptions


@dataclass(frozen=True, eq=False)
class Circuit:
    """A circuit of standard gates, as the input of a run."""

    circuit: QuantumCircuit

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the instructions, which leaves out the names that Qiskit makes up."""
        return hashlib.sha256(repr(_outline(self.circuit)).encode()).hexdigest()[:32]

    def save(self, path: storage.PathLike) -> None:
        """Write the circuit to an .npz file."""
        storage.save(path, "circuit", {}, {"qpy": circuit_bytes([self.circuit])})

    @staticmethod
    def load(path: storage.PathLike) -> QuantumCircuit:
        """Read what `save` wrote."""
        with storage.load(path, "circuit") as (_, arrays):
            return circuits_from(arrays["qpy"])[0]


def _outline(circuit: QuantumCircuit) -> list[object]:
    place = {bit: i for bits in (circuit.qubits, circuit.clbits) for i, bit in enumerate(bits)}
    lines: list[object] = [circuit.num_qubits, circuit.num_clbits]
    for step in circuit.data:
        lines += [step.name, [place[bit] for bit in (*step.qubits, *step.clbits)]]
        lines += [_outline(p) if isinstance(p, QuantumCircuit) else str(p) for p in step.params]
        if step.is_control_flow():
            operation = step.operation
            test = getattr(operation, "condition", getattr(operation, "target", None))
            if isinstance(test, tuple):
                test = expr.equal(*test)
            if test is not None:
                text = str(test := expr.lift(test))
                for read in (variable.var for variable in expr.iter_vars(test)):
                    bits = read if isinstance(read, ClassicalRegister) else [read]
                    text = text.replace(str(read), str([place.get(bit) for bit in bits]))
                lines.append(text)
            lines += [values for values, _ in getattr(operation, "cases_specifier", tuple)()]
    return lines


def measure(
    function: str, circuit: QuantumCircuit, shots: int, method: str, **options: Unpack[RunOptions]
) -> BitArray:
    """Run a circuit for a public function whose arguments are `circuit` and `shots`."""
    # IBM returns only bits that lie in a register.
    if loose := [bit for bit in circuit.clbits if not circuit.find_bit(bit).registers]:
        circuit = circuit.copy()
        circuit.add_register(ClassicalRegister(name="loose_bits", bits=loose))
    with Run(function, {"circuit": Circuit(circuit)}, {"shots": shots}, **options) as run:
        assert run.device is not None
        # Level 2 would turn Clifford gates into rotations by other angles.
        level = int(run.device.target is not None) if method == STABILIZER else 2
        request = Request(circuit, np.empty((1, 0)), np.array([shots]), method, level)
        _, (bits,) = run.round(lambda _: ([request], {}))
    return bits


def measure_circuit(circuit: QuantumCircuit, shots: int, **run: Unpack[RunOptions]) -> BitArray:
    """Run a circuit of standard gates, by default on Aer, and return its last register's bits."""
    run["backend"] = "aer" if run.get("backend") is None else run["backend"]
    bits = measure("measure_circuit", circuit, whole("shots", shots, 1, 10**8), "automatic", **run)
    return bits.slice_bits([circuit.find_bit(bit).index for bit in circuit.cregs[-1]])
