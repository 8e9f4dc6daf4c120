"""The one step from circuits to bits, with the run folder that makes it durable."""

import hashlib
import json
import os
import secrets
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypedDict

import filelock
import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import Seed, generator, whole
from qswap._internal.progress import progress
from qswap.execution.devices import Device, connect
from qswap.execution.folder import Folder, Round
from qswap.execution.ideal import BackendError
from qswap.execution.jobs import Request, gather
from qswap.execution.local import Local
from qswap.execution.preview import Preview, preview
from qswap.execution.remote import Pending, Ticket, see_through

latest_folder: ContextVar[Path | None] = ContextVar("latest_folder", default=None)
MAX_MEASURED = 10**9
Plan = tuple[Sequence[Request], Mapping[str, np.ndarray]]


class RunOptions(TypedDict, total=False):
    """The keywords of every function that runs circuits. docs/hardware.md describes them."""

    backend: Any
    store: storage.PathLike | None
    fresh: bool
    rng: Seed
    wait: bool
    confirm: Callable[[Preview], bool] | None
    executor: Executor | None


class Previewed(Exception):
    """Carries the preview out of a run that was only to be priced."""


def only_preview(cost: Preview) -> bool:
    """As `confirm`, stop a run before it touches a folder or spends a shot."""
    raise Previewed(cost)


