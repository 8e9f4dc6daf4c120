"""Pictures of states, and of how two ensembles relate."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.histogram import Expressibility
from qswap.exact.moments import mmd
from qswap.exact.overlaps import kernel_of
from qswap.plot.canvas import axes, legend

# A limit on time: the principal components come from so many states, at a cost cubic in them.
_LANDMARKS = 300
# For rounding: a component's variance is taken as at least this, since its root is divided by.
_LEAST_VARIANCE = 1e-12

# The rest are for legibility. So many states of each ensemble are drawn at most.
_MOST_POINTS = 2000
# An ensemble's dots share this area, in square points, within the limits for a dot of mean weight.
_TOTAL_DOT_AREA = 1500
_DOT_AREA_LIMITS = (5, 40)
# No dot is drawn larger than so many of mean weight.
_HEAVIEST_DOT = 10
# With more rows or columns than this, a plan's cells are hard to see, so its moves get dots too.
_MOST_VISIBLE_CELLS = 150


def ensembles(*ensembles: Ensemble, labels: Sequence[str] | None = None, ax: Any = None) -> Any:
    """Draw one-qubit states on the Bloch sphere, and others on their two principal components.

    A dot's area shows its weight. Of a large ensemble, 2,000 states are drawn.

    Args:
        *ensembles: One or more ensembles of one dimension, each drawn in its own colour.
        labels: A name for each, for the legend.
        ax: The matplotlib Axes to draw on; by default, those of a new figure. For a sphere, flat
            Axes are hidden, and 3D ones take their place.

    Returns:
        The Axes that were drawn on.

    Raises:
        ValueError: If the dimensions differ, or there is not one label for each ensemble.
        TypeError: If one of `ensembles` is not an `Ensemble`.

    Examples:
        >>> a, b = qs.ensembles.cluster(50, rng=1), qs.ensembles.circular(50, rng=2)
        >>> ax = qs.plot.ensembles(a, b, labels=["cluster", "circle"])
        >>> qs.plot.save(ax, "states.png")
    """
    check_comparable(*ensembles)
    rng = np.random.default_rng(0)
    shown = [rng.permutation(len(each))[:_MOST_POINTS] for each in ensembles]
    on_sphere = ensembles[0].dimension == 2
    ax = axes(ax, three_d=on_sphere)
    if on_sphere:
        points = [each.bloch_vectors[rows] for each, rows in zip(ensembles, shown, strict=True)]
        _draw_sphere(ax)
    else:
        points, shares = _principal_components(ensembles, shown)
        ax.set_xlabel(f"component 1 ({shares[0]:.0%} of the variance)")
        ax.set_ylabel(f"component 2 ({shares[1]:.0%} of the variance)")
        ax.set_aspect("equal", adjustable="datalim")
    dots = [
        ax.scatter(*coordinates.T, s=_dot_areas(each, rows), alpha=0.7, linewidths=0)
        for each, rows, coordinates in zip(ensembles, shown, points, strict=True)
    ]
    if labels:
        names = [labels] if isinstance(labels, str) else list(labels)
        if len(names) != len(dots):
            raise ValueError(f"labels needs one for each of the {len(dots)} ensembles.")
        legend(ax, dots, names, markerscale=1.5, loc="upper left" if on_sphere else "best")
    return ax


def expressibility(result: Expressibility, ax: Any = None) -> Any:
    """Draw the histogram of an ensemble's overlaps, beside that of Haar-random states.

    Args:
        result: What `qs.expressibility` returned.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes.

    Raises:
        TypeError: If `result` is anything else.
    """
    if not isinstance(result, Expressibility):
        raise TypeError(f"Expected the result of qs.expressibility, not {result!r:.60}.")
    ax = axes(ax)
    label = f"ensemble, {result:.3g} nats from Haar"
    ax.stairs(result.histogram, result.edges, fill=True, alpha=0.6, label=label)
    ax.stairs(result.haar, result.edges, color="k", baseline=None, label="Haar")
    ax.set(xlabel="overlap", ylabel="share of pairs", xlim=(0, 1))
    ax.legend(frameon=False, fontsize="small")
    return ax


def _dot_areas(ensemble: Ensemble, rows: IntArray) -> FloatArray:
    """Return the areas of some states' dots, in proportion to their weights."""
    mean_area = np.clip(_TOTAL_DOT_AREA / len(rows), *_DOT_AREA_LIMITS)
    relative_weights = len(ensemble) * ensemble.weights[rows]
    return mean_area * relative_weights.clip(0, _HEAVIEST_DOT)


