"""The loop that drives a task on a device, with a store."""

import secrets
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal import storage
from qswap._internal.arguments import Seed, generator
from qswap._internal.errors import JobInDoubt
from qswap._internal.progress import progress
from qswap.execution import usage
from qswap.execution.analytic import ANALYTIC, Analytic
from qswap.execution.approval import Approval
from qswap.execution.by_parts import simulate
from qswap.execution.connect import connect, set_up
from qswap.execution.device import Device, Job
from qswap.execution.fast import FastPath
from qswap.execution.folder import Folder, Store
from qswap.execution.home import default_folder
from qswap.execution.queue import Queue, Ruling, Ticket
from qswap.execution.rounds import Rounds, conditions_of
from qswap.execution.run_records import RunRecord
from qswap.execution.settings import Settings, checked_parallel, plain_options
from qswap.execution.task import Task
from qswap.hardware.dealing import gathered, stacked
from qswap.hardware.packing import unpacked
from qswap.hardware.preview import Preview
from qswap.hardware.pricing import usual_caps
from qswap.hardware.witness import RepeatedShots
from qswap.schemes.batch import Batch

# Takes a job's index and its shots.
_Keep = Callable[[int, Sequence[BitArray]], None]
# How many frames above `Run._open` the user's own call lies.
_CALLER = 5
_FINISHED = "This is the finished run in {}; no new shot was taken."


def draw_seed(rng: Seed) -> int:
    """Return the number that all of a run's random numbers follow from."""
    return int(generator(rng).integers(2**63))


class Run[Result]:
    """One task on one device. Its keywords are `RunOptions`, and a ruling on any job in doubt.

    Attributes:
        device: What takes the shots.
        store: Where they are kept.
    """

    def __init__(
        self,
        task: Task[Any, Result],
        *,
        backend: Any = None,
        rng: Seed = None,
        store: storage.PathLike | None = None,
        fresh: bool = False,
        wait: bool = True,
        confirm: Callable[[Preview], bool] | None = None,
        executor: Executor | None = None,
        options: Mapping[str, Any] | None = None,
        qubits: Iterable[int] | None = None,
        parallel: int | None = None,
        ruling: Ruling | None = None,
    ) -> None:
        self.device, self._settings = _device_for(task, backend, options, qubits, parallel)
        self.store = Store()
        self._wait = wait
        self._executor = executor
        self._ruling = ruling or Ruling()
        self._was_finished = False
        self._in_default_folder = store is None
        self._seed = draw_seed(rng)
        # The same seed gives a simulator the same shots, and a real device new ones.
        self._identity = secrets.randbits(63) if self.device.machine.paid else self._seed
        if store is not None or self.device.machine.paid:
            given_seed = int(rng) if isinstance(rng, int | np.integer) else None
            self.store = self._open(task, store, given_seed, fresh)
        self._rounds = Rounds(task, conditions_of(self.device, self._identity))
        self._approval = Approval(self._rounds, self.device, self._seed, confirm, self._most_billed)

    def drive(self) -> bool:
        """Run rounds until the task needs no more. Return False if jobs were left in the queue."""
        rounds, store = self._rounds, self.store
        with self._holding_the_store():
            while True:
                # A stored round is read, so resuming depends on no random number or compiler.
                batch = store.batch(rounds.number)
                if batch is None:
                    batch = None if store.finished else rounds.next_batch(self.device, self._seed)
                    if batch is None:
                        self._finish()
                        return True
                    self._approval.for_round(batch)
                    store.save_batch(rounds.number, batch)
                bits = self._measure(rounds.number, batch)
                if bits is None:
                    return False
                rounds.add(batch, bits)

    def result(self) -> Result:
        """Return the answer of a run that has been driven to its end."""
        notes = list(self.device.notes)
        if self._was_finished and not self._approval.given:
            notes.append(_FINISHED.format(self.store.path))
        if isinstance(self.store, Folder) and self.device.machine.paid:
            attempts = self.store.all_attempts()
            notes += [line for attempt in attempts for line in attempt.incidents]
            if (seconds := usage.total_usage(attempts)) is not None:
                billed = usage.in_words(seconds, usage.uncounted(attempts))
                notes.append(f"QPU time billed for the run in {self.store.path}: {billed}.")
        return self._rounds.result(notes, folder=self.store.path)

    def _finish(self) -> None:
        self.store.finish(self._rounds.number)
        if isinstance(self.store, Folder) and isinstance(self.device, Device):
            usage.record_late_usage(self.store, self.device)

    def _most_billed(self) -> float:
        assert isinstance(self.store, Folder)
        return usage.most_billed(self.store.all_attempts())

    def _measure(self, number: int, batch: Batch) -> list[BitArray] | None:
        """Return each sweep's shots: from the store where they are there, else from the device."""
        if not batch.sweeps:
            return []
        device = self.device
        assert isinstance(device, Device)
        stored = (self.store.bits(number, i, batch.jobs.total(i)) for i in range(len(batch.jobs)))
        results = {index: bits for index, bits in enumerate(stored) if bits is not None}
        left = [index for index in range(len(batch.jobs)) if index not in results]
        with progress(sum(map(batch.shots_in, left)), "shots", device.machine.name) as bar:

            def keep(index: int, parts: Sequence[BitArray]) -> None:
                results[index] = stacked(parts, batch.num_bits, batch.jobs.total(index))
                self.store.save_bits(number, index, results[index])
                bar.update(batch.shots_in(index))

            if not device.machine.paid:
                self._approval.for_jobs(batch, left)
                seconds = device.simulated_seconds(unpacked(batch)) * len(left) / len(batch.jobs)
                self._rounds.announce(seconds, batch.shots, batch.plan.later_shots)
                self._simulate(device, number, batch, left, keep)
            elif not self._pay(device, number, batch, left, keep):
                return None
        return gathered(batch, [results[index] for index in range(len(batch.jobs))])

    def _job(self, number: int, batch: Batch, index: int) -> Job:
        seed = np.random.default_rng([self._seed, number, index, 1]).integers(2**62)
        return Job.of(batch, index, int(seed))

    def _simulate(
        self, device: Device, number: int, batch: Batch, left: list[int], keep: _Keep
    ) -> None:
        if self._executor is None:
            for index in left:
                keep(index, simulate(device, self._job(number, batch, index)))
            return
        jobs = {index: self._job(number, batch, index) for index in left}
        futures = {self._executor.submit(simulate, device, jobs[index]): index for index in left}
        for future in as_completed(futures):
            keep(futures[future], future.result())

    def _pay(self, device: Device, number: int, batch: Batch, left: list[int], keep: _Keep) -> bool:
        folder = self.store
        assert isinstance(folder, Folder)
        if left:
            folder.claim()

        def keep_ticket(ticket: Ticket, parts: list[BitArray]) -> None:
            keep(ticket.index, parts)
            ticket.record_usage()
            device.forget(str(ticket.job_id))

        caps = usual_caps(device.machine, batch)
        tickets = []
        for index in left:
            job = replace(self._job(number, batch, index), cap=caps[index])
            tickets.append(Ticket(device, folder, number, index, job))
        queue = Queue(batch, tickets, self._approval, keep_ticket, self._ruling)
        return queue.see_through(self._wait)

    def _open(
        self, task: Task[Any, Any], store: storage.PathLike | None, rng: int | None, fresh: bool
    ) -> Folder:
        """Return the run's folder. If that holds the run already, take over its seed."""
        backend = self.device.identity
        settings = self._settings
        if store is None:
            folder = default_folder(task, backend, rng, settings, fresh)
        else:
            folder = Folder(store)
        if not folder.started:
            record = RunRecord(
                task=task.description,
                backend=backend,
                rng=rng,
                seed=self._seed,
                identity=self._identity,
                version=storage.FORMAT_VERSION,
                settings=settings,
            )
            folder.begin(record, task.inputs)
            return folder
        _check_same_run(folder, task, backend, rng, settings)
        folder.count_rounds()
        self._seed = folder.record.seed
        self._identity = folder.record.identity
        if folder.finished and fresh:
            raise ValueError(f"{folder.path} holds a finished run. For a fresh one, change store.")
        self._was_finished = folder.finished
        if folder.finished and store is None:
            note = _FINISHED.format(folder.path)
            warnings.warn(f"{note} Pass fresh=True to pay for another.", stacklevel=_CALLER)
        elif fresh:
            warnings.warn(
                f"Going on with the unfinished run in {folder.path}. Once it has finished, a call "
                "with fresh pays for another, so look at it with qswap resume.",
                stacklevel=_CALLER,
            )
        return folder

    @contextmanager
    def _holding_the_store(self) -> Iterator[None]:
        """Be an unfinished folder's one writer, and add the way on to whatever stops the run."""
        store = self.store
        try:
            if isinstance(store, Folder) and store.started and not store.finished:
                store.claim()
            yield
        except RepeatedShots as error:
            store.close()
            if self._in_default_folder and store.path is not None:
                # Set aside, they no longer stop the same call with a mended sampler.
                store.path.rename(f"{store.path}.repeated.{self._identity}")
            elif store.path is not None:
                error.add_note(f"Those shots are in {store.path}. Choose another store.")
            raise
        except BaseException as error:
            if isinstance(store, Folder) and store.file("task").exists():
                _advise(error, store.path)
            raise
        finally:
            store.close()


