"""The tasks that a file may name."""

from collections.abc import Mapping
from typing import Any

from qswap.execution.task import Description, Input, Task
from qswap.tasks import check, copies, moments, overlaps, sampling, transport

_KINDS: tuple[type[Task[Any, Any]], ...] = (
    check.CheckTask,
    copies.ClassicalMmdTask,
    copies.ReconstructionTask,
    copies.ShadowMmdTask,
    moments.DesignTask,
    moments.FramePotentialTask,
    moments.HaarDistanceTask,
    moments.HierarchyTask,
    moments.MmdTask,
    moments.TwoSampleTask,
    moments.WitnessTask,
    overlaps.OverlapsTask,
    sampling.CliffordTask,
    sampling.MeasureTask,
    transport.WassersteinTask,
)


def stored_task(description: Description, inputs: Mapping[str, Input]) -> Task[Any, Any]:
    """Build a task again from its description, and its ensembles or its circuit."""
    for kind in _KINDS:
        if kind.function == description.function:
            return kind(**inputs, **description.arguments, notes=tuple(description.notes))
    raise ValueError(f"This is a run of {description.function!r}. Upgrade qswap to open it.")