class Run:
    """One call of a public function: its seed, its device, its folder, and its rounds of circuits.

    Args:
        function: the function's public name, by which `qswap.resume` calls it again.
        inputs: its arguments that have a `fingerprint` and a `save`.
        arguments: its other arguments, as plain values.

    Attributes:
        device: None for the fast path.
        identity: a number that differs between any two runs with different shots.
        notes: what a reader of the result should know about the run.
    """

    def __init__(
        self,
        function: str,
        inputs: Mapping[str, Any],
        arguments: Mapping[str, Any],
        *,
        backend: Any = None,
        store: storage.PathLike | None = None,
        fresh: bool = False,
        rng: Seed = None,
        wait: bool = True,
        confirm: Callable[[Preview], bool] | None = None,
        executor: Executor | None = None,
    ) -> None:
        dry = confirm is only_preview
        backend = "aer" if dry and backend is None else backend
        self.device: Device | None = None if backend is None else connect(backend)
        self.paid = self.device is not None and self.device.paid
        self.seed = int(generator(rng).integers(2**63))
        self.identity = secrets.randbits(63) if self.paid else self.seed
        self.notes: list[str] = []
        self.folder: Folder | None = None
        self._inputs, self._wait, self._confirm, self._rounds = inputs, wait, confirm, 0
        self._compiled: dict[int, tuple[QuantumCircuit, QuantumCircuit]] = {}
        self._executor = executor
        self._lock: filelock.BaseFileLock | None = None
        if dry or (store is None and not self.paid):
            return
        self._task = {
            "function": function,
            "inputs": {name: [type(x).__name__, x.fingerprint] for name, x in inputs.items()},
            "arguments": json.loads(json.dumps(dict(arguments))),
            "backend": self.device and self.device.identity,
            "rng": int(rng) if isinstance(rng, int | np.integer) else None,
        }
        self.folder = (
            self._default_folder(fresh) if store is None else Folder(Path(store).expanduser())
        )
        latest_folder.set(self.folder.path)
        if self.folder.started:
            self._reopen(self.folder, fresh, store is None)

    def _default_folder(self, fresh: bool) -> Folder:
        """Return the task's latest folder; or the next, if that is finished and not wanted."""
        home = Path(os.environ.get("QSWAP_HOME") or Path.home() / ".qswap") / "runs"
        name = hashlib.sha256(json.dumps(self._task, sort_keys=True).encode()).hexdigest()[:16]
        repeat = 1
        while Folder(home / f"{name}-{repeat + 1}").started:
            repeat += 1
        return Folder(
            home / f"{name}-{repeat + (fresh and Folder(home / f'{name}-{repeat}').finished)}"
        )

    def _reopen(self, folder: Folder, fresh: bool, unasked: bool) -> None:
        stored = folder.task()
        now = {**self._task["inputs"], **self._task["arguments"], "backend": self._task["backend"]}
        then = {**stored["inputs"], **stored["arguments"], "backend": stored["backend"]}
        changed = [name for name in then if now.get(name) != then[name]]
        changed += ["function"] * (stored["function"] != self._task["function"])
        changed += ["rng"] * (self._task["rng"] not in (None, stored["rng"]))
        if changed:
            raise ValueError(
                f"{folder.path} holds a run with another {' and '.join(changed)}. Call with the "
                "same arguments or use qswap.resume to go on with it, or choose another store."
            )
        self.seed, self.identity = stored["seed"], stored["identity"]
        if fresh and not folder.finished:
            warnings.warn(
                f"Going on with the unfinished run in {folder.path}. Once it has finished, a call "
                "with fresh pays for another, so look at it with qswap resume.",
                stacklevel=5,
            )
        if folder.finished and fresh:
            raise ValueError(f"{folder.path} holds a finished run. For a fresh one, change store.")
        if folder.finished:
            self.notes.append(f"This is the finished run in {folder.path}; no new shot was taken.")
            if unasked:
                warnings.warn(f"{self.notes[-1]} Pass fresh=True to pay for another.", stacklevel=5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.folder is None or self._lock is None:
            return
        try:
            if error is None and not self.folder.finished:
                storage.save(self.folder.file("finished"), "finished", {})
            elif (
                error is not None
                and not isinstance(error, Pending | ValueError)
                and self.folder.started
            ):
                advice = f"Nothing is lost. To go on: qswap resume {self.folder.path}"
                if isinstance(error, KeyboardInterrupt):
                    print(f"Submitted jobs keep their place. {advice}", file=sys.stderr)
                else:
                    error.add_note(advice)
        finally:
            self._lock.release()

    def round(
        self, make: Callable[[np.random.Generator], Plan], later: int = 0
    ) -> tuple[Round, list[BitArray]]:
        """Run one round of circuits, and return its plan and each request's shots, row after row.

        Args:
            make: gives the requests, and arrays that say what their bits mean. A stored round is
                read instead, so a resumed run depends on no random number or compiler version.
            later: the most shots that later rounds may take, for the preview.
        """
        number, self._rounds = self._rounds, self._rounds + 1
        if self.folder and self.folder.started:
            self._open(self.folder)
        if self.folder and self.folder.file("plan", number).exists():
            plan = self.folder.round(number)
        else:
            requests, notes = make(np.random.default_rng([self.seed, number]))
            whole(
                "The shots to measure one by one",
                sum(r.shots.sum() for r in requests),
                0,
                MAX_MEASURED,
            )
            requests = [self.compile(request) for request in requests]
            plan = Round(requests, self.device.pack(requests) if self.device else [], notes)
            self._approve(plan, range(len(plan.jobs)), later)
            if self.folder:
                self._open(self.folder)
                self.folder.save_round(number, plan)
        if not plan.jobs:
            return plan, []
        shots = gather(plan.requests, plan.jobs, self._results(number, plan, later))
        widths = [request.circuit.num_clbits for request in plan.requests]
        return plan, [
            BitArray(s[:, -((n + 7) // 8) :], n) for s, n in zip(shots, widths, strict=True)
        ]

    def goes_on(self, wanted: bool) -> bool:
        """Say whether another round follows. A stored run keeps the answer that it first had."""
        if self.folder and self.folder.file("plan", self._rounds).exists():
            return True
        return wanted and not (self.folder and self.folder.finished)

    def compile(self, request: Request) -> Request:
        """Return a request as the device will get it. Each circuit object is compiled once."""
        assert self.device is not None
        circuit = request.circuit
        if id(circuit) not in self._compiled:
            self._compiled[id(circuit)] = circuit, self.device.compile(request)
        compiled = self._compiled[id(circuit)][1]
        column = {parameter.name: index for index, parameter in enumerate(circuit.parameters)}
        kept = [column[parameter.name] for parameter in compiled.parameters]
        values = request.values if len(kept) == len(column) else request.values[:, kept]
        return replace(request, circuit=compiled, values=values)

    def _approve(self, plan: Round, jobs: Sequence[int], later: int) -> None:
        """Ask, once in a call, before the first shot is spent."""
        if self._confirm and len(jobs):
            confirm, self._confirm = self._confirm, None
            if not confirm(
                preview(self.device, plan.requests, [plan.jobs[j] for j in jobs], later)
            ):
                raise BackendError("The run was declined, and nothing was submitted.")

    def _open(self, folder: Folder) -> None:
        """Become the folder's one writer, and store the task if it is new."""
        if self._lock is not None:
            return
        was_started = folder.started
        folder.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(folder.path / "run.lock")
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            raise BackendError(f"Another process is working on the run in {folder.path}.") from None
        self._lock = lock
        if was_started:
            if folder.task()["identity"] == self.identity:
                return
        elif not folder.started:
            for name, value in self._inputs.items():
                value.save(folder.file("input", name))
            facts = self._task | {"seed": self.seed, "identity": self.identity}
            storage.save(folder.file("task"), "task", facts)
            return
        raise BackendError(f"Another process has just started a run in {folder.path}.")

    def _results(self, number: int, plan: Round, later: int) -> list[np.ndarray]:
        """Return each job's shots: from the folder if they are there, else from the device."""
        device, folder = self.device, self.folder
        assert device is not None
        stored = ((j, folder.bits(number, j) if folder else None) for j in range(len(plan.jobs)))
        results = {index: bits for index, bits in stored if bits is not None}
        left = [index for index in range(len(plan.jobs)) if index not in results]
        with progress(sum(plan.jobs[j].total for j in left), "shots", device.name) as bar:

            def keep(index: int, bits: np.ndarray) -> None:
                if len(bits) != (total := plan.jobs[index].total):
                    raise BackendError(f"{device.name} returned {len(bits):,} shots of {total:,}.")
                if folder:
                    folder.save_bits(number, index, bits)
                results[index] = bits
                bar.update(total)

            if isinstance(device, Local):
                self._approve(plan, left, later)
                for index, bits in self._run_locally(device, number, plan, left):
                    keep(index, bits)
            else:
                assert folder is not None
                tickets = [Ticket(device, folder, number, plan, index) for index in left]
                see_through(
                    tickets, lambda jobs: self._approve(plan, jobs, later), keep, self._wait
                )
                self.notes += [
                    n for j in range(len(plan.jobs)) for n in folder.incidents(number, j)
                ]
        return [results[index] for index in range(len(plan.jobs))]

    def _run_locally(
        self, device: Local, number: int, plan: Round, jobs: Sequence[int]
    ) -> Iterator[tuple[int, np.ndarray]]:
        seeds = {
            j: int(np.random.default_rng([self.seed, number, j, 1]).integers(2**62)) for j in jobs
        }
        if self.paid:
            return ((j, self._run_paid(device, number, plan, j, seeds[j])) for j in jobs)
        if self._executor is None:
            return ((j, device.run(plan.requests, plan.jobs[j], seeds[j])) for j in jobs)
        futures = {
            self._executor.submit(device.run, plan.requests, plan.jobs[j], seeds[j]): j
            for j in jobs
        }
        return ((futures[future], future.result()) for future in as_completed(futures))

    def _run_paid(
        self, device: Local, number: int, plan: Round, index: int, seed: int
    ) -> np.ndarray:
        folder = self.folder
        assert folder is not None
        if attempts := folder.attempts(number, index):
            record = folder.file("attempts", number, index)
            try:
                started = device.retrieve(attempts[-1]["id"])
            except BackendError as error:
                raise BackendError(f"{error}. To submit it again, delete {record}.") from None
        else:
            started = device.start(plan.requests, plan.jobs[index], seed)
            folder.save_attempts(number, index, [{"id": str(started.job_id())}])
        return device.finish(started, plan.requests, seed)