def _device_for(
    task: Task[Any, Any],
    backend: Any,
    options: Any,
    qubits: Iterable[int] | None,
    parallel: int | None,
) -> tuple[Device | FastPath, Settings]:
    if isinstance(backend, str) and backend == ANALYTIC:
        if task.fast_path_pair is None or plain_options(options) or qubits is not None:
            raise ValueError(
                'backend="analytic" serves estimates of states that can be listed, and takes no '
                'options or qubits. Use "aer".'
            )
        return Analytic(), Settings()
    if backend is not None and not isinstance(backend, FastPath):
        return set_up(connect(backend), options, qubits, parallel)
    # The fast path has no place for options or qubits, and Aer's own takes them or says why not.
    if task.fast_path_pair is None or plain_options(options) or qubits is not None:
        return set_up(connect("aer"), options, qubits, parallel)
    return backend or FastPath(), Settings(parallel=checked_parallel(parallel))


def _check_same_run(
    folder: Folder, task: Task[Any, Any], backend: str | None, rng: int | None, settings: Settings
) -> None:
    changed = task.differences(folder.record.task) + settings.differences(folder.record.settings)
    if backend != folder.record.backend:
        changed.append("backend")
    if rng not in (None, folder.record.rng):
        changed.append("rng")
    if changed:
        raise ValueError(
            f"{folder.path} holds a run with another {' and '.join(changed)}. Call with the "
            "same arguments or use qswap.resume to go on with it, or choose another store."
        )


def _advise(error: BaseException, folder: Path) -> None:
    advice = f"The shots so far are kept. To go on: qswap resume {folder}"
    if isinstance(error, KeyboardInterrupt):
        print(f"Submitted jobs keep their place. {advice}", file=sys.stderr)
    elif not isinstance(error, JobInDoubt | ValueError):
        error.add_note(advice)
