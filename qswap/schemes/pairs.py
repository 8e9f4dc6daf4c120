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
from qswap.analysis.blocks import Block
from qswap.analysis.calibration import FITTED_ALLOWANCES, CalibratedRound, Calibration, Turn
from qswap.analysis.tallies import extended, without_pilot
from qswap.circuits.frames import Frames
from qswap.circuits.swap import check_member
from qswap.ensembles.sources import Amplitudes, Dynamic, Source
from qswap.planning.plans import Pairing, PairPlan
from qswap.planning.references import HIGHEST_ORDER, reference_states
from qswap.schemes import calibration, invented, labels
from qswap.schemes.batch import KNOWN_BITS, Batch, Role, Sweep
from qswap.schemes.counting import data_blocks, known_block
from qswap.schemes.scheme import STORED_UNCORRECTED, Scheme, StatedNoise
from qswap.schemes.swap_data import SwapData
from qswap.schemes.templates import Templates
from qswap.schemes.turns import turn_for

_TESTS: dict[str, type[PairScheme]] = {}


def pair_scheme_names() -> list[str]:
    """List the tests of two states. Any file in this folder can define one."""
    for module in pkgutil.iter_modules(schemes.__path__):
        importlib.import_module(f"{schemes.__name__}.{module.name}")
    return sorted(_TESTS)


def pair_scheme(test: str) -> type[PairScheme]:
    """Return the scheme that `test=` names."""
    return _TESTS[test if test in _TESTS else one_of("test", test, pair_scheme_names())]


