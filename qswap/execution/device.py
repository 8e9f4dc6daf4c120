"""The one protocol through which every backend and sampler is used."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal.arguments import whole
from qswap.hardware.compiling import compile_for
from qswap.hardware.dealing import JobLimits
from qswap.hardware.machine import Account, Machine
from qswap.schemes.batch import Batch, Sweep


@dataclass(frozen=True, eq=False)
class Job:
    """One submission.

    Attributes:
        sweeps: Compiled circuits, each with just the rows of `.rows.values` that are to run.
            One that has a `.tiling` is packed.
        shots: The shots of each of those rows.
        seed: For a simulator's random numbers. No other job has it.
        tag: A name that no other job has, by which a paid device can find it again.
        cap: The most seconds that it may be billed, on a device that takes such a cap.
    """

    sweeps: tuple[Sweep, ...]
    shots: int
    seed: int
    tag: str = ""
    cap: int | None = None

    @classmethod
    def of(cls, batch: Batch, index: int, seed: int = 0) -> Job:
        """Return one job of a batch that has been dealt."""
        parts = [(batch.sweeps[sweep], rows) for sweep, rows in batch.jobs.parts(index)]
        sweeps = tuple(replace(s, rows=s.rows.take(rows), seating=None) for s, rows in parts)
        return cls(sweeps, int(batch.jobs.shots[index]), seed)

    @property
    def pubs(self) -> list[tuple[QuantumCircuit, np.ndarray | None, int]]:
        """The job as a SamplerV2 takes it."""
        pubs: list[tuple[QuantumCircuit, np.ndarray | None, int]] = []
        for sweep in self.sweeps:
            if sweep.circuit.num_parameters:
                pubs.append((sweep.circuit, sweep.rows.values, self.shots))
            else:  # Samplers run a circuit without parameters once, whatever the values' shape.
                pubs += [(sweep.circuit, None, self.shots)] * len(sweep.rows)
        return pubs


class State(StrEnum):
    """Where a job stands, from the most useful to the least."""

    DONE = "done"
    RUNNING = "running"
    QUEUED = "queued"
    FAILED = "failed"
    OVERTIME = "overtime"
    CANCELLED = "cancelled"

    @property
    def waiting(self) -> bool:
        """Whether the job has yet to end."""
        return self in (State.RUNNING, State.QUEUED)


class Destination:
    """What circuits are built for. This one is a machine of which nothing is known.

    Attributes:
        machine: Its name, and what it states of itself.
        witnessed: Whether it may repeat its random numbers, so that each round must show that
            it does not.
        notes: What a preview and a result should say of how it was set up.
    """

    machine = Machine("your own sampler", paid=False)
    witnessed = False
    notes: tuple[str, ...] = ()

    def restrict(self, qubits: Iterable[int]) -> None:
        """Keep all circuits to some of the machine's physical qubits.

        Args:
            qubits: Their numbers, in any order.

        Raises:
            TypeError: If they are no list of integers.
            ValueError: If there are none, one repeats or does not exist, or the machine has no
                numbered qubits to choose from.
        """
        name, target = self.machine.name, self.machine.target
        if target is None or not target.num_qubits:
            raise ValueError(
                f"qubits= chooses among a device's physical qubits, and {name} has none. Leave it "
                'out, or use a backend such as "fake_torino".'
            )
        if isinstance(qubits, str | bytes) or not isinstance(qubits, Iterable):
            raise TypeError(f"qubits must list physical qubits, as [0, 1, 2] does, not {qubits!r}.")
        last = target.num_qubits - 1
        chosen = sorted(whole(f"A qubit of {name} in qubits=", each, 0, last) for each in qubits)
        if not chosen:
            raise ValueError("qubits is empty. List some physical qubits, or leave it out.")
        if len(set(chosen)) < len(chosen):
            raise ValueError(f"qubits names a qubit twice: {chosen}.")
        self.machine = replace(self.machine, qubits=tuple(chosen))

    @property
    def by_parts(self) -> bool:
        """Whether it must be given each tile of a packed circuit as a circuit of its own."""
        return False

    def as_priced(self) -> Destination:
        """Return what a preview describes: for a stand-in, the real device's way of taking jobs."""
        return self

    def compile(self, sweep: Sweep) -> QuantumCircuit:
        """Return a sweep's circuit as the machine will get it."""
        if self.machine.target is None:
            return sweep.circuit
        return compile_for(sweep, self.machine.target, self.machine.name, self.machine.qubits)

    def limits(self, batch: Batch) -> JobLimits:
        """Say what one job of a compiled batch may hold."""
        return JobLimits()

    def configure(self, options: Mapping[str, Any]) -> Mapping[str, Any]:
        """Take the user's `options` or refuse them. Return the form that a run stores them in."""
        raise ValueError(
            f"{self.machine.name} takes no options from qswap. Set {', '.join(options)} on it."
        )

    def account(self) -> Account:
        """Say what pays for its jobs, as far as that can be read now. This never raises."""
        return Account()


class Device(Destination, ABC):
    """Something that runs circuits. Its methods raise `BackendError` if it cannot be reached."""

    @property
    def identity(self) -> str:
        """What a stored run knows it by. Two devices that give different results differ in it."""
        return self.machine.name

    @property
    def by_parts(self) -> bool:
        """Whether it is a simulator, which must be given each tile as a circuit of its own."""
        return not self.machine.paid

    @property
    def keeps_jobs(self) -> bool:
        """Whether a later process can get a job back."""
        return True

    @abstractmethod
    def submit(self, job: Job) -> str:
        """Hand a job over, and return its id. After an error, the job may exist all the same."""

    def simulated_seconds(self, batch: Batch) -> float:
        """Say roughly how long simulating a batch takes; 0 if that is not known."""
        return 0.0

    def behind_sampler(self) -> Device:
        """Return the device as a sampler drives it, through its backend's own `run`."""
        return self

    def find(self, tag: str) -> list[str] | None:
        """Return the ids of the jobs with a tag, oldest first; None if the device cannot say."""
        return None

    @abstractmethod
    def state(self, job_id: str) -> tuple[State, str]:
        """Say where a job stands and, if it went wrong, why."""

    @abstractmethod
    def fetch(self, job_id: str, job: Job) -> list[BitArray]:
        """Wait for a job, and return all its shots in order, in as many arrays as suits."""

    @abstractmethod
    def cancel(self, job_id: str) -> None:
        """Cancel a job, unless it has ended."""

    def usage(self, job_id: str) -> float | None:
        """Return the seconds that an ended job was billed; None while the device cannot say."""
        return None

    def forget(self, job_id: str) -> None:
        """Let go of whatever is held for a job, whose shots or whose end are now on the disk."""

    def run(self, job: Job) -> list[BitArray]:
        """Submit a job that costs nothing, and fetch it."""
        return self.fetch(self.submit(job), job)
