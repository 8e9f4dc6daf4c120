"""Aer, ideal or with noise, and IBM's fake devices, which run on it."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qswap.execution.backends import backend_limits, read_result, stated, states_errors
from qswap.execution.device import Job
from qswap.execution.duration import JOB_SECONDS, branches, pass_seconds
from qswap.execution.handles import HandleDevice
from qswap.execution.loading import Loaded
from qswap.execution.loops import refuse_endless_loops
from qswap.execution.noise_target import noise_target, noisy_basis
from qswap.hardware.dealing import AER_SEED_STRIDE, JobLimits
from qswap.hardware.figures import operations, used_qubits
from qswap.hardware.preview import Machine
from qswap.hardware.scheduling import with_delays
from qswap.schemes.batch import AUTOMATIC, MATRIX_PRODUCT, STABILIZER, Batch, Sweep
from qswap.schemes.templates import MAX_TEST_QUBITS

_DENSITY_MATRIX = "density_matrix"
# A density matrix of more qubits is slower than simulating shot by shot.
_MOST_DENSITY_QUBITS = 10
# A noisy density matrix of n qubits takes as long as 4^n times this many single shots.
_SHOTS_A_DENSITY_ENTRY = 1 / 512
# From this width on, it pays to fuse gates and their noise in pairs: fourfold at 7 qubits.
_LEAST_FUSED_QUBITS = 6
# A noisy Clifford circuit of more qubits needs the stabilizer method, which has no relaxation.
_MOST_RELAXING_QUBITS = 12
# Aer takes seconds a call to load the noise of a device with more qubits.
_MOST_LOADED_QUBITS = 10


def is_fake(backend: BackendV2) -> bool:
    """Say whether a backend is one of IBM's fake devices, without importing IBM's client."""
    return any(kind.__name__ == "FakeBackendV2" for kind in type(backend).__mro__)


class AerDevice(HandleDevice):
    """An AerSimulator, or a fake device.

    Args:
        backend: The simulator, or the fake device.
        name: What to call it, if not by the backend's name.
        simulator: For a fake device, an AerSimulator to run on in its place.
        noise: A noise model that a sampler runs the simulator with, in place of its own.
    """

    def __init__(
        self,
        backend: BackendV2,
        name: str = "",
        simulator: AerSimulator | None = None,
        noise: NoiseModel | None = None,
    ) -> None:
        self.provider = simulator or backend
        self._backend = backend
        self._fake = is_fake(backend)
        self._noise = noise or getattr(backend.options, "noise_model", None)
        self._noise_by_qubits: dict[frozenset[int], NoiseModel] = {}
        if self._fake:
            noisy = states_errors(backend)
        else:
            noisy = self._noise is not None and not self._noise.is_ideal()
        target = pause = None
        if self._fake or backend.configuration().coupling_map:
            target = backend.target
            pause = stated(backend, "default_rep_delay")
        elif noisy:
            target = noise_target(self._noise)
        self.machine = Machine(name or backend.name, False, noisy, target, pause)

    @cached_property
    def identity(self) -> str:
        """The name, and for a noisy Aer a hash of its noise, so that a run cannot change it."""
        if self._fake or self._noise is None or self._noise.is_ideal():
            return self.machine.name
        errors = [error | {"id": ""} for error in self._noise.to_dict(serializable=True)["errors"]]
        digest = hashlib.sha256(repr(errors).encode()).hexdigest()[:8]
        return f"{self.machine.name} with noise {digest}"

    def compile(self, sweep: Sweep) -> QuantumCircuit:
        """Compile for the target. Without one, only see that the gates meet their noise."""
        refuse_endless_loops(sweep.circuit)
        if self.machine.target is not None or sweep.method == STABILIZER:
            return super().compile(sweep)
        if not self.machine.noisy and self._backend.options.method != _DENSITY_MATRIX:
            return sweep.circuit
        basis = noisy_basis(self._noise or NoiseModel())
        level = 0 if sweep.laid_out else min(sweep.level, 1)
        return transpile(sweep.circuit, basis_gates=basis, optimization_level=level)

    def limits(self, batch: Batch) -> JobLimits:
        """Keep rows from sharing seeds. A call that loads a whole device's noise is worth saving."""
        cheap_calls = self.machine.target is None or self._fake
        shares_seeds = not self._by_density_matrix(batch.sweeps)
        limits = backend_limits(
            self._backend, shares_seeds, None if cheap_calls else JobLimits.sizes
        )
        if not cheap_calls:
            return limits
        a_row, a_shot = np.max(
            [self._seconds(sweep, batch.sweeps) for sweep in batch.sweeps], axis=0
        )
        rows = int(JOB_SECONDS / a_row) if a_row else limits.rows
        shots = int(JOB_SECONDS / a_shot) if a_shot else limits.executions
        rows = min([rows, *(each.rows_a_job for each in self._loaded(batch.sweeps))])
        return replace(
            limits,
            rows=min(limits.rows, max(1, rows)),
            shots=min(limits.shots, max(1, shots)),
            executions=min(limits.executions, max(1, shots)),
        )

    def simulated_seconds(self, batch: Batch) -> float:
        """Say roughly how long all of a batch's rows take."""
        sizes = [(len(sweep.rows), sweep.rows.shots.sum()) for sweep in batch.sweeps]
        return float(np.vdot(sizes, [self._seconds(sweep, batch.sweeps) for sweep in batch.sweeps]))

    def _seconds(self, sweep: Sweep, sweeps: Sequence[Sweep]) -> tuple[float, float]:
        """Return the time of each row, and of each shot. It is known only for the dense methods."""
        is_dense = len(used_qubits(sweep.circuit)) <= MAX_TEST_QUBITS and self._chooses_method
        if sweep.method in (STABILIZER, MATRIX_PRODUCT) or not is_dense:
            return 0.0, 0.0
        noisy = self.machine.noisy
        if loaded := self._loaded([sweep]):
            return 2 * pass_seconds(loaded[0].comparison, False, by_density_matrix=False), 0.0
        once = pass_seconds(sweep.circuit, noisy, by_density_matrix=False)
        if noisy and self._by_density_matrix(sweeps):
            whole = pass_seconds(sweep.circuit, noisy, by_density_matrix=True)
            return min(whole, once * float(sweep.rows.shots.max())), 0.0
        return (0.0, once) if noisy or branches(sweep.circuit) else (once, 0.0)

    def start(self, job: Job) -> Any:
        """Run each template once, with its rows bound by Aer."""
        options: dict[str, Any] = {
            "shots": job.shots,
            "memory": True,
            "seed_simulator": job.seed,
            "max_parallel_experiments": 0,
        }
        method = job.sweeps[0].method
        if self._chooses_method and (method == MATRIX_PRODUCT or not self.machine.noisy):
            options["method"] = method
        if self._by_density_matrix(job.sweeps):
            options |= _density_options(job)
        if self.machine.target is None and any(
            "while_loop" in s.circuit.count_ops() for s in job.sweeps
        ):
            options["enable_truncation"] = False  # It would cut off the end of a last loop.
        if self._builds_noise:
            options["noise_model"] = self._noise_for(job.sweeps)
        circuits = [sweep.circuit for sweep in job.sweeps]
        if loaded := self._loaded(job.sweeps):
            cut = zip(loaded, job.sweeps, strict=True)
            circuits = [c for each, sweep in cut for c in each.circuits(sweep.rows.values)]
            return self.provider.run(
                circuits, **{**options, "fusion_enable": False, **self.run_options}
            )
        if self.machine.noisy and self.machine.target is not None and _can_relax(job.sweeps):
            # Aer lets an idle qubit decay only during a delay.
            circuits = [with_delays(circuit, self.machine.target) for circuit in circuits]
        if all(circuit.num_parameters for circuit in circuits):
            options["parameter_binds"] = [
                dict(zip(sweep.circuit.parameters, sweep.rows.values.T.tolist(), strict=True))
                for sweep in job.sweeps
            ]
        else:
            templates = zip(circuits, job.sweeps, strict=True)
            circuits = [c.assign_parameters(row) for c, s in templates for row in s.rows.values]
        return self.provider.run(circuits, **{**options, **self.run_options})

    def read(self, result: Any, job: Job) -> list[BitArray]:
        """Return the shots of each experiment in turn."""
        return read_result(result, job)

    def _loaded(self, sweeps: Sequence[Sweep]) -> list[Loaded]:
        """Cut each sweep's template, if this is ideal Aer and all of them are worth it."""
        if self.machine.noisy or self.machine.target is not None or not self._chooses_method:
            return []
        cut = [each for each in map(Loaded.of, sweeps) if each is not None]
        return cut if len(cut) == len(sweeps) else []

    @property
    def _builds_noise(self) -> bool:
        """Whether the noise is made here, from a fake device's figures."""
        if not self._fake:
            return False
        return self._noise is None or len(self._noise.noise_qubits) > _MOST_LOADED_QUBITS

    @property
    def _chooses_method(self) -> bool:
        return bool(self.provider.options.method == AUTOMATIC)

    def _by_density_matrix(self, sweeps: Sequence[Sweep]) -> bool:
        """Whether each row can be simulated once for all its shots, which shares no seeds."""
        if not (self.machine.noisy and self._chooses_method):
            return False
        return all(_suits_density_matrix(sweep.circuit) for sweep in sweeps)

    def _noise_for(self, sweeps: Sequence[Sweep]) -> NoiseModel:
        """Return a fake device's noise on the qubits in use."""
        used = _used_by(sweeps)
        if used not in self._noise_by_qubits:
            self._noise_by_qubits[used] = _noise_on(self._backend.target, used, _can_relax(sweeps))
        return self._noise_by_qubits[used]


