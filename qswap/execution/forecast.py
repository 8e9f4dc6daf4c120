"""What a run will come to, found by going through its rounds with invented outcomes."""

import copy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qswap.analysis.data import RunData
from qswap.execution.device import Destination
from qswap.execution.rounds import Rounds
from qswap.hardware.pricing import Cost, later_by_proportion, most_billed_later, price
from qswap.hardware.templates import stated_noise
from qswap.schemes.batch import Batch, Sweep
from qswap.schemes.scheme import StatedNoise


@dataclass(frozen=True)
class Forecast:
    """The rest of a run, as far as it can be told before any more shots.

    Attributes:
        later: The cost of the rounds after the next batch. Its ceiling holds whatever they bring.
        data: All the run's data as they might turn out; None where its scheme cannot invent them.
        knows_noise: Whether those have the device's noise, by its stated errors, or it has none.
        obstacle: The error at which a later round would stop, if one would.
    """

    later: Cost
    data: RunData | None
    knows_noise: bool
    obstacle: str | None = None


def forecast(rounds: Rounds[Any, Any], batch: Batch, device: Destination, seed: int) -> Forecast:
    """Rehearse a run from its next batch on. `rounds` is left as it is."""
    machine = device.machine
    rng = np.random.default_rng([seed, rounds.number, 2])
    ceiling = most_billed_later(machine, batch, device.limits(batch))
    knows_noise = machine.target is not None or not machine.noisy
    ahead = copy.copy(rounds)
    later = Cost()
    following: Batch | None = batch
    while following is not None:
        noise = [_noise_of(device, sweep.unpacked) for sweep in following.sweeps]
        if not ahead.rehearse(following, noise, rng):
            guess = later_by_proportion(machine, batch)
            return Forecast(replace(guess, max_seconds=ceiling), None, knows_noise)
        if not following.plan.later_shots:
            break
        try:
            following = ahead.next_batch(device, seed)
        except ValueError as error:
            return Forecast(replace(later, max_seconds=ceiling), None, knows_noise, str(error))
        if following is not None and following.sweeps:
            later += price(machine, following)
    return Forecast(replace(later, max_seconds=ceiling), ahead.data, knows_noise)


def _noise_of(device: Destination, sweep: Sweep) -> StatedNoise:
    target = device.machine.target
    if not device.machine.noisy or target is None:
        return StatedNoise(1.0, np.zeros(sweep.circuit.num_clbits))
    return stated_noise(sweep, target)
