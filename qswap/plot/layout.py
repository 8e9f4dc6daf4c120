"""Where to draw the qubits of a chip, from its couplers alone."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse.csgraph import breadth_first_order, connected_components, shortest_path

from qswap._internal.arguments import FloatArray

# For legibility: a line of more qubits than this is folded into rows of this length.
_LONGEST_LINE = 16
# Rows of a folded line, and pieces of a chip, are this far apart, to leave room for labels.
_GAP = 2
# Graphs of the size of a chip stop moving visibly after about a third as many steps.
_RELAXATIONS = 300
# A nudge, in couplers, that parts qubits which a graph's symmetry would put in one place.
_NUDGE = 0.05


def positions(qubits: Iterable[int], couplers: Sequence[tuple[int, ...]]) -> dict[int, FloatArray]:
    """Place a chip's qubits in the plane, with couplers of about unit length.

    IBM numbers its large chips as one reads a page, so a coupler between consecutive numbers runs
    to the right and any other runs down. That rule gives IBM's own map of heavy-hex and square
    lattices. Where it contradicts itself, distances in the plane are fitted to those in the graph.

    Args:
        qubits: Qubits to place even if they have no coupler.
        couplers: The coupled pairs.

    Returns:
        Each qubit's x and y, where y grows downwards.
    """
    numbers = np.array(sorted({*qubits, *(qubit for pair in couplers for qubit in pair)}))
    graph = np.zeros((len(numbers), len(numbers)))
    for pair in couplers:
        first, second = np.searchsorted(numbers, pair)
        graph[first, second] = graph[second, first] = 1
    count, labels = connected_components(graph)
    places = np.zeros((len(numbers), 2))
    # Pieces that no coupler joins follow each other like words, in lines.
    corner = np.zeros(2)
    for label in range(count):
        inside = labels == label
        piece = graph[np.ix_(inside, inside)]
        own = _as_numbered(numbers[inside], piece)
        if own is None:
            own = _by_distance(piece)
        if corner[0] >= _LONGEST_LINE:
            corner = np.array([0, places[:, 1].max() + _GAP])
        places[inside] = corner + own - own.min(axis=0)
        corner[0] = places[inside, 0].max() + _GAP
    return dict(zip(numbers.tolist(), places, strict=True))


def _as_numbered(numbers: np.ndarray, graph: FloatArray) -> FloatArray | None:
    """Place a connected graph by its numbers; None if they make no lattice."""

    def step(start: int, end: int) -> FloatArray:
        difference = numbers[end] - numbers[start]
        direction = [1.0, 0.0] if abs(difference) == 1 else [0.0, 1.0]
        return np.sign(difference) * np.array(direction)

    places = np.zeros((len(numbers), 2))
    order, parents = breadth_first_order(graph, 0)
    for node in order[1:]:
        places[node] = places[parents[node]] + step(parents[node], node)
    edges = np.argwhere(graph).tolist()
    closes = all((places[b] - places[a] == step(a, b)).all() for a, b in edges)
    if not closes or len(np.unique(places, axis=0)) < len(places):
        return None
    return places if places[:, 1].any() else _folded_line(len(places))


def _folded_line(length: int) -> FloatArray:
    """Lay a line out to the right, then back to the left below, and so on."""
    rows, columns = np.divmod(np.arange(length), _LONGEST_LINE)
    columns = np.where(rows % 2, _LONGEST_LINE - 1 - columns, columns)
    return np.column_stack([columns, _GAP * rows]).astype(float)


def _by_distance(graph: FloatArray) -> FloatArray:
    """Minimise the stress, the sum of (distance in the plane / distance in the graph - 1)²."""
    distances = shortest_path(graph)
    # Classical multidimensional scaling gives the start, and majorisation then lowers the stress.
    centring = np.eye(len(graph)) - 1 / len(graph)
    spreads, axes = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    places = axes[:, [-1, -2]] * np.sqrt(abs(spreads[[-1, -2]]))
    places += np.random.default_rng(0).normal(0, _NUDGE, places.shape)
    np.fill_diagonal(distances, np.inf)
    inverse = np.linalg.pinv(_laplacian(distances**-2), hermitian=True)
    for _ in range(_RELAXATIONS):
        apart = np.linalg.norm(places[:, None] - places, axis=2) + np.eye(len(graph))
        places = inverse @ _laplacian(1 / (distances * apart)) @ places
    return places


def _laplacian(weights: FloatArray) -> FloatArray:
    return np.diag(weights.sum(axis=1)) - weights
