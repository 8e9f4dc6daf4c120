"""The files of a run. docs/hardware.md describes them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from qswap._internal import storage
from qswap._internal.circuit_files import decode_with_circuits, encode_with_circuits
from qswap._internal.errors import BackendError, JobInDoubt
from qswap.execution import version1
from qswap.execution.run_records import Attempt, RunRecord
from qswap.execution.settings import Settings
from qswap.execution.task import Description, Input, input_arrays, input_fingerprint, input_from
from qswap.schemes.batch import Batch

_RESTORE = "Restore it from a copy; without one, start again in another folder."
# How to go on, for each kind of file that is damaged or belongs elsewhere.
_REMEDIES = {
    "task": _RESTORE,
    "input": "Call the function again with the same arguments and this store, which needs no copy.",
    "plan": _RESTORE,
    "attempts": "Restore it from a copy. Without it, its job can only be paid for again.",
    "bits": "Delete it and resume: its job is then fetched again, or simulated again.",
    "finished": "Delete it and resume.",
}


class Store:
    """Where a run keeps its rounds. This one keeps nothing, as suits a simulator."""

    path: Path | None = None
    finished = False

    def batch(self, number: int) -> Batch | None:
        """Return a round's batch, if it is stored."""
        return None

    def save_batch(self, number: int, batch: Batch) -> None:
        """Keep a round's batch."""

    def bits(self, number: int, job: int, shots: int) -> np.ndarray | None:
        """Return a job's shots as rows of packed bytes, if they are stored."""
        return None

    def save_bits(self, number: int, job: int, bits: np.ndarray) -> None:
        """Keep a job's shots."""

    def finish(self, rounds: int) -> None:
        """Mark the run as having all its shots."""

    def close(self) -> None:
        """Let another process work on the run."""


