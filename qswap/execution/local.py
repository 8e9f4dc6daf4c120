"""Backends whose `run` method gives the result: Aer, fake IBM devices, and any other BackendV2."""

import hashlib
import re
from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qswap._internal.bits import from_integers
from qswap.execution.compiling import compile_for, snapped, steps
from qswap.execution.ideal import BackendError, succeeded
from qswap.execution.jobs import MPS, STABILIZER, Job, Request, pack

# Aer seeds shot j of circuit i in a call with seed + 2113 i + j, so with more shots than this,
# neighbouring circuits would replay each other's random numbers.
_SEED_STRIDE = 2113
_STATE_QUBITS = 12
_ROWS_A_CALL = 2000
_SHOTS_A_CALL = 10**6


class Local:
    """Runs jobs through a backend's own `run`.

    Attributes:
        target: what circuits are compiled for; None for an Aer that couples all qubits.
        paid: whether this may be a real device. A backend is, unless it shows otherwise.
        noisy: whether its results need correcting.
    """

    def __init__(self, backend: BackendV2, name: str = "", runner: BackendV2 | None = None) -> None:
        self.backend, self.name, self._runner = backend, name or backend.name, runner or backend
        self._fake = any(kind.__name__ == "FakeBackendV2" for kind in type(backend).__mro__)
        self._aer = self._fake or isinstance(backend, AerSimulator)
        self._noise: NoiseModel | None = getattr(backend.options, "noise_model", None)
        free = isinstance(backend, AerSimulator) and not backend.configuration().coupling_map
        self.target: Target | None = None if free else backend.target
        self._seeded = self._aer or isinstance(backend, GenericBackendV2)
        self._seeded |= hasattr(backend.options, "seed_simulator")
        self.paid = not (self._seeded or re.search("simulator|fake", backend.name))
        if isinstance(backend, AerSimulator):
            self.noisy = self._noise is not None and not self._noise.is_ideal()
        else:
            figures = (each for by_qubits in backend.target.values() for each in by_qubits.values())
            self.noisy = self.paid or any(each and each.error for each in figures)
        self._device_noise: dict[frozenset[int], NoiseModel] = {}

    @cached_property
    def identity(self) -> str:
        """The name, and for a noisy Aer a hash of its noise, so that a run cannot change it."""
        if self._fake or self._noise is None or self._noise.is_ideal():
            return self.name
        errors = [error | {"id": ""} for error in self._noise.to_dict(serializable=True)["errors"]]
        return f"{self.name} with noise {hashlib.sha256(repr(errors).encode()).hexdigest()[:8]}"

    def compile(self, request: Request) -> QuantumCircuit:
        """Return the circuit as the backend will get it."""
        circuit = request.circuit
        if self.target is not None:
            compiled = compile_for(circuit, self.target, self.name, request.level)
            return snapped(compiled) if request.method == STABILIZER else compiled
        if not request.level or not (self.noisy or self.backend.options.method == "density_matrix"):
            return circuit
        # Noise on cx or cz never touches a native cswap, nor noise on cz a cx.
        gates, noise = get_standard_gate_name_mapping(), self._noise or NoiseModel()
        noisy = {name for name in noise.noise_instructions if name in gates}
        joining = {name for name in noisy if gates[name].num_qubits == 2} or {"cx"}
        turning = {"u", "u3", "rx", "ry"} & noisy
        basis = noisy | joining | ({"rz"} | turning if turning else {"rz", "sx"})
        return transpile(circuit, basis_gates=sorted(basis), optimization_level=1)

    def pack(self, requests: Sequence[Request]) -> list[Job]:
        """Cut requests into jobs."""
        most = getattr(self.backend, "max_circuits", None) or _ROWS_A_CALL
        seedless = self.paid or self._by_density_matrix(requests)

        def capacity(shots: int) -> int:
            return min(most, _SHOTS_A_CALL // shots) if seedless or shots <= _SEED_STRIDE else 1

        limit = getattr(self.backend, "configuration", SimpleNamespace)()
        max_shots = min(_SHOTS_A_CALL, getattr(limit, "max_shots", None) or _SHOTS_A_CALL)
        # A call that queues, or loads a whole device's noise, costs more than repeating a row.
        cheap = self.target is None or self._fake
        return pack(requests, capacity, max_shots, None if cheap else 3)

    def start(self, requests: Sequence[Request], job: Job, seed: int) -> Any:
        """Hand a job to the backend, and return the backend's own job."""
        parts = [(requests[index], requests[index].values[rows]) for index, rows in job.parts()]
        options: dict[str, Any] = {"shots": job.shots, "memory": True}
        if self._seeded:
            options["seed_simulator"] = seed
        if self._aer:
            options["max_parallel_experiments"] = 0
            method = parts[0][0].method
            if self._runner.options.method == "automatic" and not (self.noisy and method != MPS):
                options["method"] = method
            if job.shots > _SEED_STRIDE and self._by_density_matrix(requests):
                options["method"] = "density_matrix"
            if self._fake and (self._noise is None or len(self._noise.noise_qubits) > 10):
                options["noise_model"] = self._noise_on([request for request, _ in parts])
        if self._aer and all(request.circuit.parameters for request, _ in parts):
            circuits = [request.circuit for request, _ in parts]
            options["parameter_binds"] = [
                dict(zip(r.circuit.parameters, values.T.tolist(), strict=True))
                for r, values in parts
            ]
        else:
            circuits = [r.circuit.assign_parameters(row) for r, values in parts for row in values]
        return self._runner.run(circuits, **options)

    def run(self, requests: Sequence[Request], job: Job, seed: int) -> np.ndarray:
        """Start a job, and wait for its shots."""
        return self.finish(self.start(requests, job, seed), requests, seed)

    def finish(self, started: Any, requests: Sequence[Request], seed: int) -> np.ndarray:
        """Wait for the backend's job, and return its shots as rows of packed bytes."""
        result, words = succeeded(started.result()), []
        for index, experiment in enumerate(result.results):
            if (memory := getattr(experiment.data, "memory", None)) is not None:
                words += [int(word, 16) for word in memory]
                continue
            counts = result.get_counts(index).int_outcomes()
            some = [word for word, count in counts.items() for _ in range(count)]
            words += [some[i] for i in np.random.default_rng([seed, index]).permutation(len(some))]
        return from_integers(words, max(request.circuit.num_clbits for request in requests)).array

    def retrieve(self, job_id: str) -> Any:
        """Return a job that an earlier process started."""
        if not hasattr(self.backend, "retrieve_job"):
            raise BackendError(f"{self.name} has no retrieve_job, so job {job_id} is out of reach")
        return self.backend.retrieve_job(job_id)

    def _by_density_matrix(self, requests: Sequence[Request]) -> bool:
        """Whether each row can be simulated once for all its shots, which shares no seeds."""
        if not (self._aer and self.noisy and self._runner.options.method == "automatic"):
            return False
        for circuit in {id(r.circuit): r.circuit for r in requests}.values():
            measured: set[int] = set()
            for step, qubits in steps(circuit):
                if step.name in ("reset", "if_else", "cswap") or measured.intersection(qubits):
                    return False
                measured.update(qubits if step.name == "measure" else ())
            if len({q for _, qubits in steps(circuit) for q in qubits}) > 10:
                return False
        return True

    def _noise_on(self, requests: Sequence[Request]) -> NoiseModel:
        """Return a fake device's noise on the qubits in use. All of it takes seconds a call."""
        used = frozenset(q for r in requests for _, qubits in steps(r.circuit) for q in qubits)
        if used not in self._device_noise:
            whole = self.backend.target
            # Relaxation is no Pauli noise, so wide Clifford circuits get its error rate as one.
            relaxing = len(used) <= _STATE_QUBITS or requests[0].method != STABILIZER
            part = Target(num_qubits=whole.num_qubits, qubit_properties=whole.qubit_properties)
            for name, by_qubits in whole.items():
                if kept := {q: each for q, each in by_qubits.items() if q and used.issuperset(q)}:
                    part.add_instruction(whole.operation_from_name(name), kept, name)
            view = SimpleNamespace(
                version=2, target=part, dt=whole.dt, operation_names=list(whole.operation_names)
            )
            self._device_noise[used] = NoiseModel.from_backend(view, thermal_relaxation=relaxing)
        return self._device_noise[used]
