"""Limits on the best mean overlap of a transport plan, which is 1 - W for pure states.

The solver favours cells whose noise is upward, so the best plan for noisy overlaps is optimistic:
its mean overlap is biased high. Any plan that is priced on other shots is biased low.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.analysis import debiasing, lowrank
from qswap.analysis.cells import Cells, Grid, Misfit
from qswap.analysis.lowrank import Factors
from qswap.analysis.means import Mean
from qswap.analysis.powers import TINY
from qswap.analysis.tallies import Tallies
from qswap.exact.edge_search import DENSE_PAIRS, most_product
from qswap.exact.solver import Transport, solve
from qswap.planning.plans import Design, Pairing

# The next eleven are empirical: `python -m tuning.wasserstein` refits them.
#
# In rounds, a cell that began badly gets fewer shots to recover with, which biases its mean low.
# The optimistic plan raises it by this share of the excess of its standard error.
_STARVED_CELL_BONUS = 0.3
# Where the value lies, from the low end (0) to the high end (1): after a round that priced a plan,
# and where two halves priced each other's plans.
_PRICED_POSITION = 0.35
_CROSSED_POSITION = 0.45
# The variance of the mean of two halves' prices is the sum of their variances over this. It would
# be 4 if they were independent, and 2 if they moved as one; each half chose the other's plan.
_CROSSED_VARIANCE_DIVISOR = 3
# A fit is dropped if held-out shots show this many times its expected mean square error, by this
# many standard errors.
_MISFIT_RATIO = 3
_MISFIT_STDERRS = 3
# Least squares weakens real structure by about this times the square of the noise's share in it.
_ATTENUATION = 1.5
# At one qubit, least squares overstates what noise could hide. The high end gives up this share of
# its lead over the posterior's draws.
_QUBIT_DISCOUNT = 0.4
# In more dimensions, the prior mutes directions that are real but faint. The value moves this share
# of the way to least squares, and the high end rises by this many mean square errors.
_LEAST_SQUARES_SHARE = 0.25
_HIGH_END_SQUARE_ERRORS = 3
# A fit's low end falls by this many mean square errors, for the product of the two sides' errors,
# which held-out shots do not take out.
_LOW_END_SQUARE_ERRORS = 0.5

# The next three are limits on cost.
#
# The mean of a fit's draws has nearly the rank of each. This many times that is kept of it.
_KEPT_RANKS = 3
# Only this many of the latest pricing rounds give a low end. Each takes a transport problem, and
# the earlier ones are of smaller stages.
_PRICING_ROUNDS = 2
# Draws of a fit after the first are solved up to this many cells in all. With many states, the
# draws' distances hardly differ.
_MOST_DRAWN_CELLS = 10**5

# A fit's shots are dealt into this many parts, and each prices the plan of all the others. More
# parts would give slightly better plans, at the cost of a fit each.
_FOLDS = 4
# Each part's noise helps to choose the other parts' plans. At worst, where all plans tie, that
# multiplies the variance of the mean price by this.
_FOLD_COVARIANCE = 2

# The largest variance of a number in [0, 1].
_MOST_OVERLAP_VARIANCE = 1 / 4


@dataclass(frozen=True, eq=False)
class Bracket:
    """Estimates of the best mean overlap.

    Attributes:
        method: The estimator's name.
        value: The best single estimate.
        high: An estimate that is biased high.
        lows: Some that are biased low.
        plan: The best plan found.
    """

    method: str
    value: float
    high: Mean
    lows: list[Mean]
    plan: Transport


class Guess(NamedTuple):
    """An estimate of every overlap, its standard error, and the best plan for those overlaps."""

    overlaps: FloatArray
    stderr: FloatArray
    plan: Transport


def best_plan(data: Tallies, overlaps: FloatArray) -> Transport:
    """Return the plan with the most overlap. Its value is minus that."""
    return solve(-overlaps, data.a.weights, data.b.weights)


def _plan_for(data: Tallies, fitted: Factors) -> Transport:
    """Return `best_plan` of a fit, without forming a large matrix of its overlaps."""
    p, q = data.a.weights, data.b.weights
    if len(p) * len(q) <= DENSE_PAIRS:
        return best_plan(data, fitted.overlaps(data.dimension))
    fitted = fitted.truncated(_KEPT_RANKS * (data.dimension**2 - 1))
    plan = most_product(fitted.a, fitted.b, p, q)
    shift = 1 / data.dimension
    return replace(plan, value=plan.value - shift, row_prices=plan.row_prices - shift)


def best_guess(data: Tallies, rng: np.random.Generator) -> Guess:
    """Estimate every overlap from the shots so far, for planning the next round."""
    cells = Cells.of(data)
    square_error = lowrank.expected_square_error(data, *_shots_by_state(data, cells))
    # A poor guess only widens the interval. So a fit guides the rounds long before it could give a
    # result: as soon as its error is below the widest spread that overlaps can have.
    if lowrank.is_low_rank(data) and square_error <= _MOST_OVERLAP_VARIANCE:
        posterior = lowrank.fit(data, cells, rng, lowrank.sweeps_for(data.dimension) // 2)
        shrunk = posterior.shrunk(data.dimension)
    else:
        shrunk = Grid.of(data, cells, *_pricing_rounds(data)).shrunk()
    return Guess(shrunk.overlaps, shrunk.stderr, best_plan(data, shrunk.overlaps))


def _shots_by_state(data: Tallies, cells: Cells) -> tuple[FloatArray, FloatArray]:
    """Return the effective shots of each row, and of each column."""
    row_shots = np.bincount(cells.rows, cells.effective_shots, len(data.a.weights))
    column_shots = np.bincount(cells.columns, cells.effective_shots, len(data.b.weights))
    return row_shots, column_shots


def by_cells(data: Tallies, rng: np.random.Generator) -> Bracket:
    """Bracket with no model, between the optimistic plan and plans that other shots price."""
    main = Cells.of(data)
    pricing = _pricing_rounds(data)
    # The last pricing round stays out, to be independent of all that chose its plan.
    grid = Grid.of(data, main, *pricing[:-1])
    high = _optimistic(data, main, grid)
    if pricing:
        return _with_pricing_rounds(data, pricing, grid, high)
    return _with_halves(data, main, grid, high, rng)


def by_no_plan(data: Tallies) -> Bracket:
    """Bracket between 1 and the pairs' own mean, where there are too many for a matrix."""
    low = _independent_coupling(data, Cells.of(data))
    size_a, size_b = len(data.a.weights), len(data.b.weights)
    nothing = np.zeros(0, int)
    plan = Transport(-low.value, nothing, nothing, np.zeros(0), np.zeros(size_a), np.zeros(size_b))
    return Bracket("bracket", (1 + low.value) / 2, Mean(1.0), [low], plan)


