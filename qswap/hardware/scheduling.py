"""When a compiled circuit's qubits wait, and what fills the wait."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Delay, Instruction
from qiskit.circuit.library import XGate
from qiskit.transpiler import Target

from qswap._internal.private_api import append_unchecked
from qswap._internal.walk import walk
from qswap.hardware.figures import delay_seconds, stated_figures

# No target states how fast an idle qubit's phase drifts, by detuning and by its neighbours' pull.
# This assumes 30 kHz, in radians a second, to weigh an echo against its two gates.
_DRIFT = 2 * math.pi * 30e3
# A turn by a small angle t has an average gate error of t^2 / 6.
_SQUARED_ANGLE_PER_ERROR = 6


@dataclass(frozen=True)
class Wait:
    """A stretch in which a qubit idles between two of its operations.

    Attributes:
        qubit: The qubit.
        ticks: Its length, in the target's dt.
        before_reset: Whether the qubit's state is about to be thrown away.
    """

    qubit: int
    ticks: int
    before_reset: bool


def decoupled(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Schedule a circuit as late as possible, and put an X-X echo into each long wait.

    Args:
        circuit: A circuit in the target's gates and on its qubits. Its angles may be unbound.
        target: The device.

    Returns:
        The circuit with each wait as delays, and with its layout. It is the given one if it has
        control flow, or if the target lacks durations, x or delay.
    """
    if "x" not in target:
        return circuit
    return _filled(circuit, target, partial(_echo, target))


def with_delays(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Write each wait of the same schedule as a plain delay, which a simulator gives idle noise."""
    return _filled(circuit, target, lambda wait: [Delay(wait.ticks)])


def _echo(target: Target, wait: Wait) -> list[Instruction]:
    """Return a quarter of the wait, X, half of it, X, and the rest; or a delay if that is better."""
    plain = [Delay(wait.ticks)] if wait.ticks >= target.min_length else []
    flip = stated_figures(target, "x", (wait.qubit,))
    if wait.before_reset or flip is None or flip.duration is None:
        return plain
    grid = _grid(target)
    free = wait.ticks - 2 * _ticks(flip.duration, target)
    quarter = free // (4 * grid) * grid
    saved = (_DRIFT * wait.ticks * target.dt) ** 2 / _SQUARED_ANGLE_PER_ERROR
    if quarter < max(target.min_length, 1) or saved <= 2 * (flip.error or 0):
        return plain
    half = free // (2 * grid) * grid
    return [Delay(quarter), XGate(), Delay(half), XGate(), Delay(free - quarter - half)]


def _filled(
    circuit: QuantumCircuit, target: Target, filling: Callable[[Wait], list[Instruction]]
) -> QuantumCircuit:
    waits = _waits(circuit, target)
    if waits is None or not any(waits):
        return circuit
    result = circuit.copy_empty_like()
    for instruction, own_waits in zip(circuit.data, waits, strict=True):
        for wait in own_waits:
            for operation in filling(wait):
                append_unchecked(result, CircuitInstruction(operation, [result.qubits[wait.qubit]]))
        append_unchecked(result, instruction)
    return result


def _waits(circuit: QuantumCircuit, target: Target) -> list[list[Wait]] | None:
    """List the waits that end at each instruction; None if the circuit cannot be scheduled."""
    if not target.dt or "delay" not in target or circuit.has_control_flow_op():
        return None
    steps = list(walk(circuit))
    first_use: dict[int, int] = {}
    for index, (instruction, qubits, _) in enumerate(steps):
        if instruction.name != "barrier":
            first_use = dict.fromkeys(qubits, index) | first_use
    # Going backwards from the end: how long before it each wire's next instruction starts.
    qubit_lead = [0] * circuit.num_qubits
    clbit_lead = [0] * circuit.num_clbits
    next_step: dict[int, int] = {}
    waits: list[list[Wait]] = [[] for _ in steps]
    for index, (instruction, qubits, clbits) in reversed(list(enumerate(steps))):
        seconds = _seconds(instruction, tuple(qubits), target)
        if seconds is None:
            return None
        end = max([qubit_lead[q] for q in qubits] + [clbit_lead[c] for c in clbits], default=0)
        start = end + _ticks(seconds, target)
        for qubit in qubits:
            if qubit in next_step and first_use[qubit] <= index and end > qubit_lead[qubit]:
                before_reset = steps[next_step[qubit]][0].name == "reset"
                waits[next_step[qubit]].append(Wait(qubit, end - qubit_lead[qubit], before_reset))
            if qubit in next_step or instruction.name != "barrier":
                next_step[qubit] = index
            qubit_lead[qubit] = start
        for clbit in clbits:
            clbit_lead[clbit] = start
    return waits


def _seconds(
    instruction: CircuitInstruction, qubits: tuple[int, ...], target: Target
) -> float | None:
    if instruction.name == "barrier":
        return 0.0
    if instruction.name == "delay":
        return delay_seconds(instruction.operation, target)
    figures = stated_figures(target, instruction.name, qubits)
    return None if figures is None else figures.duration


def _grid(target: Target) -> int:
    """Return the ticks of which every start and every delay is a multiple."""
    return math.lcm(target.pulse_alignment, target.acquire_alignment, target.granularity)


def _ticks(seconds: float, target: Target) -> int:
    grid = _grid(target)
    return math.ceil(round(seconds / target.dt) / grid) * grid
