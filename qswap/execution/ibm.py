"""IBM's devices, through qiskit-ibm-runtime's sampler."""

import contextvars
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit_ibm_runtime import IBMBackend, QiskitRuntimeService, Sampler, fake_provider
from qiskit_ibm_runtime.accounts import AccountNotFoundError
from qiskit_ibm_runtime.exceptions import RuntimeInvalidStateError

from qswap._internal.bits import from_columns, to_columns
from qswap.execution.compiling import check_target, compile_for, steps
from qswap.execution.ideal import BackendError
from qswap.execution.jobs import Job, Request, pack
from qswap.execution.preview import job_seconds, shot_seconds

# IBM's limits for one job. The client checks none of them.
MAX_EXECUTIONS = 10**7
MAX_INSTRUCTIONS = 26_800_000
MAX_SECONDS = 3 * 3600
MAX_VALUES = 4 * 10**6
_INSTRUCTIONS = {"rz": 1, "sx": 2, "x": 2, "delay": 1, "measure": 10, "reset": 17}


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


class Ibm:
    """Submits jobs one by one, in job mode, which every plan has and which never expires."""

    paid = noisy = True

    def __init__(self, backend: IBMBackend) -> None:
        if getattr(backend, "is_mock", False) or backend.name.startswith("mock_"):
            raise ValueError(
                f"{backend.name} returns random bits. Use a fake_ backend to rehearse."
            )
        self.backend, self.name, self.identity = backend, backend.name, backend.name
        self._service = backend.service
        with _calling(f"read the properties of {self.name}", self._service):
            self.target = backend.target
        self._jobs: dict[str, Any] = {}

    def compile(self, request: Request) -> QuantumCircuit:
        """Return the circuit as the backend will get it."""
        return compile_for(request.circuit, self.target, self.name, request.level)

    def pack(self, requests: Sequence[Request]) -> list[Job]:
        """Cut requests into few jobs, each within IBM's limits."""
        circuits = {id(request.circuit): request.circuit for request in requests}.values()
        slowest = max(shot_seconds(self.backend, circuit) or 0 for circuit in circuits)
        executions = min(MAX_EXECUTIONS, int(MAX_SECONDS / 2 / max(slowest, 1e-9)))
        rows = min(
            min(MAX_INSTRUCTIONS // _instructions(c), MAX_VALUES // max(1, c.num_parameters))
            for c in circuits
        )
        if not rows:
            raise BackendError("The circuit passes IBM's limit of 26.8 million instructions.")
        return pack(requests, lambda shots: min(rows, executions // shots), executions, 3)

    def submit(self, requests: Sequence[Request], job: Job, tag: str) -> str:
        """Post a job, and return its id. After an error, the job may exist all the same."""
        pubs: list[tuple] = []
        for index, rows in job.parts():
            circuit, values = requests[index].circuit, requests[index].values[rows]
            check_target(circuit, self.target, self.name)
            # The client runs a circuit without parameters once, whatever the values' shape.
            pubs += [(circuit, values[:, None])] if circuit.parameters else [(circuit,)] * len(rows)
        cap = 60 + 3 * (job_seconds(self.backend, requests, job) or MAX_SECONDS)
        options = {
            "max_execution_time": min(math.ceil(cap), MAX_SECONDS),
            "environment": {"job_tags": ["qswap", tag]},
        }
        with _calling("submit a job", self._service):
            # An empty context keeps the job out of any batch or session that the caller has open.
            posted = contextvars.Context().run(
                lambda: Sampler(self.backend, options).run(pubs, shots=job.shots)
            )
        self._jobs[posted.job_id()] = posted
        return str(posted.job_id())

    def find(self, tag: str) -> list[str]:
        """Return the ids of the jobs with a tag, oldest first."""
        with _calling("look up jobs", self._service):
            found = self._service.jobs(
                limit=None, job_tags=[tag], descending=False, instance=self.backend._instance
            )
        self._jobs |= {job.job_id(): job for job in found}
        return [job.job_id() for job in found]

    def state(self, job_id: str) -> tuple[str, str]:
        """Return "queued", "running", "done", "failed", "overtime" or "cancelled", and why."""
        with _calling(f"get the status of job {job_id}", self._service):
            job = self._job(job_id)
            status = job.status()
            if status == "ERROR":
                reason = _scrubbed(job.error_message() or "", self._service)
                return (
                    "overtime"
                    if "RAN TOO LONG" in reason.upper() or "1305" in reason
                    else "failed",
                    reason,
                )
        known = {"DONE": "done", "CANCELLED": "cancelled", "RUNNING": "running"}
        return known.get(status, "queued"), ""

    def fetch(self, job_id: str, requests: Sequence[Request], job: Job) -> np.ndarray:
        """Return a finished job's shots as rows of packed bytes."""
        width = max(request.circuit.num_clbits for request in requests)
        circuits = [
            requests[index].circuit
            for index, rows in job.parts()
            for _ in range(1 if requests[index].circuit.parameters else len(rows))
        ]
        with _calling(f"fetch the result of job {job_id}", self._service):
            parts = []
            for circuit, pub in zip(circuits, self._job(job_id).result() or (), strict=True):
                registers = [(r, to_columns(pub.data[r.name])) for r in circuit.cregs if len(r)]
                columns = np.zeros((len(registers[0][1]), width), bool)
                for register, bits in registers:
                    columns[:, [circuit.find_bit(bit).index for bit in register]] = bits
                parts.append(from_columns(columns).array)
            return np.concatenate(parts)

    def cancel(self, job_id: str) -> None:
        """Cancel a job, unless it has ended."""
        with _calling(f"cancel job {job_id}", self._service):
            try:
                self._job(job_id).cancel()
            except RuntimeInvalidStateError:
                return

    def _job(self, job_id: str) -> Any:
        if job_id not in self._jobs:
            self._jobs[job_id] = self._service.job(job_id)
        return self._jobs[job_id]


def _instructions(circuit: QuantumCircuit) -> int:
    """Return the most control instructions that one run gives a qubit."""
    counts: Counter[int] = Counter()
    for instruction, qubits in steps(circuit):
        counts.update(dict.fromkeys(qubits, _INSTRUCTIONS.get(instruction.name, 5)))
    return 50 + max(counts.values())
