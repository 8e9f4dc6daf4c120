"""The errors of devices, which several layers raise."""

from pathlib import Path


class BackendError(RuntimeError):
    """A backend could not run the circuits."""


class Pending(BackendError):
    """With `wait=False`: the jobs are submitted, and their results are not there yet.

    Args:
        folder: The run folder, for `qswap.resume`. It is kept as `.folder`.
    """

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.folder = folder

    def __str__(self) -> str:
        return f"The jobs are submitted. Get the result with: qswap resume {self.folder}"


class RateLimited(BackendError):
    """A device turned a submission away for coming too soon, so it surely made no job."""


class JobInDoubt(BackendError):
    """A paid job may exist, and the device cannot say. Only the user can settle that."""
