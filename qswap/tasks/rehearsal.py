"""The shots that an estimate will take, found by rehearsing it."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from qswap._internal.arguments import Seed, fraction, generator, one_of
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.execution.connect import connect, set_up
from qswap.execution.fast import Remembered
from qswap.planning.repeats import TooFewRepeats, round_up
from qswap.tasks.distances import estimate_mmd, estimate_wasserstein
from qswap.tasks.shots_on_device import needed_on

# Up to these sizes, testing every pair once is quicker than testing each rehearsal's own.
_MOST_REMEMBERED_STATES = 300
_MOST_REMEMBERED_QUBITS = 4
# The search starts at this many shots for each order, and grows by this factor until they suffice.
_FIRST_SHOTS = 64
_GROWTH = 4
# These narrow that factor to 1.09, and the margin then covers what is left.
_BISECTIONS = 4
_MARGIN = 1.1


def shots_needed(
    a: Ensemble,
    b: Ensemble,
    error: float,
    confidence: float = 0.95,
    *,
    metric: str = "mmd",
    k: int = 2,
    access: str = "chosen",
    backend: Any = None,
    test: str = "cswap",
    qubits: Iterable[int] | None = None,
    parallel: int | None = None,
    options: Mapping[str, Any] | None = None,
    rng: Seed = 0,
) -> int:
    """Find the budget that an error takes, by rehearsing the estimate. No device runs anything.

    Args:
        a: One ensemble.
        b: The other, of the same dimension.
        error: How near the value its interval must lie.
        confidence: That interval's level.
        metric: "mmd" or "wasserstein".
        k: The order of MMD-k.
        access: How pairs are met: "chosen", "random" or "unknown", as for `estimate_mmd`.
        backend: The device to rehearse for, by its stated errors. None is an ideal one.
        test: The test whose shots are returned, for a backend.
        qubits: The physical qubits that may be used, for a backend.
        parallel: The most tests side by side, for a backend.
        options: Its sampler's options, which can change the QPU time.
        rng: A seed or a NumPy Generator for the rehearsals.

    Returns:
        The shots, rounded up to two figures. For a backend the number also has `.by_test`, with
        each test's shots and QPU time, and `.cheaper`, the name of the test that costs less.

    Raises:
        ValueError: If the error takes more shots than the limit, or the device's noise rules it out.

    Examples:
        >>> a, b = qs.ensembles.cluster(50, rng=1), qs.ensembles.circular(50, rng=2)
        >>> 1000 < qs.shots_needed(a, b, error=0.1) < 20_000
        True
    """
    check_comparable(a, b)
    error = fraction("error", error)
    estimate: Callable[..., Any] = partial(estimate_mmd, k=k)
    if one_of("metric", metric, ("mmd", "wasserstein")) == "wasserstein":
        estimate = estimate_wasserstein
    if backend is not None:
        call = partial(estimate, a, b, access=access)
        device, _ = set_up(connect(backend), options, qubits, parallel)
        return needed_on(device, call, test, error, confidence, rng)
    if qubits is not None or parallel is not None or options:
        raise ValueError("qubits, parallel and options apply to a backend, and none is given.")
    if max(len(a), len(b)) <= _MOST_REMEMBERED_STATES and a.num_qubits <= _MOST_REMEMBERED_QUBITS:
        backend = Remembered()
    rehearse = partial(estimate, a, b, access=access, backend=backend, rng=generator(rng))

    def suffice(shots: float) -> bool:
        try:
            return bool(rehearse(shots=int(shots)).error(confidence) <= error)
        except TooFewRepeats:
            return False

    high = float(_FIRST_SHOTS * k)
    while not suffice(high):
        high *= _GROWTH
    low = high / _GROWTH
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        if suffice(middle) and suffice(middle):  # An interval's width is random too.
            high = middle
        else:
            low = middle
    return round_up(_MARGIN * high)
