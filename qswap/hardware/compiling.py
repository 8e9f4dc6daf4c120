"""Circuits for a device's target: each template is compiled once, and checked."""

import math
from collections.abc import Collection

from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import RZGate
from qiskit.transpiler import (
    StagedPassManager,
    Target,
    TranspilerError,
    generate_preset_pass_manager,
)

from qswap._internal.errors import BackendError
from qswap._internal.private_api import copy_layout
from qswap._internal.walk import with_replaced
from qswap.hardware.figures import (
    DEAD_ERROR,
    light_cone_survivals,
    operations,
    stated_error,
    survival,
    two_qubit_gates,
    used_qubits,
)
from qswap.hardware.placement import Errors, in_u_and_cz, regions, without_idle_qubits
from qswap.hardware.preview import Machine
from qswap.planning.plans import PairPlan
from qswap.schemes.batch import STABILIZER, Batch, Role, Sweep

# Routing is random, so a circuit of fewer gates than this is compiled several times over.
_SHORT_CIRCUIT = 300
_TRIES_A_QUBIT = 3
# A try for more qubits than this can take seconds, so such circuits get few.
_NARROW_CIRCUIT = 10
_WIDE_TRIES = 2
# A circuit fits only by long detours if very bad qubits raise its survival by this factor.
_WORTH_BAD_QUBITS = 2
# Below this optimisation level, the transpiler takes the first qubits whatever their errors.
_PLACING_LEVEL = 2
# Aer takes a rotation as a Clifford only if it is exact, and the transpiler is off by up to this.
_ROUNDING = 1e-9
# A SWAP test's gain is a little under the share of its shots that are free of errors, and must reach
# 0.1 to be corrected. The limits leave room for a device that is better than it states.
_LEAST_CORRECTED_SURVIVAL = 0.08
_LEAST_SURVIVAL = 0.01
# Many errors in a bit's light cone leave the bit as it is, so this limit is more lenient.
_LEAST_BIT_SURVIVAL = 1e-3


def compile_for(
    sweep: Sweep, target: Target, name: str, qubits: Collection[int] | None = None
) -> QuantumCircuit:
    """Return a sweep's circuit in a target's gates and on good qubits, after checking it.

    Args:
        sweep: The circuit. One that is laid out stays where it is, and keeps every gate.
        target: The device's gates, couplers and errors.
        name: What to call the device in an error.
        qubits: The physical qubits that may be used; None for any.

    Raises:
        BackendError: If the device, or that part of it, cannot run the circuit.
    """
    circuit = sweep.circuit
    if circuit.num_qubits > (target.num_qubits or math.inf):
        raise BackendError(
            f"The circuit needs {circuit.num_qubits} qubits, and {name} has {target.num_qubits}."
        )
    names = {step.name for step, _ in operations(circuit)}
    for needed in {"reset", "if_else"} & names:
        if needed not in target:
            raise BackendError(f"The circuit needs {needed}, which {name} does not offer.")
    is_native = circuit.num_qubits == target.num_qubits and all(each in target for each in names)
    try:
        if sweep.laid_out or (sweep.level == 0 and is_native):
            _check_places(circuit, target, name, qubits)
            result = _translated(circuit, target)
        else:
            result = _placed(sweep, target, name, qubits)
    except TranspilerError as error:
        raise BackendError(f"The circuit cannot be compiled for {name}: {error}") from error
    result.global_phase = 0
    check_target(result, target, name)
    return with_replaced(result, ["rz"], _snapped) if sweep.method == STABILIZER else result


def routed(sweep: Sweep, machine: Machine) -> QuantumCircuit:
    """Place and route a sweep's circuit as `compile_for` does, but with u and cz as its only gates.

    Args:
        sweep: The circuit. Each of its u gates that has parameters is kept whole.
        machine: The device. Without a target, the qubits stay as they are.

    Returns:
        A circuit as wide as the device and without barriers, whose cz gates are on coupled pairs
        in either direction. Measurements, resets, delays and control flow stay.
    """
    if machine.target is None:
        result = transpile(
            sweep.circuit,
            basis_gates=["u", "cz"],
            optimization_level=0 if sweep.laid_out else sweep.level,
            routing_method="none",  # Or it would drop a SWAP, and rename the qubits.
            seed_transpiler=0,
        )
        result.global_phase = 0
    else:
        result = compile_for(sweep, in_u_and_cz(machine.target), machine.name, machine.qubits)
    result.data = [step for step in result.data if step.name != "barrier"]
    return result


