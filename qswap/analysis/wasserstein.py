"""The Wasserstein distance from tallies. docs/statistics.md describes the methods."""

from dataclasses import dataclass, replace

import numpy as np

from qswap._internal.arguments import one_of
from qswap.analysis import bracket, lowrank
from qswap.analysis.bracket import Bracket, Mean
from qswap.analysis.estimate import Estimate, Limits
from qswap.analysis.noise import Drift, Response
from qswap.analysis.tallies import Data, Tallies, label_counts, refuse_adaptive, refuse_unlabelled
from qswap.planning.plans import Design, Pairing
from qswap.planning.population import Population, check_pairs
from qswap.planning.repeats import check_covered

METHODS = ("auto", "plugin")
_WIDE = 0.2


@dataclass(frozen=True, eq=False)
class _BracketLimits:
    """The tightest of several estimates that are biased low, and of several biased high."""

    value: float
    lower_ends: list[Mean]
    upper_ends: list[Mean]

    def at(self, z: float) -> tuple[float, float]:
        z *= 1.1  # Each end is the tightest of several.
        low = max(end.edge(-z) for end in self.lower_ends)
        high = min(end.edge(z) for end in self.upper_ends)
        return max(0, min(low, self.value)), min(1, max(high, self.value))


@dataclass(frozen=True, eq=False)
class _WidenedLimits:
    """Other limits, stretched to hold a value."""

    value: float
    inner: Limits

    def at(self, z: float) -> tuple[float, float]:
        low, high = self.inner.at(z)
        return min(self.value, low), max(self.value, high)


def plugin_value(data: Tallies) -> float:
    """Solve the transport problem for the measured costs, as the paper does. This is biased low."""
    refuse_adaptive("the plug-in estimate", data)
    check_covered(Population.of(Pairing.AB, data.a, data.b), data.block(Pairing.AB))
    means = bracket.grids(data, [bracket.cells(data)])[0]
    return _mean_purity(data).value + bracket.best_plan(data, means).value


def wasserstein_estimate(data: Data, method: str = "auto") -> Estimate[Data]:
    """Estimate the Wasserstein distance, with an interval that includes the bias."""
    refuse_unlabelled("The Wasserstein distance", data.a, data.b)
    check_pairs(len(data.a.weights) * len(data.b.weights))
    plugin = plugin_value(data) if one_of("method", method, METHODS) == "plugin" else None
    rng, purity = np.random.default_rng(data.runs), _mean_purity(data)
    brackets, cells = list[Bracket](), len(data.a.weights) * len(data.b.weights)
    if (
        plugin is None
        and data.block(Pairing.AB).design is not Design.ADAPTIVE
        and lowrank.is_low_rank(data)
    ):
        brackets += filter(None, [bracket.by_fit(data, rng)])
    # Beside a fit, cells with few shots each would cost three transport problems and add nothing.
    if not brackets or cells < 10**5 or data.shots > 5 * cells:
        brackets.insert(0, bracket.by_cells(data, rng))
    best = _estimate(data, purity, brackets)
    if plugin is None:
        note = "The shots are too few for more than a rough value; go by the interval."
        return replace(best, notes=(note,) * (4 * best.stderr > _WIDE))
    high = brackets[0].high + -purity
    return replace(
        best,
        value=plugin,
        stderr=high.edge(1) - high.value - high.drift.bias,
        method="plugin",
        _limits=_WidenedLimits(plugin, best._limits),
        notes=(
            "The plug-in estimate is biased low; the interval allows for that, the ± does not.",
        ),
    )


def _estimate(data: Data, purity: Mean, brackets: list[Bracket]) -> Estimate[Data]:
    """Take the value of the last bracket, within the limits of them all."""
    found = brackets[-1]
    ends = [
        [purity + -each.high for each in brackets],
        [purity + -x for each in brackets for x in each.lows],
    ]
    value = purity.value - found.value
    value = float(
        np.clip(
            min(max(value, *(x.edge(-1) for x in ends[0])), *(x.edge(1) for x in ends[1])), 0, 1
        )
    )

    limits = _BracketLimits(value, *ends)
    plan = found.plan.matrix()
    stderr = float(np.ptp(limits.at(1.96))) / 3.92
    return Estimate("Wasserstein", value, stderr, found.method, data, limits, plan=plan)


def _mean_purity(data: Tallies) -> Mean:
    """Return the part of the cost that no plan changes."""
    total = Mean(0.0)
    for index, (name, side) in enumerate(((Pairing.AA, data.a), (Pairing.BB, data.b))):
        if side.counted:
            # No cost passes 1, so the distance moves by at most the weights' total variation.
            shots = label_counts(data)[index].sum()
            moved = np.sqrt(side.weights * (1 - side.weights) / (2 * np.pi * shots)).sum()
            total += Mean(0, 0.25 / shots, Drift(bias=float(moved)))
        if side.radius:
            raise ValueError("Grouped tallies serve MMD-k only. Use the tallies before grouping.")
        if side.pure:
            total += Mean(0.5)
            continue
        block = data.block(name)
        own = block.rows == block.columns
        if block.design is not Design.ALL:
            raise ValueError(
                "Mixed states need the purity of each; estimate_wasserstein measures it."
            )
        response, weights = Response.of(data, name).take(own), side.weights[block.rows[own]] / 2
        total += Mean.of(response, weights, block.shots[own], block.zeros[own])
    return total
