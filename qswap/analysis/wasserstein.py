"""The Wasserstein distance from tallies. docs/statistics.md describes the methods."""

from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import MAX_PAIRS, FloatArray, one_of
from qswap.analysis import bracket, lowrank
from qswap.analysis.bracket import Bracket
from qswap.analysis.cells import Cells, Grid
from qswap.analysis.estimate import Estimate, Limits
from qswap.analysis.means import Mean
from qswap.analysis.merging import merged, spread
from qswap.analysis.noise import CalibrationUncertainty, Response, label_error
from qswap.analysis.tallies import Tallies, label_counts, refuse_adaptive, refuse_unlabelled
from qswap.planning.plans import Design, Pairing, Side
from qswap.planning.population import Population, check_pairs
from qswap.planning.repeats import check_covered

METHODS = ("auto", "plugin")

# Each end of an interval is the tightest of several, so each of those goes this many times as many
# standard deviations out. Empirical: `python -m tuning.wasserstein` refits it.
_SELECTION_FACTOR = 1.1
# A limit on cost. Beside a fit, the model-free bracket is skipped from this many cells on, if they
# have no more than this many shots each: it takes four transport problems, and would be wide.
_MANY_CELLS = 10**5
_FEW_SHOTS_A_CELL = 5
# Above this standard error, the interval spans about a fifth of the distance's range, and the result
# prints as that range alone. No number depends on it.
_ROUGH_STDERR = 0.05


@dataclass(frozen=True, eq=False)
class _BracketLimits:
    """The tightest of several estimates that are biased low, and of several biased high."""

    value: float
    lower_ends: list[Mean]
    upper_ends: list[Mean]

    def at(self, z: float) -> tuple[float, float]:
        z *= _SELECTION_FACTOR
        low = max(end.limit(-z) for end in self.lower_ends)
        high = min(end.limit(z) for end in self.upper_ends)
        return max(0, min(low, self.value)), min(1, max(high, self.value))


@dataclass(frozen=True, eq=False)
class _WidenedLimits:
    """Other limits, stretched to hold a value."""

    value: float
    inner: Limits

    def at(self, z: float) -> tuple[float, float]:
        low, high = self.inner.at(z)
        return min(self.value, low), max(self.value, high)


def wasserstein_estimate[Data: Tallies](data: Data, method: str = "auto") -> Estimate[Data]:
    """Estimate the Wasserstein distance, with an interval that includes the bias."""
    refuse_unlabelled("The Wasserstein distance", data.a, data.b)
    rng = np.random.default_rng(data.runs)
    if one_of("method", method, METHODS) == "plugin":
        estimate = _plugin_estimate(merged(data), rng)
    else:
        estimate = _bracketed_estimate(merged(data), rng)
    plan = None if estimate.plan is None else spread(estimate.plan, data)
    return replace(estimate, data=data, plan=plan)


def _bracketed_estimate[Data: Tallies](data: Data, rng: np.random.Generator) -> Estimate[Data]:
    """Combine the brackets, and mark the result as a range alone if they leave it wide."""
    purity = _mean_purity(data)
    best, *others = _brackets(data, rng)
    estimate = _estimate(data, purity, best, *others)
    if estimate.stderr > _ROUGH_STDERR:
        note = (
            "The shots are too few for a single value; the distance may lie anywhere in this range."
        )
        return replace(estimate, notes=(note,), range_only=True)
    return estimate


def _brackets(data: Tallies, rng: np.random.Generator) -> list[Bracket]:
    """Return the brackets that are worth their cost, with the one that gives the value first."""
    fitted = None
    if data.block(Pairing.AB).design is not Design.ADAPTIVE and lowrank.is_low_rank(data):
        fitted = bracket.by_fit(data, rng)
    cells = len(data.a.weights) * len(data.b.weights)
    if cells > MAX_PAIRS:
        return [fitted or bracket.by_no_plan(data)]
    if fitted is None:
        return [bracket.by_cells(data, rng)]
    if cells >= _MANY_CELLS and data.shots <= _FEW_SHOTS_A_CELL * cells:
        return [fitted]
    return [fitted, bracket.by_cells(data, rng)]