def _placed(
    sweep: Sweep, target: Target, name: str, qubits: Collection[int] | None
) -> QuantumCircuit:
    """Compile for the choosiest region of the chip in which the circuit fits well."""
    if not target.num_qubits:
        return _best_try(sweep.circuit, target, sweep.level)
    circuit = without_idle_qubits(sweep.circuit)
    best, best_chance, refusal = None, 0.0, None
    for region in regions(target, circuit.num_qubits, qubits):
        try:
            result = region.on_chip(_best_try(circuit, region.target, sweep.level), sweep.circuit)
        except TranspilerError as error:
            if region.is_connected:
                raise
            refusal = error
            continue
        chance = survival(result, target)
        if best is None or chance > _WORTH_BAD_QUBITS * best_chance:
            best, best_chance = result, chance
        if _WORTH_BAD_QUBITS * best_chance >= 1:
            break
    if best is not None:
        return best
    among = "" if qubits is None else f" among qubits={sorted(qubits)}"
    raise BackendError(
        f"The circuit needs {circuit.num_qubits} qubits that work and are joined by couplers that "
        f"work, and {name} does not have them{among}."
    ) from refusal


def _best_try(circuit: QuantumCircuit, target: Target, level: int) -> QuantumCircuit:
    first = _passes(target, level, 0).run(circuit)
    is_routed = first.layout is not None and first.layout.final_layout is not None
    if not is_routed or len(circuit) >= _SHORT_CIRCUIT:
        return first
    width = circuit.num_qubits
    count = _TRIES_A_QUBIT * width if width <= _NARROW_CIRCUIT else _WIDE_TRIES
    tries = [first, *(_passes(target, level, seed).run(circuit) for seed in range(1, count))]
    return max(tries, key=lambda each: (survival(each, target), -two_qubit_gates(each)))


def _passes(target: Target, level: int, seed: int) -> StagedPassManager:
    passes = generate_preset_pass_manager(level, target=target, seed_transpiler=seed)
    if level < _PLACING_LEVEL:
        placing = generate_preset_pass_manager(_PLACING_LEVEL, target=target, seed_transpiler=seed)
        passes.layout = placing.layout
        passes.routing = placing.routing
    return passes


def _check_places(
    circuit: QuantumCircuit, target: Target, name: str, qubits: Collection[int] | None
) -> None:
    """Refuse a circuit that is laid out where it may not be, or cannot be."""
    if qubits is not None and (outside := used_qubits(circuit) - set(qubits)):
        raise BackendError(
            f"The circuit is laid out on qubits {sorted(outside)}, which are not among "
            f"qubits={sorted(qubits)}. Leave that keyword out, or lay the circuit out on those."
        )
    couplers = Errors.of(target).couplers
    for instruction, own in operations(circuit):
        is_joint = len(own) > 1 and not instruction.is_control_flow()
        if not (couplers and is_joint) or target.instruction_supported(instruction.name, own):
            continue
        if tuple(sorted(own)) not in couplers:
            raise BackendError(
                f"The circuit is laid out already, and has {instruction.name} on qubits {own}, "
                f"which {name} does not couple. Transpile it for {name}, or pass it as it was "
                "before it was laid out."
            )


def _translated(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Replace each gate that the target lacks by its own, on the same qubits."""
    if all(target.instruction_supported(step.name, own) for step, own in operations(circuit)):
        return circuit.copy()
    passes = generate_preset_pass_manager(0, target=target)
    passes.layout = None
    passes.routing = None
    result = passes.run(circuit)
    copy_layout(result, circuit)
    return result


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
    """Refuse to pay for circuits that the device's own figures say it cannot run."""
    for sweep in batch.sweeps:
        if sweep.is_witness:
            continue
        for step, qubits in operations(sweep.circuit):
            if stated_error(target, step.name, qubits) >= DEAD_ERROR:
                raise ValueError(
                    f"By {name}'s error rates, its {step.name} on qubits {qubits} does not work, "
                    "so nothing was submitted. Lay the circuit out on other qubits, or pass it "
                    "without a layout."
                )
        if isinstance(batch.plan, PairPlan):
            chance = survival(sweep.circuit, target)
            is_corrected = Role.IDENTICAL in sweep.rows.roles
            if chance < (_LEAST_CORRECTED_SURVIVAL if is_corrected else _LEAST_SURVIVAL):
                raise ValueError(
                    f"By {name}'s error rates, {chance:.1g} of these shots would be free of "
                    'errors, so nothing was submitted. Use test="bell" or shallower states.'
                )
        else:
            chance = max(light_cone_survivals(sweep.circuit, target), default=1.0)
            if chance < _LEAST_BIT_SURVIVAL:
                raise ValueError(
                    f"By {name}'s error rates, even the best measured bit would be free of errors "
                    f"in {chance:.1g} of the shots, so nothing was submitted. Use a shallower "
                    "circuit."
                )
