"""What all tasks share that can correct a device's noise."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from qswap.analysis.data import RunData
from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.ensembles.sources import Projection
from qswap.execution.analytic import ANALYTIC
from qswap.execution.task import Task
from qswap.planning.budget import Conditions
from qswap.tasks.calls import Call

_AS_MADE = "This is the value for what the device made, noise included, and not the noiseless one."


@dataclass(frozen=True, eq=False, kw_only=True)
class CorrectingTask[Data: RunData, Result](Task[Data, Result]):
    """A task whose answer is by default that of a device without noise.

    Attributes:
        mitigate: Whether a noisy device's results are corrected.
        twirl: Whether its circuits are twirled; None for wherever they are corrected.
    """

    mitigate: bool = True
    twirl: bool | None = None

    def corrects(self, conditions: Conditions) -> bool:
        """Say whether rounds calibrate the device."""
        return conditions.noisy and self.mitigate

    def twirls(self, conditions: Conditions) -> bool:
        """Say whether rounds twirl their circuits."""
        return conditions.noisy and (self.mitigate if self.twirl is None else self.twirl)

    def noise_notes(self, conditions: Conditions) -> tuple[str, ...]:
        """Name the value for what it is, if noise is left in it."""
        return (_AS_MADE,) if conditions.noisy and not self.mitigate else ()


def _with_listed_states(fields: dict[str, Any]) -> dict[str, Any]:
    """Replace each projected ensemble by its states, met at random with unknown weights as it would be."""
    listed = {
        name: Ensemble(value.states, value.weights)
        for name, value in fields.items()
        if isinstance(value, Ensemble) and isinstance(source_of(value), Projection)
    }
    return fields | listed | {"access": "unknown"} if listed else fields


def correcting_call[Result](
    kind: type[CorrectingTask[Any, Result]], run: Mapping[str, Any], **fields: Any
) -> Call[Result]:
    """Return a call of a task, which takes the keywords that say what is done about noise."""
    options = dict(run)
    mitigate = bool(options.pop("mitigate", True))
    twirl = options.pop("twirl", None)
    # Saying what the default does anyway must not make it another task, with another folder.
    twirl = None if twirl is None or bool(twirl) == mitigate else bool(twirl)
    backend = options.get("backend")
    if isinstance(backend, str) and backend == ANALYTIC and "access" in fields:
        fields = _with_listed_states(fields)
    return Call(kind(mitigate=mitigate, twirl=twirl, **fields), options)
