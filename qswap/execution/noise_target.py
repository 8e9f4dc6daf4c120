"""The gates and couplers on which an Aer noise model acts, so that no gate escapes its noise."""

from qiskit.circuit import ForLoopOp, Gate, IfElseOp, SwitchCaseOp, WhileLoopOp
from qiskit.circuit.controlflow import BreakLoopOp, ContinueLoopOp
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import average_gate_fidelity
from qiskit.transpiler import InstructionProperties, Target
from qiskit_aer.noise import NoiseModel

from qswap._internal.private_api import errors_of

_STANDARD = get_standard_gate_name_mapping()
_CONTROL_FLOW = {
    "if_else": IfElseOp,
    "switch_case": SwitchCaseOp,
    "for_loop": ForLoopOp,
    "while_loop": WhileLoopOp,
    "break_loop": BreakLoopOp,
    "continue_loop": ContinueLoopOp,
}


def noisy_basis(noise: NoiseModel) -> list[str]:
    """List gates that make any circuit, and that meet the model's noise where it has some."""
    # Noise on cx or cz never touches a native cswap, nor noise on cz a cx.
    noisy = {name for name in noise.noise_instructions if name in _STANDARD}
    joining = {name for name in noisy if _STANDARD[name].num_qubits == 2}
    everywhere = joining & errors_of(noise).everywhere.keys()
    turning = ({"u", "u3", "rx", "ry"} & noisy) or {"sx"}
    return sorted((noisy - joining) | (everywhere or joining or {"cx"}) | turning | {"rz"})


def noise_target(noise: NoiseModel) -> Target | None:
    """Return the chip that a model describes; None unless its two-qubit noise is on given pairs."""
    errors = errors_of(noise)
    gates = [name for name in noisy_basis(noise) if isinstance(_STANDARD[name], Gate)]
    joining = [name for name in gates if _STANDARD[name].num_qubits == 2]
    if any(name in errors.everywhere or name not in errors.local for name in joining):
        return None
    qubits = [(qubit,) for qubit in range(max(noise.noise_qubits) + 1)]
    target = Target(num_qubits=len(qubits))
    for name in gates:
        if _STANDARD[name].num_qubits > 2:
            continue
        local = errors.local.get(name, {})
        figures = {}
        for place in local if name in joining else qubits:
            error = local.get(place, errors.everywhere.get(name))
            rate = 0.0 if error is None else 1 - average_gate_fidelity(error.to_quantumchannel())
            figures[place] = InstructionProperties(error=max(rate, 0.0))
        target.add_instruction(_STANDARD[name], figures)
    readouts = {}
    for place in qubits:
        error = errors.local_readout.get(place, errors.readout)
        rate = 0.0 if error is None else 1 - float(error.probabilities.diagonal().mean())
        readouts[place] = InstructionProperties(error=rate)
    target.add_instruction(_STANDARD["measure"], readouts)
    for name in "reset", "delay":
        target.add_instruction(_STANDARD[name], dict.fromkeys(qubits))
    for name, kind in _CONTROL_FLOW.items():
        target.add_instruction(kind, name=name)
    return target
