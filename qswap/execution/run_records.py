"""What a run folder records of its task, and of each attempt at a paid job."""

import hashlib
from dataclasses import dataclass, field

from qswap.execution.settings import Settings
from qswap.execution.task import Description


@dataclass(frozen=True)
class RunRecord:
    """A run's task, and what it ran under.

    Attributes:
        task: What was asked.
        backend: The device's identity; None for the fast path.
        rng: The caller's seed, if that was an integer.
        seed: What all the run's random numbers follow from.
        identity: A number that differs between any two runs with different shots.
        version: The format in which the run began.
        settings: Its `options`, `qubits` and `parallel`.
    """

    task: Description
    backend: str | None
    rng: int | None
    seed: int
    identity: int
    version: int
    settings: Settings = field(default_factory=Settings)

    @property
    def stamp(self) -> str:
        """A hash of the task and the run, by which each of its files names its owner."""
        arguments = sorted(self.task.arguments.items())
        inputs = sorted(self.task.inputs.items())
        parts = self.task.function, inputs, arguments, self.backend, self.seed, self.identity
        return hashlib.sha256((repr(parts) + self.settings.suffix).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Attempt:
    """One try at a paid job. It is written before the job is posted, and again as more is known.

    Attributes:
        tag: The name under which it was posted.
        time: When it was last posted, in seconds since 1970.
        id: The device's id for it, once that is known.
        duplicates: The ids of copies that the device's client posted too.
        end: How it went wrong: "failed", "overtime", "cancelled" or "abandoned".
        reason: What the device said of that.
        cap: The most seconds that it could be billed, on a device that takes such a cap.
        usage: The seconds that it and its copies were billed, once the device has said.
    """

    tag: str = ""
    time: float = 0.0
    id: str | None = None
    duplicates: tuple[str, ...] = ()
    end: str | None = None
    reason: str = ""
    cap: int | None = None
    usage: float | None = None

    @property
    def incidents(self) -> list[str]:
        """What went wrong, in words."""
        lines = []
        if self.duplicates:
            lines.append(
                f"The client posted job {self.id} again as {', '.join(self.duplicates)}; "
                "copies that had not ended were cancelled."
            )
        if self.end:
            verb = {"failed": "failed", "overtime": "ran too long"}.get(self.end, f"was {self.end}")
            lines.append(f"Job {self.id or self.tag} {verb}. {self.reason}".strip())
        return lines
