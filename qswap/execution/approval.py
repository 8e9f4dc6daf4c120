"""What must hold before shots are spent: a target in reach, an allowance, and the user's leave."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from qswap._internal.errors import BackendError
from qswap.analysis.noise import NoiseError
from qswap.execution.device import Destination
from qswap.execution.fast import FastPath
from qswap.execution.forecast import forecast
from qswap.execution.rounds import Rounds
from qswap.hardware.machine import Machine
from qswap.hardware.preview import Preview, preview
from qswap.hardware.pricing import price
from qswap.planning.repeats import TooFewRepeats
from qswap.schemes.batch import Batch

_CAP_RAISED = "A job ran too long. Going on pays for it again, with a higher cap on its time."
_NO_ESTIMATE = "these shots will probably give no estimate. Use more, or fewer gates."
_CEILING_MET = "This round could take the bill past the most that was agreed to."


class Outlook(NamedTuple):
    """A run's preview, and why it would be refused as futile, if it would."""

    preview: Preview
    refusal: str | None


def outlook(
    rounds: Rounds[Any, Any],
    device: Destination,
    batch: Batch,
    seed: int,
    jobs: Iterable[int] | None = None,
    caps: Mapping[int, int | None] | None = None,
    notes: Sequence[str] = (),
) -> Outlook:
    """Preview a batch's `jobs`, by default all, and the rounds after it. `price` explains `caps`."""
    machine = device.machine
    priced = device.as_priced()
    if jobs is None and priced is not device:
        batch = rounds.deal(batch, priced)
    ahead = forecast(rounds, batch, priced, seed)
    error = refusal = None
    obstacle = ahead.obstacle and f"a later round would stop: {ahead.obstacle}"
    if ahead.data is not None:
        try:
            error = rounds.task.half_width(ahead.data) if ahead.knows_noise else None
            obstacle = rounds.task.shortfall(ahead.data)
        except NoiseError, TooFewRepeats:
            obstacle = _NO_ESTIMATE
    if obstacle:
        remark = f"On {machine.name}, {obstacle}"
        # A fixed budget that may just give no estimate is the user's to risk.
        is_futile = rounds.task.has_target or ahead.obstacle is not None
        if is_futile and _holds_to_targets(machine) and not rounds.number:
            refusal = remark
        notes = [*notes, remark if refusal is None else f"This run would be refused. {remark}"]
    cost = price(machine, batch, jobs, caps)
    shown = preview(machine, batch, cost, ahead.later, device.account(), [*device.notes, *notes])
    return Outlook(replace(shown, error=error), refusal)


def _holds_to_targets(machine: Machine) -> bool:
    """Shots that cost money are not spent on a target that they will miss, nor in their rehearsal."""
    return machine.paid or (machine.noisy and machine.pause is not None)


class Approval:
    """One call's leave to spend. It is sought once, and again only if the ceiling must rise.

    Args:
        rounds: The task, with its data so far.
        device: What takes the shots.
        seed: The run's seed.
        confirm: The user's function, which sees a preview and returns whether to go on.
        billed: Returns the most that the run's ended jobs can have been billed.

    Attributes:
        given: Whether this call has had leave to take a shot.
    """

    def __init__(
        self,
        rounds: Rounds[Any, Any],
        device: Destination | FastPath,
        seed: int,
        confirm: Callable[[Preview], bool] | None,
        billed: Callable[[], float],
    ) -> None:
        self.given = False
        self._rounds = rounds
        self._device = device
        self._seed = seed
        self._confirm = confirm
        self._billed = billed
        self._ceiling: float | None = None

    @property
    def can_ask(self) -> bool:
        """Whether there is a user to show a preview to."""
        return self._confirm is not None

    def for_round(self, batch: Batch) -> None:
        """Get leave for a round that has just been planned."""
        if not batch.sweeps:
            return
        if not self.given:
            self._seek(batch)
        elif self._ceiling is not None:
            most = price(self._device.machine, batch).max_seconds or 0
            if self._billed() + most > self._ceiling:
                self._seek(batch, notes=[_CEILING_MET])

    def for_jobs(
        self, batch: Batch, jobs: Sequence[int], caps: Mapping[int, int | None] | None = None
    ) -> None:
        """Get leave for what is left of a stored round."""
        if jobs and not self.given:
            self._seek(batch, jobs, caps)

    def for_higher_caps(self, batch: Batch, caps: Mapping[int, int | None]) -> None:
        """Get leave for the jobs that have these caps, some of them raised, whatever was agreed."""
        self._seek(batch, list(caps), caps, [_CAP_RAISED])

    def _seek(
        self,
        batch: Batch,
        jobs: Sequence[int] | None = None,
        caps: Mapping[int, int | None] | None = None,
        notes: Sequence[str] = (),
    ) -> None:
        device = self._device
        assert isinstance(device, Destination)
        has_target = self._rounds.task.has_target and _holds_to_targets(device.machine)
        if device.machine.paid or self.can_ask or has_target:
            shown, refusal = outlook(self._rounds, device, batch, self._seed, jobs, caps, notes)
            if refusal is not None and jobs is None:
                raise ValueError(f"{refusal} No shot was taken.")
            nothing = "nothing more" if self.given else "nothing"
            if not shown.fits:
                raise BackendError(
                    f"This needs about {shown.seconds:,.0f} s of QPU time, and the allowance of "
                    f"{shown.instance or shown.backend} has {shown.allowance:,.0f} s left, so "
                    f"{nothing} was submitted. Use fewer shots or another instance, or wait until "
                    "the allowance is renewed."
                )
            if self._confirm is not None and not self._confirm(shown):
                raise BackendError(f"The run was declined, and {nothing} was submitted.")
            if shown.paid and shown.max_seconds is not None:
                self._ceiling = self._billed() + shown.max_seconds
        self.given = True
