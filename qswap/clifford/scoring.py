"""How far some shots are from those that a model gives.

No device is exactly like a model, so each test asks whether it is surely farther than a tolerance.
The tolerances are conventions: a total variation of 0.3 lies well outside them.
"""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qswap._internal.arguments import FloatArray
from qswap.clifford import f2
from qswap.clifford.affine import Parity
from qswap.clifford.checks import Evidence, in_short
from qswap.clifford.f2 import Words

# A total variation of t from a uniform distribution gives an unevenness of at least 4 t^2.
_MOST_UNEVENNESS = 0.25
_MOST_COUNT_DISTANCE = 0.15
# Parities that the model was fitted to must match more closely than those which it knows nothing of.
_MOST_FITTED_GAP = 0.1
_MOST_OTHER_GAP = 0.2
# What counts as sure, in standard errors.
_SURE_STDERRS = 4


@dataclass(frozen=True, repr=False)
class Score:
    """Three distances between some shots and a model. Each is 0 for a perfect one, but for chance.

    Attributes:
        unevenness: The squared tangent of the angle between their distribution and the model's; for a
            uniform model, the chances' relative variance. It comes from outcomes that repeat,
            and is NaN if they are too few.
        count_distance: The largest gap between the distributions of how many checks a shot fails.
        parity_gap: The largest gap in the bias of a bit, a check, or a sum of two neighbouring checks.
        problems: Those that are surely too large, in words.
    """

    unevenness: float
    count_distance: float
    parity_gap: float
    problems: tuple[str, ...]

    @property
    def ok(self) -> bool:
        """Whether the model fits."""
        return not self.problems

    def to_dict(self) -> dict[str, Any]:
        """Return the score as plain values, ready for JSON.

        Returns:
            Each attribute by its name, with None for NaN.
        """
        return asdict(self) | {
            "unevenness": None if math.isnan(self.unevenness) else self.unevenness
        }

    def __repr__(self) -> str:
        figures = (
            f"unevenness {self.unevenness:.2g}, count distance {self.count_distance:.2g}, "
            f"parity gap {self.parity_gap:.2g}."
        )
        return "\n".join([f"A {'good' if self.ok else 'poor'} fit: {figures}", *self.problems])


def scored(
    words: Words,
    held_out: Words,
    invented: Words,
    num_bits: int,
    checks: Sequence[Parity],
    suspects: Sequence[int] = (),
) -> Score:
    """Compare shots with a model's.

    Args:
        words: All the shots. A few rates cannot overfit which outcomes repeat, so that uses them all.
        held_out: Those that the model was not fitted to.
        invented: As many as `words`, drawn from the model.
        num_bits: The strings' length.
        checks: The model's.
        suspects: More parities to compare.

    Returns:
        The distances, and which of them are too large.
    """
    real, model = Evidence(held_out, num_bits), Evidence(invented, num_bits)
    noise = _SURE_STDERRS * math.sqrt(1 / real.shots + 1 / model.shots)
    failures = [each.failures(checks) for each in (real, model)]
    problems = []

    unevenness, is_uneven = _unevenness(words, invented)
    if is_uneven:
        problems.append(
            "outcomes are not uniform on the subspace: they repeat as the model's do not."
        )

    shares = [
        _at_most_so_many(own, each.shots) for own, each in zip(failures, (real, model), strict=True)
    ]
    count_distance = float(abs(shares[0] - shares[1]).max())
    if count_distance - noise / 2 > _MOST_COUNT_DISTANCE:
        problems.append("errors are not independent: some shots have far more of them than others.")

    masks = [f2.mask_of(bits) for bits, _ in checks]
    of_checks, of_sums = (
        _biases(rows[0], real.shots) - _biases(rows[1], model.shots)
        for rows in (failures, [own[1:] ^ own[:-1] for own in failures])
    )
    of_bits = real.bit_means - model.bit_means
    gaps = np.concatenate([of_checks, of_sums, of_bits])
    if abs(of_sums).max(initial=0) - noise > _MOST_FITTED_GAP:
        worst = int(abs(of_sums).argmax())
        often = "often" if of_sums[worst] > 0 else "rarely"
        problems.append(
            f"{_sum(masks[worst])} and {_sum(masks[worst + 1])} fail together too {often}."
        )
    others = [*masks, *(1 << bit for bit in range(num_bits)), *suspects]
    of_others = np.concatenate(
        [of_checks, of_bits, [real.mean(x) - model.mean(x) for x in suspects]]
    )
    worst = int(abs(of_others).argmax())
    if abs(of_others[worst]) - noise > _MOST_OTHER_GAP:
        mask = others[worst]
        problems.append(
            f"{_sum(mask)} has a mean sign of {real.mean(mask):.2f}, and {model.mean(mask):.2f} in the model."
        )
    return Score(unevenness, count_distance, float(abs(gaps).max()), tuple(problems))


def _sum(mask: int) -> str:
    return in_short([f"x{bit}" for bit in f2.indices(mask)], " + ")


def _biases(failures: Words, shots: int) -> FloatArray:
    return 1 - 2 * np.bitwise_count(failures).sum(1) / shots


def _at_most_so_many(failures: Words, shots: int) -> FloatArray:
    """Return the share of shots that fail at most 0, 1, 2, ... checks."""
    counts = np.zeros(shots, np.int16)
    for row in failures[failures.any(1)]:
        counts += f2.unpack(row[None], shots)[0]
    return np.cumsum(np.bincount(counts, minlength=len(failures) + 1)) / shots


def _unevenness(words: Words, invented: Words) -> tuple[float, bool]:
    """Count the pairs of equal shots within and between two equally large samples."""
    multipliers = np.asarray(np.random.default_rng(0).bit_generator.random_raw(words.shape[1]))
    multipliers |= 1
    real, model = (_hashes(each, multipliers) for each in (words, invented))
    within_real, within_model, within_both = map(
        _equal_pairs, (real, model, np.append(real, model))
    )
    across = (within_both - within_real - within_model) * (1 - 1 / len(words))
    # Repeats come from the few shots without an error. How many those are is no matter here, so the
    # model's chances are scaled to fit.
    scale = across / 2 / max(within_model, 1)
    explained = scale * across / 2
    variance = within_real + scale**2 * across + scale**4 * within_model + 1
    noise = _SURE_STDERRS * math.sqrt(variance)
    is_uneven = within_real - explained - noise > _MOST_UNEVENNESS * explained
    return (within_real / explained - 1 if explained > noise else math.nan), is_uneven


def _hashes(words: Words, multipliers: np.ndarray) -> np.ndarray:
    """Return a number for each row, which two different rows share by mere chance."""
    hashes = words[:, 0]
    for column, multiplier in zip(words.T[1:], multipliers[1:], strict=True):
        hashes = hashes * multiplier
        hashes = (hashes ^ (hashes >> np.uint64(32))) * multiplier + column
    return hashes


def _equal_pairs(hashes: np.ndarray) -> float:
    ordered = np.sort(hashes)
    counts = np.diff(
        np.flatnonzero(ordered[1:] != ordered[:-1]), prepend=-1, append=len(ordered) - 1
    )
    return float(counts @ (counts - 1) / 2)
