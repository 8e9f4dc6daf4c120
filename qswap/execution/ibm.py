"""IBM's devices, through qiskit-ibm-runtime's sampler."""

import contextvars
import copy
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from typing import Any

from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService, Sampler
from qiskit_ibm_runtime.accounts import AccountNotFoundError
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError
from qiskit_ibm_runtime.options_models import SamplerOptions

from qswap._internal import private_api
from qswap._internal.errors import BackendError, RateLimited
from qswap.execution import ibm_options
from qswap.execution.backends import stated
from qswap.execution.device import Device, Job, State
from qswap.execution.handles import state_named
from qswap.execution.ibm_options import MAX_SECONDS
from qswap.execution.samplers import read_pubs
from qswap.hardware.compiling import check_target
from qswap.hardware.conditionals import check_conditionals
from qswap.hardware.dealing import JobLimits
from qswap.hardware.figures import operations
from qswap.hardware.machine import Account, Machine
from qswap.schemes.batch import Batch, Sweep

# IBM's limits for one job. The client checks none of them.
MAX_EXECUTIONS = 10**7
MAX_INSTRUCTIONS = 26_800_000
# At about 10 bytes each, this many values stay under the smallest payload that IBM has stated.
MAX_VALUES = 4 * 10**6
# The control instructions that IBM counts for each gate, for any other, and for a circuit's start.
_INSTRUCTIONS = {"rz": 1, "sx": 2, "x": 2, "delay": 1, "measure": 10, "reset": 17}
_OTHER_INSTRUCTIONS = 5
_START_INSTRUCTIONS = 50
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
        kind = RateLimited if _was_turned_away(error) else BackendError
        raise kind(f"Could not {doing}: {cause}") from None


def _was_turned_away(error: BaseException | None) -> bool:
    """Say whether IBM answered a request with HTTP 429, and with nothing else before that."""
    while error is not None:
        response = getattr(error, "response", None)
        if response is not None:
            # The client posts again after a server error, which may have left a job behind.
            retries = getattr(response.raw, "retries", None)
            earlier = [each.status for each in getattr(retries, "history", ())]
            return {response.status_code, *earlier} == {HTTPStatus.TOO_MANY_REQUESTS}
        error = error.__context__  # The client raises its own error `from None`.
    return False


def _scrubbed(text: str, service: Any) -> str:
    if token := service and service.active_account().get("token"):
        text = text.replace(token, "[token]")
    return re.sub(r"eyJ[\w.-]+", "[token]", text)


def real_backend(name: str) -> IBMBackend:
    """Return a device of the user's saved account."""
    with _calling("sign in to IBM"):
        service = QiskitRuntimeService()
    with _calling(f"find {name}", service):
        return service.backend(name)


