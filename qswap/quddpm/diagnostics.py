"""Warnings of a training that cannot succeed, or that did not."""

import warnings

from qswap.ensembles import Ensemble
from qswap.exact.moments import haar_distance
from qswap.formulas import haar_frame_potential
from qswap.quddpm.quality import Quality

# A finite sample of Haar states is at some distance from Haar. Up to this many times the mean of
# that distance passes for chance. It is a rule of thumb, and no test at a stated level.
_SAMPLING_MARGIN = 6
# An MMD below this counts as close to Haar: 4% of the MMD-1 of a single state of one qubit, and
# about half the MMD-2 of a great circle, which training can learn.
_CLOSE_TO_HAAR = 0.02
# An MMD below this is rounding error, so that the ensemble is an exact design.
_DESIGN_TOLERANCE = 1e-9
# How many orders above k are tried for one that sees the data. Each costs more than the last.
_HIGHER_ORDERS = 6

# A warning points at the line that called `train`.
_STACK_LEVEL = 3


def warn_if_loss_is_blind(data: Ensemble, k: int) -> None:
    """Warn if MMD-k cannot tell the data from Haar noise, and name an order that can."""
    if not _looks_like_haar(data, k):
        return
    order = _first_order_that_sees(data, k)
    advice = f"Nor can any k up to {k + _HIGHER_ORDERS}." if order is None else f"Use k={order}."
    warnings.warn(
        f"MMD-{k} cannot tell these data from Haar noise, so training will not learn them. {advice}",
        stacklevel=_STACK_LEVEL,
    )


def warn_if_schedule_is_weak(noisiest: Ensemble) -> None:
    """Warn if the forward process ends far from the Haar noise that denoising starts from."""
    distance = haar_distance(noisiest, 1)
    if distance > _CLOSE_TO_HAAR + _SAMPLING_MARGIN * _collision_probability(noisiest):
        warnings.warn(
            f"The schedule ends far from Haar noise (MMD-1 = {distance:.2g}). Make it stronger.",
            stacklevel=_STACK_LEVEL,
        )


def warn_if_failed(quality: Quality) -> None:
    """Warn if a trained model's samples are far from its data."""
    if not quality.ok:
        warnings.warn(
            f"The model has not learned the data: it is at {quality}. Try more steps or layers, "
            'another rng, or loss="wasserstein".',
            stacklevel=_STACK_LEVEL,
        )


def _collision_probability(ensemble: Ensemble) -> float:
    """Return the chance that two draws give the same member: 1 / N for equal weights."""
    return float(ensemble.weights @ ensemble.weights)


def _looks_like_haar(ensemble: Ensemble, k: int) -> bool:
    """Return whether MMD-k to Haar is small, and no more than a sample of Haar states might show."""
    haar_potential = haar_frame_potential(ensemble.dimension, k)
    mean_of_haar_samples = (1 - haar_potential) * _collision_probability(ensemble)
    return haar_distance(ensemble, k) < min(_SAMPLING_MARGIN * mean_of_haar_samples, _CLOSE_TO_HAAR)


def _first_order_that_sees(data: Ensemble, k: int) -> int | None:
    """Return the lowest order above k that tells the data from Haar noise, if one is near."""
    is_design = haar_distance(data, k) < _DESIGN_TOLERANCE
    for order in range(k + 1, k + _HIGHER_ORDERS + 1):
        if not _looks_like_haar(data, order):
            return order
        # A design is no random sample, so any distance at all is real, however few its states.
        if is_design and haar_distance(data, order) > _DESIGN_TOLERANCE:
            return order
    return None
