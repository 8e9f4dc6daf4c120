"""The two halves of a round: from data to the next batch, and from that batch's bits to data."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import whole
from qswap.analysis.data import RunData
from qswap.execution.by_parts import limits_by_parts
from qswap.execution.device import Destination
from qswap.execution.duration import warn_if_long
from qswap.execution.fast import FastPath
from qswap.execution.task import Task
from qswap.hardware.compiling import refuse_hopeless
from qswap.hardware.dealing import dealt, dealt_evenly, in_one_job, shuffled
from qswap.hardware.packing import in_single_units, packed, unpacked, unpacked_bits
from qswap.hardware.templates import Compiled, templates_for
from qswap.hardware.twirling import on_templates, unflipped
from qswap.hardware.witness import split_witness, witness_count, witnessed
from qswap.planning.budget import Conditions
from qswap.planning.plans import PairPlan
from qswap.schemes.batch import Batch
from qswap.schemes.scheme import StatedNoise
from qswap.schemes.screening import screened

MAX_MEASURED = 10**8
_QUICKER = 'backend="analytic" draws ideal shots from exact overlaps, far sooner.'


def conditions_of(device: Destination | FastPath, run: int) -> Conditions:
    """Return what a task may know of its device."""
    machine = device.machine
    return Conditions(
        machine.name, machine.noisy, run, device.witnessed, side_by_side=machine.takes_tiles
    )


class Rounds[Data: RunData, Result]:
    """A task, and its data so far.

    Args:
        task: What is asked.
        conditions: What it may know of its device.

    Attributes:
        data: The shots of all rounds so far.
    """

    def __init__(self, task: Task[Data, Result], conditions: Conditions) -> None:
        self.task = task
        self._scheme = task.scheme(conditions)
        self.conditions = conditions
        # Only qswap's own devices can be trusted to seed two jobs differently.
        self._one_job = conditions.witnessed or conditions.one_round
        if not self._scheme.combines_rows:
            self.conditions = replace(conditions, witnessed=False, side_by_side=False)
        self._compiled: Compiled = {}
        self._announced = False
        self.data = task.start(self._scheme, self.conditions)

    @property
    def number(self) -> int:
        """The number of the next round, from 0."""
        return len(self.data.rounds)

    def next_batch(self, device: Destination | FastPath, seed: int) -> Batch | None:
        """Plan the next round, and suit its circuits to the device. None if the task is done."""
        rng = np.random.default_rng([seed, self.number])
        plan = self.task.next_plan(self.data, self.conditions, rng)
        if plan is None:
            return None
        if isinstance(device, FastPath):
            pair = self.task.drawn_pair(plan)
            shots = int(plan.shots.sum()) if isinstance(plan, PairPlan) else 0
            self.announce(device.seconds(plan, *pair), shots, plan.later_shots)
            return device.drawn(plan, *pair, rng)
        batch = self._scheme.batch(plan, self.data, rng)
        if not batch.sweeps:
            return batch
        whole("The shots to measure one by one", batch.shots, 0, MAX_MEASURED)
        if self._mixes:
            batch = shuffled(batch, rng)
        side_by_side = self.conditions.side_by_side
        if self.conditions.witnessed:
            batch = witnessed(batch, device.limits(batch).shots, side_by_side and device.by_parts)
        machine = device.machine
        known = templates_for(batch, device.compile, machine, self._compiled, side_by_side)
        self._compiled = known
        if any(known[sweep.template].tiling for sweep in batch.sweeps):
            batch = in_single_units(batch)
        elif side_by_side:  # The plan was cut finely for tiles, and there is no room for them.
            self.conditions = replace(self.conditions, side_by_side=False)
            return self.next_batch(device, seed)
        batch = on_templates(batch, known, rng)
        if machine.paid and machine.target is not None:
            refuse_hopeless(batch, machine.target, machine.name)
        return self.deal(packed(batch, rng), device)

    def announce(self, seconds: float, shots: int, later_shots: int) -> None:
        """Warn once if a simulated round of so many seconds and shots, and those after it, will be slow."""
        if self._announced:
            return
        if not self.task.has_target:
            seconds *= 1 + later_shots / max(shots, 1)
        advice = _QUICKER if self.task.fast_path_pair is not None else ""
        self._announced = warn_if_long(seconds, advice)

    @property
    def _mixes(self) -> bool:
        """Whether a drift in the noise could favour some rows over others."""
        return self.conditions.noisy and self._scheme.combines_rows

    def deal(self, batch: Batch, device: Destination) -> Batch:
        """Deal a compiled batch into a device's jobs."""
        limits = limits_by_parts(device, batch)
        if self._one_job:
            return in_one_job(batch, limits)
        if self._mixes:
            return dealt_evenly(batch, limits)
        return dealt(batch, limits)

    def first_batch(self, device: Destination, seed: int) -> Batch:
        """Return the first round's batch, for a caller that needs one with circuits."""
        batch = self.next_batch(device, seed)
        if batch is None or not batch.sweeps:
            raise ValueError(f"This call of {self.task.function} runs no circuit.")
        return batch

    def add(self, batch: Batch, bits: Sequence[BitArray]) -> None:
        """Take in a batch's shots, unless its witness shows that they repeat."""
        data = self._begun(batch)
        batch, bits, testimony = split_witness(batch, bits)
        if testimony is not None:
            testimony.check_independent(self.conditions.source, data.runs)
            data = replace(
                data,
                runs=(*data.runs, *testimony.identifiers),
                other_shots=data.other_shots + int(testimony.shots.sum()),
            )
        tiles = [None if s.seating is None else s.seating.rows_and_tiles[1] for s in batch.sweeps]
        tests = unpacked(batch)
        bits = unflipped(tests, unpacked_bits(batch, bits))
        if batch.parallel > 1:
            tests, bits, notes = screened(self._scheme, tests, bits, tiles)
            data = replace(
                data,
                tiles=tests.tiles,
                other_shots=data.other_shots + batch.shots - tests.shots,
                notes=tuple(dict.fromkeys(data.notes + notes)),
            )
            self._keep_templates(tests)  # Now with the tiles that later rounds must avoid.
        self.data = self._scheme.added(data, tests, bits)

    def rehearse(
        self, batch: Batch, noise: Sequence[StatedNoise], rng: np.random.Generator
    ) -> bool:
        """Take in invented shots, under each sweep's noise. Say whether the scheme could invent them."""
        data = self._begun(batch)
        witnesses = witness_count(batch)
        batch = unpacked(batch.with_sweeps(batch.sweeps[witnesses:]))
        rehearsed = self._scheme.rehearsed(data, batch, noise[witnesses:], rng)
        if rehearsed is not None:
            self.data = rehearsed
        return rehearsed is not None

    def _begun(self, batch: Batch) -> Data:
        """Keep a batch's templates for later rounds, and return the data with its round counted."""
        self._keep_templates(unpacked(batch))
        return replace(self.data, rounds=(*self.data.rounds, batch.shots))

    def _keep_templates(self, batch: Batch) -> None:
        templates = {sweep.template: sweep.without_rows() for sweep in batch.sweeps}
        self._compiled = {**self._compiled, **templates}

    def result(self, notes: Sequence[str] = (), **facts: Any) -> Result:
        """Return the task's answer, from data that carry these notes and any other `facts`."""
        all_notes = (*self.data.notes, *self.task.notes, *notes)
        return self.task.result(replace(self.data, notes=all_notes, **facts))