def _estimate[Data: Tallies](
    data: Data, purity: Mean, best: Bracket, *others: Bracket
) -> Estimate[Data]:
    """Take the value of the best bracket, within one standard deviation of the ends of them all."""
    brackets = best, *others
    lower_ends = [purity - each.high for each in brackets]
    upper_ends = [purity - low for each in brackets for low in each.lows]
    value = purity.value - best.value
    value = max(value, *(end.limit(-1) for end in lower_ends))
    value = min(value, *(end.limit(1) for end in upper_ends))
    value = float(np.clip(value, 0, 1))
    limits = _BracketLimits(value, lower_ends, upper_ends)
    plan = best.plan.matrix() if len(data.a.weights) * len(data.b.weights) <= MAX_PAIRS else None
    if data.a.counted or data.b.counted:  # Their error is among the biases, and does shrink.
        lasting = label_error(data, Pairing.AB)
    else:
        lasting = min(end.calibration.lasting() for end in lower_ends + upper_ends)
    return Estimate("Wasserstein", value, best.method, data, limits, plan=plan, noise_bound=lasting)


def _plugin_estimate[Data: Tallies](data: Data, rng: np.random.Generator) -> Estimate[Data]:
    """Solve the transport problem for the measured costs, as the paper does. This is biased low."""
    refuse_adaptive("the plug-in estimate", data)
    check_pairs(len(data.a.weights) * len(data.b.weights))
    check_covered(Population.of(Pairing.AB, data.a, data.b), data.block(Pairing.AB))
    overlaps = Grid.of(data, Cells.of(data)).overlaps
    purity = _mean_purity(data)
    value = purity.value + bracket.best_plan(data, overlaps).value
    model_free = bracket.by_cells(data, rng)
    bracketed = _estimate(data, purity, model_free)
    note = "The plug-in estimate is biased low; the interval and the ± allow for that."
    return replace(
        bracketed,
        value=value,
        method="plugin",
        _limits=_WidenedLimits(value, bracketed._limits),
        notes=(note,),
    )


def _mean_purity(data: Tallies) -> Mean:
    """Return the part of the cost that no plan changes, with the errors of any labels."""
    # A wrong label moves a shot's mass to another state, at a cost of at most 1.
    total = Mean(0.0, 0.0, CalibrationUncertainty(bound=label_error(data, Pairing.AB)))
    if data.a.counted or data.b.counted:
        for side, counts in zip((data.a, data.b), label_counts(data), strict=True):
            if side.counted:
                total += _counting_error(side.weights, counts.sum())
    return total + _half_purity(data, Pairing.AA, data.a) + _half_purity(data, Pairing.BB, data.b)


def _counting_error(weights: FloatArray, labels: float) -> Mean:
    """Return 0, with the error of weights counted from some labels: at most their total variation."""
    # The expected total variation, for normal errors. It is carried with the calibration's
    # allowance, since both widen an interval by the same amount at every level.
    variation = np.sqrt(weights * (1 - weights) / (2 * np.pi * labels)).sum()
    # One label moves the total variation by at most 1 / labels, which bounds its variance.
    variance = 1 / (4 * labels)
    return Mean(0, variance, CalibrationUncertainty(bias=float(variation)))


def _half_purity(data: Tallies, pairing: Pairing, side: Side) -> Mean:
    """Return half the mean purity of one ensemble's states."""
    if side.radius:
        raise ValueError("Grouped tallies serve MMD-k only. Use the tallies before grouping.")
    if side.pure:
        return Mean(1 / 2)
    block = data.block(pairing)
    if block.design is not Design.ALL:
        raise ValueError("Mixed states need the purity of each; estimate_wasserstein measures it.")
    diagonal = block.rows == block.columns
    response = Response.of(data, pairing).take(diagonal)
    weights = side.weights[block.rows[diagonal]] / 2
    shots, zeros = block.effective_counts
    return Mean.of(response, weights, shots[diagonal], zeros[diagonal])
