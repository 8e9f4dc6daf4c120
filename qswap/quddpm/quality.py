"""Whether a trained model makes states like its data. A small loss does not show that."""

from typing import NamedTuple

import numpy as np

from qswap.ensembles.ensemble import Ensemble
from qswap.exact.hypotheses import wasserstein_floor
from qswap.exact.overlaps import overlaps
from qswap.exact.transport import wasserstein

# A cost limit on the states of each side.
COMPARED_STATES = 1000
# And one on the splits that give the floor.
_SPLITS = 4
# Conventions. Fewer states than this, or weighted ones, are taken as exact, and samples of the next size
# stand for them.
_FEWEST_SAMPLED = 30
_EXACT_SAMPLE = 300
# A model may be this far beyond the floor, or twice the floor, and pass.
_MARGIN = 0.005
# A datum is missed if no sample is as near as this many other data are, nor within this infidelity
# (Naeem and others' coverage, arXiv:2002.09797). Twice as many true samples miss about 3^-5 = 0.4%.
_NEIGHBOURS = 5
_NEAR = 0.002
# A narrow cluster that has collapsed hardly moves the distance, and shows as a share above this.
_MOST_MISSED = 0.02


class Quality(NamedTuple):
    """How far a model's samples are from its data.

    Attributes:
        distance: The Wasserstein distance.
        floor: That of two samples of the data's size, from the data's own distribution.
        missed: The share of the data that have no sample in their neighbourhood.
    """

    distance: float
    floor: float
    missed: float = 0.0

    @property
    def ok(self) -> bool:
        """Whether the distance is at most twice the floor, plus 0.005."""
        return self.distance <= 2 * self.floor + _MARGIN

    @property
    def at_floor(self) -> bool:
        """Whether it is within 0.005 of the floor and misses few data, so that training can stop."""
        return self.distance <= self.floor + _MARGIN and self.missed <= _MOST_MISSED

    def beats(self, other: Quality) -> bool:
        """Compare two models of the same data.

        Args:
            other: The other's quality.

        Returns:
            Whether this one is better: by passing, then by missing few data, and then by its distance.
        """
        ranks = [
            (not each.ok, max(each.missed, _MOST_MISSED), each.distance) for each in (self, other)
        ]
        return ranks[0] < ranks[1]

    def __str__(self) -> str:
        return f"Wasserstein {self.distance:.2g} from its data, for a floor of {self.floor:.2g}"


def quality_of(samples: Ensemble, data: Ensemble, rng: np.random.Generator) -> Quality:
    """Compare a model's samples with its data, which are pure."""
    if len(data) >= _FEWEST_SAMPLED and np.ptp(data.weights) == 0:
        data = sample = data[rng.permutation(len(data))[:COMPARED_STATES]]
    else:
        sample = _drawn(data, _EXACT_SAMPLE, rng)
        data = data if len(data) <= COMPARED_STATES else _drawn(data, COMPARED_STATES, rng)
    floor = wasserstein_floor(sample, sample, rng, repeats=_SPLITS)
    return Quality(wasserstein(samples, data), floor, _missed(samples, sample[: len(samples) // 2]))


def _missed(samples: Ensemble, data: Ensemble) -> float:
    # Each datum is its own nearest.
    radii = np.sort(1 - overlaps(data), axis=1)[:, _NEIGHBOURS]
    nearest = 1 - overlaps(data, samples).max(1)
    return float(np.mean(nearest > radii.clip(_NEAR)))


def _drawn(data: Ensemble, size: int, rng: np.random.Generator) -> Ensemble:
    return Ensemble(data.states[rng.choice(len(data), size, p=data.weights)])
