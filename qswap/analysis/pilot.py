"""Which design measures a sum of powers of overlaps best: by the dimension, and then by a pilot.

A pilot's shots choose the design, and no estimate reads them. So the choice can
cost precision, and cannot bias a value or break an interval.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap._internal.random_states import random_states
from qswap.analysis.mean_power import MISSED_PAIRS_PER_Z_SQUARED
from qswap.analysis.mmd import MMD_FACTORS
from qswap.analysis.moment_space import moment_space
from qswap.analysis.noise import Response
from qswap.analysis.outcomes import Outcomes
from qswap.analysis.referenced import shot_noise
from qswap.analysis.scatter import LengthError, Scatter
from qswap.analysis.tallies import Tallies
from qswap.formulas import haar_frame_potential
from qswap.planning.designs import BlockShare, block_shares, draws_to_cover
from qswap.planning.plans import Design, Pairing, Side
from qswap.planning.population import Population
from qswap.planning.references import Selection, reference_states, shots_a_side

# A pilot runs only if the best that it can find divides the variance by this. Drawn pairs must do
# as much to replace a design that has every pair, since that also gives the overlap matrix.
_WORTHWHILE_GAIN = 2
# The shots a pair that are tried grow by this factor.
_GROWTH = 1.25
# The Haar-random states whose simulated tests forecast the references' error.
_FORECAST_STATES = 256
# Variances are compared for intervals of about this many standard deviations.
_Z = 2
# A limit on time. At higher orders the usual 2k shots a pair are many already.
_HIGHEST_ORDER = 16


@dataclass(frozen=True, eq=False)
class Choice:
    """How to spend the shots. By default, on pairs of states with 2k shots each.

    Attributes:
        references: Whether the states meet the references, and not each other.
        shots_a_pair: For some blocks, the fewest shots of a pair.
    """

    references: bool = False
    shots_a_pair: Mapping[Pairing, int] = field(default_factory=dict)


class _Overlaps(NamedTuple):
    """What is believed of one block.

    Attributes:
        moments: The mean of overlap^j over its pairs, in entry j, up to 2k.
        gain: The device's gain.
        doubt: The standard error of the variance of overlap^k between pairs.
    """

    moments: FloatArray
    gain: float = 1.0
    doubt: float = 0.0


class _Option(NamedTuple):
    """One design of a block.

    Attributes:
        variance: What it adds to the variance of the sum.
        risk: What it may add to that, if the pairs differ more than the pilot showed.
        shots_a_pair: The fewest shots of a pair.
        has_every_pair: Whether no pair is left out.
    """

    variance: float
    risk: float
    shots_a_pair: int
    has_every_pair: bool


@dataclass(frozen=True, eq=False)
class Question:
    """A frame potential or an MMD that is yet to be measured on chosen pairs.

    Attributes:
        sides: One ensemble, or two.
        dimension: Their states' dimension.
        k: The order whose error counts.
        highest_order: The highest that the shots must serve.
        shots: The shots of data.
        may_use_references: Whether the states, the order and the device allow them.
        may_vary_shots: Whether a pair may get more shots than usual.
    """

    sides: tuple[Side, ...]
    dimension: int
    k: int
    highest_order: int
    shots: int
    may_use_references: bool
    may_vary_shots: bool = True

    def may_gain(self) -> bool:
        """Say whether equal ensembles of Haar-random states would gain enough by an unusual design."""
        if self.k > _HIGHEST_ORDER:
            return False
        beliefs = dict.fromkeys(self._shares, self._haar)
        usual = sum(self._options(p, belief)[0].variance for p, belief in beliefs.items())
        best = sum(option.variance for option in self._best_options(beliefs).values())
        return best * _WORTHWHILE_GAIN < usual or _may_beat(self._references_error(1), usual)

    def pilot_choice(self) -> Choice:
        """Return the design of the pilot itself, which suits Haar-random states."""
        options = self._best_options(dict.fromkeys(self._shares, self._haar), worthwhile=1)
        return Choice(shots_a_pair={p: option.shots_a_pair for p, option in options.items()})

    def choice(self, pilot: Tallies) -> Choice:
        """Return the design of least variance, for overlaps like those of a pilot."""
        beliefs = {pairing: self._measured(pilot, pairing) for pairing in self._shares}
        options = self._best_options(beliefs)
        among_states = sum(option.variance for option in options.values())
        gain = min(belief.gain for belief in beliefs.values())
        error = self._references_error(gain)
        expected = error.variance(self._square_length(beliefs)) if error else math.inf
        if _may_beat(error, among_states) and expected < among_states:
            return Choice(references=True)
        return Choice(shots_a_pair={p: option.shots_a_pair for p, option in options.items()})

    @property
    def _factors(self) -> Mapping[Pairing, float]:
        return MMD_FACTORS if len(self.sides) > 1 else {Pairing.AA: 1}

    @cached_property
    def _shares(self) -> dict[Pairing, BlockShare]:
        shares = block_shares(self.sides[0], self.sides[-1], list(self._factors))
        return {each.pairing: each for each in shares}

    @cached_property
    def _haar(self) -> _Overlaps:
        moments = [haar_frame_potential(self.dimension, j) for j in range(1, 2 * self.k + 1)]
        return _Overlaps(np.array([1, *moments]))

    def _measured(self, pilot: Tallies, pairing: Pairing) -> _Overlaps:
        block = pilot.block(pairing)
        pairs = Outcomes.of(block, Response.of(pilot, pairing), 2 * self.k)
        weights = block.draws.astype(float)
        if block.design is Design.ALL:
            weights = self._shares[pairing].population.weights(block.rows, block.columns)
        # A pair that lost twirls with a dropped tile may lack the highest powers.
        usable = [weights * (pairs.draws >= j) for j in range(2 * self.k + 1)]
        shares = np.array([each / (each.sum() or 1) for each in usable])
        powers = np.array([pairs.power(j) for j in range(2 * self.k + 1)])
        moments = (shares * powers).sum(1)
        terms = shares * (powers - moments[:, None])
        doubt = np.linalg.norm(terms[-1] - 2 * moments[self.k] * terms[self.k])
        return _Overlaps(moments, float(pairs.response.gain.min()), float(doubt))

    def _square_length(self, beliefs: Mapping[Pairing, _Overlaps]) -> float:
        """Return the MMD of the two ensembles, or that of the one to Haar."""
        total = 0.0
        for pairing, factor in self._factors.items():
            mass = Population.of(pairing, self.sides[0], self.sides[-1]).mass
            measured = beliefs[pairing].moments[self.k] if pairing in beliefs else 0
            total += factor * (1 - mass + mass * measured - self._haar.moments[self.k])
        return total

    def _best_options(
        self, beliefs: Mapping[Pairing, _Overlaps], worthwhile: float = _WORTHWHILE_GAIN
    ) -> dict[Pairing, _Option]:
        chosen = {}
        for pairing, belief in beliefs.items():
            options = self._options(pairing, belief)
            usual = options[0]
            worst = usual.variance + usual.risk
            best = min(each for each in options if each.variance + each.risk <= worst)
            keeps_usual = usual.has_every_pair and worthwhile * best.variance > usual.variance
            chosen[pairing] = usual if keeps_usual else best
        return chosen

    def _options(self, pairing: Pairing, belief: _Overlaps) -> list[_Option]:
        """List the usual design, and then the others."""
        _, population, share = self._shares[pairing]
        shots = int(self.shots * share)
        covering = draws_to_cover(population)
        scale = (self._factors[pairing] * population.mass) ** 2
        usual = 2 * self.highest_order
        most = max(usual, math.isqrt(self.shots) if self.may_vary_shots else 0)
        steps = np.arange(1 + math.log(most / usual, _GROWTH))

        def of_every_pair(fewest: int) -> _Option:
            mean = max(shots / population.size, fewest)
            below, above = (_shot_variance(belief, self.k, int(mean) + more) for more in (0, 1))
            variance = below + mean % 1 * (above - below)
            return _Option(scale * variance / population.size, 0, fewest, has_every_pair=True)

        def of_drawn_pairs(each: int) -> _Option:
            draws = max(shots // each, 1)
            variance = _drawn_variance(belief, self.k, each, draws)
            risk = _Z * belief.doubt / draws
            return _Option(scale * variance, scale * risk, each, has_every_pair=False)

        options = [
            of_every_pair(usual) if covering <= shots // each else of_drawn_pairs(each)
            for each in np.unique(np.round(usual * _GROWTH**steps).astype(int)).tolist()
        ]
        if shots // usual < covering <= shots // (usual - 1):
            # The pilot may have taken just what every pair needed.
            options.append(of_every_pair(usual - 1))
        return options

    def _references_error(self, gain: float) -> LengthError | None:
        """Forecast it from Haar-random states; None where references cannot be used."""
        if not self.may_use_references:
            return None
        count = len(reference_states(self.dimension))
        shots = shots_a_side(self.shots, len(self.sides))
        scatters = []
        for side in self.sides:
            selection = Selection.of(side, self.dimension, self.highest_order, shots)
            if not selection.suffices:
                return None
            a_pair = max(2 * self.k, round(gain**2 * shots / (count * selection.states)))
            noise, spread = _haar_scatters(self.dimension, self.k, a_pair)
            of_one_state = noise + spread if selection.drawn else noise
            scatters.append(1 / selection.states * of_one_state)
        return sum(scatters[1:], scatters[0]).of_square_length()


def _may_beat(references: LengthError | None, variance: float) -> bool:
    """Say whether references would be well worth it for equal ensembles, by their farther limit."""
    if references is None:
        return False
    return (max(references.reach(0, _Z)) / _Z) ** 2 * _WORTHWHILE_GAIN < variance


def _shot_variance(belief: _Overlaps, k: int, shots: int) -> float:
    """Return the mean variance of a pair's U-statistic.

    Two of its products share j shots with a hypergeometric chance. A shared shot's square has a
    mean of 1 / gain^2, and the other 2k - 2j shots give a power of the overlap.
    """
    moments = belief.moments.clip(0, 1)
    variance = 0.0
    for j in range(1, k + 1):
        chance = math.comb(k, j) * math.comb(shots - k, k - j) / math.comb(shots, k)
        variance += chance * (moments[2 * (k - j)] / belief.gain ** (2 * j) - moments[2 * k])
    return max(variance, 0.0)


def _drawn_variance(belief: _Overlaps, k: int, shots: int, draws: int) -> float:
    """Return the variance that the interval of a mean over drawn pairs will stand for."""
    between_pairs = max(belief.moments[2 * k] - belief.moments[k] ** 2, 0)
    missed = (MISSED_PAIRS_PER_Z_SQUARED * _Z / draws) ** 2
    return between_pairs / draws + max(_shot_variance(belief, k, shots) / draws, missed)


@lru_cache(maxsize=64)
def _haar_scatters(dimension: int, k: int, shots_a_pair: int) -> tuple[Scatter, Scatter]:
    """Return the scatter of one Haar-random state's vector: from its shots, and among states."""
    space = moment_space(dimension, k)
    rng = np.random.default_rng(0)
    states = random_states((_FORECAST_STATES,), dimension, rng)
    shots = np.full(_FORECAST_STATES * len(space.references), shots_a_pair)
    noise = shot_noise(space, states, shots, shots, Response.ideal(len(shots)), rng)
    scale = _FORECAST_STATES**-0.5
    return Scatter.of(scale * noise.vectors), Scatter.of(scale * space.of_states(states))
