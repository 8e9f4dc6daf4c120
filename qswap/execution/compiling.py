"""Circuits for a device's target: compiled once, checked, and priced."""

import math
from collections.abc import Iterator, Sequence

from qiskit import QuantumCircuit, transpile
from qiskit.circuit import CircuitInstruction
from qiskit.circuit.library import RZGate
from qiskit.transpiler import Target, TranspilerError

from qswap.execution.ideal import BackendError


def steps(
    circuit: QuantumCircuit, places: Sequence[int] | None = None
) -> Iterator[tuple[CircuitInstruction, tuple[int, ...]]]:
    """Yield each instruction with its qubits' indices, those inside control flow too."""
    index = dict(zip(circuit.qubits, places or range(circuit.num_qubits), strict=True))
    for instruction in circuit.data:
        if instruction.name != "barrier":
            qubits = tuple(index[qubit] for qubit in instruction.qubits)
            yield instruction, qubits
            if instruction.is_control_flow():
                for block in instruction.operation.blocks:
                    yield from steps(block, qubits)


def compile_for(circuit: QuantumCircuit, target: Target, name: str, level: int) -> QuantumCircuit:
    """Return the best of a few transpilations, after checking it against the target."""
    if circuit.num_qubits > (target.num_qubits or math.inf):
        raise BackendError(
            f"The circuit needs {circuit.num_qubits} qubits, and {name} has {target.num_qubits}."
        )
    for needed in {"reset", "if_else"} & {step.name for step, _ in steps(circuit)}:
        if needed not in target:
            raise BackendError(f"The circuit needs {needed}, which {name} does not offer.")
    try:
        tries = [
            transpile(circuit, target=target, optimization_level=level, seed_transpiler=seed)
            for seed in range(6 if len(circuit) < 300 else 1)
        ]
    except TranspilerError as error:
        raise BackendError(f"The circuit cannot be compiled for {name}: {error}") from error
    best = max(tries, key=lambda c: (survival(c, target), -two_qubit_gates(c)))
    best.global_phase = 0
    check_target(best, target, name)
    return best


def snapped(circuit: QuantumCircuit) -> QuantumCircuit:
    """Undo the transpiler's rounding of a Clifford circuit's angles, which Aer would refuse."""
    result = circuit.copy_empty_like()
    for step in circuit.data:
        if step.name == "rz":
            turns = step.params[0] / (math.pi / 2)
            if abs(turns - round(turns)) < 1e-9:
                step = step.replace(operation=RZGate(round(turns) % 4 * math.pi / 2))
        elif step.is_control_flow():
            blocks = [snapped(block) for block in step.operation.blocks]
            step = step.replace(operation=step.operation.replace_blocks(blocks))
        result._append(step)
    return result


def check_target(circuit: QuantumCircuit, target: Target, name: str) -> None:
    """Refuse a gate or a coupling that the target lacks. Neither IBM's client nor Aer does."""
    for instruction, qubits in steps(circuit):
        if not target.instruction_supported(instruction.name, qubits):
            raise BackendError(f"{name} has no {instruction.name} on qubits {qubits}.")


def survival(circuit: QuantumCircuit, target: Target) -> float:
    """Return the chance of a shot without an error, by the target's figures."""
    found = (target[s.name].get(qubits) for s, qubits in steps(circuit) if s.name in target)
    return math.prod(1 - figures.error for figures in found if figures and figures.error)


def readout_errors(circuit: QuantumCircuit, target: Target) -> list[float]:
    """Return the chance that each classical bit is misread, by the target's figures."""
    errors = [0.0] * circuit.num_clbits
    for step in circuit.data:
        if step.name == "measure":
            figures = target["measure"].get((circuit.find_bit(step.qubits[0]).index,))
            errors[circuit.find_bit(step.clbits[0]).index] = getattr(figures, "error", 0) or 0.0
    return errors


def duration(circuit: QuantumCircuit, target: Target) -> float:
    """Return the seconds that one shot takes, with every branch taken."""
    ends = [0.0] * circuit.num_qubits
    for instruction, qubits in steps(circuit):
        figures = target[instruction.name].get(qubits) if instruction.name in target else None
        end = max((ends[q] for q in qubits), default=0) + (getattr(figures, "duration", 0) or 0)
        for qubit in qubits:
            ends[qubit] = end
    return max(ends)


def two_qubit_gates(circuit: QuantumCircuit) -> int:
    """Count the gates on two qubits or more."""
    return sum(len(qubits) > 1 and not s.is_control_flow() for s, qubits in steps(circuit))
