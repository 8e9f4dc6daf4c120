"""The map of a chip shows each tile where it is, with its gain."""

import io
from types import SimpleNamespace

import numpy as np
import pytest
from matplotlib.colors import to_rgba
from matplotlib.figure import Figure
from qiskit_ibm_runtime import fake_provider
from scipy.spatial.distance import pdist

import qswap as qs
from qswap.analysis.tiles import Tile, TileMap
from qswap.plot.layout import positions

LINE = tuple((qubit, qubit + 1) for qubit in range(13))


@pytest.fixture
def ax():
    return Figure().add_subplot()


def on_a_line(*gains, dropped=()):
    tiles = [
        Tile((3 * index, 3 * index + 1), 0.95, gain, 0.01, dropped=index in dropped)
        for index, gain in enumerate(gains)
    ]
    return TileMap(tuple(tiles), LINE)


def couplers_of(fake):
    pairs = getattr(fake_provider, fake)().configuration().coupling_map
    return tuple(sorted({tuple(sorted(pair)) for pair in pairs}))


def printed_gains(ax):
    return [text for text in ax.texts if "." in text.get_text()]


def colour_bar(ax):
    return ax.child_axes[0]


@pytest.mark.parametrize(
    ("fake", "known"),
    [
        ("FakeFez", {0: (0, 0), 16: (3, 1), 20: (0, 2), 155: (15, 14)}),
        ("FakeTorino", {15: (0, 1), 33: (14, 2), 132: (12, 13)}),
        ("FakeSherbrooke", {14: (0, 1), 113: (1, 12), 126: (14, 12)}),
        ("FakeMiami", {9: (9, 0), 10: (0, 1), 119: (9, 11)}),
    ],
)
def test_ibms_chips_are_laid_out_as_on_its_own_maps(fake, known):
    places = positions([], couplers_of(fake))
    assert {qubit: tuple(places[qubit]) for qubit in known} == known


@pytest.mark.parametrize(
    "couplers",
    [
        [],
        [(qubit, qubit + 1) for qubit in range(59)],
        [(qubit, (qubit + 1) % 12) for qubit in range(12)],
        [(0, leaf) for leaf in range(1, 7)],
        [(0, 1), (1, 2), (0, 2), (5, 6), (8, 20)],
        np.random.default_rng(0).permutation(156)[np.array(couplers_of("FakeFez"))].tolist(),
    ],
)
def test_any_graph_gets_a_compact_map_whose_qubits_stay_apart(couplers):
    places = positions([0, 1], couplers)
    points = np.array(list(places.values()))
    assert pdist(points).min() > 0.5 and np.ptp(points, axis=0).max() < 35
    assert all(np.linalg.norm(places[a] - places[b]) <= 2 for a, b in couplers)


def test_each_gain_is_printed_beside_its_tile(ax):
    assert qs.plot.tiles(on_a_line(0.9, 0.85, 0.8), ax) is ax
    assert ax.get_title() == "Measured gain of 3 tiles, each ± 0.01"
    assert [text.get_text() for text in printed_gains(ax)] == ["0.90", "0.85", "0.80"]
    assert [text.get_position()[0] for text in printed_gains(ax)] == [0.5, 3.5, 6.5]
    ax.figure.savefig(io.BytesIO())


def test_stated_gains_stand_in_for_those_that_were_not_measured(ax):
    qs.plot.tiles(on_a_line(None, None), ax)
    assert (ax.get_title(), colour_bar(ax).get_ylabel()) == (
        "Stated gain of 2 tiles",
        "stated gain",
    )
    mixed = qs.plot.tiles(on_a_line(0.9, None, np.nan), Figure().add_subplot())
    assert [text.get_text() for text in printed_gains(mixed)] == ["0.90", "(0.95)", "(0.95)"]
    assert "stated in brackets" in mixed.get_title()


def test_dead_tiles_are_marked_and_leave_the_colour_scale_to_the_others(ax):
    qs.plot.tiles(on_a_line(0.9, 0.0, 0.85, 0.1, 0.88, dropped=[1]), ax)
    assert colour_bar(ax).get_ylim() == pytest.approx((0.85, 0.9))
    assert ax.get_legend().get_texts()[0].get_text() == "1 dropped"
    dots = ax.collections[-1]
    assert tuple(dots.get_edgecolors()[3]) == to_rgba("tab:red")
    assert tuple(dots.get_facecolors()[3]) == to_rgba("white")
    assert tuple(dots.get_facecolors()[9]) == to_rgba("tab:orange")


def test_a_lone_dropped_tile_is_drawn_on_a_new_figure():
    qs.plot.tiles(on_a_line(-0.01, dropped=[0])).figure.savefig(io.BytesIO())


def test_tiles_are_found_in_what_holds_them():
    holder = SimpleNamespace(tiles=on_a_line(0.9))
    for source in holder, SimpleNamespace(data=holder):
        ax = qs.plot.tiles(source, Figure().add_subplot())
        assert ax.get_title() == "Measured gain of 1 tile, each ± 0.01"


def test_what_has_no_tiles_is_refused(ax):
    with pytest.raises(TypeError, match=r"Expected a TileMap.*not \[1, 2\]"):
        qs.plot.tiles([1, 2], ax)
    with pytest.raises(ValueError, match="one at a time"):
        qs.plot.tiles(SimpleNamespace(tiles=TileMap()), ax)
