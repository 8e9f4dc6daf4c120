"""Every use of a dependency's private names. pyproject.toml bounds the versions that have them."""

import copy
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from qiskit import QuantumCircuit, QuantumRegister
from qiskit.circuit import CircuitInstruction
from qiskit.quantum_info import Clifford
from qiskit.quantum_info.operators.symplectic.clifford_circuits import _append_operation
from qiskit.transpiler import Layout, TranspileLayout


def with_seed[Sampler](sampler: Sampler, seed: Any) -> Sampler:
    """Return Qiskit's or Aer's sampler with another seed. Both take one only when they are built."""
    reseeded: Any = copy.copy(sampler)
    reseeded._seed = seed
    return reseeded


def with_run_options[Sampler](sampler: Sampler, run_options: dict[str, Any]) -> Sampler:
    """Return Qiskit's or Aer's sampler with other `run_options`. Its `options` has no setter."""
    duplicate: Any = copy.copy(sampler)
    duplicate._options = copy.copy(duplicate.options)
    duplicate.options.run_options = run_options
    return duplicate


def simulator_of(aer_sampler: Any) -> Any:
    """Return the simulator of Aer's sampler. After `from_backend`, no option shows its noise."""
    return aer_sampler._backend


class NoiseErrors(NamedTuple):
    """The errors of an Aer noise model.

    Attributes:
        everywhere: Those on all qubits, by the gate's name.
        local: Those that take their place on particular qubits, by the name and then the qubits.
        readout: The readout error of all qubits, or None.
        local_readout: Those of particular qubits.
    """

    everywhere: dict[str, Any]
    local: dict[str, dict[tuple[int, ...], Any]]
    readout: Any
    local_readout: dict[tuple[int, ...], Any]


def errors_of(noise_model: Any) -> NoiseErrors:
    """Return an Aer noise model's errors, which it shows only as lists of gates."""
    return NoiseErrors(
        noise_model._default_quantum_errors,
        noise_model._local_quantum_errors,
        noise_model._default_readout_error,
        noise_model._local_readout_errors,
    )


def instance_of(ibm_backend: Any) -> str:
    """Return the instance that an IBM backend posts its jobs to, which may not be the active one."""
    return ibm_backend._instance


def service_of_instance(ibm_backend: Any) -> Any:
    """Return a copy of an IBM backend's service, whose active instance is the backend's own."""
    service = copy.copy(ibm_backend.service)
    service._active_api_client = service._get_api_client(instance_of(ibm_backend))
    return service


@contextmanager
def tolerating_unread_usage(ibm_service: Any) -> Iterator[None]:
    """Let IBM's client submit though it cannot read the usage, which it reads only to warn."""
    check = ibm_service._check_instance_usage

    def tolerant() -> None:
        with suppress(Exception):
            check()

    ibm_service._check_instance_usage = tolerant
    try:
        yield
    finally:
        vars(ibm_service).pop("_check_instance_usage", None)


def reason_code_of(ibm_job: Any) -> int | None:
    """Return why IBM ended a job. The client's own message often leaves the code out."""
    return ibm_job._reason_code


def append_unchecked(circuit: QuantumCircuit, instruction: CircuitInstruction) -> None:
    """Append an instruction to a circuit of our own, which already has its bits.

    `QuantumCircuit.append` checks and broadcasts its arguments, and takes four times as long.
    `QuantumCircuit.from_instructions`, the fastest public way, takes twice as long.

    Args:
        circuit: The circuit to extend, outside any control-flow builder.
        instruction: An operation on distinct bits of that circuit.
    """
    circuit._append(instruction)


def set_layout(
    circuit: QuantumCircuit, source: QuantumCircuit, starts: Sequence[int], ends: Sequence[int]
) -> None:
    """Give a circuit of our own a `.layout`, which otherwise only the transpiler can.

    Args:
        circuit: The circuit on the chip's qubits.
        source: The circuit as it was written.
        starts: The physical qubit on which each of the source's starts, and then all the others.
        ends: For each physical qubit, where routing takes its state.
    """
    name = "ancilla"
    while any(register.name == name for register in source.qregs):
        name += "_"
    spare = QuantumRegister(circuit.num_qubits - source.num_qubits, name)
    virtual = [*source.qubits, *spare]
    initial = Layout(dict(zip(virtual, starts, strict=True)))
    for register in (*source.qregs, spare):
        if len(register):
            initial.add_register(register)
    circuit._layout = TranspileLayout(
        initial,
        {qubit: index for index, qubit in enumerate(virtual)},
        Layout(dict(zip(circuit.qubits, ends, strict=True))),
        source.num_qubits,
        list(circuit.qubits),
    )


def copy_layout(circuit: QuantumCircuit, source: QuantumCircuit) -> None:
    """Give a circuit of our own the `.layout` of another on the same qubits."""
    circuit._layout = source.layout


def drop_layout(circuit: QuantumCircuit) -> None:
    """Take the `.layout` from a circuit of our own."""
    circuit._layout = None


def define_qasm3_gate(importer: Any, state: Any, node: Any, name: str, *gate: Any) -> None:
    """Teach the importer of OpenQASM 3 a gate: its builder, and its numbers of angles and of qubits."""
    importer._define_gate(name, *gate, node, state)


def apply_gates(clifford: Clifford, gates: Iterable[tuple[str, Sequence[int]]]) -> None:
    """Apply gates to a tableau in place.

    `Clifford.compose` needs them as a circuit, and works on a copy whose columns are no longer
    contiguous. That takes twice as long at 100 qubits, and nearly four times at 1,000.

    Args:
        clifford: The tableau to change.
        gates: The name of each standard Clifford gate, and its qubits.
    """
    for name, qubits in gates:
        _append_operation(clifford, name, qubits)
