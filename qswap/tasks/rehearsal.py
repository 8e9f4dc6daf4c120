"""The shots that an estimate will take, found by rehearsing it."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from qswap._internal.arguments import Seed, fraction, generator, one_of
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.execution.analytic import ANALYTIC
from qswap.execution.connect import connect, set_up
from qswap.planning.repeats import TooFewRepeats, round_up
from qswap.schemes.shadow import Shadow
from qswap.tasks.copies import MAX_COPIES
from qswap.tasks.distances import estimate_mmd, estimate_wasserstein
from qswap.tasks.kinds import scheme_names
from qswap.tasks.shots_on_device import Need, ShotsNeeded, needed_on
from qswap.tasks.staged import checked_error

# The search starts at this many shots for each order, and grows by this factor until they suffice.
_FIRST_SHOTS = 64
_GROWTH = 4
# These narrow that factor to 1.09, and the margin then covers what is left.
_BISECTIONS = 4
_MARGIN = 1.1
# A test that was not asked for is given up once it takes this many times the shots.
_MOST_RIVAL_RATIO = 2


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
) -> ShotsNeeded:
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
        test: The test whose shots are returned: "cswap", "bell" or "shadow".
        qubits: The physical qubits that may be used, for a backend.
        parallel: The most tests side by side, for a backend.
        options: Its sampler's options, which can change the QPU time.
        rng: A seed or a NumPy Generator for the rehearsals.

    Returns:
        The shots, rounded up to two figures. The number also has `.by_test`, with each test's shots
        and any QPU time, and `.cheaper`, the name of the test that costs least.

    Raises:
        ValueError: If the error takes more shots than the limit, or the device's noise rules it out.

    Examples:
        >>> a, b = qs.ensembles.cluster(50, rng=1), qs.ensembles.circular(50, rng=2)
        >>> 1000 < qs.shots_needed(a, b, error=0.1) < 20_000
        True
    """
    check_comparable(a, b)
    error = fraction("error", error)
    checked_error(error)
    estimate: Callable[..., Any] = partial(estimate_mmd, k=k)
    if one_of("metric", metric, ("mmd", "wasserstein")) == "wasserstein":
        estimate = estimate_wasserstein
    if backend is not None and not (isinstance(backend, str) and backend == ANALYTIC):
        call = partial(estimate, a, b, access=access)
        device, _ = set_up(connect(backend), options, qubits, parallel)
        return needed_on(device, call, test, error, confidence, rng)
    if qubits is not None or parallel is not None or options:
        raise ValueError("qubits, parallel and options apply to a backend, and none is given.")
    if all(source_of(each).chosen for each in (a, b)):
        backend = ANALYTIC  # Its shots are as Aer's would be, and no estimate is kept of them.
    rehearse = partial(estimate, a, b, access=access, backend=backend, rng=generator(rng))
    search = partial(_ideal_need, rehearse, error, confidence, _FIRST_SHOTS * k)

    own = search(one_of("test", test, scheme_names()), math.inf)
    assert own.shots is not None
    is_single = test == Shadow.name
    try:
        other = search("cswap" if is_single else Shadow.name, _MOST_RIVAL_RATIO * own.shots)
    except ValueError as refusal:
        other = Need(None, obstacle=str(refusal).rstrip("."))
    # Without noise, all tests of two states are alike.
    by_test = {
        name: own if (name == Shadow.name) == is_single else other for name in scheme_names()
    }
    return ShotsNeeded(own.shots, by_test)


def _ideal_need(
    rehearse: Callable[..., Any], error: float, level: float, first: int, test: str, most: float
) -> Need:
    """Search for the shots that one test takes, from `first` up to about `most`."""

    def suffice(shots: float) -> bool:
        try:
            return bool(rehearse(shots=int(shots), test=test).error(level) <= error)
        except TooFewRepeats:
            return False

    limit = MAX_COPIES if test == Shadow.name else math.inf
    high = float(first)
    while not suffice(high):
        if high >= most:
            return Need(None, obstacle=f"more than {int(high):,} shots")
        if high >= limit:
            raise ValueError(f"The limit of {MAX_COPIES:,} single copies would not do.")
        high = min(high * _GROWTH, limit)
    low = high / _GROWTH
    for _ in range(_BISECTIONS):
        middle = (low * high) ** 0.5
        if suffice(middle) and suffice(middle):  # An interval's width is random too.
            high = middle
        else:
            low = middle
    return Need(int(min(round_up(_MARGIN * high), limit)))
