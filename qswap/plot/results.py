"""Pictures of estimates, fits and trainings."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from qswap.plot.canvas import axes, legend


def _bars(ax: Any, places: Any, estimates: Sequence[Any], exact: Any) -> None:
    values = np.array([estimate.value for estimate in estimates])
    reach = abs(np.transpose([estimate.interval() for estimate in estimates]) - values)
    ax.errorbar(places, values, reach, fmt="o", capsize=3, label="estimate, 95% interval")
    if exact is not None:
        ax.plot(places, np.broadcast_to(exact, len(values)), "k--", linewidth=1, label="exact")
    ax.legend(frameon=False, fontsize="small")


def hierarchy(result: Any, exact: Sequence[float] | None = None, ax: Any = None) -> Any:
    """Draw MMD-k against k, from a `Hierarchy` or from the estimates for k = 1, 2, ..."""
    ax, estimates = axes(ax), getattr(result, "estimates", result)
    exact = getattr(exact, "values", exact)
    orders = np.arange(1, len(estimates or result.values) + 1)
    ax.axhline(0, color="0.8", linewidth=0.8)
    if estimates:
        _bars(ax, orders, estimates, exact)
    else:
        ax.plot(orders, result.values, "o-")
        ax.plot(*([] if exact is None else [orders, exact, "k--"]))
    ax.set(xlabel="k", ylabel="MMD-k")
    ax.locator_params("x", integer=True)
    return ax


def convergence(estimates: Sequence[Any], exact: float | None = None, ax: Any = None) -> Any:
    """Draw estimates of one distance against their shots."""
    ax = axes(ax)
    _bars(ax, [estimate.shots for estimate in estimates], estimates, exact)
    ax.set(xscale="log", xlabel="shots", ylabel=estimates[0].name)
    return ax


def scaling(
    sizes: Sequence[float], shots: Mapping[str, Sequence[float]] | Sequence[float], ax: Any = None
) -> Any:
    """Draw shots against the number of states, with the power law that fits each series."""
    ax, handles, labels = axes(ax), [], []
    for name, values in (shots if isinstance(shots, Mapping) else {"fit": shots}).items():
        x, y = np.log([sizes, values])[:, np.isfinite(values)]
        slope, offset = np.polyfit(x, y, 1)
        handles += ax.loglog(sizes, values, "o")
        ax.loglog(sizes, np.exp(offset) * np.power(sizes, slope), color=handles[-1].get_color())
        labels.append(f"{name}: slope {slope:.2f}")
    ax.set(xlabel="states a side", ylabel="shots")
    ax.set_xticks(sizes, [f"{size:g}" for size in sizes])
    ax.set_xticks([], minor=True)
    legend(ax, handles, labels, loc="center left", bbox_to_anchor=(1, 0.5))
    return ax


def training(model: Any, ax: Any = None) -> Any:
    """Draw a model's loss over its iterations; a QuDDPM's steps follow each other, in two colours."""
    history, ax, start = getattr(model, "history", model), axes(ax), 0
    steps = history if np.ndim(history[0]) else [history]
    for index, losses in enumerate(steps):
        ax.plot(
            range(start, start := start + len(losses)), losses, color=f"C{index % 2}", linewidth=1
        )
    ax.set(
        xlabel="iteration", ylabel="loss", yscale="log" if min(map(max, steps)) > 0 else "linear"
    )
    return ax


def checks(result: Any, ax: Any = None) -> Any:
    """Draw the biases in the result of `clifford.learn` or `clifford.report`, with 95% intervals."""
    if not hasattr(result, "ok"):
        raise TypeError(
            f"Expected the result of clifford.learn or clifford.report, not {result!r:.60}."
        )
    ax, labels = axes(ax), list[str]()
    colours = {"checks": "C0", "held": "C0", "weak": "0.6", "unclear": "0.6", "broken": "C3"}
    for name, colour in colours.items():
        if group := getattr(result, name, ()):
            places, errors = np.arange(len(group)) + len(labels), [1.96 * c.stderr for c in group]
            ax.barh(places, [c.bias for c in group], xerr=errors, color=colour, label=name)
            labels += [check.label for check in group]
    if len(labels) <= 20:
        ax.set_yticks(range(len(labels)), labels, fontsize="small")
    ax.set(
        xlabel="bias",
        xlim=(min(0, ax.get_xlim()[0]), 1.05),
        title="" if labels else "No check was found",
    )
    ax.invert_yaxis()
    if labels:
        ax.legend(
            frameon=False, fontsize="small", ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1)
        )
    return ax
