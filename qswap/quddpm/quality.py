"""Whether a trained model makes states like its data. A small loss does not show that."""

from typing import NamedTuple

import numpy as np

from qswap.ensembles.ensemble import Ensemble
from qswap.exact.hypotheses import wasserstein_floor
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


class Quality(NamedTuple):
    """How far a model's samples are from its data.

    Attributes:
        distance: The Wasserstein distance.
        floor: That of two samples of the data's size, from the data's own distribution.
    """

    distance: float
    floor: float

    @property
    def ok(self) -> bool:
        """Whether the distance is at most twice the floor, plus 0.005."""
        return self.distance <= 2 * self.floor + _MARGIN

    @property
    def at_floor(self) -> bool:
        """Whether it is at most the floor, plus 0.005, so that more training could gain little."""
        return self.distance <= self.floor + _MARGIN

    def __str__(self) -> str:
        return f"Wasserstein {self.distance:.2g} from its data, for a floor of {self.floor:.2g}"


def quality_of(samples: Ensemble, data: Ensemble, rng: np.random.Generator) -> Quality:
    """Compare a model's samples with its data, which are pure."""
    if len(data) >= _FEWEST_SAMPLED and np.ptp(data.weights) == 0:
        data = sample = data[rng.permutation(len(data))[:COMPARED_STATES]]
    else:
        sample = _drawn(data, _EXACT_SAMPLE, rng)
        data = data if len(data) <= COMPARED_STATES else _drawn(data, COMPARED_STATES, rng)
    return Quality(
        wasserstein(samples, data), wasserstein_floor(sample, sample, rng, repeats=_SPLITS)
    )


def _drawn(data: Ensemble, size: int, rng: np.random.Generator) -> Ensemble:
    return Ensemble(data.states[rng.choice(len(data), size, p=data.weights)])