class Folder(Store):
    """A run folder. It has one writer, and each file is written whole and names its run."""

    path: Path

    def __init__(self, path: storage.PathLike) -> None:
        self.path = Path(path).expanduser()
        self._lock: ExitStack | None = None
        self._unwritten_inputs: Mapping[str, Input] | None = None

    def file(self, *words: object) -> Path:
        """Return the path of one of the run's files."""
        return self.path / f"run-{'-'.join(map(str, words))}.npz"

    @property
    def started(self) -> bool:
        """Whether the folder holds a run. Rounds without their task are refused."""
        if self.file("task").exists():
            return True
        # The inputs are written first, so they alone are only a start that was cut short.
        stray = [f.name for f in self.path.glob("run-*.npz") if not f.name.startswith("run-input")]
        if stray and not self.file("task").exists():
            raise ValueError(
                f"{self.path} holds {min(stray)} but no run-task.npz, so nothing says what was "
                f"measured there. {_RESTORE}"
            )
        return bool(stray)

    @property
    def finished(self) -> bool:  # type: ignore[override]
        """Whether the run was marked as having all its shots."""
        return self.file("finished").exists()

    @cached_property
    def record(self) -> RunRecord:
        """The task, the backend and the seed."""
        if not self.started:
            raise FileNotFoundError(f"{self.path} is no run folder: it has no run-task.npz.")
        with storage.load(self.file("task"), "task", _REMEDIES["task"]) as (facts, _):
            if facts["version"] == 1:
                return version1.run_record(facts, self.file("input", "circuit"))
            task = Description(**facts.pop("task"))
            task = replace(task, notes=tuple(task.notes))
            settings = Settings.from_json(facts.pop("settings", {}))
            return RunRecord(task=task, settings=settings, **facts)

    def begin(self, record: RunRecord, inputs: Mapping[str, Input]) -> None:
        """Take on a new run. Nothing is written before its first batch."""
        self.record = record
        self._unwritten_inputs = inputs

    def inputs(self) -> dict[str, Input]:
        """Return the task's ensembles or its circuit."""
        inputs = {}
        for name, fingerprint in self.record.task.inputs.items():
            path = self.file("input", name)
            if not path.exists():
                raise ValueError(f"{path} is missing. {_REMEDIES['input']}")
            if self.record.version == 1:
                inputs[name] = version1.read_input(path, _REMEDIES["input"])
            else:
                with self._reading("input", name) as (_, arrays):
                    inputs[name] = input_from(arrays)
            if input_fingerprint(inputs[name]) != fingerprint:
                raise ValueError(f"{path} belongs to another run. {_REMEDIES['input']}")
        return inputs

    def count_rounds(self) -> int:
        """Return how many rounds are planned, and refuse a folder that has lost one's plan."""
        names = " ".join(file.name for file in self.path.glob("run-*.npz"))
        count = 1 + max(
            map(int, re.findall(r"run-(?:plan|bits|attempts)-(\d+)", names)), default=-1
        )
        if self.finished:
            with self._reading("finished") as (facts, _):
                count = max(count, facts.get("rounds", 1))
        for number in range(count):
            if not self.file("plan", number).exists():
                raise ValueError(f"{self.file('plan', number)} is missing. {_RESTORE}")
        return count

    def batch(self, number: int) -> Batch | None:
        """Return a round's batch, if it is planned."""
        if not self.file("plan", number).exists():
            return None
        with self._reading("plan", number) as (facts, arrays):
            if facts["version"] == 1:
                return version1.batch(facts, arrays)
            return decode_with_circuits(facts["batch"], arrays)

    def save_batch(self, number: int, batch: Batch) -> None:
        """Write a round's batch."""
        tree, arrays = encode_with_circuits(batch)
        self._write(("plan", number), {"batch": tree}, arrays)

    def attempts(self, number: int, job: int) -> list[Attempt]:
        """Return the attempts at a paid job."""
        if not self.file("attempts", number, job).exists():
            return []
        with self._reading("attempts", number, job) as (facts, _):
            attempts = [Attempt(**each) for each in facts["attempts"]]
            return [replace(each, duplicates=tuple(each.duplicates)) for each in attempts]

    def all_attempts(self) -> list[Attempt]:
        """Return the attempts at all the run's jobs."""
        return [attempt for place in self.attempted() for attempt in self.attempts(*place)]

    def check_never_posted(self, number: int, job: int) -> None:
        """Refuse a job without attempts that must have had one, since jobs are posted in order."""
        if self.finished or any(place > (number, job) for place in self.attempted()):
            raise JobInDoubt(
                f"{self.file('attempts', number, job)} is missing, and its job was submitted. "
                "Restore it from a copy; or to pay for that job again, call qswap.resume with "
                "resubmit=True."
            )

    def attempted(self) -> list[tuple[int, int]]:
        """Return the round and the index of each job that has attempts."""
        names = (file.name for file in self.path.glob("run-attempts-*"))
        found = (re.fullmatch(r"run-attempts-(\d+)-(\d+)\.npz", name) for name in names)
        return sorted((int(match[1]), int(match[2])) for match in found if match)

    def save_attempts(self, number: int, job: int, attempts: Sequence[Attempt]) -> None:
        """Write the attempts at a paid job."""
        self._write(("attempts", number, job), {"attempts": list(map(asdict, attempts))})
        storage.sync_folder(self.path)  # An intent must outlast a power cut.

    def bits(self, number: int, job: int, shots: int) -> np.ndarray | None:
        """Return a job's shots as rows of packed bytes, if it has finished."""
        if not self.file("bits", number, job).exists():
            return None
        with self._reading("bits", number, job) as (_, arrays):
            if len(arrays["bits"]) != shots:
                raise ValueError(f"it has {len(arrays['bits']):,} shots, and its job {shots:,}.")
            return arrays["bits"]

    def save_bits(self, number: int, job: int, bits: np.ndarray) -> None:
        """Write a job's shots."""
        self._write(("bits", number, job), {}, {"bits": bits})

    def finish(self, rounds: int) -> None:
        """Mark the run as having all its shots."""
        if not self.finished:
            self._write(("finished",), {"rounds": rounds})

    def claim(self) -> None:
        """Become the folder's one writer, and write the task if it is new."""
        if self._lock is not None:
            return
        lock = ExitStack()
        lock.enter_context(storage.only_writer(self.path))
        self._lock = lock
        if self._unwritten_inputs is None:
            return
        if self.started:
            raise BackendError(f"Another process has just started a run in {self.path}.")
        for name, value in self._unwritten_inputs.items():
            self._write(("input", name), {}, input_arrays(value))
        storage.save(self.file("task"), "task", asdict(self.record))
        self._unwritten_inputs = None

    def close(self) -> None:
        """Let another process work on the run."""
        if self._lock is not None:
            self._lock.close()
            self._lock = None

    @cached_property
    def _stamp(self) -> str:
        return self.record.stamp

    def _write(
        self,
        words: tuple[Any, ...],
        facts: dict[str, Any],
        arrays: Mapping[str, np.ndarray] | None = None,
    ) -> None:
        self.claim()
        path = self.file(*words)
        storage.save(path, words[0], facts | {"run": self._stamp, "name": path.name}, arrays)

    @contextmanager
    def _reading(
        self, kind: str, *place: object
    ) -> Iterator[tuple[dict[str, Any], dict[str, np.ndarray]]]:
        path = self.file(kind, *place)
        with storage.load(path, kind, _REMEDIES[kind]) as (facts, arrays):
            if facts["version"] == 1:
                owned = self.record.version == 1  # Files of that format name no run.
            else:
                owned = (facts["run"], facts["name"]) == (self._stamp, path.name)
            if not owned:
                raise ValueError("it belongs to another run, or to another job.")
            yield facts, arrays