def _used_by(sweeps: Sequence[Sweep]) -> frozenset[int]:
    return frozenset().union(*(used_qubits(sweep.circuit) for sweep in sweeps))


def _can_relax(sweeps: Sequence[Sweep]) -> bool:
    """Relaxation is no Pauli noise, so wide Clifford circuits get only its error rate, as one."""
    return sweeps[0].method != STABILIZER or len(_used_by(sweeps)) <= _MOST_RELAXING_QUBITS


def _density_options(job: Job) -> dict[str, Any]:
    """Return Aer's options for a job by density matrices; none if single shots are quicker."""
    width = max(len(used_qubits(sweep.circuit)) for sweep in job.sweeps)
    is_quicker = job.shots >= 4**width * _SHOTS_A_DENSITY_ENTRY
    # With more shots than the stride, single shots would share their seeds.
    if job.shots <= AER_SEED_STRIDE and (job.sweeps[0].method == STABILIZER or not is_quicker):
        return {}
    if width >= _LEAST_FUSED_QUBITS:
        return {"method": _DENSITY_MATRIX, "fusion_threshold": 1, "fusion_max_qubit": 2}
    return {"method": _DENSITY_MATRIX, "fusion_enable": False}


@cache
def _density_instructions() -> frozenset[str]:
    """Name what a density matrix can do once for all shots."""
    gates = AerSimulator(method=_DENSITY_MATRIX).configuration().basis_gates
    return frozenset({*gates, "measure", "delay"} - {"reset"})


def _suits_density_matrix(circuit: QuantumCircuit) -> bool:
    measured: set[int] = set()
    for step, qubits in operations(circuit):
        is_plain = step.name in _density_instructions() and not step.is_control_flow()
        if not is_plain or measured.intersection(qubits):
            return False
        if step.name == "measure":
            measured.update(qubits)
    return len(used_qubits(circuit)) <= _MOST_DENSITY_QUBITS


def _noise_on(whole: Target, qubits: frozenset[int], relaxing: bool) -> NoiseModel:
    part = Target(num_qubits=whole.num_qubits, qubit_properties=whole.qubit_properties)
    for name, by_qubits in whole.items():
        kept = {own: each for own, each in by_qubits.items() if own and qubits.issuperset(own)}
        if kept:
            part.add_instruction(whole.operation_from_name(name), kept, name)
    names = list(whole.operation_names)
    backend = SimpleNamespace(version=2, target=part, dt=whole.dt, operation_names=names)
    return NoiseModel.from_backend(backend, thermal_relaxation=relaxing)
