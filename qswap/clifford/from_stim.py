"""Stim's circuits as Qiskit's. Stim itself reduces them to a few gates."""

from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qswap._internal.arguments import MAX_QUBITS, extra, whole
from qswap.clifford.shots import MAX_BITS

# A cost limit on the gates once loops are unrolled.
MAX_GATES = 10**7
_ANNOTATIONS = {"DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS", "TICK"}


def is_stim(circuit: Any) -> bool:
    """Say whether something is a Stim circuit, without importing Stim."""
    kind = type(circuit)
    return kind.__module__.partition(".")[0] == "stim" and kind.__name__ == "Circuit"


def parse_stim(text: str) -> QuantumCircuit:
    """Return the circuit in a .stim file's text."""
    with extra("stim", "Stim circuits"):
        import stim
    return from_stim(stim.Circuit(text))


def from_stim(circuit: Any) -> QuantumCircuit:
    """Return a Stim circuit without its noise. Measurement i goes to bit i of the register "rec"."""
    whole("A circuit's number of qubits", circuit.num_qubits, 1, MAX_QUBITS)
    whole("A circuit's number of measurements", circuit.num_measurements, 0, MAX_BITS)
    whole("The number of gates", _size(circuit), 0, MAX_GATES)
    result = QuantumCircuit(QuantumRegister(circuit.num_qubits, "q"))
    if circuit.num_measurements:
        result.add_register(ClassicalRegister(circuit.num_measurements, "rec"))
    recorded = 0
    for instruction in circuit.without_noise().flattened().decomposed():
        name = instruction.name
        if name in _ANNOTATIONS:
            continue
        for first, *others in instruction.target_groups():
            if name == "M":
                _measure(result, first, recorded)
            elif name == "MPAD" and first.value:
                raise ValueError("MPAD 1 records a constant 1, which no measurement gives.")
            elif name == "CX":
                _controlled_x(result, first, others[0].value, recorded)
            elif name != "MPAD":
                {"H": result.h, "S": result.s, "R": result.reset}[name](first.value)
            recorded += name in ("M", "MPAD")
    return result


def _size(circuit: Any) -> int:
    """Count the targets of all instructions, without unrolling any loop."""
    total = 0
    for each in circuit:
        if each.name == "REPEAT":
            total += each.repeat_count * max(1, _size(each.body_copy()))
        else:
            total += max(1, len(each.targets_copy()))
    return total


def _measure(circuit: QuantumCircuit, target: Any, clbit: int) -> None:
    if target.is_inverted_result_target:
        circuit.x(target.value)
    circuit.measure(target.value, clbit)
    if target.is_inverted_result_target:
        circuit.x(target.value)


def _controlled_x(circuit: QuantumCircuit, control: Any, target: int, recorded: int) -> None:
    """Add a CX from a qubit or an earlier measurement. A sweep bit is 0, as Stim takes it."""
    if control.is_qubit_target:
        circuit.cx(control.value, target)
    elif control.is_measurement_record_target:
        if recorded + control.value < 0:
            raise ValueError(f"rec[{control.value}] reaches back before the first measurement.")
        with circuit.if_test((circuit.clbits[recorded + control.value], 1)):
            circuit.x(target)
