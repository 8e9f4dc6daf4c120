"""The figures of each study, by file name, from its rows and its summary.

The rows are those of the study's results.csv, by column name, and the summary is its results.json.
"""

from typing import Any

import numpy as np

from qswap.ensembles.ensemble import Ensemble
from qswap.plot.canvas import panels
from qswap.plot.results import scaling, training
from qswap.plot.states import ensembles

Rows = list[dict[str, Any]]
Summary = dict[str, Any]
Figures = dict[str, Any]

# For each column of the Clifford study: its axis label, and the source of the paper's curve.
_MOMENT_LABELS = {
    "first_moment": ("2^n E[P(x)]", "Lemmas 4 and 7"),
    "same_moment": ("4^n E[P(x)²]", "Lemma 7's upper bound"),
    "other_moment": ("4^n E[P(x) P(y)]", "Lemma 7's upper bound"),
    "distinguished": ("chance that bit 0 is biased", "upper bound from Lemma 7"),
    "far": ("chance of being 1/12 from uniform", "Lemma 9's lower bound"),
    "total_variation": ("total variation from uniform", "Lemma 19's lower bound"),
}
_LEARNER_STYLES = ("o-", "x--", "s:", "^-")


def _curve(rows: Rows, x: str, y: str, **where: Any) -> tuple[list[Any], list[float]]:
    """Return the values of column x and the mean of column y at each, over the rows that match."""
    matching = [row for row in rows if where.items() <= row.items()]
    points = [(row[x], row[y]) for row in matching if row[x] is not None and row[y] is not None]
    places = sorted({place for place, _ in points})
    means = [float(np.mean([value for at, value in points if at == place])) for place in places]
    return places, means


def _finish(ax: Any, **settings: Any) -> None:
    """Apply settings to the Axes, and put a legend above them."""
    ax.set(**settings)
    ax.legend(fontsize="small", frameon=False, ncols=2, loc="lower center", bbox_to_anchor=(0.5, 1))


def sample_complexity(rows: Rows, summary: Summary) -> Figures:
    """Draw Figs. 3a, 3b and 1 of arXiv:2601.22005."""
    return {
        "shots": _shots_figure(rows, list(summary["slopes"])),
        "slopes": _slopes_figure(summary),
        "single-copies": _copies_figure(rows, summary),
    }


