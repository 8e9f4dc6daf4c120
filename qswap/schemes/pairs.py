"""What all tests of two states share. A subclass gives a test's gates, and reads its outcome."""

import importlib
import pkgutil
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qswap import schemes
from qswap._internal.arguments import BoolArray, FloatArray, IntArray, one_of
from qswap._internal.bits import to_columns
from qswap.analysis.blocks import Block, Calibration
from qswap.analysis.tallies import extended
from qswap.circuits.swap import check_member
from qswap.ensembles.sources import Source
from qswap.planning.plans import Design, Pairing, PairPlan
from qswap.schemes import calibration, labels
from qswap.schemes.batch import Batch, Role
from qswap.schemes.scheme import Scheme
from qswap.schemes.swap_data import SwapData
from qswap.schemes.templates import Templates

_TESTS: dict[str, type["PairScheme"]] = {}


def pair_scheme(test: str) -> type["PairScheme"]:
    """Return the scheme that `test=` names. Any file in this folder can define one."""
    if test not in _TESTS:
        for module in pkgutil.iter_modules(schemes.__path__):
            importlib.import_module(f"{schemes.__name__}.{module.name}")
    return _TESTS[one_of("test", test, sorted(_TESTS))]


class PairScheme(Scheme[SwapData]):
    """A test whose outcome, +1 for bit 0 and -1 for bit 1, has the two states' overlap as its mean.

    Args:
        a: How circuits make the first ensemble.
        b: How they make the second.
        noisy: Whether the device has noise.
        correcting: Whether that is to be corrected.

    Attributes:
        name: The value of `test=` that selects it.
        allowance: How far a corrected overlap may be off for its state's own sake, in units of
            (1 - gain) / gain.
    """

    name: ClassVar[str]
    allowance: ClassVar[float]

    def __init_subclass__(cls) -> None:
        _TESTS[cls.name] = cls

    def __init__(self, a: Source, b: Source, noisy: bool = False, correcting: bool = False) -> None:
        self.sources = a, b
        self.num_qubits = a.num_qubits
        self.noisy = noisy
        self.correcting = correcting

    @abstractmethod
    def comparison(self) -> QuantumCircuit:
        """Return the test's gates and measurements, on any ancillas and then the two states."""

    @abstractmethod
    def outcomes(self, bits: BoolArray) -> BoolArray:
        """Return each shot's outcome, given a row of bits that begins with the comparison's."""

    def outcomes_without_readout_errors(
        self, bits: BoolArray, errors: FloatArray, rng: np.random.Generator
    ) -> BoolArray | None:
        """Undo each bit's readout error; or return None, if the calibration alone corrects it."""
        return None

    @cached_property
    def templates(self) -> Templates:
        """The tests of the two ensembles' circuits."""
        return Templates(*self.sources, self.comparison(), unify=self.noisy)

    def batch(self, plan: PairPlan, data: SwapData, rng: np.random.Generator) -> Batch:
        """Return the circuits that test a plan's pairs, and calibrate those circuits."""
        if not plan.blocks:
            return Batch(plan)
        firsts, seconds = [], []
        for pairing, pairs in plan.blocks.items():
            first_start, second_start = pairing.pick(0, len(self.sources[0]))
            firsts.append(first_start + pairs.rows)
            seconds.append(second_start + pairs.columns)
        first, second = np.concatenate(firsts), np.concatenate(seconds)
        batch = Batch(plan, tuple(self.templates.sweeps(first, second, plan.shots)))
        if self.correcting and _is_worth_calibrating(batch, data):
            batch = calibration.calibrated(batch, self.templates, first, second, rng)
        return replace(batch, seed=int(rng.integers(2**63)))

    def added(self, data: SwapData, batch: Batch, bits: Sequence[BitArray]) -> SwapData:
        """Return the tallies with a batch's outcomes."""
        plan = batch.plan
        assert isinstance(plan, PairPlan)
        if batch.sweeps:
            blocks, calibrating = self._measured(batch, [to_columns(each) for each in bits])
            compiled = {sweep.template: sweep.circuit for sweep in batch.sweeps}
            data = replace(data, compiled={**data.compiled, **compiled})
        else:
            drawn = zip(plan.blocks.items(), batch.zeros, strict=True)
            blocks = {pairing: Block.of(pairs, zeros) for (pairing, pairs), zeros in drawn}
            calibrating = None
        if plan.pricing:
            data = replace(data, pricing=(*data.pricing, blocks.pop(Pairing.AB)))
        return extended(data, blocks, calibrating)

    def circuit(
        self, pairing: Pairing, i: int, j: int, compiled: Mapping[tuple[int, ...], QuantumCircuit]
    ) -> QuantumCircuit:
        """Return the test of one pair, on its compiled template if there is one."""
        members = []
        starts = pairing.pick(0, len(self.sources[0]))
        for source, start, label in zip(pairing.pick(*self.sources), starts, (i, j), strict=True):
            member = label if source.chosen else 0
            check_member(len(source), member)
            members.append(np.array([start + member]))
        (sweep,) = self.templates.sweeps(members[0], members[1], np.ones(1, int))
        template = compiled.get(sweep.template, sweep.circuit)
        return template.assign_parameters(sweep.values_for(template)[0])

    def _measured(
        self, batch: Batch, bits: list[BoolArray]
    ) -> tuple[dict[Pairing, Block], Calibration | None]:
        outcomes = [self.outcomes(each) for each in bits]
        found = None
        if any(source.label_bits for source in self.sources):
            pairs = zip(batch.sweeps, bits, strict=True)
            found, _ = batch.by_entry([labels.read_labels(s.circuit, each) for s, each in pairs])
        blocks = self._blocks(batch, outcomes, found)
        undone = self._without_readout_errors(batch, bits)
        if undone is not None:
            outcomes = undone
            blocks = {
                pairing: replace(block, as_read=blocks[pairing])
                for pairing, block in self._blocks(batch, outcomes, found).items()
            }
        return blocks, self._calibration(batch, outcomes)

    def _without_readout_errors(
        self, batch: Batch, bits: list[BoolArray]
    ) -> list[BoolArray] | None:
        if not self.correcting:
            return None
        rng = np.random.default_rng(batch.seed)
        outcomes = []
        for sweep, own in zip(batch.sweeps, bits, strict=True):
            if sweep.readout_errors is None:
                return None
            undone = self.outcomes_without_readout_errors(own, sweep.readout_errors, rng)
            if undone is None:
                return None
            outcomes.append(undone)
        return outcomes

    def _blocks(
        self, batch: Batch, outcomes: list[BoolArray], found_labels: IntArray | None
    ) -> dict[Pairing, Block]:
        """Count the outcomes of each pair."""
        assert isinstance(batch.plan, PairPlan)
        ones, shots = batch.by_entry(outcomes)
        bounds = np.append(0, np.cumsum(shots))
        zeros = shots - np.add.reduceat(ones, bounds[:-1], dtype=int)
        blocks = {}
        start = 0
        for pairing, pairs in batch.plan.blocks.items():
            entries = slice(start, start + len(pairs))
            own_shots = slice(bounds[entries.start], bounds[entries.stop])
            block = Block.of(replace(pairs, shots=shots[entries]), zeros[entries], ones[own_shots])
            if found_labels is not None:
                block = labels.relabelled(pairing, block, found_labels[own_shots], self.sources)
            blocks[pairing] = block
            start = entries.stop
        return blocks

    def _calibration(self, batch: Batch, outcomes: list[BoolArray]) -> Calibration | None:
        identical = _known_outcomes(batch, outcomes, Role.IDENTICAL)
        orthogonal = _known_outcomes(batch, outcomes, Role.ORTHOGONAL)
        if identical is None or orthogonal is None:
            return None
        # All the states that one circuit measures share its skeleton.
        by_side = np.split(self.templates.skeletons, [len(self.sources[0])])
        skeletons = [
            np.repeat(own, labels.labels_a_circuit(source))
            for own, source in zip(by_side, self.sources, strict=True)
        ]
        return Calibration(identical, orthogonal, np.concatenate(skeletons), self.allowance)


def _is_worth_calibrating(batch: Batch, data: SwapData) -> bool:
    """A small round need not calibrate circuits that earlier rounds did."""
    if data.calibration is None:
        return True
    if not data.calibration.circuits >= {sweep.template for sweep in batch.sweeps}:
        return True
    return batch.plan.calibration_shots >= 2 * calibration.LEAST_SHOTS * len(batch.sweeps)


def _known_outcomes(batch: Batch, outcomes: list[BoolArray], role: Role) -> Block | None:
    """Count each template's outcomes on one kind of known pair."""
    counts = []
    for sweep, own in zip(batch.sweeps, outcomes, strict=True):
        ones = sweep.rows.shots_of(role, own)
        if len(ones):
            counts.append((*sweep.template, len(ones), len(ones) - ones.sum()))
    if not counts:
        return None
    first, second, shots, zeros = np.array(counts).T
    return Block(Design.ALL, first, second, shots, np.ones_like(shots), zeros)
