"""The forward process, which scrambles each state with its own random gates."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from qswap._internal.arguments import (
    ComplexArray,
    FloatArray,
    Seed,
    check_amplitudes,
    generator,
    whole,
)
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of

MAX_STEPS = 1000

# The scrambling circuit of arXiv:2310.05866. At strength h, each rotation's angle is uniform within
# +-h pi / 8, and RZZ's is h g / (2 sqrt(n)) for a coupling g that is uniform in this range.
_ANGLE_PER_STRENGTH = np.pi / 8
_COUPLING_RANGE = (0.4, 0.6)

# By default the strength grows as this power of the step. The steps next to the data, which decide
# how sharp the samples are, are then the gentlest. The exponent is a rule of thumb.
_SCHEDULE_POWER = 4
# The variance of each angle, summed over the steps of the default schedule. Bloch vectors shrink by
# about exp(-half of it), here to 2% of their length.
_TOTAL_ANGLE_VARIANCE = 8

# A step's gates come from the seed, this label and the step. Training's draws have another label.
_SCRAMBLING_STREAM = 1


def diffuse(
    data: Ensemble, steps: int = 60, rng: Seed = None, *, schedule: ArrayLike | None = None
) -> list[Ensemble]:
    """Scramble an ensemble, step by step, towards Haar noise.

    This is the forward process of Zhang, Xu, Chen and Zhuang (arXiv:2310.05866). Step t has the
    strength h_t, and each state gets its own random gates: RZ RY RZ on each of its n qubits, with
    angles uniform within +-h_t pi / 8, and then RZZ on all pairs, with the angle

        h_t g / (2 sqrt(n)),    g uniform in [0.4, 0.6].

    Args:
        data: Pure states. A dimension that is no power of 2 is padded to whole qubits.
        steps: The number of steps, at most 1,000.
        rng: A seed or a NumPy Generator, for the gates.
        schedule: The strength h_t of each step. By default it grows as t^4, and is scaled so that
            the last ensemble is close to Haar.

    Returns:
        `steps + 1` ensembles: the data, and what each step leaves. All have the data's weights,
        and keep its states in order.

    Raises:
        TypeError: If `data` is no Ensemble.
        ValueError: If the states are mixed, `steps` is out of range, `schedule` is not one
            non-negative strength for each step, or the stages would take more than 1 GB.

    Examples:
        A cluster is far from Haar noise, and ends close to it.

        >>> data = qs.ensembles.cluster(1000, rng=0)
        >>> stages = qs.quddpm.diffuse(data, steps=10, rng=1)
        >>> len(stages)
        11
        >>> print(f"{qs.haar_distance(stages[0], k=1):.1f}, {qs.haar_distance(stages[-1], k=1):.1f}")
        0.5, 0.0
    """
    states = qubit_states(data)
    seed = int(generator(rng).integers(2**63))
    strengths = checked_schedule(schedule, steps)
    return [Ensemble(stage, data.weights) for stage in scrambled(states, strengths, seed)]


def checked_schedule(schedule: ArrayLike | None, steps: int) -> FloatArray:
    """Return the strength of each step: the user's, or else the default ones."""
    steps = whole("steps", steps, 1, MAX_STEPS)
    if schedule is None:
        return _default_schedule(steps)
    strengths = np.array(schedule, float)
    if strengths.shape != (steps,) or not (np.isfinite(strengths) & (strengths >= 0)).all():
        raise ValueError(f"schedule needs {steps} non-negative strengths, one for each step.")
    return strengths


def _default_schedule(steps: int) -> FloatArray:
    """Return strengths that grow as a power of the step, and leave the states close to Haar."""
    growth = np.arange(1.0, steps + 1) ** _SCHEDULE_POWER
    # An angle that is uniform within +-a has the variance a^2 / 3.
    largest_angles = growth * np.sqrt(3 * _TOTAL_ANGLE_VARIANCE / (growth @ growth))
    return largest_angles / _ANGLE_PER_STRENGTH


def qubit_states(data: Ensemble) -> ComplexArray:
    """Return the data as state vectors of whole qubits."""
    check_comparable(data)
    if not data.is_pure:
        raise ValueError(
            "Only pure states can be diffused. A QuDDPM learns mixed ones with subspace=True."
        )
    return source_of(data).registers(np.arange(len(data)))


def scrambled(states: ComplexArray, schedule: FloatArray, seed: int) -> Iterator[ComplexArray]:
    """Yield the states before the first step, and after each."""
    check_amplitudes(len(states) * len(schedule), states.shape[1], "Use fewer states or steps.")
    yield states
    for step, strength in enumerate(schedule):
        rng = np.random.default_rng([seed, _SCRAMBLING_STREAM, step])
        states = scramble(states, strength, rng)
        yield states


def scramble(states: ComplexArray, strength: float, rng: np.random.Generator) -> ComplexArray:
    """Apply RZ RY RZ to each qubit, and then RZZ to all pairs, with each state's own angles."""
    count, dimension = states.shape
    n = dimension.bit_length() - 1
    # The eigenvalues of each qubit's Z, and of the sum of ZZ over all pairs, on each basis state.
    bits = (np.arange(dimension) >> np.arange(n)[:, None]) & 1
    z = 1 - 2 * bits
    zz = (z.sum(0) ** 2 - n) / 2

    # All of these are half angles: a gate is exp(-i half_angle P).
    largest_half_angle = strength * _ANGLE_PER_STRENGTH / 2
    first_rz, ry, second_rz = rng.uniform(-1, 1, (3, count, n)) * largest_half_angle
    rzz = rng.uniform(*_COUPLING_RANGE, (count, 1)) * strength / (4 * np.sqrt(n))

    states = states * np.exp(-1j * first_rz @ z)
    for qubit in range(n):
        states = _apply_ry(states, qubit, ry[:, qubit])
    return states * np.exp(-1j * (second_rz @ z + rzz * zz))


def _apply_ry(states: ComplexArray, qubit: int, half_angles: FloatArray) -> ComplexArray:
    """Turn one qubit of each state about Y, by that state's own angle."""
    cos = np.cos(half_angles[:, None, None])
    sin = np.sin(half_angles[:, None, None])
    amplitudes = states.reshape(len(states), -1, 2, 2**qubit)
    zero = amplitudes[:, :, 0]
    one = amplitudes[:, :, 1]
    turned = np.stack([cos * zero - sin * one, sin * zero + cos * one], axis=2)
    return turned.reshape(states.shape)
