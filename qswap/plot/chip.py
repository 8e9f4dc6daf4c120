"""The map of a chip, with the tiles on which tests ran side by side."""

from collections.abc import Mapping, Sequence
from statistics import median_high
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray, extra
from qswap.analysis.tiles import Tile, TileMap
from qswap.plot.canvas import legend
from qswap.plot.chip_map import DOT_DIAMETER, THICK_LINE, THIN_LINE, ChipMap
from qswap.plot.layout import positions

with extra("plot", "Plots"):
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.lines import Line2D

Positions = Mapping[int, FloatArray]

# In couplers, as a matter of taste.
_GAIN_HEIGHT = 0.26
# Half the width and half the height of a printed gain, with some air around it.
_GAIN_BOX = np.array([0.38, 0.17])
# A gain may be printed at any of these offsets from a qubit of its tile.
_OFFSETS = np.array([(x, y) for x in np.arange(-6, 7) / 6 for y in np.arange(-4, 5) / 6])
# To choose among them: covering anything is far worse than being a coupler further from the tile,
# and a gain is better kept away from other tiles, up to the distance at which it cannot be theirs.
_COVERING_COST = 10
_CLEAR_DISTANCE = 1.2
# The colour scale reaches this many times as far below the median gain as the best is above it...
_SCALE_REACH = 4
# ...or this far, if that is more. Poorer tiles fall off its end.
_LEAST_REACH = 0.1
# The least span of the scale, so that gains which print alike look alike.
_LEAST_SPAN = 0.02
_DROPPED_COLOUR = "tab:red"
_OFF_SCALE_COLOUR = "tab:orange"


def tiles(source: Any, ax: Any = None) -> Any:
    """Draw a chip's map, with each tile in the colour of its gain and the gain beside it.

    The gain is the measured one, or else the one that the device's figures state. Where only some
    were measured, the stated ones are in brackets. Dropped tiles are hollow, dotted and red. Any
    other tile that is far poorer than most is orange, and is left out of the colour scale.

    Args:
        source: A `TileMap`, or what has one as its `.tiles`: a preview, a device check or tallies.
            An estimate from such tallies will also do.
        ax: The matplotlib Axes to draw on; by default, those of a new figure that fits the chip.

    Returns:
        The Axes, whose title says which gains are shown.

    Raises:
        TypeError: If `source` is none of these.
        ValueError: If it has no tiles, because its tests run one at a time.

    Examples:
        >>> from qswap.analysis.tiles import Tile, TileMap
        >>> line = ((0, 1), (1, 2), (2, 3), (3, 4))
        >>> ax = qs.plot.tiles(TileMap((Tile((0, 1), 0.95), Tile((3, 4), 0.91)), line))
        >>> ax.get_title()
        'Stated gain of 2 tiles'
    """
    tile_map = _tile_map(source)
    places = positions((qubit for tile in tile_map for qubit in tile.qubits), tile_map.couplers)
    chip = ChipMap.on(ax, places)
    scale = _colour_scale(tile_map)
    _draw_tiles(chip, tile_map, scale)
    _print_gains(chip, tile_map)
    _explain(chip, tile_map, scale)
    return chip.ax


def _tile_map(source: Any) -> TileMap:
    holders = (source, getattr(source, "data", None))
    candidates = (source, *(getattr(holder, "tiles", None) for holder in holders))
    found = next((each for each in candidates if isinstance(each, TileMap)), None)
    if found is None:
        raise TypeError(
            "Expected a TileMap, or a preview, a device check, tallies or an estimate that has "
            f"one, not {source!r:.60}."
        )
    if not found:
        raise ValueError(
            "There are no tiles to draw: these tests run one at a time. Tests run side by side "
            'only on a chip with room for several, such as "fake_fez".'
        )
    return found


def _is_measured(tile: Tile) -> bool:
    return tile.gain is not None and bool(np.isfinite(tile.gain))


def _gain(tile: Tile) -> float:
    return tile.gain if tile.gain is not None and _is_measured(tile) else tile.stated_gain


def _colour_scale(tile_map: TileMap) -> ScalarMappable:
    """Spread the colours over the gains of the tiles that work."""
    kept = [tile for tile in tile_map if not tile.dropped] or list(tile_map)
    gains = [_gain(tile) for tile in kept]
    best = max(gains)
    median = median_high(gains)
    floor = median - max(_SCALE_REACH * (best - median), _LEAST_REACH)
    worst = min(gain for gain in gains if gain >= floor)
    scale = ScalarMappable(Normalize(min(worst, best - _LEAST_SPAN), best), "viridis")
    scale.set_cmap(scale.cmap.with_extremes(under=_OFF_SCALE_COLOUR))
    return scale


