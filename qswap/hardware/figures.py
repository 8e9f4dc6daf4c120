"""What a device's stated figures say of a compiled circuit."""

import math
from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Delay
from qiskit.transpiler import InstructionProperties, Target
from qiskit.utils import apply_prefix

from qswap._internal.arguments import FloatArray
from qswap._internal.walk import walk

# A target gives what is out of order an error of 1. At 0.5 a gate or a readout is a coin toss.
DEAD_ERROR = 0.45
# A two-qubit gate's stated error is 3/4 of its chance to depolarise. So a circuit's gain, the share
# of its shots that no error depolarises, is this power of its survival.
GAIN_POWER = 4 / 3


def operations(circuit: QuantumCircuit) -> Iterator[tuple[CircuitInstruction, tuple[int, ...]]]:
    """Yield what a device must do, in every branch, with the qubits that it acts on."""
    for instruction, qubits, _ in walk(circuit, into_blocks=True):
        if instruction.name != "barrier":
            yield instruction, tuple(qubits)


def used_qubits(circuit: QuantumCircuit) -> set[int]:
    """Return the qubits that are not idle throughout."""
    return {qubit for _, qubits in operations(circuit) for qubit in qubits}


def two_qubit_gates(circuit: QuantumCircuit) -> int:
    """Count the gates on two qubits or more."""
    gates = (qubits for step, qubits in operations(circuit) if not step.is_control_flow())
    return sum(len(qubits) > 1 for qubits in gates)


def stated_figures(
    target: Target, name: str, qubits: tuple[int, ...]
) -> InstructionProperties | None:
    """Return the duration and the error that a target gives an instruction, if any."""
    return target[name].get(qubits) if name in target else None


def stated_error(target: Target, name: str, qubits: tuple[int, ...]) -> float:
    """Return the error that a target gives an instruction, or 0."""
    figures = stated_figures(target, name, qubits)
    return figures.error if figures and figures.error else 0.0


def delay_seconds(delay: Delay, target: Target) -> float | None:
    """Return a delay's length; None if only the device can work it out."""
    if not isinstance(delay.duration, int | float):
        return None
    if delay.unit == "dt":
        return delay.duration * target.dt if target.dt else None
    return float(apply_prefix(delay.duration, delay.unit))


def survival(circuit: QuantumCircuit, target: Target) -> float:
    """Return the chance of a shot without an error."""
    errors = (stated_error(target, step.name, qubits) for step, qubits in operations(circuit))
    return math.prod((1 - error for error in errors), start=1.0)


def stated_gain(circuit: QuantumCircuit, target: Target) -> float:
    """Return the gain to expect of a test."""
    return float(survival(circuit, target) ** GAIN_POWER)


def preparation_share(circuit: QuantumCircuit, target: Target) -> float:
    """Return the share of a template's stated errors that come before some gate with parameters.

    Only those can act otherwise on one state than on another. All later ones make up one channel.
    Where none is stated the share is 1, which claims nothing.
    """
    preparing: set[int] = set()
    of_preparation = total = 0.0
    for step, qubits in reversed(list(operations(circuit))):
        error = stated_error(target, step.name, qubits)
        total += error
        if step.is_parameterized() or preparing.intersection(qubits):
            preparing.update(qubits)
            of_preparation += error
    return of_preparation / total if of_preparation else 1.0


def light_cone_survivals(circuit: QuantumCircuit, target: Target) -> list[float]:
    """Return, for each measurement from the last to the first, the chance that no error can reach it."""
    # Going backwards, bit m of a qubit's mask says whether measurement m depends on the qubit.
    masks = [0] * circuit.num_qubits
    chances: dict[int, float] = defaultdict(lambda: 1.0)
    count = 0
    for step, qubits in reversed(list(operations(circuit))):
        if step.is_control_flow():
            continue
        mask = 0
        for qubit in qubits:
            mask |= masks[qubit]
        if step.name == "measure":
            mask |= 1 << count
            count += 1
        chances[mask] *= 1 - stated_error(target, step.name, qubits)
        for qubit in qubits:
            masks[qubit] = 0 if step.name == "reset" else mask
    return [
        math.prod(chance for mask, chance in chances.items() if mask >> index & 1)
        for index in range(count)
    ]


def readout_errors(circuit: QuantumCircuit, target: Target) -> FloatArray:
    """Return the chance that each classical bit is misread."""
    errors = np.zeros(circuit.num_clbits)
    for instruction, qubits, clbits in walk(circuit):
        if instruction.name == "measure":
            errors[clbits] = stated_error(target, "measure", tuple(qubits))
    return errors


def duration(circuit: QuantumCircuit, target: Target) -> float:
    """Return the seconds that one shot takes, with every branch taken."""
    ends = [0.0] * circuit.num_qubits
    for instruction, qubits in operations(circuit):
        figures = stated_figures(target, instruction.name, qubits)
        end = max((ends[qubit] for qubit in qubits), default=0)
        if instruction.name == "delay":
            end += delay_seconds(instruction.operation, target) or 0.0
        elif figures and figures.duration:
            end += figures.duration
        for qubit in qubits:
            ends[qubit] = end
    return max(ends)
