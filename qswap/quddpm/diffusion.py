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
from qswap.ensembles.ensemble import Ensemble, check_comparable

MAX_STEPS = 1000
# The variance of each angle, summed over the steps. Bloch vectors shrink by about exp(-half of it).
_VARIANCE = 8


def checked_schedule(schedule: ArrayLike | None, steps: int) -> FloatArray:
    """Return the user's strengths; or ones that grow as t^4, and leave the states close to Haar."""
    shape = np.arange(1.0, whole("steps", steps, 1, MAX_STEPS) + 1) ** 4
    if schedule is None:
        return shape * np.sqrt(3 * _VARIANCE / (shape @ shape)) * 8 / np.pi
    strengths = np.array(schedule, float)
    if strengths.shape != (steps,) or not (np.isfinite(strengths) & (strengths >= 0)).all():
        raise ValueError(f"schedule needs {steps} non-negative strengths, one for each step.")
    return strengths


def qubit_states(data: Ensemble) -> ComplexArray:
    """Return the data as state vectors of whole qubits."""
    check_comparable(data)
    if not data.is_pure:
        raise ValueError("A QuDDPM generates pure states, so it cannot learn mixed ones.")
    return data.registers(np.arange(len(data)))


def scramble(states: ComplexArray, strength: float, rng: np.random.Generator) -> ComplexArray:
    """Apply RZ RY RZ to each qubit, and then RZZ to all pairs."""
    count, n = len(states), states.shape[1].bit_length() - 1
    z = 1 - 2 * (np.arange(2**n) >> np.arange(n)[:, None] & 1)
    first, middle, last = rng.uniform(-1, 1, (3, count, n)) * (strength * np.pi / 16)
    states = states * np.exp(-1j * first @ z)
    for qubit in range(n):
        cos, sin = (f(middle[:, qubit, None, None]) for f in (np.cos, np.sin))
        zero, one = states.reshape(count, -1, 2, 2**qubit).transpose(2, 0, 1, 3)
        states = np.stack([cos * zero - sin * one, sin * zero + cos * one], 2).reshape(count, -1)
    coupling = rng.uniform(0.4, 0.6, (count, 1)) * strength / (4 * np.sqrt(n))
    return states * np.exp(-1j * (last @ z + coupling * (z.sum(0) ** 2 - n) / 2))


def scrambled(states: ComplexArray, schedule: FloatArray, seed: int) -> Iterator[ComplexArray]:
    """Yield the states before the first step, and after each."""
    check_amplitudes(len(states) * len(schedule), states.shape[1], "Use fewer states or steps.")
    yield states
    for step, strength in enumerate(schedule):
        states = scramble(states, strength, np.random.default_rng([seed, 1, step]))
        yield states


def diffuse(
    data: Ensemble, steps: int = 60, rng: Seed = None, *, schedule: ArrayLike | None = None
) -> list[Ensemble]:
    """Return the data and its `steps` ever noisier versions."""
    states, seed = qubit_states(data), int(generator(rng).integers(2**63))
    strengths = checked_schedule(schedule, steps)
    return [Ensemble(each, data.weights) for each in scrambled(states, strengths, seed)]
