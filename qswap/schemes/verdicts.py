"""Verdicts from estimates, whichever scheme took the shots."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qswap.analysis.estimate import Estimate
from qswap.formulas import haar_frame_potential
from qswap.planning.plans import Side
from qswap.verdicts import DesignVerdict, Hierarchy, TestResult, least_design_size, permutations_for


def hierarchy_of(
    estimates: Sequence[Estimate[Any]],
    samples: bool,
    alpha: float,
    tests: Callable[[int], Sequence[TestResult]],
) -> Hierarchy:
    """Judge MMD at each order. For samples, `tests` relabels them a given number of times."""
    if samples:
        pvalues = [test.pvalue for test in tests(permutations_for(len(estimates), alpha))]
    else:
        pvalues = [estimate.pvalue() for estimate in estimates]
    return Hierarchy.tested([each.value for each in estimates], pvalues, alpha, samples, estimates)


def design_verdict(
    distance: Estimate[Any],
    side: Side,
    dimension: int,
    t: int,
    tolerance: float | None,
    alpha: float,
    samples: bool,
) -> DesignVerdict:
    """Judge a distance to Haar, unless the states are too few for any design."""
    haar = haar_frame_potential(dimension, t)
    sample_size = len(side.weights) if samples else None
    verdict = DesignVerdict.of_interval(t, distance, haar, tolerance, alpha, sample_size)
    all_known = not (samples or side.counted or side.unlabelled)
    too_few = np.count_nonzero(side.weights) < least_design_size(dimension, t)
    if tolerance is None and all_known and side.pure and too_few:
        distance = replace(distance, notes=(*distance.notes, f"No {t}-design has so few states."))
        return replace(verdict, is_design=False, estimate=distance)
    return verdict
