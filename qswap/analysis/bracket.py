"""Limits on the best mean overlap of a transport plan, which is 1 - W for pure states."""

from dataclasses import dataclass

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis import lowrank
from qswap.analysis.blocks import Block
from qswap.analysis.cells import Cells
from qswap.analysis.noise import Drift, Response
from qswap.analysis.powers import noise_bound
from qswap.analysis.tallies import Tallies
from qswap.exact.solver import Transport, solve
from qswap.planning.plans import Design, Pairing


@dataclass(frozen=True, eq=False)
class Mean:
    """A weighted sum of measured overlaps."""

    value: float
    variance: float = 0.0
    drift: Drift = Drift()  # noqa: RUF009

    @classmethod
    def of(
        cls, response: Response, weights: FloatArray, shots: IntArray, zeros: IntArray
    ) -> "Mean":
        """Sum cells that each have a shot."""
        overlaps = response.overlaps(2 * zeros / shots - 1)
        variance = (weights / response.gain[response.circuits]) ** 2 @ noise_bound(shots, zeros)
        drift = response.drift(weights, weights * overlaps)
        return cls(float(weights @ overlaps), float(variance), drift)

    def __add__(self, other: "Mean") -> "Mean":
        return Mean(
            self.value + other.value, self.variance + other.variance, self.drift + other.drift
        )

    def __neg__(self) -> "Mean":
        return Mean(-self.value, self.variance, -1 * self.drift)

    def edge(self, z: float) -> float:
        """Return the limit `z` standard deviations above, or below if z is negative."""
        return self.value + float(np.copysign(self.drift.reach(self.variance, abs(z)), z))


@dataclass(frozen=True, eq=False)
class Bracket:
    """The best mean overlap: a guess, an estimate that is biased high, and some biased low."""

    method: str
    value: float
    high: Mean
    lows: list[Mean]
    plan: Transport


def cells(data: Tallies, block: Block | None = None) -> Cells:
    """Return the main block between a and b, or another."""
    block = data.block(Pairing.AB) if block is None else block
    response = Response.of(data, Pairing.AB, block)
    return Cells(block.rows, block.columns, block.shots, block.zeros, response)


def all_cells(data: Tallies) -> list[Cells]:
    """Return the main block between a and b, and then those that each price one plan."""
    return [cells(data, block) for block in (data.block(Pairing.AB), *data.pricing)]


def best_guess(data: Tallies) -> tuple[FloatArray, FloatArray, Transport]:
    """Return a guess at every overlap from all shots, its standard error, and its best plan."""
    overlaps, stderr = shrunk(*grids(data, all_cells(data)))
    return overlaps, stderr, best_plan(data, overlaps)


def best_plan(data: Tallies, overlaps: FloatArray) -> Transport:
    """Return the plan with the most overlap. Its value is minus that."""
    return solve(-overlaps, data.a.weights, data.b.weights)


def grids(data: Tallies, parts: list[Cells]) -> tuple[FloatArray, FloatArray]:
    """Return the matrices of measured overlaps, 0 where there is none, and of their shots' worth."""
    sums, worth = np.zeros((2, len(data.a.weights), len(data.b.weights)))
    for part in parts:
        sums[part.rows, part.columns] += part.worth * part.overlaps
        worth[part.rows, part.columns] += part.worth
    return sums / np.maximum(worth, 1e-300), worth


