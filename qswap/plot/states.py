"""Pictures of states, and of how two ensembles relate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.moments import mmd
from qswap.exact.overlaps import Kernel
from qswap.plot.canvas import axes, legend

_MOST_POINTS = 2000
_LANDMARKS = 300


def ensembles(*ensembles: Ensemble, labels: Sequence[str] | None = None, ax: Any = None) -> Any:
    """Draw one-qubit states on the Bloch sphere, and others on their two principal components.

    A dot's area shows its weight. Of a large ensemble, 2,000 states are drawn.
    """
    check_comparable(*ensembles)
    rng, sphere = np.random.default_rng(0), ensembles[0].dimension == 2
    shown = [rng.permutation(len(each))[:_MOST_POINTS] for each in ensembles]
    ax = axes(ax, sphere)
    if sphere:
        points = [each.bloch_vectors[some] for each, some in zip(ensembles, shown, strict=True)]
        _sphere(ax)
    else:
        points, shares = _embedded(ensembles, shown)
        names = (
            f"component {i} ({share:.0%} of the variance)" for i, share in enumerate(shares, 1)
        )
        ax.set(**dict(zip(("xlabel", "ylabel"), names, strict=True)))
        ax.set_aspect("equal", adjustable="datalim")
    dots = []
    for each, some, own in zip(ensembles, shown, points, strict=True):
        areas = np.clip(1500 / len(some), 5, 40) * (len(each) * each.weights[some]).clip(0, 10)
        dots.append(ax.scatter(*own.T, s=areas, alpha=0.7, linewidths=0))
    if labels:
        labels = [labels] if isinstance(labels, str) else labels
        if len(labels) != len(dots):
            raise ValueError(f"labels needs one for each of the {len(dots)} ensembles.")
        legend(ax, dots, list(labels), markerscale=1.5, loc="upper left" if sphere else "best")
    return ax


def _sphere(ax: Any) -> None:
    turn = np.linspace(0, 2 * np.pi, 100)
    for axis, name in enumerate(("x", "y", "|0⟩")):
        ax.plot(
            *np.roll([0 * turn, np.cos(turn), np.sin(turn)], axis, 0), color="0.8", linewidth=0.7
        )
        ax.plot(*np.outer(np.eye(3)[axis], [-1, 1]), color="0.8", linewidth=0.7)
        ax.text(*(1.2 * np.eye(3)[axis]), name, ha="center", va="center")
    ax.set(xlim=(-0.8, 0.8), ylim=(-0.8, 0.8), zlim=(-0.8, 0.8))
    ax.set_box_aspect((1, 1, 1))
    ax.view_init(18, 35)
    ax.set_axis_off()


def _embedded(
    ensembles: Sequence[Ensemble], shown: list[np.ndarray]
) -> tuple[list[FloatArray], FloatArray]:
    """Project density matrices on the principal components of some of them."""
    starts = np.cumsum([0, *map(len, ensembles)])
    rows = np.concatenate([start + some for start, some in zip(starts, shown, strict=False)])
    marks = np.random.default_rng(0).permutation(len(rows))[:_LANDMARKS]
    gram = Kernel.of(*ensembles).block(rows, rows[marks])
    gram = gram - gram.mean(1, keepdims=True)
    gram -= gram[marks].mean(0)
    values, vectors = np.linalg.eigh(np.pad(gram[marks], (0, 2)))
    values = values.clip(1e-12)
    points = gram @ (vectors[:-2, :-3:-1] / np.sqrt(values[:-3:-1]))
    return np.split(points, np.cumsum(list(map(len, shown)))[:-1]), values[:-3:-1] / values.sum()


def _matrix(values: Any, label: str, ax: Any, **style: Any) -> Any:
    ax = axes(ax)
    ax.figure.colorbar(ax.imshow(values, aspect="auto", vmin=0, **style), ax=ax, label=label)
    ax.set(xlabel="state of b", ylabel="state of a")
    ax.locator_params(integer=True)
    return ax


def overlaps(matrix: Any, ax: Any = None) -> Any:
    """Draw the result of `overlaps` or of `estimate_overlaps`."""
    return _matrix(getattr(matrix, "value", matrix), "overlap", ax, vmax=1)


def transport(plan: Any, ax: Any = None) -> Any:
    """Draw the result of `transport_plan`, or the plan of a Wasserstein estimate."""
    if (plan := getattr(plan, "plan", plan)) is None:
        raise ValueError("Only a Wasserstein estimate has a transport plan.")
    ax, moves = _matrix(plan, "mass moved", ax, cmap="Greys"), np.nonzero(plan)
    if max(np.shape(plan)) > 150:  # Cells would be smaller than pixels.
        ax.scatter(*moves[::-1], s=2, c=plan[moves], cmap="Greys", vmin=0)
    return ax


def diffusion(stages: Sequence[Ensemble], data: Ensemble | None = None, ax: Any = None) -> Any:
    """Draw how far each stage of `diffuse` or `trajectory` is from the data; by default the first."""
    ax, data = axes(ax), stages[0] if data is None else data
    for k in (1, 2):
        ax.plot([mmd(stage, data, k) for stage in stages], label=f"MMD-{k}")
    ax.set(xlabel="step", ylabel="distance to the data")
    ax.legend(frameon=False)
    return ax
