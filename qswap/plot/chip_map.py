"""What the maps of a chip share: their frame, their couplers and their numbered qubits."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from qswap._internal.arguments import FloatArray, extra
from qswap.plot.canvas import axes

with extra("plot", "Plots"):
    from matplotlib.collections import LineCollection
    from matplotlib.colors import to_rgb

# For legibility: at this length of a coupler, a number of three digits fits its qubit's dot.
_COUPLER_INCHES = 0.42
# A new figure has this much more width and height than its map, for the colour bar and the title.
_FRAME_INCHES = (1.25, 0.7)
# The least width and height of a map, which hold the title and a readable colour bar.
_LEAST_MAP = (8.0, 4.0)
_POINTS_PER_INCH = 72
# These sizes are a matter of taste. They are in couplers, so that the map scales as a whole.
DOT_DIAMETER = 0.48
THICK_LINE = 0.16
THIN_LINE = 0.04
_MARGIN = 1.1
_NUMBER_HEIGHT = 0.2
IDLE_COLOUR = "0.8"
# The shares of red, green and blue in a colour's brightness, by ITU-R BT.601.
_LUMA = (0.299, 0.587, 0.114)


class ChipMap(NamedTuple):
    """Bare Axes that hold a chip.

    Attributes:
        ax: The Axes.
        places: Each qubit's x and y.
        unit: The length of a coupler, in points.
    """

    ax: Any
    places: Mapping[int, FloatArray]
    unit: float

    @classmethod
    def on(cls, ax: Any, places: Mapping[int, FloatArray]) -> Self:
        """Frame the user's Axes, or those of a new figure that fits the chip."""
        points = np.array(list(places.values()))
        centre = (points.min(axis=0) + points.max(axis=0)) / 2
        size = np.maximum(np.ptp(points, axis=0) + 2 * _MARGIN, _LEAST_MAP)
        if ax is None:
            ax = axes(None)
            width, height = size * _COUPLER_INCHES + _FRAME_INCHES
            ax.figure.set_size_inches(width, height)
            # An automatic layout would cut the colour bar's label off a map of fixed aspect.
            ax.figure.set_layout_engine("none")
            map_width, map_height = size * _COUPLER_INCHES / (width, height)
            ax.set_position((0, (1 - map_height) / 2, map_width, map_height))
            inches = _COUPLER_INCHES
        else:
            inches = min(ax.bbox.size / ax.figure.dpi / size)
        left, top = centre - size / 2
        right, bottom = centre + size / 2
        ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
        ax.set_axis_off()
        return cls(ax, places, inches * _POINTS_PER_INCH)

    def couplers(
        self,
        pairs: Iterable[tuple[int, ...]],
        colour: Any = IDLE_COLOUR,
        width: float = THIN_LINE,
        **style: Any,
    ) -> None:
        """Draw a line for each pair of qubits."""
        segments = [[self.places[qubit] for qubit in pair] for pair in pairs]
        lines = LineCollection(segments, colors=[colour], linewidths=width * self.unit, **style)
        self.ax.add_collection(lines)

    def qubits(self, faces: Mapping[int, Any], edges: Mapping[int, Any]) -> None:
        """Draw all the qubits with their numbers. Those without colours are white and grey."""
        fills = [to_rgb(faces.get(qubit, "white")) for qubit in self.places]
        self.ax.scatter(
            *np.transpose(list(self.places.values())),
            s=(DOT_DIAMETER * self.unit) ** 2,
            facecolors=fills,
            edgecolors=[to_rgb(edges.get(qubit, IDLE_COLOUR)) for qubit in self.places],
            linewidths=THIN_LINE * self.unit,
            zorder=3,
        )
        for (qubit, place), fill in zip(self.places.items(), fills, strict=True):
            is_dark = np.dot(_LUMA, fill) < 0.5
            self.write(place, str(qubit), _NUMBER_HEIGHT, color="white" if is_dark else "0.2")

    def write(self, place: FloatArray, text: str, height: float, **style: Any) -> None:
        """Print some text, centred on a place."""
        size = height * self.unit
        self.ax.text(*place, text, ha="center", va="center_baseline", zorder=4, size=size, **style)

    def colour_bar(self, scale: Any, **options: Any) -> None:
        """Explain the colours, on the right."""
        self.ax.figure.colorbar(scale, cax=self.ax.inset_axes((1.01, 0.15, 0.025, 0.7)), **options)