def _pricing_rounds(data: Tallies) -> list[Cells]:
    """Return the cells of each round that priced one plan, in the order of their measurement."""
    return [Cells.of(data, block) for block in data.pricing]


def _is_adaptive(data: Tallies) -> bool:
    return data.block(Pairing.AB).design is Design.ADAPTIVE


def _mean_overlap(plan: Transport, overlaps: FloatArray) -> float:
    return float(plan.mass @ overlaps[plan.rows, plan.columns])


def _optimistic(data: Tallies, main: Cells, grid: Grid) -> Mean:
    """Return the best mean of the overlaps as they were measured, with 1 for those that were not."""
    overlaps = grid.overlaps
    if _is_adaptive(data):
        stderr = 1 / np.sqrt(np.maximum(grid.shots, 1))
        # A cell is compared with the best-measured one of its row, or of its column.
        reference = np.maximum(stderr.min(axis=0), stderr.min(axis=1)[:, None])
        overlaps = overlaps + _STARVED_CELL_BONUS * (stderr - reference)
    plan = best_plan(data, np.where(grid.shots > 0, overlaps, 1))
    measured = _priced(plan, main)
    return Mean(-plan.value, measured.variance, measured.calibration)


def _with_pricing_rounds(data: Tallies, pricing: list[Cells], grid: Grid, high: Mean) -> Bracket:
    """Take the low ends from the rounds that measured one plan afresh."""
    latest, *earlier = reversed(pricing[-_PRICING_ROUNDS:])
    plan = _plan_of(data, latest)
    low = _priced(plan, latest)
    earlier_lows = [_priced(_plan_of(data, cells), cells) for cells in earlier]
    as_chosen = _mean_overlap(plan, grid.overlaps)  # By the shots that chose it, so biased high.
    value = low.value + _PRICED_POSITION * max(0, as_chosen - low.value)
    return Bracket("bracket", value, high, [low, *earlier_lows], plan)


