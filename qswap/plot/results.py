"""Pictures of estimates, fits and trainings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qswap.plot.canvas import axes, legend
from qswap.witnesses import Witness

# The half-width of a normal 95% interval, in standard errors.
_Z_95 = 1.96
# For legibility, a witness names this many states.
_NAMED_STATES = 3


def _error_bars(ax: Any, places: Any, estimates: Sequence[Any], exact: Any) -> None:
    """Draw estimates with their intervals, and the exact values if there are any."""
    values = np.array([estimate.value for estimate in estimates])
    limits = np.transpose([estimate.interval() for estimate in estimates])
    errors = abs(limits - values)
    ax.errorbar(places, values, errors, fmt="o", capsize=3, label="estimate, 95% interval")
    if exact is not None:
        ax.plot(places, np.broadcast_to(exact, len(values)), "k--", linewidth=1, label="exact")
    ax.legend(frameon=False, fontsize="small")


def hierarchy(result: Any, exact: Sequence[float] | None = None, ax: Any = None) -> Any:
    """Draw MMD-k against k, with 95% intervals if the values come from shots.

    Args:
        result: A `Hierarchy`, or a list of the estimates for k = 1, 2, ...
        exact: Values for the same orders, or an exact `Hierarchy`, to draw as a dashed line.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes.

    Examples:
        >>> a, b = qs.ensembles.hard_pair(3)
        >>> ax = qs.plot.hierarchy(qs.hierarchy(a, b, max_k=5, samples=False))
        >>> ax.get_ylabel()
        'MMD-k'
    """
    ax = axes(ax)
    estimates = getattr(result, "estimates", result)
    exact = getattr(exact, "values", exact)
    orders = np.arange(1, len(estimates or result.values) + 1)
    ax.axhline(0, color="0.8", linewidth=0.8)
    if estimates:
        _error_bars(ax, orders, estimates, exact)
    else:
        ax.plot(orders, result.values, "o-")
        if exact is not None:
            ax.plot(orders, exact, "k--")
    ax.set(xlabel="k", ylabel="MMD-k")
    ax.locator_params("x", integer=True)
    return ax


def convergence(estimates: Sequence[Any], exact: float | None = None, ax: Any = None) -> Any:
    """Draw estimates of one distance against their shots, with 95% intervals.

    Args:
        estimates: One `Estimate` for each budget.
        exact: The true value, to draw as a dashed line.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes.
    """
    ax = axes(ax)
    _error_bars(ax, [estimate.shots for estimate in estimates], estimates, exact)
    ax.set(xscale="log", xlabel="shots", ylabel=estimates[0].name)
    return ax


def witness(result: Witness, labels: Sequence[str] = ("a", "b"), ax: Any = None) -> Any:
    """Draw each state's part in MMD-k, and name the states with the largest.

    Args:
        result: What `witness`, `estimate_witness` or `data.witness` returned.
        labels: A name for each of the two ensembles.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes. Parts that come from shots have their 95% intervals.

    Raises:
        TypeError: If `result` is anything else.
        ValueError: If there are not two labels.

    Examples:
        >>> a, b = qs.ensembles.cluster(30, rng=1), qs.ensembles.haar(30, rng=2)
        >>> qs.plot.witness(qs.witness(a, b), labels=["data", "model"]).get_ylabel()
        'part in MMD-2'
    """
    if not isinstance(result, Witness):
        raise TypeError(f"Expected the result of witness or estimate_witness, not {result!r:.60}.")
    if isinstance(labels, str) or len(labels) != 2:
        raise ValueError("labels needs one name for each of the two ensembles.")
    ax = axes(ax)
    ax.axhline(0, color="0.8", linewidth=0.8)
    handles = []
    for parts, stderr, colour in (
        (result.a, result.a_stderr, "C0"),
        (result.b, result.b_stderr, "C1"),
    ):
        states = np.arange(len(parts))
        reach = _Z_95 * stderr
        ax.vlines(states, parts - reach, parts + reach, color=colour, alpha=0.3, linewidth=0.8)
        handles += ax.plot(states, parts, ".", color=colour)
    names = dict(zip("ab", labels, strict=True))
    largest = (f"{names[part.ensemble]}[{part.state}]" for part in result.largest(_NAMED_STATES))
    ax.set_xlabel(f"state (largest: {', '.join(largest)})", parse_math=False)
    ax.set_ylabel(f"part in MMD-{result.k}")
    ax.locator_params("x", integer=True)
    legend(ax, handles, list(labels), ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))
    return ax


def scaling(
    sizes: Sequence[float], shots: Mapping[str, Sequence[float]] | Sequence[float], ax: Any = None
) -> Any:
    """Draw shots against the number of states, with the power law that fits each series.

    Args:
        sizes: The numbers of states a side.
        shots: The shots for each size, or several such series by name. The fit passes over NaN and
            infinity.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes, whose legend gives each slope.

    Examples:
        >>> ax = qs.plot.scaling([10, 20, 40], {"pairs": [100, 400, 1600]})
        >>> ax.get_legend().get_texts()[0].get_text()
        'pairs: slope 2.00'
    """
    ax = axes(ax)
    series = shots if isinstance(shots, Mapping) else {"fit": shots}
    handles = []
    labels = []
    for name, values in series.items():
        log_sizes, log_shots = np.log([sizes, values])[:, np.isfinite(values)]
        slope, offset = np.polyfit(log_sizes, log_shots, 1)
        (dots,) = ax.loglog(sizes, values, "o")
        ax.loglog(sizes, np.exp(offset) * np.power(sizes, slope), color=dots.get_color())
        handles.append(dots)
        labels.append(f"{name}: slope {slope:.2f}")
    ax.set(xlabel="states a side", ylabel="shots")
    ax.set_xticks(sizes, [f"{size:g}" for size in sizes])
    ax.set_xticks([], minor=True)
    legend(ax, handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def training(model: Any, ax: Any = None) -> Any:
    """Draw a model's loss over its iterations. A QuDDPM's steps follow each other, in two colours.

    Args:
        model: A trained model or its `history`: a list of losses, or such a list for each step.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes, on a log scale if every step has some positive loss.
    """
    history = getattr(model, "history", model)
    ax = axes(ax)
    steps = history if np.ndim(history[0]) > 0 else [history]
    start = 0
    for index, losses in enumerate(steps):
        stop = start + len(losses)
        ax.plot(range(start, stop), losses, color=f"C{index % 2}", linewidth=1)
        start = stop
    yscale = "log" if min(max(losses) for losses in steps) > 0 else "linear"
    ax.set(xlabel="iteration", ylabel="loss", yscale=yscale)
    return ax
