"""The shots and the QPU time that an error takes on a device, by each test."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from qswap._internal.arguments import Seed, one_of
from qswap._internal.errors import BackendError
from qswap._internal.notebook import html_table
from qswap.ensembles.ensemble import source_of
from qswap.execution.device import Destination
from qswap.execution.forecast import forecast
from qswap.execution.rounds import Rounds, conditions_of
from qswap.execution.run import draw_seed
from qswap.hardware.pricing import price
from qswap.planning.repeats import round_up
from qswap.schemes.invented import can_invent
from qswap.tasks.calls import call_of
from qswap.tasks.kinds import scheme_names

# The search starts here, goes no lower than a calibration allows, and gives up at about 8 hours
# of QPU time.
_FIRST_SHOTS = 20_000
_FEWEST_SHOTS = 2000
_MOST_SHOTS = 10**8
# Each step scales the shots by the square of the error's excess, by at most this, with a margin
# for a forecast's own scatter. It ends once they are enough, and no more than this share too many.
_MOST_STEP = 20
_MARGIN = 1.1
_CLOSE_ENOUGH = 1.4
_MOST_STEPS = 8


@dataclass(frozen=True)
class Need:
    """What one test takes to reach an error.

    Attributes:
        shots: The budget; None if the test cannot reach the error.
        seconds: Its QPU time, where the device states its timing.
        obstacle: Why it cannot.
    """

    shots: int | None
    seconds: float | None = None
    obstacle: str = ""

    def __str__(self) -> str:
        if self.shots is None:
            return self.obstacle
        if self.seconds is None:
            return f"{self.shots:,} shots"
        return f"{self.shots:,} shots, about {self.seconds:,.0f} s of QPU time"


class ShotsNeeded(int):
    """A number of shots, which also knows how the tests compare.

    Attributes:
        by_test: What each test takes.
    """

    by_test: Mapping[str, Need]

    def __new__(cls, shots: int, by_test: Mapping[str, Need]) -> Self:
        """Return the shots of one of the tests."""
        number = super().__new__(cls, shots)
        number.by_test = by_test
        return number

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (int(self), self.by_test)

    @property
    def cheaper(self) -> str:
        """The name of the test that takes the least QPU time, or else the fewest shots."""
        costs = {name: own.seconds or own.shots or math.inf for name, own in self.by_test.items()}
        return min(costs, key=lambda name: (costs[name], name != "cswap"))

    def __str__(self) -> str:
        return str(int(self))

    def __repr__(self) -> str:
        lines = [f"{name}: {need}" for name, need in self.by_test.items()]
        return "\n  ".join([str(self), *lines, f'test="{self.cheaper}" is cheapest.'])

    def _repr_html_(self) -> str:
        notes = [f'test="{self.cheaper}" is cheapest.']
        return html_table(f"{self:,} shots", self.by_test.items(), ("Test", "Needs"), notes)


def needed_on(
    connected: Destination,
    estimate: Callable[..., Any],
    test: str,
    error: float,
    level: float,
    rng: Seed,
) -> ShotsNeeded:
    """Search for each test's budget. `estimate` lacks only its shots and its test."""
    one_of("test", test, scheme_names())
    ensembles = call_of(estimate, (), {}).task.inputs.values()
    device = connected.as_priced()
    machine = device.machine
    if machine.noisy and machine.target is None:
        raise ValueError(
            f"{machine.name} states no error rates to rehearse with. Measure its gain with "
            "check_backend, and multiply the ideal shots by about 1.25 / gain^(2k)."
        )
    if not can_invent([source_of(each) for each in ensembles]):
        raise ValueError(
            "Shots on a device can be forecast only for states that are narrow enough to simulate."
        )
    seed = draw_seed(rng)
    needs = {name: _need(device, estimate, name, error, level, seed) for name in scheme_names()}
    shots = needs[test].shots
    if shots is None:
        each = "; ".join(f"{name}: {need}" for name, need in needs.items())
        raise ValueError(f"On {machine.name}, test={test!r} cannot reach {error:g}. {each}.")
    return ShotsNeeded(shots, needs)


def _need(
    device: Destination,
    estimate: Callable[..., Any],
    test: str,
    error: float,
    level: float,
    seed: int,
) -> Need:
    shots = _FIRST_SHOTS
    best = Need(None, obstacle=f"{_MOST_SHOTS:,} shots would not do")
    for _ in range(_MOST_STEPS):
        try:
            reached, seconds = _rehearsed(device, estimate, test, shots, level, seed)
        except BackendError as refusal:
            return Need(None, obstacle=str(refusal).rstrip("."))
        except ValueError as refusal:  # Too few shots to calibrate or to estimate, or too many.
            reached, seconds = math.inf, None
            if best.shots is None:
                best = Need(None, obstacle=str(refusal).rstrip("."))
        excess = (reached / error) ** 2
        if _MARGIN * excess <= 1 and shots < (best.shots or math.inf):
            best = Need(shots, seconds)
        wanted = shots * min(max(_MARGIN**2 * excess, 1 / _MOST_STEP), _MOST_STEP)
        wanted = min(max(round_up(wanted), _FEWEST_SHOTS), _MOST_SHOTS)
        if wanted == shots or (best.shots or math.inf) <= _CLOSE_ENOUGH * wanted:
            break
        shots = wanted
    return best


def _rehearsed(
    device: Destination,
    estimate: Callable[..., Any],
    test: str,
    shots: int,
    level: float,
    seed: int,
) -> tuple[float, float | None]:
    """Return the error and the QPU time to expect of a budget."""
    task = call_of(estimate, (), {"shots": shots, "test": test}).task
    rounds = Rounds(task, conditions_of(device, seed))
    batch = rounds.first_batch(device, seed)
    ahead = forecast(rounds, batch, device, seed)
    if ahead.data is None:
        raise ValueError(ahead.obstacle)
    reached = task.half_width(ahead.data, level) or 0.0
    return reached, (price(device.machine, batch) + ahead.later).seconds
