"""The histogram of an ensemble's overlaps, against that of Haar-random states."""

from typing import Any, Self

import numpy as np

from qswap._internal.arguments import FloatArray, whole
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.exact.overlaps import kernel_of
from qswap.verdicts import check_samples

_USUAL_BINS = 75
_MOST_BINS = 10**5
# For rounding: an overlap this close below a bin's lower edge belongs to that bin.
_EDGE_TOLERANCE = 1e-12


class Expressibility(float):
    """A Kullback-Leibler divergence, which keeps the two histograms that it compares.

    Args:
        value: The divergence.
        histogram: The share of the pairs of states in each bin.
        haar: The chance of each bin for two Haar-random states.

    Attributes:
        histogram: As given.
        haar: As given.
    """

    histogram: FloatArray
    haar: FloatArray

    def __new__(cls, value: float, histogram: FloatArray, haar: FloatArray) -> Self:
        """Return the number."""
        number = super().__new__(cls, value)
        number.histogram = histogram
        number.haar = haar
        return number

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (float(self), self.histogram, self.haar)

    @property
    def edges(self) -> FloatArray:
        """The bins' edges, from 0 to 1."""
        return np.linspace(0, 1, len(self.histogram) + 1)

    def to_dict(self) -> dict[str, Any]:
        """Return the number and its histograms as plain values, ready for JSON."""
        return {
            "value": float(self),
            "edges": self.edges.tolist(),
            "histogram": self.histogram.tolist(),
            "haar": self.haar.tolist(),
        }


def expressibility(a: Ensemble, bins: int | None = None) -> Expressibility:
    """Return the Kullback-Leibler divergence of the overlaps' histogram from Haar's, in nats.

    This is the expressibility of Sim, Johnson and Aspuru-Guzik (arXiv:1905.10876), where lower is
    closer to Haar. Every pair of two different states counts, by its weights. Haar's overlaps have
    the density (d - 1) (1 - X)^(d - 2).

    A histogram of P pairs is rough, which alone gives about (bins - 1) / 2P.

    Args:
        a: An ensemble of at least two pure states.
        bins: The number of equal bins from 0 to 1. By default the paper's 75, or d if that is more,
            since wider bins would put nearly all of Haar's overlaps in the first.

    Returns:
        A float, which also has `.histogram`, `.haar` and `.edges`.

    Raises:
        ValueError: If the states are mixed, or fewer than two.
        TypeError: If `a` is not an `Ensemble`.

    Examples:
        >>> qs.expressibility(qs.ensembles.haar(300, 2, rng=0)) < 0.01
        True
        >>> qs.expressibility(qs.ensembles.cluster(300, 2, rng=0)) > 3
        True
    """
    check_comparable(a)
    if bins is None:
        bins = max(_USUAL_BINS, min(a.dimension, _MOST_BINS))
    bins = whole("bins", bins, 2, _MOST_BINS)
    if not a.is_pure:
        raise ValueError("Expressibility compares pure states with Haar's, and these are mixed.")
    check_samples(a.weights, equal=False)
    histogram = _histogram(a, bins)
    log_haar = _log_haar_chances(a.dimension, bins)
    seen = histogram > 0
    divergence = histogram[seen] @ (np.log(histogram[seen]) - log_haar[seen])
    return Expressibility(float(divergence), histogram, np.exp(log_haar))


def _histogram(a: Ensemble, bins: int) -> FloatArray:
    everyone = np.arange(len(a))

    def count(rows: slice, overlaps: FloatArray) -> FloatArray:
        places = ((overlaps + _EDGE_TOLERANCE) * bins).astype(int).clip(0, bins - 1)
        weights = np.outer(a.weights[rows], a.weights)
        np.fill_diagonal(weights[:, rows], 0)
        return np.bincount(places.ravel(), weights.ravel(), bins)

    total = np.sum(kernel_of(a).strips(everyone, everyone, count), axis=0)
    return total / total.sum()


def _log_haar_chances(dimension: int, bins: int) -> FloatArray:
    """Return the logarithm of each bin's chance, since the chances underflow in many dimensions."""
    log_above = (dimension - 1.0) * np.log1p(-np.arange(bins) / bins)
    log_share_inside = np.log(-np.expm1(np.diff(log_above, append=-np.inf)))
    return log_above + log_share_inside
