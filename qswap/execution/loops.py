"""A simulator cannot be stopped inside a loop, so one that may never end is refused."""

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction
from qiskit_aer import AerSimulator

from qswap._internal.bits import outcome_value
from qswap._internal.walk import walk
from qswap.execution.handles import succeeded

MAX_WHILE_ROUNDS = 1000
_TRIAL_SHOTS = 4


def refuse_endless_loops(circuit: QuantumCircuit) -> None:
    """Try each `while` loop for a few ideal shots, with a limit on its rounds."""
    if "while_loop" not in circuit.count_ops():
        return
    for place, step in enumerate(circuit.data):
        if step.name == "while_loop" and _goes_on(circuit, place, step):
            raise ValueError(
                f"A while loop did not end within the limit of {MAX_WHILE_ROUNDS:,} rounds. Its body "
                "must measure the bits of its condition, and be able to change them."
            )


def _goes_on(circuit: QuantumCircuit, place: int, loop: CircuitInstruction) -> bool:
    condition, (body,) = loop.operation.condition, loop.operation.blocks
    if any(step.name.endswith("_loop") for step, _, _ in walk(body, into_blocks=True)):
        return False  # It has another way out.
    trial = circuit.copy_empty_like()
    for step in circuit.data[:place]:
        trial.append(step)
    for _ in range(MAX_WHILE_ROUNDS):
        trial.if_test(condition, body, loop.qubits, loop.clbits)
    trial.add_register(flag := ClassicalRegister(1, "still_looping"))
    trial.reset(0)
    with trial.if_test(condition):
        trial.x(0)
    trial.measure(0, flag)
    result = succeeded(AerSimulator().run(trial, shots=_TRIAL_SHOTS, seed_simulator=0).result())
    return any(outcome_value(key) >> circuit.num_clbits for key in result.data()["counts"])
