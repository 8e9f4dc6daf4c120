"""Shots of a Clifford circuit."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Unpack

from qiskit.primitives import BitArray

from qswap._internal.arguments import whole
from qswap.clifford.gates import as_qiskit, plain
from qswap.clifford.placing import for_a_device
from qswap.clifford.shots import MAX_BYTES
from qswap.clifford.support import NotAffine, support
from qswap.execution.options import OptionsButBackend
from qswap.tasks.calls import Call, runs_circuits
from qswap.tasks.sampling import CliffordTask


@dataclass(frozen=True)
class _Sampling(Call[BitArray]):
    """A call that needs no device, if none is named and the distribution is affine."""

    task: CliffordTask

    def perform(self) -> BitArray:
        run = self.options
        sets_up_a_device = run.get("options") or run.get("qubits") is not None
        if run["backend"] is None and not run.get("store") and not sets_up_a_device:
            with suppress(NotAffine):
                return support(self.task.circuit).sample(self.task.shots, self.options.get("rng"))
        return super().perform()


@runs_circuits
def sample(
    circuit: Any,
    shots: int = 1024,
    backend: Any = None,
    **run: Unpack[OptionsButBackend],
) -> Call[BitArray]:
    """Sample a Clifford circuit.

    Without a backend, the support is found once and the shots are drawn from it. With one, or
    with a run folder, or if the distribution may not be affine, every shot is measured. On a
    device, the circuit is placed as `measure_circuit` places it.

    Args:
        circuit: A Clifford circuit, Qiskit's or Stim's. One without measurements has all its
            qubits measured.
        shots: The number of shots.
        backend: Where to measure them, as below.
        **run: The keywords below.

    Returns:
        All its classical bits, shot by shot. Those that are never written read 0.

    Raises:
        ValueError: If a gate is not Clifford. The message names it.
        BackendError: If the device cannot run the circuit.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> bell = QuantumCircuit(2)
        >>> _ = bell.h(0), bell.cx(0, 1)
        >>> sorted(qs.clifford.sample(bell, 100, rng=1).get_counts())
        ['00', '11']
    """
    circuit = as_qiskit(circuit)
    gates = plain(circuit) if backend is None else for_a_device(circuit)
    gates = gates.copy()  # The task must not change when the user's circuit does.
    shots = whole("shots", shots, 1, MAX_BYTES // ((gates.num_clbits + 7) // 8))
    task = CliffordTask(circuit=gates, shots=shots, laid_out=circuit.layout is not None)
    return _Sampling(task, {**run, "backend": backend})