def shrunk(means: FloatArray, worth: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each overlap drawn toward its row's and column's mean, and its remaining doubt."""
    weights = worth / (1 + worth / 10)
    centre = np.full(means.shape, (weights * means).sum() / max(weights.sum(), 1e-300))
    for axis in (0, 1):
        gaps = (weights * (means - centre)).sum(axis, keepdims=True)
        centre = centre + gaps / (weights.sum(axis, keepdims=True) + 30)
    noise = (1.05 - centre.clip(0, 1) ** 2) / np.maximum(worth, 1e-9)
    spread = max(
        0.004, (weights * ((means - centre) ** 2 - noise)).sum() / max(weights.sum(), 1e-300)
    )
    trust = spread / (spread + noise)
    return centre + trust * (means - centre), np.sqrt(spread * (1 - trust))


def priced(part: Cells, plan: Transport, missing: float) -> Mean:
    """Return a plan's mean overlap by some tallies, with `missing` for cells that have no shot."""
    width = len(plan.column_prices)
    keys, wanted = part.rows * width + part.columns, plan.rows * width + plan.columns
    at = np.searchsorted(keys, wanted).clip(0, len(keys) - 1)
    known = (keys[at] == wanted) & (part.shots[at] > 0)
    at = at[known]
    measured = Mean.of(part.response.take(at), plan.mass[known], part.shots[at], part.zeros[at])
    return measured + Mean(missing * float(plan.mass[~known].sum()))


def _unplanned(data: Tallies, part: Cells) -> Mean:
    """Return the mean overlap of the plan that pairs states at random."""
    if data.block(Pairing.AB).design is Design.ALL:
        weights = data.a.weights[part.rows] * data.b.weights[part.columns]
        return Mean.of(part.response, weights, part.shots, part.zeros)
    draws = data.block(Pairing.AB).draws
    mean = Mean.of(part.response, draws / draws.sum(), part.shots, part.zeros)
    return mean + Mean(0, float(draws @ (part.shots > draws)) / float(draws.sum()) ** 2 / 4)


def by_cells(data: Tallies, rng: np.random.Generator) -> Bracket:
    """Bracket with no model: the solver picks lucky cells, and other shots price a plan fairly."""
    parts = all_cells(data)
    adaptive = data.block(Pairing.AB).design is Design.ADAPTIVE
    means, worth = grids(data, parts[:-1] if len(parts) > 1 else parts)
    hopes = np.where(worth > 0, means, 1)
    if adaptive:
        # Cells that began badly got fewer shots to recover with, which biases their means low.
        doubt = 1 / np.sqrt(np.maximum(worth, 1))
        hopes += (worth > 0) * 0.3 * (doubt - np.maximum(doubt.min(0), doubt.min(1)[:, None]))
    lucky = best_plan(data, hopes)
    at = lucky.rows, lucky.columns
    noise = priced(parts[0], lucky, 1)
    high = Mean(-lucky.value, noise.variance, noise.drift)
    if len(parts) > 1:
        # Each pricing round measured one plan's cells, and no other plan fits on them.
        plans = [
            best_plan(data, grids(data, [part])[1].astype(bool) * 1.0) for part in parts[:0:-1]
        ]
        plan, lows = (
            plans[0],
            [priced(x, y, 0) for x, y in zip(parts[:0:-1][:2], plans, strict=False)],
        )
        seen = float(plan.mass @ means[plan.rows, plan.columns])
        value = lows[0].value + 0.35 * max(0, seen - lows[0].value)
    else:
        first, second = parts[0].halves(rng)
        crossed = [
            priced(other, best_plan(data, shrunk(*grids(data, [one]))[0]), 0)
            for one, other in ((first, second), (second, first))
        ]
        # Each half is priced by the other's shots, so their errors may be alike.
        both = crossed[0] + crossed[1]
        lows = [Mean(both.value / 2, both.variance / 3, 0.5 * both.drift)]
        lows += [] if adaptive else [_unplanned(data, parts[0])]
        plan, low = best_plan(data, shrunk(means, worth)[0]), max(low.value for low in lows)
        value = low + 0.45 * (min(float(lucky.mass @ hopes[at]), 1) - low)
    return Bracket("bracket", value, high, lows, plan)


def by_fit(data: Tallies, rng: np.random.Generator) -> Bracket | None:
    """Bracket with fitted states; None if shots are too few, or held-out ones reject the fit."""
    whole, sizes = cells(data), (len(data.a.weights), len(data.b.weights))
    counts = [
        np.bincount(x, whole.worth, n)
        for x, n in zip((whole.rows, whole.columns), sizes, strict=True)
    ]
    loose = lowrank.looseness(data, *counts)
    if loose > lowrank.LOOSEST:
        return None
    sweeps = 120 if data.dimension < 8 else 60

    def matrix(factors: lowrank.Factors) -> FloatArray:
        return 1 / data.dimension + factors[0] @ factors[1].T

    halves = whole.halves(rng)
    first, second = (matrix(lowrank.fit(data, half, rng, sweeps // 2).mean) for half in halves)
    crossed = 0.0
    for chooser, judge, held_out in ((first, second, halves[1]), (second, first, halves[0])):
        error, doubt = held_out.misfit(chooser)
        if error - 3 * doubt > 3 * loose:
            return None
        chosen = best_plan(data, chooser)
        crossed += float(chosen.mass @ judge[chosen.rows, chosen.columns]) / 2
    posterior = lowrank.fit(data, whole, rng, sweeps)
    plain, p, q = matrix(posterior.plain), data.a.weights, data.b.weights
    plan, lucky = best_plan(data, matrix(posterior.mean)), -best_plan(data, plain).value
    draws = posterior.draws[: 1 + 10**5 // plain.size]  # Many states make one draw enough.
    value = -float(np.mean([best_plan(data, matrix(draw)).value for draw in draws]))
    shares, sides = whole.shots / whole.shots.sum(), zip((data.a, data.b), counts, strict=True)
    drift = whole.response.drift(shares, shares * value)
    variance = sum(float(side.weights**2 @ (1 / np.maximum(c, 1))) for side, c in sides)
    # Least squares weakens real structure by the square of the noise's share.
    share = min(1, loose / max(p @ (plain - p @ plain @ q) ** 2 @ q, 1e-300))
    high = lucky + 1.5 * share**2 * (lucky - p @ plain @ q)
    if data.dimension == 2:  # It makes noise look twice as strong as what could hide in it.
        high -= 0.4 * max(0, lucky - value)
    else:  # With many directions, the prior mutes real but faint ones.
        high, value = high + 3 * loose, value + (lucky - value) / 4
    low = (crossed - plan.value - loose) / 2
    return Bracket(
        "low rank", value, Mean(high, variance, drift), [Mean(low, variance, drift)], plan
    )