class PairScheme(Scheme[SwapData]):
    """A test whose outcome, +1 for bit 0 and -1 for bit 1, has the two states' overlap as its mean.

    Args:
        a: How circuits make the first ensemble.
        b: How they make the second.
        noisy: Whether the device has noise.
        correcting: Whether that is to be corrected.
        twirling: Whether each row is twirled.

    Attributes:
        name: The value of `test=` that selects it.
    """

    name: ClassVar[str]

    def __init_subclass__(cls) -> None:
        _TESTS[cls.name] = cls

    def __init__(
        self,
        a: Source,
        b: Source,
        noisy: bool = False,
        correcting: bool = False,
        twirling: bool = False,
    ) -> None:
        self.sources = a, b
        self.num_qubits = a.num_qubits
        self.noisy = noisy
        self.correcting = correcting
        self.twirling = twirling

    @abstractmethod
    def comparison(self) -> QuantumCircuit:
        """Return the test's gates and measurements, on any ancillas and then the two states."""

    @abstractmethod
    def outcomes(self, bits: BoolArray) -> BoolArray:
        """Return each shot's outcome, given a row of bits that begins with the comparison's."""

    def linear_outcomes(
        self, sweep: Sweep, bits: BoolArray, rng: np.random.Generator
    ) -> BoolArray | None:
        """Return outcomes that a line corrects better than `outcomes`; None if there are none."""
        return None

    @cached_property
    def templates(self) -> Templates:
        """The tests of the two ensembles' circuits."""
        a, b = self.sources
        if self.correcting or self.twirling:
            a, b = (s.with_free_gates() if isinstance(s, Dynamic) else s for s in self.sources)
        return Templates(a, b, self.comparison(), self.noisy, self.references)

    @cached_property
    def references(self) -> Source | None:
        """The known states that the ensembles can be tested against, if there are any."""
        a, b = self.sources
        pure = all(source.chosen and source.prepares_pure_states for source in self.sources)
        if not (pure and a.dimension in HIGHEST_ORDER):
            return None
        # They share the other states' line only if all qubits are turned together.
        if self.correcting and not (self.twirling and turn_for(a, b) is Turn.WHOLE):
            return None
        return Amplitudes(reference_states(a.dimension)[:, None])

    @property
    def _starts(self) -> tuple[int, int, int]:
        """The number of the first circuit of a, of b, and of the references."""
        a, b = map(len, self.sources)
        return 0, a, a + b

    def batch(self, plan: PairPlan, data: SwapData, rng: np.random.Generator) -> Batch:
        """Return the circuits that test a plan's pairs, and calibrate those circuits."""
        if not plan.blocks:
            return Batch(plan)
        members = self.members(plan)
        if self.correcting and data.blocks and data.calibration is None:
            # A stored run of a dynamic circuit that began without a calibration.
            as_given = Templates(*self.sources, self.comparison(), unify=self.noisy)
            return Batch(plan, tuple(as_given.sweeps(*members, plan.shots)))
        earlier = data.calibration
        # A stored run that began without held-out pairs goes on as it began.
        plain = earlier is not None and not earlier.held_out
        if self.twirling and not plain:
            turn = turn_for(*self.templates.sources)
            sweeps = self.templates.twirled_sweeps(*members, plan.shots, plan.unit, rng)
        else:
            turn = Turn.NONE
            sweeps = self.templates.sweeps(*members, plan.shots)
        batch = Batch(plan, tuple(sweeps))
        first_time = earlier is None or not earlier.circuits >= {s.template for s in batch.sweeps}
        if self.correcting:
            held_out = [] if plain else calibration.held_out_roles(turn, self.num_qubits)
            batch = calibration.calibrated(
                batch, self.templates, np.array(members), held_out, turn, first_time, rng
            )
        return replace(batch, seed=int(rng.integers(2**63)))

    def members(self, plan: PairPlan) -> tuple[IntArray, IntArray]:
        """Return the first and the second circuit of each entry, as the templates number them."""
        firsts, seconds = [], []
        for pairing, pairs in plan.blocks.items():
            first_start, second_start = pairing.pick(*self._starts)
            firsts.append(first_start + pairs.rows)
            seconds.append(second_start + pairs.columns)
        return np.concatenate(firsts), np.concatenate(seconds)

    def added(self, data: SwapData, batch: Batch, bits: Sequence[BitArray]) -> SwapData:
        """Return the tallies with a batch's outcomes."""
        plan = batch.plan
        assert isinstance(plan, PairPlan)
        if not batch.sweeps:
            drawn = zip(plan.blocks.items(), batch.zeros, strict=True)
            blocks = {pairing: Block.of(pairs, zeros) for (pairing, pairs), zeros in drawn}
            return with_round(data, plan, blocks, None)
        blocks, known = self._measured(batch, [to_columns(each) for each in bits])
        compiled = {sweep.template: sweep.circuit for sweep in batch.sweeps}
        routed = {sweep.template: sweep.routed for sweep in batch.sweeps if sweep.routed}
        data = replace(
            data, compiled={**data.compiled, **compiled}, routed={**data.routed, **routed}
        )
        data = with_round(data, plan, blocks, known)
        if self._leaves_noise(data) and STORED_UNCORRECTED not in data.notes:
            data = replace(data, notes=(*data.notes, STORED_UNCORRECTED))
        return data

    def gain_scores(self, bits: BoolArray) -> FloatArray:
        """Return each shot's outcome."""
        return np.where(self.outcomes(bits), -1.0, 1.0)

    def can_spare(self, batch: Batch, kept: Sequence[BoolArray]) -> bool:
        """Say whether each pair and each role keeps half its rows, which a planned power needs."""
        for sweep, rows in zip(batch.sweeps, kept, strict=True):
            is_data = sweep.rows.roles == Role.DATA
            groups = np.where(is_data, len(Role) + sweep.rows.entries, sweep.rows.roles)
            if (2 * np.bincount(groups, rows) < np.bincount(groups)).any():
                return False
        return True

    def rehearsed(
        self, data: SwapData, batch: Batch, noise: Sequence[StatedNoise], rng: np.random.Generator
    ) -> SwapData | None:
        """Return the tallies with outcomes drawn from exact overlaps, where those can be had."""
        plan = batch.plan
        assert isinstance(plan, PairPlan)
        if not (batch.sweeps and invented.can_invent(self.sources)):
            return None
        outcomes, by_sweep, misread = zip(
            *invented.invent(batch, self.sources, self.references, noise, rng), strict=True
        )
        known = self.calibration_of(batch, outcomes)
        found = None
        if any(source.label_bits for source in self.sources):
            found, _ = batch.by_entry(by_sweep)
            if known is not None:
                known = replace(known, labels=known_block(batch, misread, *KNOWN_BITS))
        return with_round(data, plan, self._blocks(batch, outcomes, found), known)

    def _leaves_noise(self, data: SwapData) -> bool:
        """Say whether tallies that should be corrected lack a calibration, or that of their labels."""
        if not self.correcting:
            return False
        labelled = any(source.label_bits for source in self.sources)
        return data.calibration is None or (labelled and data.calibration.labels is None)

    def circuit(self, pairing: Pairing, i: int, j: int, data: SwapData) -> QuantumCircuit:
        """Return the test of one pair without a twirl, on its compiled template if there is one."""
        members = []
        sources = pairing.pick(*self.sources, self.references)
        for source, start, label in zip(sources, pairing.pick(*self._starts), (i, j), strict=True):
            member = label if source.chosen else 0
            check_member(len(source), member)
            members.append(np.array([start + member]))
        (sweep,) = self.templates.sweeps(members[0], members[1], np.ones(1, int))
        template = data.compiled.get(sweep.template, sweep.circuit)
        if sweep.template not in data.routed:
            return template.assign_parameters(sweep.values_for(template)[0])
        (values,), _ = Frames(data.routed[sweep.template]).rows(sweep.rows.values, None)
        return template.assign_parameters([values[each.index] for each in template.parameters])

    def calibration_of(self, batch: Batch, outcomes: Sequence[BoolArray]) -> Calibration | None:
        """Count a batch's pairs of known overlap, given each sweep's outcomes."""
        identical = known_block(batch, outcomes, Role.IDENTICAL)
        orthogonal = known_block(batch, outcomes, Role.ORTHOGONAL)
        if identical is None or orthogonal is None:
            return None
        # All the states that one circuit measures share its skeleton.
        by_side = np.split(self.templates.skeletons, self._starts[1:])[:2]
        skeletons = np.concatenate(
            [
                np.repeat(own, labels.labels_a_circuit(source))
                for own, source in zip(by_side, self.sources, strict=True)
            ]
        )
        held_out = {
            family: block
            for role, family in calibration.HELD_OUT.items()
            if (block := known_block(batch, outcomes, role)) is not None
        }
        if not held_out:
            identical, orthogonal = (replace(b, twirls=None) for b in (identical, orthogonal))
            return Calibration(identical, orthogonal, skeletons, FITTED_ALLOWANCES[self.name])
        turn = turn_for(*self.templates.sources) if batch.sweeps[0].twirled else Turn.NONE
        share = max(sweep.preparation_share for sweep in batch.sweeps)
        measured = Calibration(
            identical, orthogonal, skeletons, 0.0, held_out, turn, preparation_share=share
        )
        return calibration.with_allowances(measured, self.templates)

    def _measured(
        self, batch: Batch, bits: list[BoolArray]
    ) -> tuple[dict[Pairing, Block], Calibration | None]:
        outcomes = [self.outcomes(each) for each in bits]
        found = None
        if any(source.label_bits for source in self.sources):
            pairs = zip(batch.sweeps, bits, strict=True)
            found, _ = batch.by_entry([labels.read_labels(s.circuit, each) for s, each in pairs])
        blocks = self._blocks(batch, outcomes, found)
        known = self.calibration_of(batch, outcomes)
        linear = self._linear(batch, bits)
        if linear is not None:
            blocks = {
                pairing: replace(block, as_read=blocks[pairing])
                for pairing, block in self._blocks(batch, linear, found).items()
            }
            known = _with_raw_line(self.calibration_of(batch, linear), known)
        if known is not None and known.held_out and found is not None:
            known = replace(known, labels=labels.known_labels(batch, bits))
        return blocks, known

    def _linear(self, batch: Batch, bits: list[BoolArray]) -> list[BoolArray] | None:
        if not self.correcting:
            return None
        rng = np.random.default_rng(batch.seed)
        outcomes = []
        for sweep, own in zip(batch.sweeps, bits, strict=True):
            linear = self.linear_outcomes(sweep, own, rng)
            if linear is None:
                return None
            outcomes.append(linear)
        return outcomes

    def _blocks(
        self, batch: Batch, outcomes: Sequence[BoolArray], found_labels: IntArray | None
    ) -> dict[Pairing, Block]:
        """Count the outcomes of each pair of states, which measured labels name if there are any."""
        blocks = data_blocks(batch, outcomes)
        if found_labels is None:
            return blocks
        ends = np.cumsum([block.shots.sum() for block in blocks.values()])
        by_block = zip(blocks.items(), np.split(found_labels, ends[:-1]), strict=True)
        return {p: labels.relabelled(p, block, own, self.sources) for (p, block), own in by_block}


def _with_raw_line(known: Calibration | None, raw: Calibration | None) -> Calibration | None:
    """Keep the line of the outcomes as they were read, which shows how often a shot has an error."""
    if known is None or raw is None or not known.held_out:
        return known
    return replace(
        known,
        identical=replace(known.identical, as_read=raw.identical),
        orthogonal=replace(known.orthogonal, as_read=raw.orthogonal),
    )


def with_round(
    data: SwapData, plan: PairPlan, blocks: Mapping[Pairing, Block], known: Calibration | None
) -> SwapData:
    """Return tallies with the counts and the calibration of one more round."""
    if plan.pilot:
        data = replace(data, piloted=True)
    if plan.replaces_pilot:
        data = without_pilot(data)
    if plan.sides is not None:
        data = replace(data, a=plan.sides[0], b=plan.sides[1])
    if known is not None and known.held_out and (plan.later_shots or data.by_round):
        this_round = CalibratedRound.of(blocks, known, plan.pricing)
        data = replace(data, by_round=(*data.by_round, this_round))
    if plan.pricing:
        return extended(replace(data, pricing=(*data.pricing, blocks[Pairing.AB])), {}, known)
    return extended(data, blocks, known)
