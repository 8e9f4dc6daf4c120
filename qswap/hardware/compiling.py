"""Circuits for a device's target: each template is compiled once, and checked."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace

from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import RZGate
from qiskit.transpiler import Target, TranspilerError

from qswap._internal.errors import BackendError
from qswap._internal.walk import with_replaced
from qswap.hardware.figures import operations, readout_errors, survival, two_qubit_gates
from qswap.schemes.batch import STABILIZER, Batch, Role, Sweep

# Routing is random, so a circuit of fewer gates than this is compiled several times over.
_SHORT_CIRCUIT = 300
_TRIES = 6
# Aer takes a rotation as a Clifford only if it is exact, and the transpiler is off by up to this.
_ROUNDING = 1e-9
# With fewer shots than this share free of errors, the gain is far below the least that is usable.
_LEAST_SURVIVAL = 1e-3


def compiled(
    batch: Batch,
    compile_sweep: Callable[[Sweep], QuantumCircuit],
    target: Target | None,
    earlier: Mapping[tuple[int, ...], QuantumCircuit],
) -> Batch:
    """Compile a batch's templates. Those of `earlier` rounds keep their qubits and calibration."""
    known = dict(earlier)
    sweeps = []
    for sweep in batch.sweeps:
        if sweep.template not in known:
            known[sweep.template] = compile_sweep(sweep)
        circuit = known[sweep.template]
        rows = replace(sweep.rows, values=sweep.values_for(circuit))
        errors = None if target is None else readout_errors(circuit, target)
        sweeps.append(replace(sweep, circuit=circuit, rows=rows, readout_errors=errors))
    return batch.with_sweeps(sweeps)


def compile_for(sweep: Sweep, target: Target, name: str) -> QuantumCircuit:
    """Return the best of a few transpilations, after checking it against the target."""
    circuit = sweep.circuit
    if circuit.num_qubits > (target.num_qubits or math.inf):
        raise BackendError(
            f"The circuit needs {circuit.num_qubits} qubits, and {name} has {target.num_qubits}."
        )
    for needed in {"reset", "if_else"} & {step.name for step, _ in operations(circuit)}:
        if needed not in target:
            raise BackendError(f"The circuit needs {needed}, which {name} does not offer.")
    try:
        tries = [
            transpile(circuit, target=target, optimization_level=sweep.level, seed_transpiler=seed)
            for seed in range(_TRIES if len(circuit) < _SHORT_CIRCUIT else 1)
        ]
    except TranspilerError as error:
        raise BackendError(f"The circuit cannot be compiled for {name}: {error}") from error
    best = max(tries, key=lambda each: (survival(each, target), -two_qubit_gates(each)))
    best.global_phase = 0
    check_target(best, target, name)
    return with_replaced(best, ["rz"], _snapped) if sweep.method == STABILIZER else best


def _snapped(gate: RZGate) -> RZGate:
    """Undo the transpiler's rounding of a Clifford rotation's angle."""
    turns = gate.params[0] / (math.pi / 2)
    if abs(turns - round(turns)) >= _ROUNDING:
        return gate
    return RZGate(round(turns) % 4 * math.pi / 2)


def check_target(circuit: QuantumCircuit, target: Target, name: str) -> None:
    """Refuse a gate or a coupling that the target lacks. Neither IBM's client nor Aer does."""
    for instruction, qubits in operations(circuit):
        if not target.instruction_supported(instruction.name, qubits):
            raise BackendError(f"{name} has no {instruction.name} on qubits {qubits}.")


def refuse_hopeless(batch: Batch, target: Target, name: str) -> None:
    """Refuse to pay for calibrated circuits that the device's own figures say it cannot run."""
    for sweep in batch.sweeps:
        if Role.IDENTICAL not in sweep.rows.roles:
            continue
        chance = survival(sweep.circuit, target)
        if chance < _LEAST_SURVIVAL:
            raise ValueError(
                f"By {name}'s error rates, {chance:.1g} of these shots would be free of errors, "
                'so nothing was submitted. Use test="bell" or shallower states.'
            )
