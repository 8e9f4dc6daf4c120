"""Any BackendV2, through its own `run`."""

import re
from typing import Any

import numpy as np
from qiskit.primitives import BitArray
from qiskit.providers import BackendV2
from qiskit.providers.fake_provider import GenericBackendV2

from qswap._internal.arguments import IntArray
from qswap._internal.bits import from_integers, outcome_value
from qswap._internal.errors import BackendError, JobInDoubt
from qswap.execution.device import Job
from qswap.execution.handles import HandleDevice, succeeded
from qswap.hardware.dealing import AER_SEED_STRIDE, JobLimits
from qswap.hardware.machine import Machine
from qswap.schemes.batch import Batch


def is_named_simulator(name: str) -> bool:
    """Say whether a name shows that nothing is paid."""
    return re.search("simulator|fake", name) is not None


def stated(backend: BackendV2, setting: str) -> Any:
    """Return an entry of a backend's configuration; None if it has none."""
    configuration = backend.configuration() if hasattr(backend, "configuration") else None
    return getattr(configuration, setting, None)


def states_errors(backend: BackendV2) -> bool:
    """Say whether a backend's target gives any gate an error rate."""
    figures = (each for by_qubits in backend.target.values() for each in by_qubits.values())
    return any(each and each.error for each in figures)


class BackendDevice(HandleDevice):
    """A backend of any vendor. It counts as paid unless it takes a seed, or its name says not."""

    def __init__(self, backend: BackendV2) -> None:
        self.provider = backend
        self._seeded = isinstance(backend, GenericBackendV2) or hasattr(
            backend.options, "seed_simulator"
        )
        paid = not (self._seeded or is_named_simulator(backend.name))
        self.machine = Machine(
            backend.name,
            paid,
            noisy=paid or states_errors(backend) or _has_noise_option(backend),
            target=backend.target,
            pause=stated(backend, "default_rep_delay"),
            # A simulator takes each tile as a circuit.
            parallel=None if paid else getattr(backend, "max_circuits", None),
        )

    def limits(self, batch: Batch) -> JobLimits:
        """Keep to the backend's stated limits. One that takes a seed may be Aer underneath."""
        return backend_limits(self.provider, shares_seeds=not self.machine.paid)

    def start(self, job: Job) -> Any:
        """Bind each row, and run them all. The tag in their names shows in the vendor's job list."""
        circuits = [s.circuit.assign_parameters(row) for s in job.sweeps for row in s.rows.values]
        if job.tag:
            for index, circuit in enumerate(circuits):
                circuit.name = f"{job.tag}-{index:06}"
        seed = {"seed_simulator": job.seed} if self._seeded else {}
        return self.provider.run(circuits, shots=job.shots, memory=True, **seed, **self.run_options)

    def read(self, result: Any, job: Job) -> list[BitArray]:
        """Return the shots of each experiment in turn."""
        return read_result(result, job)


def _has_noise_option(backend: BackendV2) -> bool:
    """Cloud simulators may state no error rates, and name a noise model instead."""
    return getattr(backend.options, "noise_model", None) not in (None, "ideal")


def backend_limits(backend: BackendV2, shares_seeds: bool, sizes: int | None = 3) -> JobLimits:
    """Return what one call of a backend's `run` may hold."""
    return JobLimits(
        rows=getattr(backend, "max_circuits", None) or JobLimits.rows,
        shots=min(JobLimits.shots, stated(backend, "max_shots") or JobLimits.shots),
        shared_shots=AER_SEED_STRIDE if shares_seeds else None,
        sizes=sizes,
    )


def random_shots(count: int, job: Job, place: int) -> IntArray:
    """Choose, in a random order, as many of a circuit's shots as the job asked for."""
    if count < job.shots:
        raise BackendError(f"A circuit got {count:,} shots of {job.shots:,}.")
    return np.random.default_rng([job.seed, place]).permutation(count)[: job.shots]


def _in_order(experiments: list[Any], job: Job) -> list[Any]:
    """Sort a paid job's results by their circuits' names, and refuse those of another job."""
    if not job.tag:
        return experiments
    headers = [getattr(experiment, "header", None) or {} for experiment in experiments]
    names = [str(header.get("name")) if isinstance(header, dict) else "" for header in headers]
    if not all(name.startswith("qswap-") for name in names):
        return experiments
    if not all(name.startswith(job.tag) for name in names):
        raise JobInDoubt(f"The job that was fetched is {names[0]}, and not {job.tag}.")
    return [experiments[index] for index in np.argsort(names)]


def read_result(result: Any, job: Job) -> list[BitArray]:
    """Read a backend's result, whose outcomes may be hexadecimal or binary, listed or counted."""
    outcomes: list[Any] = []
    for index, experiment in enumerate(_in_order(succeeded(result).results, job)):
        memory = getattr(experiment.data, "memory", None)
        if memory is not None and len(memory) == job.shots:
            outcomes.extend(memory)
            continue
        if memory is None or not len(memory):
            counts = experiment.data.counts
            memory = [outcome for outcome, count in counts.items() for _ in range(int(count))]
        outcomes += [memory[shot] for shot in random_shots(len(memory), job, index)]
    num_bits = max(sweep.circuit.num_clbits for sweep in job.sweeps)
    index_of = {outcome: index for index, outcome in enumerate(set(outcomes))}
    distinct = from_integers(map(outcome_value, index_of), num_bits)
    indices = np.fromiter(map(index_of.__getitem__, outcomes), int, len(outcomes))
    return [BitArray(distinct.array[indices], num_bits)]
