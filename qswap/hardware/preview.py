"""What a batch will cost, before any of it is spent."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qswap._internal.arguments import counted
from qswap.hardware.figures import duration, survival, two_qubit_gates
from qswap.schemes.batch import Batch, Role

# IBM's own estimate of a job's overhead.
SECONDS_A_JOB = 2.0


@dataclass(frozen=True, repr=False)
class Preview:
    """The cost of a run.

    Attributes:
        backend: The backend's name.
        paid: Whether it is a real device.
        pairs: The different circuits that give data; for SWAP tests, the pairs of states.
        shots: All the shots of these jobs.
        calibration_shots: Those of them that calibrate or check the device.
        later_shots: The most that further rounds, which depend on these results, can add.
        jobs: The number of submissions.
        rows: The circuits in them with their angles bound, repeats included. Some vendors charge
            for each.
        two_qubit_gates: Those of the largest compiled circuit. A cswap counts as one.
        depth: That of the deepest.
        survival: The worst circuit's chance of a shot without error, by the device's figures.
        seconds: Estimated QPU time, later rounds included; None where the backend has no timing.
    """

    backend: str
    paid: bool
    pairs: int
    shots: int
    calibration_shots: int
    later_shots: int
    jobs: int
    rows: int
    two_qubit_gates: int
    depth: int
    survival: float | None
    seconds: float | None

    def to_dict(self) -> dict[str, Any]:
        """Return the preview as plain values, ready for JSON."""
        return asdict(self)

    def __repr__(self) -> str:
        shots = f"{self.shots:,}"
        if self.calibration_shots:
            shots += f", of which {self.calibration_shots:,} calibrate"
        if self.later_shots:
            shots += f"; up to {self.later_shots:,} more in later rounds"
        lines = {
            "Backend": f"{self.backend} (a real device)" if self.paid else self.backend,
            "Pairs or circuits": f"{self.pairs:,}",
            "Shots": shots,
            "Jobs": f"{self.jobs:,}, with {counted(self.rows, 'bound circuit')}",
            "Two-qubit gates": f"{self.two_qubit_gates:,}",
            "Depth": f"{self.depth:,}",
        }
        if self.survival is not None:
            lines["Error-free shots"] = f"about {self.survival:.0%}"
        if self.seconds is not None:
            lines["QPU time"] = f"about {self.seconds:,.0f} s"
        return "\n".join(f"{label:<18} {text}" for label, text in lines.items())


@dataclass(frozen=True, eq=False)
class Machine:
    """What is known of a device without running anything.

    Attributes:
        name: Its name.
        paid: Whether it may be a real device.
        noisy: Whether its results need correcting.
        target: What circuits are compiled for; None where any circuit runs.
        pause: The seconds from the end of one shot to the next, where it states them.
        qubits: The physical qubits that may be used; None for any.
    """

    name: str
    paid: bool = True
    noisy: bool = True
    target: Target | None = None
    pause: float | None = None
    qubits: tuple[int, ...] | None = None

    def shot_seconds(self, circuit: QuantumCircuit) -> float | None:
        """Return the time from one shot of a compiled circuit to the next, if that is known."""
        if self.pause is None or self.target is None:
            return None
        return self.pause + duration(circuit, self.target)


def preview(machine: Machine, batch: Batch, jobs: Sequence[int]) -> Preview:
    """Price some jobs of a compiled batch."""
    sweep_shots = np.zeros(len(batch.sweeps), int)
    calibration_shots = 0
    total_rows = 0
    for job in jobs:
        size = int(batch.jobs.shots[job])
        for index, rows in batch.jobs.parts(job):
            total_rows += len(rows)
            sweep_shots[index] += size * len(rows)
            roles = batch.sweeps[index].rows.roles[rows]
            calibration_shots += size * int(np.count_nonzero(roles != Role.DATA))
    shots = int(sweep_shots.sum())
    circuits = [sweep.circuit for sweep in batch.sweeps]
    times = [machine.shot_seconds(circuit) for circuit in circuits]
    seconds = None
    if None not in times:
        seconds = SECONDS_A_JOB * len(jobs) + float(sweep_shots @ np.array(times))
        seconds *= 1 + batch.plan.later_shots / shots
    target = machine.target
    return Preview(
        backend=machine.name,
        paid=machine.paid,
        pairs=sum(int(np.count_nonzero(s.rows.roles == Role.DATA)) for s in batch.sweeps),
        shots=shots,
        calibration_shots=calibration_shots,
        later_shots=batch.plan.later_shots,
        jobs=len(jobs),
        rows=total_rows,
        two_qubit_gates=max(map(two_qubit_gates, circuits)),
        depth=max(circuit.depth() for circuit in circuits),
        survival=None if target is None else min(survival(each, target) for each in circuits),
        seconds=seconds,
    )
