"""Which task answers a call, and which one a file names."""

from collections.abc import Mapping
from typing import Any

from qswap._internal.arguments import one_of
from qswap.execution.options import SwapOptions
from qswap.execution.task import Description, Input, Task
from qswap.schemes.pairs import pair_scheme_names
from qswap.schemes.shadow import Shadow
from qswap.tasks import (
    check,
    copy_questions,
    fitting,
    moments,
    overlaps,
    sampling,
    tomography,
    transport,
)
from qswap.tasks.calls import Call
from qswap.tasks.correcting import correcting_call
from qswap.tasks.pair_tasks import PairTask, swap_call

_KINDS: tuple[type[Task[Any, Any]], ...] = (
    check.CheckTask,
    fitting.FitTask,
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
    tomography.ClassicalMmdTask,
    tomography.ReconstructionTask,
    tomography.ShadowMmdTask,
    transport.WassersteinTask,
)


def scheme_names() -> list[str]:
    """List what `test=` may be."""
    return [*pair_scheme_names(), Shadow.name]


def takes_single_copies(run: SwapOptions) -> bool:
    """Say whether a call's keywords ask for single copies."""
    return one_of("test", run.get("test", "cswap"), scheme_names()) == Shadow.name


def estimate_call(kind: type[PairTask[Any]], run: SwapOptions, **fields: Any) -> Call[Any]:
    """Return a call of a task of SWAP tests; or, if `test=` says so, of its twin for single copies."""
    if not takes_single_copies(run):
        return swap_call(kind, run, **fields)
    for name, default in (("method", "auto"), ("groups", None)):
        if fields.pop(name, default) != default:
            raise ValueError(f'{name} is for SWAP tests, and test="shadow" takes none.')
    options: dict[str, Any] = dict(run)
    twin = copy_questions.BY_FUNCTION[kind.function]
    return correcting_call(twin, options, test=options.pop("test"), **fields)


def stored_task(description: Description, inputs: Mapping[str, Input]) -> Task[Any, Any]:
    """Build a task again from its description, and its ensembles or its circuit."""
    kinds: Mapping[str, type[Task[Any, Any]]] = {kind.function: kind for kind in _KINDS}
    if description.arguments.get("test") == Shadow.name:
        kinds = copy_questions.BY_FUNCTION
    if description.function not in kinds:
        raise ValueError(f"This is a run of {description.function!r}. Upgrade qswap to open it.")
    kind = kinds[description.function]
    return kind(**inputs, **description.arguments, notes=tuple(description.notes))
