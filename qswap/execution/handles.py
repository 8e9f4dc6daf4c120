"""Devices that answer a submission with one of Qiskit's job objects."""

import inspect
from abc import abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from qiskit.primitives import BitArray, PrimitiveJob

from qswap._internal.errors import BackendError, JobInDoubt
from qswap.execution.device import Device, Job, State

_STATES = {
    "DONE": State.DONE,
    "RUNNING": State.RUNNING,
    "INITIALIZING": State.QUEUED,
    "VALIDATING": State.QUEUED,
    "QUEUED": State.QUEUED,
    "ERROR": State.FAILED,
    "CANCELLED": State.CANCELLED,
}
# The jobs of this process that are yet to be fetched, by their provider's id() and their own id.
# Many providers can give no job back, and this lets a later call in the same process go on. The
# provider is kept beside each job, so that its id() passes to no other object.
_IN_FLIGHT: dict[tuple[int, str], tuple[Any, Any]] = {}
# The keywords of a backend's `run` that qswap decides, with what to do instead.
_NOT_TAKEN = {
    "shots": "Set the function's own shots.",
    "memory": "qswap needs every shot.",
    "parameter_binds": "qswap binds the parameters.",
    "seed_simulator": "Use rng.",
    "noise_model": "Set it on the backend, where qswap can see that there is noise to correct.",
    "method": "Set it on the backend, where qswap can suit the circuits to it.",
}


def state_named(status: Any) -> State | None:
    """Return the state for a JobStatus or its name; None for any other."""
    return _STATES.get(str(getattr(status, "name", status)).upper())


class HandleDevice(Device):
    """A BackendV2 or a sampler. Neither can look a job up by a tag.

    Attributes:
        provider: The backend or the sampler.
        run_options: The user's keywords for the backend's `run`.
    """

    provider: Any
    run_options: Mapping[str, Any] = {}
    _submitted: frozenset[str] = frozenset()

    @abstractmethod
    def start(self, job: Job) -> Any:
        """Hand a job to the provider, and return the provider's own job."""

    @abstractmethod
    def read(self, result: Any, job: Job) -> list[BitArray]:
        """Return the shots in the provider's result."""

    @property
    def keeps_jobs(self) -> bool:
        """Whether a later process can get a job back."""
        return hasattr(self.provider, "retrieve_job")

    def configure(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Take keywords for the backend's `run`. Many ignore those that they do not declare."""
        _, *parameters = inspect.signature(self.provider.run).parameters.values()
        named = [each.name for each in parameters if each.kind is not each.VAR_KEYWORD]
        declared = {*self.provider.options, *named} - _NOT_TAKEN.keys()
        for name in options:
            if name in _NOT_TAKEN:
                raise ValueError(f"options cannot set {name}. {_NOT_TAKEN[name]}")
            if name not in declared:
                raise ValueError(
                    f"{self.machine.name} has no option {name}. IBM's options need an ibm_ or a "
                    f"fake_ backend. This one takes {', '.join(sorted(declared)) or 'none'}."
                )
        self.run_options = dict(options)
        return options

    def run(self, job: Job) -> list[BitArray]:
        """Run a job that costs nothing."""
        return self.read(self.start(job).result(), job)

    def submit(self, job: Job) -> str:
        """Start a job, and keep its handle."""
        with self._calling("submit a job"):
            handle = self.start(job)
        job_id = str(getattr(handle, "job_id", str)() or "")
        if not job_id or job_id in self._submitted:
            job_id = job.tag  # The provider's own id would name another job too.
        self._submitted |= {job_id}
        _IN_FLIGHT[id(self.provider), job_id] = self.provider, handle
        return job_id

    def state(self, job_id: str) -> tuple[State, str]:
        """Ask the job. Some report a failure only in their result."""
        handle = self._handle(job_id)
        with self._calling(f"get the status of job {job_id}"):
            # A job that gives no state that is known is waited for, by asking for its result.
            state = state_named(getattr(handle, "status", str)()) or State.DONE
            if state is State.DONE:
                reason = failure(handle.result())
                return (State.FAILED, reason) if reason else (state, "")
        if state is not State.FAILED:
            return state, ""
        if isinstance(handle, PrimitiveJob):
            # This is only a thread that submits and waits, so it fails on a lost reply too.
            raise JobInDoubt(
                f"The sampler raised an error, and its job may or may not have reached "
                f"{self.machine.name}, so it is not submitted again: {_reason(handle)}"
            )
        return state, _reason(handle)

    def fetch(self, job_id: str, job: Job) -> list[BitArray]:
        """Wait for a job, and return its shots."""
        handle = self._handle(job_id)
        with self._calling(f"fetch the result of job {job_id}"):
            return self.read(handle.result(), job)

    def forget(self, job_id: str) -> None:
        """Let go of a job whose shots or whose end are on the disk."""
        _IN_FLIGHT.pop((id(self.provider), job_id), None)

    def cancel(self, job_id: str) -> None:
        """Cancel a job, unless it has ended."""
        if self.state(job_id)[0].waiting:
            with self._calling(f"cancel job {job_id}"):
                self._handle(job_id).cancel()

    def _handle(self, job_id: str) -> Any:
        key = id(self.provider), job_id
        if key not in _IN_FLIGHT:
            if not self.keeps_jobs:
                raise JobInDoubt(
                    f"Job {job_id} was submitted to {self.machine.name}, which has no retrieve_job "
                    "to get it back with. Only the very object that submitted it can fetch it."
                )
            with self._calling(f"retrieve job {job_id}"):
                _IN_FLIGHT[key] = self.provider, self.provider.retrieve_job(job_id)
        return _IN_FLIGHT[key][1]

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        try:
            yield
        except BackendError:
            raise
        except Exception as error:
            cause = str(error) or type(error).__name__
            raise BackendError(f"Could not {doing} on {self.machine.name}: {cause}") from error


def _reason(handle: Any) -> str:
    """Return why a job failed, which Qiskit's jobs tell only when asked for their result."""
    try:
        return failure(handle.result())
    except Exception as error:
        return str(error)


def failure(result: Any) -> str:
    """Return what a backend's result says went wrong; nothing if it succeeded."""
    if getattr(result, "success", True):
        return ""
    failed = [experiment for experiment in result.results if not experiment.success] or [result]
    return str(getattr(failed[0], "status", None) or "No reason was given.").strip()


def succeeded(result: Any) -> Any:
    """Return a backend's result, or raise: Aer reports its failures only in a flag."""
    if reason := failure(result):
        raise BackendError(f"The backend could not run the circuits: {reason}")
    return result
