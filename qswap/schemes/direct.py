"""A user's own circuit, whose bits are the result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns, to_columns
from qswap._internal.walk import walk
from qswap.analysis.data import RunData
from qswap.circuits.standard import with_registers
from qswap.planning.plans import CircuitPlan
from qswap.schemes.batch import Batch, Rows, Sweep
from qswap.schemes.scheme import Scheme


@dataclass(frozen=True, eq=False, repr=False)
class Samples(RunData):
    """The shots of one circuit.

    Attributes:
        bits: All its classical bits; None before it has run.
    """

    bits: BitArray | None = None

    @property
    def shots(self) -> int:
        """The number of shots."""
        return 0 if self.bits is None else self.bits.num_shots


class Direct(Scheme[Samples]):
    """One circuit, run as one row. None of its gates is optimised away.

    Args:
        circuit: The circuit.
        method: The Aer method that suits it.
        laid_out: Whether its qubits are the device's own.
    """

    combines_rows = False

    def __init__(self, circuit: QuantumCircuit, method: str, laid_out: bool = False) -> None:
        self.circuit = circuit
        self.method = method
        self.laid_out = laid_out

    def batch(self, plan: CircuitPlan, data: Samples, rng: np.random.Generator) -> Batch:
        """Return the circuit without the bits that it never writes, which some backends drop."""
        written = _written(self.circuit)
        if len(written) == self.circuit.num_clbits:
            circuit = with_registers(self.circuit)
        else:
            circuit = _with_only(self.circuit, written)
        rows = Rows.of_data(np.empty((1, 0)), np.array([plan.shots]), np.zeros(1, int))
        sweep = Sweep(circuit, rows, method=self.method, level=0, laid_out=self.laid_out)
        return Batch(plan, (sweep,))

    def added(self, data: Samples, batch: Batch, bits: Sequence[BitArray]) -> Samples:
        """Return the shots, with each bit in its place and those never written as 0."""
        (measured,) = bits
        if measured.num_bits < self.circuit.num_clbits:
            columns = np.zeros((measured.num_shots, self.circuit.num_clbits), bool)
            columns[:, _written(self.circuit)] = to_columns(measured)
            measured = from_columns(columns)
        return replace(data, bits=measured)


def _written(circuit: QuantumCircuit) -> list[int]:
    """List the classical bits that must stay. Conditions and expressions may read any of them."""
    if circuit.has_control_flow_op() or "store" in circuit.count_ops():
        return list(range(circuit.num_clbits))
    return sorted({clbit for _, _, clbits in walk(circuit) for clbit in clbits})


def _with_only(circuit: QuantumCircuit, clbits: list[int]) -> QuantumCircuit:
    register = ClassicalRegister(len(clbits), "outcome")
    result = QuantumCircuit(circuit.num_qubits)
    result.add_register(register)
    moved = dict(zip(clbits, register, strict=True))
    for instruction, qubits, own in walk(circuit):
        result.append(instruction.operation, qubits, [moved[clbit] for clbit in own], copy=False)
    return result
