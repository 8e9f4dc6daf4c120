"""From a plan of pairs to tallies, on the fast path or on a backend."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Unpack

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray, one_of
from qswap.analysis.designs import TooFewRepeats
from qswap.analysis.estimate import Estimate
from qswap.analysis.noise import NoiseError, noise_floor
from qswap.analysis.rounds import Step
from qswap.analysis.tallies import Pairs, Side
from qswap.circuits.swap import TESTS
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.execution.compiling import readout_errors, survival
from qswap.execution.jobs import Request
from qswap.execution.seam import Plan, Run, RunOptions
from qswap.swap import labels
from qswap.swap.calibration import calibration_requests, share_out
from qswap.swap.data import SwapData
from qswap.swap.fast import Remembered, zero_probabilities
from qswap.swap.reduction import FIELDS, reduce_round
from qswap.swap.requests import Templates

Design = Callable[[np.random.Generator], Mapping[str, Pairs]]


class SwapOptions(RunOptions, total=False):
    """The keywords of every function that runs SWAP tests."""

    test: str
    mitigate: bool


class Experiment(Run):
    """A run of SWAP tests of two ensembles.

    Args:
        ensembles: the function's one or two ensembles, by the names of its arguments.
        counted: whether to treat all weights as unknown.

    Attributes:
        data: the tallies of all rounds so far.
        correcting: whether rounds calibrate the device.
    """

    def __init__(
        self,
        function: str,
        ensembles: Mapping[str, Ensemble],
        arguments: Mapping[str, Any],
        *,
        counted: bool = False,
        test: str = "cswap",
        mitigate: bool = True,
        **run: Unpack[RunOptions],
    ) -> None:
        check_comparable(*ensembles.values())
        self._chances: Callable[..., FloatArray] = zero_probabilities
        if isinstance(run.get("backend"), Remembered):
            self._chances = run.pop("backend")
        options = {"test": one_of("test", test, TESTS), "mitigate": bool(mitigate)}
        sides = list(ensembles.values())
        labelled = any(side.carrier is not side or side.prefix is not None for side in sides)
        if labelled and run.get("backend") is None:
            run["backend"] = "aer"  # Only a real run of the circuit measures its labels.
        super().__init__(function, ensembles, {**arguments, **options}, **run)
        self.ensembles = dict(zip("ab", (sides[0].carrier, sides[-1].carrier), strict=True))
        self.a, self.b = (labels.side_of(e, counted) for e in (sides[0], sides[-1]))
        noisy = self.device is not None and self.device.noisy
        self.correcting = noisy and mitigate
        if any(side.prefix is not None for side in sides):
            self.correcting = False  # The dynamic circuit has no known states to calibrate with.
        if noisy and any(side.carrier.label_bits for side in sides):
            self.notes.append(
                "Noise in the measured labels is not corrected, and the error bar leaves it out."
            )
        if noisy and not self.correcting:
            self.notes.append("Device noise is not corrected, and the error bar leaves it out.")
        source = self.device.name if self.device else "aer"
        self.data = SwapData(
            self.a,
            self.b,
            sides[0].dimension,
            {},
            {"aer": "noisy Aer" if noisy else "ideal Aer"}.get(source, source),
            (self.identity,),
            test,
            ensembles=self.ensembles,
            folder=self.folder.path if self.folder else None,
        )

    def for_data(self, shots: int) -> int:
        """Return the part of a budget that calibration leaves."""
        return shots - shots // 5 * self.correcting

    def measure(self, design: Design, calibration: int, later: int = 0) -> SwapData:
        """Run one round of tests, and return the tallies of all rounds.

        Args:
            design: gives the pairs of each block. It is not called if the round is stored.
            calibration: the most shots to spend on calibrating, if noise is corrected.
            later: the most shots that later rounds may take.
        """
        plan, bits = self.round(lambda rng: self._plan(design(rng), calibration, rng), later)
        blocks = dict(self.data.blocks)
        for name, block in reduce_round(plan, bits, self.ensembles, self.data.test).items():
            blocks[name] = blocks[name] + block if name in blocks else block
        keys = map(tuple, plan.notes.get("skeletons", np.empty(0)).tolist())
        self.data = replace(
            self.data,
            blocks=blocks,
            structures=self._structures(plan.notes["structures"]) if "same" in blocks else None,
            notes=tuple(self.notes),
            compiled={
                **self.data.compiled,
                **dict(zip(keys, (r.circuit for r in plan.requests), strict=False)),
            },
            templates=self._templates if bits else None,
        ).recounted()
        return self.data

    def _structures(self, of_carriers: IntArray) -> IntArray:
        """Return the skeleton of each label. All that one circuit measures share its skeleton."""
        parts = zip(
            np.split(of_carriers, [len(self.ensembles["a"])]), (self.a, self.b), strict=True
        )
        return np.concatenate([np.broadcast_to(part, len(side.weights)) for part, side in parts])

    @property
    def plannable(self) -> tuple[Side, Side]:
        """The sides as a plan of pairs draws from them: one state for each circuit."""
        a, b = (Side(e.weights, e.is_pure, "") for e in self.ensembles.values())
        return a, b

    def spend(self, steps: Sequence[tuple[float, Step]], shots: int, ceiling: int) -> None:
        """Spend `shots` on some rounds, calibration included. The whole run has `ceiling`."""
        for share, step in steps:
            budget = min(int(share * shots), ceiling - self.data.shots)
            own, later = self.for_data(budget), ceiling - self.data.shots - budget
            self.measure(partial(step, self.data, own), budget - own, later)

    def reach(
        self,
        steps: Sequence[tuple[float, Step]],
        estimator: Callable[[SwapData], Estimate[SwapData]],
        shots: int,
        error: float | None,
        first: int,
    ) -> None:
        """Spend all the shots; or with `error`, growing stages until the 95% interval is within it.

        Args:
            first: the shots of the first stage, which are also the fewest for any stage.
        """
        skeletons = int(self._templates.structures.max()) + 1 if self.correcting else 0
        first = max(2000, first * 5 // 4 + 1, 505 * skeletons * (skeletons + 1))
        stage = shots if error is None else max(first, int(0.5 / error**2))
        while stage:
            left = shots - self.data.shots
            self.spend(steps, left if left < stage + first else stage, shots)
            if error is None or left < stage + first:
                return
            try:
                estimate = estimator(self.data)
                growth = (estimate.error() / error) ** 2
                # The allowance for noise that depends on the state does not shrink with shots.
                if (
                    self.correcting
                    and max(noise_floor(self.data), estimate.error() - 8 * estimate.stderr) > error
                ):
                    self.notes.append(
                        "Device noise keeps the error above its target at any budget."
                    )
                    self.data, growth = replace(self.data, notes=tuple(self.notes)), 0
            except NoiseError:
                if noise_floor(self.data) == np.inf:
                    raise
                growth = 2
            except TooFewRepeats:
                growth = 2
            more = self.data.shots * float(
                np.clip(1.1 * growth - 1, 0.3 if len(steps) == 1 else 1, 3)
            )
            stage = max(first, int(more)) * self.goes_on(growth > 1)

    @cached_property
    def _templates(self) -> Templates:
        unify = self.device is not None and self.device.noisy
        return Templates(self.ensembles["a"], self.ensembles["b"], self.data.test, unify)

    def _plan(self, plan: Mapping[str, Pairs], calibration: int, rng: np.random.Generator) -> Plan:
        notes = {f"{n}.{field}": getattr(p, field) for n, p in plan.items() for field in FIELDS}
        notes["blocks"] = np.array([(name, pairs.design) for name, pairs in plan.items()])
        if self.device is None or not plan:
            for name, pairs in plan.items():
                left, right = (self.ensembles[letter] for letter in name[:2])
                chances = self._chances(left, right, pairs.rows, pairs.columns)
                notes[f"{name}.zeros"] = rng.binomial(pairs.shots, chances)
            return [], notes
        start = {"a": 0, "b": len(self.ensembles["a"])}
        first = np.concatenate([start[name[0]] + pairs.rows for name, pairs in plan.items()])
        second = np.concatenate([start[name[1]] + pairs.columns for name, pairs in plan.items()])
        shots = np.concatenate([pairs.shots for pairs in plan.values()])
        positions, keys, found = zip(*self._templates.requests(first, second, shots), strict=True)
        requests = list(found)
        notes |= {"order": np.concatenate(positions), "skeletons": np.array(keys)}
        notes["structures"] = self._templates.structures
        # A resumed run keeps its qubits, so that all its rounds share one calibration.
        for key, request in zip(keys, found, strict=True):
            if key in self.data.compiled:
                self._compiled[id(request.circuit)] = request.circuit, self.data.compiled[key]
        if self.correcting and self.data.test == "bell" and (target := self.device.target):
            errors = np.array(
                [
                    readout_errors(self.compile(r).circuit, target)[
                        : 2 * self._templates.num_qubits
                    ]
                    for r in found
                ]
            )
            notes |= {"readout": errors, "dice": rng.integers(2**63, size=1)}
        known = self.data.compiled.keys() >= set(keys)
        if self.correcting and not (known and calibration < 200 * len(keys)):
            budgets = share_out(calibration, np.array([r.shots.sum() for r in found]))
            for some, request, budget in zip(positions, found, budgets, strict=True):
                self._check_hope(request)
                members = first[some], second[some]
                requests += calibration_requests(self._templates, request, members, budget, rng)
        return requests, notes

    def _check_hope(self, request: Request) -> None:
        """Refuse to pay for circuits that the device's own figures say it cannot run."""
        if self.device and self.paid and self.device.target is not None:
            chance = survival(self.compile(request).circuit, self.device.target)
            if chance < 1e-3:
                raise ValueError(
                    f"By {self.device.name}'s error rates, {chance:.1g} of these shots would be "
                    'free of errors, so nothing was submitted. Use test="bell" or shallower states.'
                )
