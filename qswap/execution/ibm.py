"""IBM's devices, through qiskit-ibm-runtime's sampler."""

import contextvars
import copy
import hashlib
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService, Sampler, fake_provider
from qiskit_ibm_runtime.accounts import AccountNotFoundError
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError

from qswap._internal import private_api
from qswap._internal.errors import BackendError
from qswap.execution.backends import stated
from qswap.execution.device import Device, Job, State
from qswap.execution.handles import state_named
from qswap.execution.samplers import SamplerDevice, read_pubs
from qswap.hardware.compiling import check_target
from qswap.hardware.conditionals import check_conditionals
from qswap.hardware.dealing import JobLimits
from qswap.hardware.figures import operations
from qswap.hardware.preview import SECONDS_A_JOB, Machine
from qswap.schemes.batch import Batch, Sweep

# IBM's limits for one job. The client checks none of them.
MAX_EXECUTIONS = 10**7
MAX_INSTRUCTIONS = 26_800_000
MAX_SECONDS = 3 * 3600
# At about 10 bytes each, this many values stay under the smallest payload that IBM has stated.
MAX_VALUES = 4 * 10**6
# The control instructions that IBM counts for each gate, for any other, and for a circuit's start.
_INSTRUCTIONS = {"rz": 1, "sx": 2, "x": 2, "delay": 1, "measure": 10, "reset": 17}
_OTHER_INSTRUCTIONS = 5
_START_INSTRUCTIONS = 50
# A job may take this many times its estimate, and this many seconds more, before IBM stops it.
_TIME_FACTOR = 3
_TIME_MARGIN = 60
# IBM's reasons for ending a job that ran past its time.
_OVERTIME_CODES = (1304, 1305)
# The most twirls of one row that the client makes by default.
_RANDOMIZATIONS = 32


@contextmanager
def _calling(doing: str, service: Any = None) -> Iterator[None]:
    """Turn whatever the client raises into a `BackendError` that holds no credential."""
    try:
        yield
    except AccountNotFoundError:
        raise BackendError(
            "No IBM account is saved. Run qiskit_ibm_runtime.QiskitRuntimeService.save_account("
            "token=..., instance=...) once, or set QISKIT_IBM_TOKEN and QISKIT_IBM_INSTANCE."
        ) from None
    except Exception as error:
        cause = _scrubbed(str(error) or type(error).__name__, service)
        raise BackendError(f"Could not {doing}: {cause}") from None


def _scrubbed(text: str, service: Any) -> str:
    if token := service and service.active_account().get("token"):
        text = text.replace(token, "[token]")
    return re.sub(r"eyJ[\w.-]+", "[token]", text)


def fake_backend(name: str) -> Any:
    """Return the fake device of a name, without loading all the others."""
    kinds = {
        kind.backend_name: kind
        for kind in vars(fake_provider).values()
        if isinstance(getattr(kind, "backend_name", None), str)
    }
    if name not in kinds:
        raise ValueError(f"There is no backend {name!r}. The fake ones are {', '.join(kinds)}.")
    return kinds[name]()


def real_backend(name: str) -> IBMBackend:
    """Return a device of the user's saved account."""
    with _calling("sign in to IBM"):
        service = QiskitRuntimeService()
    with _calling(f"find {name}", service):
        return service.backend(name)


def _copy_for(job: Job, sampler: Sampler) -> Sampler:
    """Return a sampler in the same session, with options of its own that take just a job's shots."""
    duplicate = copy.copy(sampler)
    duplicate.options = sampler.options.model_copy(deep=True)
    twirling = duplicate.options.twirling
    if twirling.enable_gates or twirling.enable_measure:
        # The client would round each row's shots up to a multiple of 64, and IBM would bill them.
        wanted = twirling.num_randomizations
        most = _RANDOMIZATIONS if wanted == "auto" else wanted
        count = max(each for each in range(1, most + 1) if job.shots % each == 0)
        twirling.num_randomizations = count
        twirling.shots_per_randomization = job.shots // count
    return duplicate


def _options_suffix(sampler: Sampler) -> str:
    """Return what sets a sampler's results apart from those with default options."""
    harmless = {"default_shots", "environment", "max_execution_time", "simulator"}
    own = sampler.options.model_dump(exclude=harmless)
    if own == type(sampler.options)().model_dump(exclude=harmless):
        return ""
    return f" with options {hashlib.sha256(repr(own).encode()).hexdigest()[:8]}"