def sampler_for(job: Job, sampler: Sampler, options: SamplerOptions) -> Sampler:
    """Return a sampler in the same session, with a copy of options that takes just a job's shots."""
    duplicate = copy.copy(sampler)
    duplicate.options = options.model_copy(deep=True)
    twirling = duplicate.options.twirling
    if twirling.enable_gates or twirling.enable_measure:
        # The client would round each row's shots up to a multiple of 64, and IBM would bill them.
        wanted = twirling.num_randomizations
        most = _RANDOMIZATIONS if wanted == "auto" else wanted
        count = max(each for each in range(1, most + 1) if job.shots % each == 0)
        twirling.num_randomizations = count
        twirling.shots_per_randomization = job.shots // count
    return duplicate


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
            machine = Machine(backend.name, target=backend.target, pause=pause)
        self._options = SamplerOptions() if sampler is None else sampler.options
        self.machine = ibm_options.machine_under(self._options, machine, backend)

    @property
    def identity(self) -> str:
        """The device's name, and a hash of any of the sampler's own options that change results."""
        if self._sampler is None:
            return self.machine.name
        return self.machine.name + ibm_options.options_suffix(self._sampler.options)

    def configure(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Lay options over the sampler's own."""
        options = ibm_options.nested(options)
        self._options = ibm_options.overlaid(self._options, options)
        self.machine = ibm_options.machine_under(self._options, self.machine, self._backend)
        return options

    def account(self) -> Account:
        """Read the name and the allowance of the backend's own instance."""
        name = None
        with suppress(BackendError), _calling("list the instances", self._service):
            names = {each["crn"]: each.get("name") for each in self._service.instances()}
            name = names.get(private_api.instance_of(self._backend))
        allowance = None
        with suppress(BackendError), _calling("read the allowance", self._service):
            usage = private_api.service_of_instance(self._backend).usage()
            if usage.get(
                "usage_limit_reached"
            ):  # Also when the plan is spent, and not the instance.
                allowance = 0.0
            elif "usage_remaining_seconds" in usage:
                allowance = float(usage["usage_remaining_seconds"])
        return Account(name, allowance)

    def compile(self, sweep: Sweep) -> QuantumCircuit:
        """Compile for the target, and refuse what the service would reject all the same."""
        circuit = super().compile(sweep)
        check_conditionals(circuit, self.machine.name)
        return circuit

    def limits(self, batch: Batch) -> JobLimits:
        """Refuse options that do not suit the circuits, and keep to IBM's limits."""
        ibm_options.check_circuits(self._options, batch)
        return job_limits(self.machine, batch)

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
        sampler = sampler_for(job, self._sampler or Sampler(self._backend), self._options)
        options = sampler.options
        options.environment.job_tags = [*(options.environment.job_tags or ()), "qswap", job.tag]
        if job.cap is not None:
            options.max_execution_time = job.cap
        with private_api.tolerating_unread_usage(self._service):
            return sampler.run(job.pubs)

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
            if state not in (State.FAILED, State.CANCELLED):
                return state, ""
            if (code := private_api.reason_code_of(job)) in _OVERTIME_CODES:
                return State.OVERTIME, f"IBM stopped it, with reason code {code}."
            return state, _scrubbed(job.error_message() or "", self._service)

    def fetch(self, job_id: str, job: Job) -> list[BitArray]:
        """Return a finished job's shots."""
        with _calling(f"fetch the result of job {job_id}", self._service):
            return read_pubs(self._job(job_id).result() or (), job)

    def cancel(self, job_id: str) -> None:
        """Cancel a job, unless it has ended."""
        with _calling(f"cancel job {job_id}", self._service), suppress(RuntimeInvalidStateError):
            self._job(job_id).cancel()

    def usage(self, job_id: str) -> float | None:
        """Return the seconds that a job was billed. IBM gives 0 until its accounting ends."""
        with _calling(f"read the usage of job {job_id}", self._service):
            seconds = self._job(job_id).usage()
            return float(seconds) if seconds else None

    def _job(self, job_id: str) -> Any:
        if job_id not in self._jobs:
            self._jobs[job_id] = self._service.job(job_id)
        return self._jobs[job_id]


def job_limits(machine: Machine, batch: Batch) -> JobLimits:
    """Keep each job within IBM's limits, and to half its longest time."""
    circuits = [sweep.circuit for sweep in batch.sweeps]
    executions = MAX_EXECUTIONS
    if slowest := max(machine.shot_seconds(circuit) or 0 for circuit in circuits):
        executions = min(executions, int(MAX_SECONDS / 2 / slowest))
    rows = min(
        MAX_INSTRUCTIONS // max(map(_instructions, circuits)),
        MAX_VALUES // max(1, *(circuit.num_parameters for circuit in circuits)),
    )
    if not rows:
        raise BackendError("The circuit passes IBM's limit of 26.8 million instructions.")
    return JobLimits(rows, executions, executions, binding=True)


def _instructions(circuit: QuantumCircuit) -> int:
    """Return the most control instructions that one run gives a qubit."""
    counts: Counter[int] = Counter()
    for instruction, qubits in operations(circuit):
        for qubit in qubits:
            counts[qubit] += _INSTRUCTIONS.get(instruction.name, _OTHER_INSTRUCTIONS)
    return _START_INSTRUCTIONS + max(counts.values())
