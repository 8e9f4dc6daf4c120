"""Stim's circuits as Qiskit's. Stim itself reduces them to a few gates."""

import re
from operator import attrgetter
from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister

from qswap._internal.arguments import MAX_GATES, MAX_QUBITS, extra, whole
from qswap.clifford.shots import MAX_BITS

# A cost limit on the gates once loops are unrolled.
_ANNOTATIONS = {"DETECTOR", "OBSERVABLE_INCLUDE", "QUBIT_COORDS", "SHIFT_COORDS", "TICK"}
# Such as M, MY, MRX and MZZ: whether it resets, and its axis.
_MEASUREMENT = re.compile(r"M(R?)([XYZ]?)[XYZ]?")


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
    import stim

    lines = map(_decomposable, circuit.without_noise().flattened())
    simple = stim.Circuit("\n".join(lines)).decomposed()
    # A constant record is read from a spare qubit.
    spare = circuit.num_qubits
    has_pads = any(instruction.name == "MPAD" for instruction in simple)
    result = QuantumCircuit(QuantumRegister(spare + has_pads, "q"))
    if circuit.num_measurements:
        result.add_register(ClassicalRegister(circuit.num_measurements, "rec"))
    gates = {"H": result.h, "S": result.s, "R": result.reset}
    recorded = 0
    for instruction in simple:
        name = instruction.name
        for first, *others in instruction.target_groups():
            if name == "M":
                _measure(result, first.value, recorded, first.is_inverted_result_target)
            elif name == "MPAD":
                _measure(result, spare, recorded, bool(first.value))
            elif name == "CX":
                _controlled_x(result, first, others[0], recorded)
            else:
                gates[name](first.value)
            recorded += name in ("M", "MPAD")
    return result


def _decomposable(instruction: Any) -> str:
    """Write an instruction in a form that Stim decomposes rightly. An annotation gives nothing."""
    name = instruction.name
    if name in _ANNOTATIONS:
        return ""
    groups = instruction.target_groups()
    if name == "CZ":
        # A classical control must come first.
        pairs = [sorted(group, key=attrgetter("is_qubit_target")) for group in groups]
        targets = [each for pair in pairs if pair[1].is_qubit_target for each in pair]
        return str(type(instruction)(name, targets))
    measurement = _MEASUREMENT.fullmatch(name)
    if not (measurement and any(x.is_inverted_result_target for group in groups for x in group)):
        return str(instruction)
    # Only a product of Paulis may be inverted.
    resets, axis = measurement[1], measurement[2] or "Z"
    lines = []
    for group in groups:
        factors = [f"{'!' * x.is_inverted_result_target}{axis}{x.value}" for x in group]
        lines.append(f"MPP {'*'.join(factors)}")
        if resets:
            lines.append(f"R{axis} {group[0].value}")
    return "\n".join(lines)


def _size(circuit: Any) -> int:
    """Count the targets of all instructions, without unrolling any loop."""
    total = 0
    for each in circuit:
        if each.name == "REPEAT":
            total += each.repeat_count * max(1, _size(each.body_copy()))
        else:
            total += max(1, len(each.targets_copy()))
    return total


def _measure(circuit: QuantumCircuit, qubit: int, clbit: int, is_inverted: bool) -> None:
    if is_inverted:
        circuit.x(qubit)
    circuit.measure(qubit, clbit)
    if is_inverted:
        circuit.x(qubit)


def _controlled_x(circuit: QuantumCircuit, control: Any, target: Any, recorded: int) -> None:
    """Add a CX from a qubit or an earlier measurement. A sweep bit is 0, as Stim takes it."""
    if not target.is_qubit_target:
        raise ValueError("A gate would change a record or a sweep bit, which can only control one.")
    if control.is_qubit_target:
        circuit.cx(control.value, target.value)
    elif control.is_measurement_record_target:
        if recorded + control.value < 0:
            raise ValueError(f"rec[{control.value}] reaches back before the first measurement.")
        with circuit.if_test((circuit.clbits[recorded + control.value], 1)):
            circuit.x(target.value)
