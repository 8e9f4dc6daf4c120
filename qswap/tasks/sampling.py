"""Tasks that run one circuit, and whose result is its bits."""

from dataclasses import dataclass
from typing import ClassVar, Unpack

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.arguments import whole
from qswap._internal.walk import walk
from qswap.circuits.standard import in_standard_gates, with_registers
from qswap.execution.options import RunOptions
from qswap.execution.task import Task
from qswap.planning.budget import Conditions
from qswap.planning.plans import CircuitPlan
from qswap.schemes.batch import AUTOMATIC, STABILIZER
from qswap.schemes.direct import Direct, Samples
from qswap.tasks.calls import Call, runs_circuits

MAX_CIRCUIT_SHOTS = 10**8


@dataclass(frozen=True, eq=False, kw_only=True)
class CircuitTask(Task[Samples, BitArray]):
    """Shots of a circuit that has no custom gate.

    Attributes:
        method: The Aer method that suits it.
        circuit: The circuit.
        shots: The number of shots.
        laid_out: Whether the user chose its physical qubits.
    """

    method: ClassVar[str]
    circuit: QuantumCircuit
    shots: int
    laid_out: bool = False

    def scheme(self, conditions: Conditions) -> Direct:
        """Return the scheme that runs the circuit as it is."""
        return Direct(self.circuit, self.method, self.laid_out)

    def start(self, scheme: Direct, conditions: Conditions) -> Samples:
        """Return no shots."""
        return Samples(source=conditions.source, runs=(conditions.run,))

    def next_plan(
        self, data: Samples, conditions: Conditions, rng: np.random.Generator
    ) -> CircuitPlan | None:
        """Return the one round."""
        return None if data.rounds else CircuitPlan(self.shots, least_shots=1)

    def result(self, data: Samples) -> BitArray:
        """Return all the classical bits."""
        return data.bits


@dataclass(frozen=True, eq=False, kw_only=True)
class CliffordTask(CircuitTask):
    """See `clifford.sample`."""

    function = "clifford.sample"
    method = STABILIZER


@dataclass(frozen=True, eq=False, kw_only=True)
class MeasureTask(CircuitTask):
    """See `measure_circuit`."""

    function = "measure_circuit"
    method = AUTOMATIC

    def result(self, data: Samples) -> BitArray:
        """Return the bits of the last register."""
        circuit = self.circuit if self.circuit.cregs else with_registers(self.circuit)
        places = [circuit.find_bit(bit).index for bit in circuit.cregs[-1]]
        return super().result(data).slice_bits(places)


@runs_circuits
def measure_circuit(
    circuit: QuantumCircuit, shots: int, **run: Unpack[RunOptions]
) -> Call[BitArray]:
    """Run any circuit, with the same previews and run folders as an estimate.

    No gate is optimised away. A circuit that is laid out already stays on its qubits: one with a
    `.layout`, or one that is as wide as the device and in its gates. Any other gets good qubits.

    Args:
        circuit: A circuit with measurements, and no unbound parameter.
        shots: The number of shots, up to 10^8.
        **run: The keywords below.

    Returns:
        The bits of its last classical register, shot by shot.

    Raises:
        TypeError: If it is no QuantumCircuit.
        ValueError: If it measures nothing, or has unbound parameters.
        BackendError: If the device cannot run it.

    Examples:
        >>> basis = qs.ensembles.basis(1)
        >>> qs.measure_circuit(qs.swap_test(basis, basis, 1, 1), shots=100).get_counts()
        {'0': 100}
    """
    if not isinstance(circuit, QuantumCircuit):
        raise TypeError(f"Expected a QuantumCircuit, not a {type(circuit).__name__}.")
    if circuit.parameters:
        raise ValueError(f"The circuit has unbound parameters, such as {circuit.parameters[0]}.")
    laid_out = circuit.layout is not None
    circuit = in_standard_gates(circuit)
    if not any(step.name == "measure" for step, _, _ in walk(circuit, into_blocks=True)):
        raise ValueError("The circuit measures nothing. Add measurements, as measure_all() does.")
    shots = whole("shots", shots, 1, MAX_CIRCUIT_SHOTS)
    return Call(MeasureTask(circuit=circuit, shots=shots, laid_out=laid_out), run)