def _plan_of(data: Tallies, pricing: Cells) -> Transport:
    """Recover the plan that a round priced: no other plan fits on its cells."""
    return best_plan(data, np.where(Grid.of(data, pricing).shots > 0, 1.0, 0.0))


def _with_halves(
    data: Tallies, main: Cells, grid: Grid, high: Mean, rng: np.random.Generator
) -> Bracket:
    """Take the low ends from halves that price each other's plans, and from no plan at all."""
    first, second = main.halves(rng)
    both = _cross_priced(data, first, second) + _cross_priced(data, second, first)
    lows = [Mean(both.value / 2, both.variance / _CROSSED_VARIANCE_DIVISOR, 0.5 * both.calibration)]
    if not _is_adaptive(data):
        lows.append(_independent_coupling(data, main))
    low = max(each.value for each in lows)
    value = low + _CROSSED_POSITION * (min(high.value, 1) - low)
    return Bracket("bracket", value, high, lows, best_plan(data, grid.shrunk().overlaps))


def _cross_priced(data: Tallies, training: Cells, held_out: Cells) -> Mean:
    """Choose a plan by some shots, and return its mean overlap by others."""
    plan = best_plan(data, Grid.of(data, training).shrunk().overlaps)
    return _priced(plan, held_out)


def _priced(plan: Transport, cells: Cells) -> Mean:
    """Return a plan's mean overlap by some tallies, with 0 for cells that have no shot."""
    width = len(plan.column_prices)
    keys = cells.rows * width + cells.columns
    wanted = plan.rows * width + plan.columns
    positions = np.searchsorted(keys, wanted).clip(0, len(keys) - 1)
    measured = (keys[positions] == wanted) & (cells.shots[positions] > 0)
    found = positions[measured]
    response = cells.response.take(found)
    return Mean.of(response, plan.mass[measured], cells.shots[found], cells.zeros[found])


def _independent_coupling(data: Tallies, cells: Cells) -> Mean:
    """Return the mean overlap of the plan that pairs states at random."""
    block = data.block(Pairing.AB)
    if block.design is Design.ALL:
        weights = data.a.weights[cells.rows] * data.b.weights[cells.columns]
        return Mean.of(cells.response, weights, cells.shots, cells.zeros)
    total = float(block.draws.sum())
    mean = Mean.of(cells.response, block.draws / total, cells.shots, cells.zeros)
    # With one shot a draw, the shots' variance stands for that of the draws too.
    repeated = float(block.draws[cells.shots > block.draws].sum())
    return mean + Mean(0, _MOST_OVERLAP_VARIANCE * repeated / total**2)


