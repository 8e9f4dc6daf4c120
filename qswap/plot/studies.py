"""The figures of each study, by file name, from its rows and its summary."""

from typing import Any

import numpy as np

from qswap.ensembles.ensemble import Ensemble
from qswap.plot.canvas import panels
from qswap.plot.results import scaling, training
from qswap.plot.states import ensembles

Rows = list[dict[str, Any]]


def _curve(rows: Rows, x: str, y: str, where: dict[str, Any]) -> tuple[list[Any], list[float]]:
    """Return the mean of one column against another, over the rows that match."""
    own = [
        row
        for row in rows
        if where.items() <= row.items() and row[x] is not None and row[y] is not None
    ]
    places = sorted({row[x] for row in own})
    return places, [float(np.mean([row[y] for row in own if row[x] == place])) for place in places]


def _finish(ax: Any, **settings: Any) -> None:
    ax.set(**settings)
    ax.legend(fontsize="small", frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


def sample_complexity(rows: Rows, summary: dict[str, Any]) -> dict[str, Any]:
    """Figs. 3a, 3b and 1."""
    names, slopes, (first, (ax,)) = list(summary["slopes"]), summary["slopes"], panels(1, 1)
    paper, ours = (
        {n: _curve(rows, "size", "shots", {"distance": n, "estimator": e}) for n in names}
        for e in ("paper", "qswap")
    )
    scaling(paper[names[0]][0], {name: shots for name, (_, shots) in paper.items()}, ax)
    for index, curve in enumerate(ours.values()):
        ax.plot(*curve, "x--", color=f"C{index}", linewidth=0.8)
    ax.set_title("Solid: the paper's estimators. Dashed: qswap's", fontsize="medium")
    first.set_size_inches(7, 4.5)
    second, (ax,) = panels(1, 1)
    ax.plot(
        names, [summary["paper_slopes"][n] for n in names], "k_", markersize=18, label="the paper"
    )
    ax.plot(names, [slopes[n] for n in names], "o", label="its estimators, measured")
    ax.plot(names, [summary["qswap_slopes"][n] for n in names], "x", label="qswap's estimators")
    ax.set_xticks(range(len(names)), [*range(1, len(names)), "W"])
    _finish(ax, xlabel="order k of MMD, and Wasserstein", ylabel="slope of log shots in log N")
    return {"shots": first, "slopes": second}


def hierarchy(rows: Rows, summary: dict[str, Any]) -> dict[str, Any]:
    """The hard pairs, and Fig. 4a."""
    figure, (left, right) = panels(1, 2)
    for size in map(int, summary["hard_pairs"]):
        (line,) = left.plot(
            *_curve(rows, "k", "exact", {"size": size}), label=f"{size} states, exact"
        )
        left.plot(*_curve(rows, "k", "measured", {"size": size}), "o", color=line.get_color())
    sizes = np.array(list(summary["hard_pairs"]), int)
    left.plot(sizes, 8 / 4.0**sizes, "k_", markersize=18, label="the paper's 8 / 4^N")
    _finish(left, xlabel="k", ylabel="MMD-k of the hard pair (dots: shots)")
    for name in ("mmd-1", "mmd-2", "wasserstein"):
        right.semilogy(
            *np.array(_curve(rows, "step", name, {"part": "diffusion"}))[:, 1:], label=name
        )
    _finish(right, xlabel="diffusion step", ylabel="distance to the circle", ylim=(1e-6, 0.3))
    return {"hierarchy": figure}


def quddpm(rows: Rows, summary: dict[str, Any]) -> dict[str, Any]:
    """Figs. 4b and 7, 4c to 4e, and 8."""
    distances, axs = panels(1, 3)
    axs[0].plot(0, summary["y2"]["test"]["paper"], "k*", label="the paper's test value")
    for ax, name in zip(axs, ("y2", "mmd-2", "wasserstein"), strict=True):
        for part in ("forward", "train", "test"):
            ax.plot(*_curve(rows, "step", name, {"part": part}), label=part)
        _finish(ax, xlabel="step", ylabel="mean of ⟨Y⟩²" if name == "y2" else f"{name} to the data")
    spheres, axs = panels(3, 3)
    for ax, row in zip(axs, (row for row in rows if "bloch" in row), strict=True):
        ensembles(Ensemble.from_bloch(row["bloch"], normalize=True), ax=ax).set_title(
            f"{row['part']}, step {row['step']}"
        )
    spheres.set_size_inches(8, 8)
    history, (ax,) = panels(1, 1)
    training([row["history"] for row in reversed(rows) if "history" in row], ax)
    history.set_size_inches(9, 3.4)
    return {"distances": distances, "spheres": spheres, "training": history}


def clifford_moments(rows: Rows, summary: dict[str, Any]) -> dict[str, Any]:
    """Each moment against depth, beside the paper's value or bound."""
    titles = {
        "first_moment": ("2^n E[P(x)]", "Lemmas 4 and 7"),
        "same_moment": ("4^n E[P(x)²]", "Lemma 7's upper bound"),
        "other_moment": ("4^n E[P(x) P(y)]", "Lemma 7's upper bound"),
        "distinguished": ("chance that bit 0 is biased", "upper bound from Lemma 7"),
        "far": ("chance of being 1/12 from uniform", "Lemma 9's lower bound"),
        "total_variation": ("total variation from uniform", "Lemma 19's lower bound"),
    }
    (figure, axs), whole = panels(2, 3), next(row for row in rows if row["depth"] is None)
    for ax, (name, (label, source)) in zip(axs, titles.items(), strict=True):
        for gates in ("clifford", "haar"):
            depths, values = _curve(rows, "depth", name, {"gates": gates})
            errors = _curve(rows, "depth", f"{name}_stderr", {"gates": gates})[1]
            ax.errorbar(
                depths, values, errors, marker="o", markersize=4, label=f"{gates.title()} gates"
            )
        ax.plot(*_curve(rows, "depth", f"{name}_paper", {}), "k--", label=source)
        ax.axhline(whole[name], color="0.6", linewidth=0.8, label="global Clifford")
        _finish(ax, xlabel=f"depth, on {whole['qubits']} qubits", ylabel=label)
    return {"moments": figure}


def separation(rows: Rows, summary: dict[str, Any]) -> dict[str, Any]:
    """Cost and error, against width at the greatest depth, and against depth at one width."""
    width = max(row["qubits"] for row in rows if row["learner"] == "Born machine")
    figure, axs = panels(2, 2)
    cuts = ("qubits", "depth", max(row["depth"] for row in rows)), ("depth", "qubits", width)
    for (x, fixed, value), pair in zip(cuts, axs.reshape(2, 2), strict=True):
        for ax, y in zip(pair, ("cost", "total_variation"), strict=True):
            for learner, style in zip(
                dict.fromkeys(row["learner"] for row in rows),
                ("o-", "x--", "s:", "^-"),
                strict=True,
            ):
                ax.plot(
                    *_curve(rows, x, y, {"learner": learner, fixed: value}), style, label=learner
                )
            label, scale = (
                ("samples or queries", "log") if y == "cost" else ("total variation", "linear")
            )
            _finish(
                ax,
                xlabel=f"{x} ({fixed} = {value})",
                ylabel=label,
                yscale=scale,
                xscale="log" if x == "depth" else "linear",
            )
    return {"separation": figure}