class IbmDevice(Device):
    """A real device of IBM's.

    Args:
        backend: The device.
        sampler: The user's own, whose session and options are then used. Without one, jobs go in
            job mode, which every plan has and which never expires.
    """

    def __init__(self, backend: IBMBackend, sampler: Sampler | None = None) -> None:
        if getattr(backend, "is_mock", False) or backend.name.startswith("mock_"):
            raise ValueError(
                f"{backend.name} returns random bits. Use a fake_ backend to rehearse."
            )
        self._backend = backend
        self._sampler = sampler
        self._service = backend.service
        self._jobs: dict[str, Any] = {}
        with _calling(f"read the properties of {backend.name}", self._service):
            pause = stated(backend, "default_rep_delay")
            if sampler is not None and sampler.options.execution.rep_delay is not None:
                pause = sampler.options.execution.rep_delay
            self.machine = Machine(backend.name, target=backend.target, pause=pause)

    @property
    def identity(self) -> str:
        """The device's name, and a hash of any options that change its results."""
        if self._sampler is None:
            return self.machine.name
        return self.machine.name + _options_suffix(self._sampler)

    def compile(self, sweep: Sweep) -> QuantumCircuit:
        """Compile for the target, and refuse what the service would reject all the same."""
        circuit = super().compile(sweep)
        check_conditionals(circuit, self.machine.name)
        return circuit

    def limits(self, batch: Batch) -> JobLimits:
        """Keep each job within IBM's limits, and to half its longest time."""
        circuits = [sweep.circuit for sweep in batch.sweeps]
        executions = MAX_EXECUTIONS
        if slowest := max(self.machine.shot_seconds(circuit) or 0 for circuit in circuits):
            executions = min(executions, int(MAX_SECONDS / 2 / slowest))
        rows = min(
            MAX_INSTRUCTIONS // max(map(_instructions, circuits)),
            MAX_VALUES // max(1, *(circuit.num_parameters for circuit in circuits)),
        )
        if not rows:
            raise BackendError("The circuit passes IBM's limit of 26.8 million instructions.")
        return JobLimits(rows, executions, executions, binding=True)

    def submit(self, job: Job) -> str:
        """Post a job with its tag, and with a cap on its time."""
        for sweep in job.sweeps:
            check_target(sweep.circuit, self._backend.target, self.machine.name)
        with _calling("submit a job", self._service):
            # An empty context keeps the job out of any batch or session that the caller has open.
            context = contextvars.Context() if self._sampler is None else contextvars.copy_context()
            posted = context.run(self._post, job)
        self._jobs[posted.job_id()] = posted
        return str(posted.job_id())

    def _post(self, job: Job) -> Any:
        sampler = _copy_for(job, self._sampler or Sampler(self._backend))
        options = sampler.options
        options.environment.job_tags = [*(options.environment.job_tags or ()), "qswap", job.tag]
        if options.max_execution_time is None:
            options.max_execution_time = self._time_cap(job)
        return sampler.run(job.pubs)

    def _time_cap(self, job: Job) -> int:
        seconds = SECONDS_A_JOB
        for sweep in job.sweeps:
            each = self.machine.shot_seconds(sweep.circuit)
            if each is None:
                return MAX_SECONDS
            seconds += each * len(sweep.rows) * job.shots
        return min(math.ceil(_TIME_MARGIN + _TIME_FACTOR * seconds), MAX_SECONDS)

    def find(self, tag: str) -> list[str]:
        """Return the ids of the jobs with a tag, oldest first."""
        instance = private_api.instance_of(self._backend)
        with _calling("look up jobs", self._service):
            found = self._service.jobs(
                limit=None, job_tags=[tag], descending=False, instance=instance
            )
        self._jobs |= {job.job_id(): job for job in found}
        return [job.job_id() for job in found]

    def state(self, job_id: str) -> tuple[State, str]:
        """Say where a job stands and, if it failed, why."""
        with _calling(f"get the status of job {job_id}", self._service):
            job = self._job(job_id)
            state = state_named(job.status()) or State.QUEUED
            if state is not State.FAILED:
                return state, ""
            reason = _scrubbed(job.error_message() or "", self._service)
        overtime = private_api.reason_code_of(job) in _OVERTIME_CODES
        return State.OVERTIME if overtime else State.FAILED, reason

    def fetch(self, job_id: str, job: Job) -> list[BitArray]:
        """Return a finished job's shots."""
        with _calling(f"fetch the result of job {job_id}", self._service):
            return read_pubs(self._job(job_id).result() or (), job)

    def cancel(self, job_id: str) -> None:
        """Cancel a job, unless it has ended."""
        with _calling(f"cancel job {job_id}", self._service), suppress(RuntimeInvalidStateError):
            self._job(job_id).cancel()

    def _job(self, job_id: str) -> Any:
        if job_id not in self._jobs:
            self._jobs[job_id] = self._service.job(job_id)
        return self._jobs[job_id]


class LocalIbmSampler(SamplerDevice):
    """IBM's sampler on a fake device or on Aer, which gives every PUB of a call the same seed."""

    def _is_known(self, sampler: Sampler) -> bool:
        return type(sampler) is Sampler

    @property
    def identity(self) -> str:
        """The backend, and a hash of any options that change its results."""
        return super().identity + _options_suffix(self.provider)

    def run(self, job: Job) -> list[BitArray]:
        """Run each PUB in a call of its own, if there is a seed to replace."""
        sampler = _copy_for(job, self.provider)
        own = sampler.options.simulator.seed_simulator
        if own is None:
            return read_pubs(sampler.run(job.pubs).result(), job)
        rng = np.random.default_rng([own, job.seed])
        results = []
        for pub in job.pubs:
            sampler.options.simulator.seed_simulator = int(rng.integers(2**62))
            results += sampler.run([pub]).result()
        return read_pubs(results, job)


def _instructions(circuit: QuantumCircuit) -> int:
    """Return the most control instructions that one run gives a qubit."""
    counts: Counter[int] = Counter()
    for instruction, qubits in operations(circuit):
        for qubit in qubits:
            counts[qubit] += _INSTRUCTIONS.get(instruction.name, _OTHER_INSTRUCTIONS)
    return _START_INSTRUCTIONS + max(counts.values())
