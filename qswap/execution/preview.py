"""What a round of circuits will cost, before any of it is spent."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from qiskit import QuantumCircuit

from qswap.execution.compiling import duration, survival, two_qubit_gates
from qswap.execution.jobs import Job, Request

_SECONDS_A_JOB = 2.0


@dataclass(frozen=True, repr=False)
class Preview:
    """The cost of a run.

    Attributes:
        paid: whether the backend is a real device.
        pairs: the different circuits that give data; for SWAP tests, the pairs of states.
        shots: all the shots of these jobs, of which `calibration_shots` calibrate.
        later_shots: the most that further rounds, which depend on these results, can add.
        two_qubit_gates, depth: those of the largest compiled circuit. A cswap counts as one.
        survival: the worst circuit's chance of a shot without error, by the device's figures.
        seconds: estimated QPU time, later rounds included; None where the backend has no timing.
    """

    backend: str
    paid: bool
    pairs: int
    shots: int
    calibration_shots: int
    later_shots: int
    jobs: int
    two_qubit_gates: int
    depth: int
    survival: float | None
    seconds: float | None

    def to_dict(self) -> dict[str, Any]:
        """Return the preview as plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        lines = {
            "Backend": self.backend + " (a real device)" * self.paid,
            "Pairs or circuits": f"{self.pairs:,}",
            "Shots": f"{self.shots:,}"
            + f", of which {self.calibration_shots:,} calibrate" * bool(self.calibration_shots)
            + f"; up to {self.later_shots:,} more in later rounds" * bool(self.later_shots),
            "Jobs": f"{self.jobs:,}",
            "Two-qubit gates": f"{self.two_qubit_gates:,}",
            "Depth": f"{self.depth:,}",
        }
        if self.survival is not None:
            lines["Error-free shots"] = f"about {self.survival:.0%}"
        if self.seconds is not None:
            lines["QPU time"] = f"about {self.seconds:,.0f} s"
        return "\n".join(f"{label:<18} {text}" for label, text in lines.items())


def shot_seconds(backend: Any, circuit: QuantumCircuit) -> float | None:
    """Return the time from one shot to the next, on a backend that states its pause."""
    configuration = backend.configuration() if hasattr(backend, "configuration") else None
    pause = getattr(configuration, "default_rep_delay", None)
    return None if pause is None else pause + duration(circuit, backend.target)


def job_seconds(backend: Any, requests: Sequence[Request], job: Job) -> float | None:
    """Estimate a job's QPU time."""
    total = _SECONDS_A_JOB
    for index, rows in job.parts():
        if (each := shot_seconds(backend, requests[index].circuit)) is None:
            return None
        total += each * len(rows) * job.shots
    return total


def preview(device: Any, requests: Sequence[Request], jobs: Sequence[Job], later: int) -> Preview:
    """Price some jobs of compiled requests."""
    circuits = {id(request.circuit): request.circuit for request in requests}.values()
    shots = sum(job.total for job in jobs)
    parts = [(requests[i], len(rows) * job.shots) for job in jobs for i, rows in job.parts()]
    times = [job_seconds(device.backend, requests, job) for job in jobs]
    return Preview(
        device.name,
        device.paid,
        sum(len(request.shots) for request in requests if not request.calibration),
        shots,
        sum(count for request, count in parts if request.calibration),
        later,
        len(jobs),
        max(map(two_qubit_gates, circuits)),
        max(circuit.depth() for circuit in circuits),
        None if device.target is None else min(survival(c, device.target) for c in circuits),
        None if None in times else sum(filter(None, times)) * (1 + later / shots),
    )
