"""The files of a run. docs/hardware.md describes them."""

import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, qpy

from qswap._internal import storage
from qswap.execution.jobs import Job, Request

Attempt = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Round:
    """Compiled requests, their jobs, and the arrays that say what the bits will mean."""

    requests: Sequence[Request]
    jobs: Sequence[Job]
    notes: Mapping[str, np.ndarray]


def circuit_bytes(circuits: Sequence[QuantumCircuit]) -> np.ndarray:
    """Return circuits as an array of QPY bytes."""
    buffer = io.BytesIO()
    qpy.dump(list(circuits), buffer)
    return np.frombuffer(buffer.getvalue(), np.uint8)


def circuits_from(array: np.ndarray) -> list[QuantumCircuit]:
    """Invert `circuit_bytes`."""
    return list(qpy.load(io.BytesIO(array.tobytes())))


@dataclass(frozen=True)
class Folder:
    """A run folder. Every file is written whole or not at all."""

    path: Path

    def file(self, *words: object) -> Path:
        """Return the path of one of the run's files."""
        return self.path / f"run-{'-'.join(map(str, words))}.npz"

    @property
    def started(self) -> bool:
        """Whether the folder holds a run."""
        return self.file("task").exists()

    @property
    def finished(self) -> bool:
        """Whether the run has all its shots."""
        return self.file("finished").exists()

    def task(self) -> dict[str, Any]:
        """Return the function, its arguments, the backend and the seed."""
        if not self.started:
            raise FileNotFoundError(f"{self.path} is no run folder: it has no run-task.npz.")
        with storage.load(self.file("task"), "task") as (facts, _):
            return facts

    def rounds(self) -> list[int]:
        """List the rounds that are planned."""
        found = (re.fullmatch(r"run-plan-(\d+)\.npz", file.name) for file in self.path.iterdir())
        return sorted(int(match[1]) for match in found if match)

    def save_round(self, number: int, plan: Round) -> None:
        """Write a round's plan."""
        circuits = {id(request.circuit): request.circuit for request in plan.requests}
        place = {key: index for index, key in enumerate(circuits)}
        facts = {
            "requests": [
                [place[id(r.circuit)], r.method, r.level, r.calibration] for r in plan.requests
            ],
            "jobs": [[job.shots, len(job.rows)] for job in plan.jobs],
        }
        arrays = {f"note.{name}": array for name, array in plan.notes.items()}
        if plan.jobs:
            arrays["circuits"] = circuit_bytes(list(circuits.values()))
            arrays["entries"] = np.hstack([[job.requests, job.rows] for job in plan.jobs])
        for index, request in enumerate(plan.requests):
            arrays |= {f"values.{index}": request.values, f"shots.{index}": request.shots}
        storage.save(self.file("plan", number), "plan", facts, arrays)

    def round(self, number: int) -> Round:
        """Read what `save_round` wrote."""
        with storage.load(self.file("plan", number), "plan") as (facts, arrays):
            circuits = circuits_from(arrays["circuits"]) if facts["jobs"] else []
            requests = [
                Request(circuits[place], arrays[f"values.{i}"], arrays[f"shots.{i}"], *rest)
                for i, (place, *rest) in enumerate(facts["requests"])
            ]
            jobs, start = [], 0
            for shots, size in facts["jobs"]:
                jobs.append(Job(shots, *arrays["entries"][:, start : start + size]))
                start += size
            notes = {n.removeprefix("note."): a for n, a in arrays.items() if n[:5] == "note."}
            return Round(requests, jobs, notes)

    def attempts(self, number: int, job: int) -> list[Attempt]:
        """Return a job's attempts. Each has a "tag" and a "time", and later an "id" and an "end"."""
        if not self.file("attempts", number, job).exists():
            return []
        with storage.load(self.file("attempts", number, job), "attempts") as (facts, _):
            return list(facts["attempts"])

    def save_attempts(self, number: int, job: int, attempts: Sequence[Attempt]) -> None:
        """Write a job's attempts."""
        storage.save(self.file("attempts", number, job), "attempts", {"attempts": attempts})

    def incidents(self, number: int, job: int) -> list[str]:
        """Describe what went wrong with a job."""
        lines = []
        for attempt in self.attempts(number, job):
            if twins := attempt.get("duplicates"):
                lines.append(
                    f"IBM's client posted job {attempt['id']} again as {', '.join(twins)}; "
                    "copies that had not ended were cancelled."
                )
            if end := attempt.get("end"):
                verb = {"failed": "failed", "overtime": "ran too long"}.get(end, "was cancelled")
                lines.append(f"Job {attempt['id']} {verb}. {attempt['reason']}".strip())
        return lines

    def bits(self, number: int, job: int) -> np.ndarray | None:
        """Return a job's shots, if it has finished."""
        if not self.file("bits", number, job).exists():
            return None
        with storage.load(self.file("bits", number, job), "bits") as (_, arrays):
            return arrays["bits"]

    def save_bits(self, number: int, job: int, bits: np.ndarray) -> None:
        """Write a job's shots."""
        storage.save(self.file("bits", number, job), "bits", {}, {"bits": bits})