def _copies_figure(rows: Rows, summary: Summary) -> Any:
    """Draw the single copies that each distance takes, beside the paper's SWAP tests."""
    figure, (ax,) = panels(1, 1)
    for index, (name, slope) in enumerate(summary["single_copy_slopes"].items()):
        copies = _curve(rows, "size", "shots", distance=name, estimator="single copies")
        ax.loglog(*copies, "o-", color=f"C{index}", label=f"{name}: slope {slope:.2f}")
        tests = _curve(rows, "size", "shots", distance=name, estimator="paper")
        ax.loglog(*tests, "x--", color=f"C{index}", linewidth=0.8)
    ax.set(xlabel="states a side, met at random", ylabel="shots")
    ax.set_title("Solid: single copies. Dashed: the paper's SWAP tests", fontsize="medium")
    ax.legend(fontsize="small", frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
    figure.set_size_inches(7, 4.5)
    return figure


def _shots_figure(rows: Rows, distances: list[str]) -> Any:
    """Draw the shots that each distance takes, against the number of states."""
    figure, (ax,) = panels(1, 1)
    sizes, _ = _curve(rows, "size", "shots", distance=distances[0], estimator="paper")
    paper_shots = {}
    for name in distances:
        _, paper_shots[name] = _curve(rows, "size", "shots", distance=name, estimator="paper")
    scaling(sizes, paper_shots, ax)
    for index, name in enumerate(distances):
        curve = _curve(rows, "size", "shots", distance=name, estimator="qswap")
        ax.plot(*curve, "x--", color=f"C{index}", linewidth=0.8)
    ax.set_title("Solid: the paper's estimators. Dashed: qswap's", fontsize="medium")
    figure.set_size_inches(7, 4.5)
    return figure


def _slopes_figure(summary: Summary) -> Any:
    """Draw the power of N with which the shots grow, for each distance."""
    figure, (ax,) = panels(1, 1)
    distances = list(summary["slopes"])
    claimed = [summary["paper_slopes"][name] for name in distances]
    measured = [summary["slopes"][name] for name in distances]
    ours = [summary["qswap_slopes"][name] for name in distances]
    ax.plot(distances, claimed, "k_", markersize=18, label="the paper")
    ax.plot(distances, measured, "o", label="its estimators, measured")
    copies = summary["single_copy_slopes"]
    ax.plot(list(copies), list(copies.values()), "s", color="C2", label="single copies")
    ax.plot(distances, ours, "x", label="qswap's estimators")
    ax.set_xticks(range(len(distances)), [*range(1, len(distances)), "W"])
    _finish(ax, xlabel="order k of MMD, and Wasserstein", ylabel="slope of log shots in log N")
    return figure


def hierarchy(rows: Rows, summary: Summary) -> Figures:
    """Draw the hard pairs, and Fig. 4a of arXiv:2601.22005."""
    figure, (left, right) = panels(1, 2)
    sizes = [int(size) for size in summary["hard_pairs"]]
    for size in sizes:
        (line,) = left.plot(*_curve(rows, "k", "exact", size=size), label=f"{size} states, exact")
        left.plot(*_curve(rows, "k", "measured", size=size), "o", color=line.get_color())
    left.plot(sizes, [8 / 4**n for n in sizes], "k_", markersize=18, label="the paper's 8 / 4^N")
    _finish(left, xlabel="k", ylabel="MMD-k of the hard pair (dots: shots)")

    for name in ("mmd-1", "mmd-2", "wasserstein"):
        steps, distances = _curve(rows, "step", name, part="diffusion")
        right.semilogy(steps[1:], distances[1:], label=name)  # At step 0, the distance is 0.
    _finish(right, xlabel="diffusion step", ylabel="distance to the circle", ylim=(1e-6, 0.3))
    return {"hierarchy": figure}


def quddpm(rows: Rows, summary: Summary) -> Figures:
    """Draw Figs. 4b and 7, 4c to 4e, and 8 of arXiv:2601.22005."""
    return {
        "distances": _distances_figure(rows, summary),
        "spheres": _spheres_figure(rows),
        "training": _training_figure(rows),
    }


def _distances_figure(rows: Rows, summary: Summary) -> Any:
    """Draw how far each step of the diffusion and of the model is from the data."""
    figure, axs = panels(1, 3)
    axs[0].plot(0, summary["y2"]["test"]["paper"], "k*", label="the paper's test value")
    for ax, name in zip(axs, ("y2", "mmd-2", "wasserstein"), strict=True):
        for part in ("forward", "train", "test"):
            ax.plot(*_curve(rows, "step", name, part=part), label=part)
        _finish(ax, xlabel="step", ylabel="mean of ⟨Y⟩²" if name == "y2" else f"{name} to the data")
    return figure


def _spheres_figure(rows: Rows) -> Any:
    """Draw the states of each row that holds Bloch vectors."""
    figure, axs = panels(3, 3)
    snapshots = [row for row in rows if "bloch" in row]
    for ax, row in zip(axs, snapshots, strict=True):
        sphere = ensembles(Ensemble.from_bloch(row["bloch"], normalize=True), ax=ax)
        sphere.set_title(f"{row['part']}, step {row['step']}")
    figure.set_size_inches(8, 8)
    return figure


def _training_figure(rows: Rows) -> Any:
    """Draw the loss of each step, in the order of training."""
    figure, (ax,) = panels(1, 1)
    training([row["history"] for row in reversed(rows) if "history" in row], ax)
    figure.set_size_inches(9, 3.4)
    return figure


def clifford_moments(rows: Rows, summary: Summary) -> Figures:
    """Draw each moment against depth, beside its value or bound in arXiv:2110.05517."""
    figure, axs = panels(2, 3)
    global_clifford = next(row for row in rows if row["depth"] is None)
    for ax, (name, (label, source)) in zip(axs, _MOMENT_LABELS.items(), strict=True):
        for gates in ("clifford", "haar"):
            depths, values = _curve(rows, "depth", name, gates=gates)
            _, errors = _curve(rows, "depth", f"{name}_stderr", gates=gates)
            ax.errorbar(
                depths, values, errors, marker="o", markersize=4, label=f"{gates.title()} gates"
            )
        ax.plot(*_curve(rows, "depth", f"{name}_paper"), "k--", label=source)
        ax.axhline(global_clifford[name], color="0.6", linewidth=0.8, label="global Clifford")
        _finish(ax, xlabel=f"depth, on {global_clifford['qubits']} qubits", ylabel=label)
    return {"moments": figure}


def separation(rows: Rows, summary: Summary) -> Figures:
    """Draw cost and error, against width at the greatest depth, and against depth at one width."""
    figure, axs = panels(2, 2)
    depth = max(row["depth"] for row in rows)
    width = max(row["qubits"] for row in rows if row["learner"] == "Born machine")
    _draw_learners(axs[:2], rows, x="qubits", xscale="linear", fixed="depth", value=depth)
    _draw_learners(axs[2:], rows, x="depth", xscale="log", fixed="qubits", value=width)
    return {"separation": figure}


def _draw_learners(axs: Any, rows: Rows, *, x: str, xscale: str, fixed: str, value: int) -> None:
    """On two Axes, draw each learner's cost and error against x, where column `fixed` has `value`."""
    cost_ax, error_ax = axs
    learners = dict.fromkeys(row["learner"] for row in rows)
    for learner, style in zip(learners, _LEARNER_STYLES, strict=True):
        where = {"learner": learner, fixed: value}
        cost_ax.plot(*_curve(rows, x, "cost", **where), style, label=learner)
        error_ax.plot(*_curve(rows, x, "total_variation", **where), style, label=learner)
    xlabel = f"{x} ({fixed} = {value})"
    _finish(cost_ax, xlabel=xlabel, ylabel="samples or queries", yscale="log", xscale=xscale)
    _finish(error_ax, xlabel=xlabel, ylabel="total variation", yscale="linear", xscale=xscale)