def by_fit(data: Tallies, rng: np.random.Generator) -> Bracket | None:
    """Bracket with fitted states; None if shots are too few, or held-out ones reject the fit."""
    cells = Cells.of(data)
    row_shots, column_shots = _shots_by_state(data, cells)
    square_error = lowrank.expected_square_error(data, row_shots, column_shots)
    if square_error > lowrank.MOST_SQUARE_ERROR:
        return None
    folds = [_fold(data, *parts, rng) for parts in cells.folds(_FOLDS, rng)]
    if _rejects([fold.misfit for fold in folds], square_error):
        return None

    posterior = lowrank.fit(data, cells, rng, lowrank.sweeps_for(data.dimension))
    plan = _plan_for(data, posterior.mean)
    drawn = _mean_over_draws(data, posterior)
    value, high = _value_and_high_end(data, posterior, drawn, square_error)
    # Where plans tie, every fit's best plan is too good by about the same amount.
    flattery = -float(np.mean([fold.correction.value for fold in folds]))
    value -= max(0, flattery)
    price = float(np.mean([fold.as_chosen for fold in folds])) - flattery
    price_variance = _FOLD_COVARIANCE * sum(fold.correction.variance for fold in folds) / _FOLDS**2

    # Each state's overlap with its partners is known as well as its own shots allow.
    from_rows = data.a.weights**2 @ (1 / np.maximum(row_shots, 1))
    from_columns = data.b.weights**2 @ (1 / np.maximum(column_shots, 1))
    variance = float(from_rows + from_columns)
    shares = cells.shots / cells.shots.sum()
    calibration = cells.response.propagate(shares, shares * drawn)
    low = Mean(price - _LOW_END_SQUARE_ERRORS * square_error, price_variance, calibration)
    return Bracket("low rank", value, Mean(high, variance, calibration), [low], plan)


class _Fold(NamedTuple):
    """What held-out shots say of a fit to all the others, and of that fit's best plan.

    Attributes:
        as_chosen: The plan's mean overlap by the fit.
        correction: What must be added to that.
        misfit: The fit's mean square error.
    """

    as_chosen: float
    correction: Mean
    misfit: Misfit


def _fold(data: Tallies, training: Cells, held_out: Cells, rng: np.random.Generator) -> _Fold:
    """Fit some shots, and judge the fit and its plan by the others."""
    posterior = lowrank.fit(data, training, rng, lowrank.sweeps_for(data.dimension) // 2)
    fitted = posterior.mean.truncated(data.dimension**2 - 1)
    plan = _plan_for(data, fitted)
    overlaps = 1 / data.dimension + fitted.at(held_out.rows, held_out.columns)
    correction = debiasing.correction(data, plan, fitted, held_out)
    return _Fold(-plan.value, correction, held_out.misfit(overlaps))


def _rejects(misfits: list[Misfit], square_error: float) -> bool:
    """Say whether shots show fits to be surely worse than their expected mean square error."""
    mean = np.mean([misfit.mean_square_error for misfit in misfits])
    stderr = np.linalg.norm([misfit.stderr for misfit in misfits]) / len(misfits)
    return bool(mean - _MISFIT_STDERRS * stderr > _MISFIT_RATIO * square_error)


def _mean_over_draws(data: Tallies, posterior: lowrank.Posterior) -> float:
    """Return the best mean overlap, averaged over draws of the overlap matrix."""
    count = 1 + _MOST_DRAWN_CELLS // (len(data.a.weights) * len(data.b.weights))
    plans = [_plan_for(data, draw) for draw in posterior.draws[:count]]
    return -float(np.mean([plan.value for plan in plans]))


def _value_and_high_end(
    data: Tallies, posterior: lowrank.Posterior, drawn: float, square_error: float
) -> tuple[float, float]:
    """Weigh the optimistic plan of least squares against the posterior's `drawn` mean overlap."""
    p = data.a.weights
    q = data.b.weights
    a, b = posterior.least_squares
    optimistic = -_plan_for(data, posterior.least_squares).value
    mean_excess = (p @ a) @ (q @ b)
    unplanned = 1 / data.dimension + mean_excess
    variance = np.vdot(a.T * p @ a, b.T * q @ b) - mean_excess**2
    noise_share = min(1, square_error / max(variance, TINY))
    high = optimistic + _ATTENUATION * noise_share**2 * (optimistic - unplanned)
    lead = optimistic - drawn
    if data.dimension == 2:
        return drawn, high - _QUBIT_DISCOUNT * max(0, lead)
    return drawn + _LEAST_SQUARES_SHARE * lead, high + _HIGH_END_SQUARE_ERRORS * square_error