def _colour(tile: Tile, scale: ScalarMappable) -> Any:
    return _DROPPED_COLOUR if tile.dropped else scale.to_rgba(np.array([_gain(tile)]))[0]


def _draw_tiles(chip: ChipMap, tile_map: TileMap, scale: ScalarMappable) -> None:
    chip.couplers(tile_map.couplers)
    faces: dict[int, Any] = {}
    edges: dict[int, Any] = {}
    for tile in tile_map:
        colour = _colour(tile, scale)
        inner = [pair for pair in tile_map.couplers if set(pair) <= set(tile.qubits)]
        edges |= dict.fromkeys(tile.qubits, colour)
        if tile.dropped:
            chip.couplers(inner, colour, 2 * THIN_LINE, linestyle=(0, (1, 1)))
        else:
            chip.couplers(inner, colour, THICK_LINE)
            faces |= dict.fromkeys(tile.qubits, colour)
    chip.qubits(faces, edges)


def _print_gains(chip: ChipMap, tile_map: TileMap) -> None:
    any_measured = any(map(_is_measured, tile_map))
    for tile, spot in zip(tile_map, _gain_spots(tile_map, chip.places), strict=True):
        text = f"{_gain(tile):.2f}"
        if any_measured and not _is_measured(tile):
            text = f"({text})"
        ink = _DROPPED_COLOUR if tile.dropped else "black"
        chip.write(spot, text, _GAIN_HEIGHT, color=ink, fontweight="bold")


def _gain_spots(tile_map: TileMap, places: Positions) -> list[FloatArray]:
    """Find a free spot for each gain, close to its own tile and far from the others."""
    dots = np.array(list(places.values()))
    lines = [
        point
        for a, b in tile_map.couplers
        for point in np.linspace(places[a], places[b], endpoint=False, num=4)
    ]
    spots: list[FloatArray] = []
    for tile in tile_map:
        own = np.array([places[qubit] for qubit in tile.qubits])
        others = [places[qubit] for other in tile_map if other != tile for qubit in other.qubits]
        options = (own[:, None] + _OFFSETS).reshape(-1, 2)
        covered = (
            _covered(options, dots, _GAIN_BOX + DOT_DIAMETER / 2)
            + _covered(options, lines, _GAIN_BOX)
            + _covered(options, spots, 2 * _GAIN_BOX)
        )
        to_own = _distances(options, own)
        to_others = _distances(options, others).min(axis=1, initial=_CLEAR_DISTANCE)
        costs = _COVERING_COST * covered + to_own.min(axis=1) + to_own.mean(axis=1) - to_others
        spots.append(options[costs.argmin()])
    return spots


def _distances(spots: FloatArray, points: Sequence[FloatArray] | FloatArray) -> FloatArray:
    return np.linalg.norm(spots[:, None] - np.reshape(points, (-1, 2)), axis=2)


def _covered(
    spots: FloatArray, points: Sequence[FloatArray] | FloatArray, radii: FloatArray
) -> FloatArray:
    """Count the points within an ellipse around each spot."""
    return (_distances(spots / radii, np.reshape(points, (-1, 2)) / radii) < 1).sum(axis=1)


def _explain(chip: ChipMap, tile_map: TileMap, scale: ScalarMappable) -> None:
    """Add the title, the colour bar and, for dropped tiles, a legend."""
    ax = chip.ax
    measured = sum(map(_is_measured, tile_map))
    kind = "measured" if measured else "stated"
    noun = "tile" if len(tile_map) == 1 else "tiles"
    title = f"{kind.capitalize()} gain of {len(tile_map)} {noun}"
    if errors := [tile.stderr for tile in tile_map if tile.stderr and _is_measured(tile)]:
        title += f", each ± {median_high(errors):.1g}"
    if 0 < measured < len(tile_map):
        title += " (stated in brackets)"
    ax.set_title(title, fontsize="medium")
    lowest, _ = scale.get_clim()
    off_scale = any(_gain(tile) < lowest for tile in tile_map if not tile.dropped)
    chip.colour_bar(scale, label=f"{kind} gain", extend="min" if off_scale else "neither")
    if dropped := sum(tile.dropped for tile in tile_map):
        sample = Line2D([], [], color=_DROPPED_COLOUR, linestyle=":", marker="o", mfc="white")
        legend(ax, [sample], [f"{dropped} dropped"], loc="upper center", bbox_to_anchor=(0.5, 0.02))
