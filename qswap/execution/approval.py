"""What must hold before shots are spent: the allowance covers them, and the user agrees."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from qswap._internal.errors import BackendError
from qswap.execution.device import Destination
from qswap.execution.fast import FastPath
from qswap.hardware.preview import Preview, preview
from qswap.hardware.pricing import guess_later_rounds, price
from qswap.schemes.batch import Batch

_CAP_RAISED = "A job ran too long. Going on pays for it again, with a higher cap on its time."
_CEILING_MET = "This round could take the bill past the most that was agreed to."


def preview_on(
    device: Destination,
    batch: Batch,
    jobs: Iterable[int] | None = None,
    caps: Mapping[int, int | None] | None = None,
    notes: Sequence[str] = (),
) -> Preview:
    """Preview a batch's `jobs`, by default all, and the rounds after it. `price` explains `caps`."""
    cost = price(device.machine, batch, jobs, caps)
    later = guess_later_rounds(cost, batch.plan.later_shots)
    return preview(device.machine, batch, cost, later, device.account(), [*device.notes, *notes])


class Approval:
    """One call's leave to spend. It is sought once, and again only if the ceiling must rise.

    Args:
        device: What takes the shots.
        confirm: The user's function, which sees a preview and returns whether to go on.
        billed: Returns the most that the run's ended jobs can have been billed.

    Attributes:
        given: Whether this call has had leave to take a shot.
    """

    def __init__(
        self,
        device: Destination | FastPath,
        confirm: Callable[[Preview], bool] | None,
        billed: Callable[[], float],
    ) -> None:
        self.given = False
        self._device = device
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
        if device.machine.paid or self.can_ask:
            shown = preview_on(device, batch, jobs, caps, notes)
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
