"""The dynamic circuits that IBM's service rejects, though its targets and its client take them."""

from qiskit import QuantumCircuit

from qswap._internal.errors import BackendError
from qswap._internal.walk import walk

_CONDITIONALS = ("if_else", "switch_case", "while_loop")


def check_conditionals(circuit: QuantumCircuit, name: str) -> None:
    """Refuse a conditional that holds another one, a measurement or a reset.

    Args:
        circuit: A compiled circuit.
        name: What to call the device in the error.

    Raises:
        BackendError: If the circuit has such a conditional.
    """
    for outer, _, _ in walk(circuit, into_blocks=True):
        if outer.name not in _CONDITIONALS:
            continue
        for block in outer.operation.blocks:
            for inner, _, _ in walk(block, into_blocks=True):
                if inner.name in _CONDITIONALS:
                    raise BackendError(
                        f"{name} does not run nested conditionals, so nothing was submitted. "
                        "Join their conditions into one, as expr.logic_and does."
                    )
                if inner.name.startswith(("measure", "reset")):
                    raise BackendError(
                        f"{name} does not run a {inner.name} inside a conditional, so nothing was "
                        "submitted. Move it outside."
                    )
