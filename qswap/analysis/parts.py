"""Each state's part in MMD-k, from tallies."""

from typing import NamedTuple

import numpy as np

from qswap._internal.arguments import FloatArray, z_score
from qswap.analysis.estimate import with_raw
from qswap.analysis.mmd import block_terms, mmd_estimate
from qswap.analysis.moment_norm import uses_references
from qswap.analysis.referenced import Referenced
from qswap.analysis.tallies import Tallies, label_counts
from qswap.planning.plans import AGAINST_REFERENCES, Design, Pairing
from qswap.witnesses import Witness, balanced

# A run against references is simulated again for its errors, on about this many states in all, and
# between so few and so many times.
_REPLICATED_STATES = 2**15
_REPLICAS = (16, 256)


class _Parts(NamedTuple):
    """The parts of one ensemble's states, and their variances."""

    values: FloatArray
    variances: FloatArray


def witness_estimate(data: Tallies, k: int) -> Witness:
    """Split the estimate of MMD-k among the states."""
    by_references = uses_references(data, k, "auto") and _has_every_state(data)
    method = "references" if by_references else "u-statistic"
    estimate = with_raw(lambda own: mmd_estimate(own, k, True, method), data)
    a, b = _by_references(data, k) if by_references else _among_states(data, k)

    values = balanced(a.values, b.values, data.a.weights, data.b.weights)
    scale_error = _scale_error(data, 2 * k if by_references else k)
    errors = []
    for side, parts, own, counts in zip(
        (data.a, data.b), (a, b), values, label_counts(data), strict=True
    ):
        variances = parts.variances + (scale_error * own) ** 2
        if data.calibration is not None or data.a.counted or data.b.counted or side.radius:
            # What moves all overlaps or all weights together, each ensemble shares by weight.
            variances = variances + (side.weights * estimate.stderr / 2) ** 2
        if side.counted:
            variances = variances + own**2 / np.maximum(counts, 1)
        errors.append(np.sqrt(variances))
    return Witness(k, *values, errors[0], errors[1], estimate)


def _scale_error(data: Tallies, degree: int) -> float:
    """Return the relative error that the gains' errors give a product of this many overlaps."""
    if data.calibration is None:
        return 0.0
    return degree * float((data.calibration.gain_stderr / data.calibration.gain).max())


def _has_every_state(data: Tallies) -> bool:
    return all(data.block(pairing).design is Design.ALL for pairing in AGAINST_REFERENCES)


def _among_states(data: Tallies, k: int) -> list[_Parts]:
    """Give each state its share of each block's mean, and half of what its own pairs add to that."""
    sides = data.a, data.b
    parts = [_Parts(*np.zeros((2, len(side.weights)))) for side in sides]
    for term in block_terms(data, k):
        for end, index in enumerate(term.pairing.pick(0, 1)):
            weights = sides[index].weights
            values, variances = parts[index]
            half = term.factor / 2
            known = np.zeros(len(weights))
            if term.pairing is not Pairing.AB and sides[index].pure:
                known = weights**2
            shares = (weights - known) / ((1 - known.sum()) or 1)
            values += half * (known + shares * (term.mean - known.sum()))
            if term.measured is None:
                variances += (shares * term.guess_error / 2) ** 2
                continue
            pairs = term.measured.pairs
            states = (pairs.rows, pairs.columns)[end]
            values += half * np.bincount(states, pairs.deviations, len(weights))
            # A state's pair with itself is its own at both ends, whose errors are one.
            with_itself = term.pairing.within & (pairs.rows == pairs.columns)
            own = np.bincount(states, pairs.variances * (1 + with_itself), len(weights))
            own = np.maximum(own, shares**2 * term.measured.variance_at(z_score(0.95)))
            if data.block(term.pairing).design is not Design.ALL:
                # A state with few pairs may have missed the partners that matter.
                own = np.maximum(own, shares * term.measured.variance)
            variances += half**2 * own
    return parts


def _by_references(data: Tallies, k: int) -> list[_Parts]:
    """Multiply each state's vector with the difference of the two means."""
    a, b = (Referenced.of(data, pairing, k) for pairing in AGAINST_REFERENCES)
    rng = np.random.default_rng([*data.runs, k])
    replicas = int(np.clip(_REPLICATED_STATES // (len(a.states) + len(b.states)), *_REPLICAS))
    signed_weights = np.append(a.coefficients, -b.coefficients)
    vectors = np.vstack([a.moments.vectors, b.moments.vectors]) - (a.mean + b.mean) / 2
    squares = np.zeros(len(vectors))
    for _ in range(replicas):
        noise = np.vstack(
            [side.replicated(np.arange(len(side.states)), rng).vectors for side in (a, b)]
        )
        squares += (noise @ (a.mean - b.mean) + vectors @ (signed_weights @ noise)) ** 2
    variances = np.split(signed_weights**2 * squares / replicas, [len(a.states)])

    parts = []
    for side, other, own in zip((a, b), (b, a), variances, strict=True):
        found = _Parts(*np.zeros((2, len(side.weights))))
        across = side.coefficients * (side.moments.vectors @ other.mean)
        found.values[side.states] = side.own_products(diagonal=True) - across
        found.variances[side.states] = own
        parts.append(found)
    return parts