def _draw_sphere(ax: Any) -> None:
    """Draw the Bloch sphere's three axes, each with its name and the great circle around it."""
    angles = np.linspace(0, 2 * np.pi, 100)
    circle_around_x = [np.zeros_like(angles), np.cos(angles), np.sin(angles)]
    for axis, name in enumerate(("x", "y", "|0⟩")):
        direction = np.eye(3)[axis]
        ax.plot(*np.roll(circle_around_x, axis, 0), color="0.8", linewidth=0.7)
        ax.plot(*np.outer(direction, [-1, 1]), color="0.8", linewidth=0.7)
        ax.text(*(1.2 * direction), name, ha="center", va="center")
    ax.set(xlim=(-0.8, 0.8), ylim=(-0.8, 0.8), zlim=(-0.8, 0.8))
    ax.set_box_aspect((1, 1, 1))
    ax.view_init(elev=18, azim=35)
    ax.set_axis_off()


def _principal_components(
    ensembles: Sequence[Ensemble], shown: list[IntArray]
) -> tuple[list[FloatArray], FloatArray]:
    """Return each ensemble's points on two components, and those components' shares of variance."""
    # Overlaps are inner products of density matrices, so this is kernel PCA, on a few landmarks.
    starts = np.cumsum([0] + [len(each) for each in ensembles[:-1]])
    rows = np.concatenate([start + own for start, own in zip(starts, shown, strict=True)])
    landmarks = np.random.default_rng(0).permutation(len(rows))[:_LANDMARKS]
    gram = kernel_of(*ensembles).block(rows, rows[landmarks])
    gram = gram - gram.mean(1, keepdims=True)
    gram -= gram[landmarks].mean(0)
    # Padding with zeros gives two components even to a single state.
    variances, vectors = np.linalg.eigh(np.pad(gram[landmarks], (0, 2)))
    variances = variances.clip(_LEAST_VARIANCE)
    top_two = [-1, -2]
    points = gram @ (vectors[: len(landmarks), top_two] / np.sqrt(variances[top_two]))
    ends = np.cumsum([len(own) for own in shown])
    return np.split(points, ends[:-1]), variances[top_two] / variances.sum()


def _draw_matrix(values: Any, label: str, ax: Any, **style: Any) -> Any:
    """Draw a value for each pair of states, with a colour bar, and return the Axes."""
    ax = axes(ax)
    image = ax.imshow(values, aspect="auto", vmin=0, **style)
    ax.figure.colorbar(image, ax=ax, label=label)
    ax.set(xlabel="state of b", ylabel="state of a")
    ax.locator_params(integer=True)
    return ax


def overlaps(matrix: Any, ax: Any = None) -> Any:
    """Draw a matrix of overlaps, in colours from 0 to 1.

    Args:
        matrix: The result of `qswap.overlaps` or of `qswap.estimate_overlaps`.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes.
    """
    return _draw_matrix(getattr(matrix, "value", matrix), "overlap", ax, vmax=1)


def transport(plan: Any, ax: Any = None) -> Any:
    """Draw the mass that a transport plan moves from each state to each.

    Args:
        plan: The result of `qswap.transport_plan` or of `qswap.estimate_wasserstein`.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes.

    Raises:
        ValueError: If `plan` is an estimate of another distance, which has none.
    """
    masses = getattr(plan, "plan", plan)
    if masses is None:
        raise ValueError("Only a Wasserstein estimate has a transport plan.")
    ax = _draw_matrix(masses, "mass moved", ax, cmap="Greys")
    if max(np.shape(masses)) > _MOST_VISIBLE_CELLS:
        rows, columns = np.nonzero(masses)
        ax.scatter(columns, rows, s=2, c=masses[rows, columns], cmap="Greys", vmin=0)
    return ax


def diffusion(stages: Sequence[Ensemble], data: Ensemble | None = None, ax: Any = None) -> Any:
    """Draw how far each stage of a diffusion is from the data, in MMD-1 and MMD-2.

    Args:
        stages: The ensembles from `quddpm.diffuse`, or from a model's `trajectory`.
        data: The ensemble to compare each with; by default, the first stage.
        ax: The matplotlib Axes to draw on; by default, those of a new figure.

    Returns:
        The Axes.

    Raises:
        ValueError: If the dimensions differ.
        TypeError: If a stage or `data` is not an `Ensemble`.
    """
    ax = axes(ax)
    if data is None:
        data = stages[0]
    for k in (1, 2):
        ax.plot([mmd(stage, data, k) for stage in stages], label=f"MMD-{k}")
    ax.set(xlabel="step", ylabel="distance to the data")
    ax.legend(frameon=False)
    return ax
