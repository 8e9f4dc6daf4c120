"""Pictures of parity checks, and of the parts of a chip that break them."""

from operator import itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from qswap._internal.arguments import extra, z_score
from qswap.plot.canvas import axes, legend
from qswap.plot.chip_map import DOT_DIAMETER, THICK_LINE, THIN_LINE, ChipMap
from qswap.plot.layout import positions

with extra("plot", "Plots"):
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.lines import Line2D

if TYPE_CHECKING:
    from qswap.clifford import Check, Report

# The colour of each group of checks that a result may have, by the name of its attribute.
_CHECK_COLOURS = {"broken": "C3", "unclear": "0.6", "held": "C0", "checks": "C0", "weak": "0.6"}
# For legibility: a bar with its label needs this height, and a new figure has at most so many.
_BAR_INCHES = 0.17
_MOST_BARS = 60
_FRAME_INCHES = 1.0
_WIDTH_INCHES = 6.0
_SUSPECT_COLOUR = "tab:red"
# The least span of the colour scale, so that biases which print alike look alike.
_LEAST_SPAN = 0.02
# In couplers: the ring around a suspect qubit, and a suspect's number, and where that stands.
_RING_DIAMETER = 1.5 * DOT_DIAMETER
_RANK_HEIGHT = 0.3
_RANK_OFFSET = np.array([0.35, -0.5])


def checks(result: Any, ax: Any = None) -> Any:
    """Draw the bias of each parity check as a bar with its name and its 95% interval.

    A tick marks what a device's figures predict. Where the names would not fit, only the broken and the
    weakest checks are drawn, and the axis says so.

    Args:
        result: What `clifford.learn` or `clifford.report` returned.
        ax: The matplotlib Axes to draw on; by default, those of a new figure that holds up to 60 checks.

    Returns:
        The Axes.

    Raises:
        TypeError: If `result` is anything else.
    """
    if not any(hasattr(result, name) for name in ("weak", "broken")):
        raise TypeError(
            f"Expected the result of clifford.learn or clifford.report, not {result!r:.60}."
        )
    rows = [
        (name, check)
        for name in _CHECK_COLOURS
        for check in sorted(getattr(result, name, ()), key=lambda check: check.bias)
    ]
    if ax is None:
        ax = axes(None)
        shown = rows[:_MOST_BARS]
        height = max(ax.figure.get_figheight(), _FRAME_INCHES + len(shown) * _BAR_INCHES)
        ax.figure.set_size_inches(_WIDTH_INCHES, height)
    else:
        shown = rows[: max(1, int(ax.bbox.height / ax.figure.dpi / _BAR_INCHES))]
    _draw_bars(ax, shown)
    left, _ = ax.get_xlim()
    label = "bias" if shown == rows else f"bias of the {len(shown)} weakest of {len(rows):,} checks"
    ax.set(xlabel=label, xlim=(min(0, left), 1.05), title="" if rows else "No check was found")
    return ax


def _draw_bars(ax: Any, rows: list[tuple[str, Check]]) -> None:
    if not rows:
        return
    names = list(dict.fromkeys(map(itemgetter(0), rows)))
    handles = []
    for name in names:
        own = {place: check for place, (group, check) in enumerate(rows) if group == name}
        biases = [check.bias for check in own.values()]
        errors = [z_score(0.95) * check.stderr for check in own.values()]
        colour = _CHECK_COLOURS[name]
        handles.append(ax.barh(list(own), biases, xerr=errors, color=colour))
        # A broken check has hardly any bar, so its whole row is tinted.
        for place in own if name == "broken" else ():
            ax.axhspan(place - 0.5, place + 0.5, color=colour, alpha=0.15, linewidth=0)
    predicted = [check.predicted for _, check in rows]
    if None not in predicted:
        handles += ax.plot(predicted, range(len(rows)), "|", color="C1", markeredgewidth=2)
        names.append("predicted")
    labels = [check.label for _, check in rows]
    ax.set_yticks(range(len(rows)), labels, fontsize="small", parse_math=False)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    legend(ax, handles, names, ncols=4, loc="lower center", bbox_to_anchor=(0.5, 1))


def suspects(report: Any, ax: Any = None) -> Any:
    """Draw a chip's map with a report's suspects, numbered from the worst.

    Each measured qubit has the colour of the weakest check that reads it. Parts that cannot be told from a
    suspect are dotted.

    Args:
        report: What `clifford.report` returned for a circuit. With a backend, its whole chip is drawn.
        ax: The matplotlib Axes to draw on; by default, those of a new figure that fits the chip.

    Returns:
        The Axes.

    Raises:
        TypeError: If `report` is anything else.
        ValueError: If it names no qubits, as when it was made from a subspace.
    """
    if not hasattr(report, "suspects"):
        raise TypeError(f"Expected the result of clifford.report, not {report!r:.60}.")
    weakest: dict[int, float] = {}
    for check in (*report.broken, *report.unclear, *report.held):
        for qubit in check.qubits:
            if qubit is not None:
                weakest[qubit] = min(check.bias, weakest.get(qubit, 1))
    if not weakest:
        raise ValueError(
            "The report names no qubits. It needs a circuit with checks, and not only a subspace."
        )
    chip = ChipMap.on(ax, positions(weakest, report.couplers))
    chip.couplers(report.couplers)
    best = max(weakest.values())
    scale = ScalarMappable(Normalize(min(*weakest.values(), best - _LEAST_SPAN), best), "viridis")
    colours = dict(zip(weakest, scale.to_rgba(np.array(list(weakest.values()))), strict=True))
    chip.qubits(colours, colours)
    chip.colour_bar(scale, label="bias of the weakest check")
    for rank, suspect in enumerate(report.suspects, 1):
        _mark(chip, suspect.qubits, is_alike=False)
        for part in suspect.alike:
            _mark(chip, part.qubits, is_alike=True)
        centre = np.mean([chip.places[qubit] for qubit in suspect.qubits], axis=0)
        style = {"color": _SUSPECT_COLOUR, "fontweight": "bold"}
        chip.write(centre + _RANK_OFFSET, str(rank), _RANK_HEIGHT, **style)
    _explain(chip.ax, report)
    return chip.ax


def _mark(chip: ChipMap, qubits: tuple[int, ...], is_alike: bool) -> None:
    """Draw over a coupler, or around a qubit."""
    style = (0, (1, 1)) if is_alike else "solid"
    if len(qubits) == 2:
        width = 2 * THIN_LINE if is_alike else THICK_LINE
        chip.couplers([qubits], _SUSPECT_COLOUR, width, linestyle=style)
        return
    chip.ax.scatter(
        *chip.places[qubits[0]],
        s=(_RING_DIAMETER * chip.unit) ** 2,
        facecolors="none",
        edgecolors=_SUSPECT_COLOUR,
        linewidths=2 * THIN_LINE * chip.unit,
        linestyles=[style],
    )


def _explain(ax: Any, report: Report) -> None:
    """Add the title, and list the suspects below the map."""
    verdict = "" if report.suspects else "; no suspect"
    ax.set_title(f"{report.inside:.1%} of shots pass every check{verdict}", fontsize="medium")
    labels = [
        f"{rank}: {each.name}, {each.rate:.1%}" for rank, each in enumerate(report.suspects, 1)
    ]
    if not labels:
        return
    samples = [Line2D([], [], color=_SUSPECT_COLOUR)] * len(labels)
    legend(ax, samples, labels, ncols=2, loc="upper center", bbox_to_anchor=(0.5, 0.05))
