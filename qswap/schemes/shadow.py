"""Single copies, with each qubit measured in the basis of a Pauli."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray
from qswap._internal.bits import to_columns
from qswap.analysis.copies import Snapshots
from qswap.analysis.copy_noise import KnownCopies
from qswap.circuits.swap import single_template
from qswap.ensembles.preparation import Preparation
from qswap.ensembles.sources import Dynamic, Source
from qswap.planning.plans import CopyPlan, Settings
from qswap.schemes.batch import KNOWN_BITS, MATRIX_PRODUCT, STATEVECTOR, Batch, Role, Rows, Sweep
from qswap.schemes.calibration import share_out
from qswap.schemes.copy_data import CopyData
from qswap.schemes.copy_outcomes import TURNS, as_bits, invented_bits, with_noise
from qswap.schemes.invented import can_invent
from qswap.schemes.labels import MAX_LABEL_BITS
from qswap.schemes.scheme import STORED_UNCORRECTED, Scheme, StatedNoise
from qswap.schemes.steering import BASIS_STATES, steered

# Wider circuits than this suit a matrix product.
_MOST_STATEVECTOR_QUBITS = 22
# With this many known shots of a circuit, a good qubit's gain is known to about a tenth.
LEAST_KNOWN_SHOTS = 32


class Shadow(Scheme[CopyData]):
    """One state a circuit. Its bits are those of the state's qubits, and then those of any label.

    Args:
        sources: How circuits make each ensemble.
        correcting: Whether the device's noise is to be corrected.
        twirling: Whether each row is twirled.

    Attributes:
        name: The value of `test=` that selects it.
    """

    name: ClassVar[str] = "shadow"

    def __init__(
        self, sources: Sequence[Source], correcting: bool = False, twirling: bool = False
    ) -> None:
        self.sources = [s.with_free_gates() if isinstance(s, Dynamic) else s for s in sources]
        self.correcting = correcting
        self.twirling = twirling

    def batch(self, plan: CopyPlan, data: CopyData, rng: np.random.Generator) -> Batch:
        """Return a sweep for each skeleton, with a row for each twirl, or each state and basis."""
        sweeps = []
        first_entry = 0
        for side, (source, settings) in enumerate(zip(self.sources, plan.sides, strict=True)):
            starts = settings.run_starts()
            firsts = np.arange(0, len(settings), plan.unit) if self.twirling else starts
            shots = np.diff(firsts, append=len(settings))
            entries = first_entry + np.searchsorted(starts, firsts, "right") - 1
            runs = settings.take(firsts)
            groups = source.groups[runs.states]
            method = MATRIX_PRODUCT if source.width > _MOST_STATEVECTOR_QUBITS else STATEVECTOR
            for group in np.unique(groups).tolist():
                own = np.flatnonzero(groups == group)
                distinct, places = np.unique(runs.states[own], return_inverse=True)
                gates = source.preparation(distinct).take(places)
                circuit = single_template(gates, source.num_qubits + _label_bits(source))
                angles = gates.followed_by(TURNS[runs.bases[own]]).angles()
                rows = Rows.of_data(angles, shots[own], entries[own])
                sweeps.append(Sweep(circuit, rows, (side, group), method, twirled=self.twirling))
            first_entry += len(starts)
        batch = Batch(plan, tuple(sweeps))
        return self._calibrated(batch, rng) if self.correcting else batch

    def added(self, data: CopyData, batch: Batch, bits: Sequence[BitArray]) -> CopyData:
        """Return the data with each shot's bits beside its settings."""
        return self._with_round(data, batch, [to_columns(each) for each in bits])

    def rehearsed(
        self, data: CopyData, batch: Batch, noise: Sequence[StatedNoise], rng: np.random.Generator
    ) -> CopyData | None:
        """Return the data with bits drawn from the exact states, where those can be had."""
        plan = batch.plan
        assert isinstance(plan, CopyPlan)
        if not can_invent(self.sources):
            return None
        by_side = [settings.take(settings.run_starts()) for settings in plan.sides]
        first_entries = np.cumsum([0, *map(len, by_side)])
        columns = []
        for sweep, stated in zip(batch.sweeps, noise, strict=True):
            side, _ = sweep.template
            rows = sweep.rows
            bits = np.tile(
                np.repeat(rows.known_bits, rows.shots)[:, None], sweep.circuit.num_clbits
            )
            entries = rows.shots_of(Role.DATA, np.repeat(rows.entries, rows.shots))
            settings = by_side[side].take(entries - first_entries[side])
            is_data = np.repeat(rows.roles == Role.DATA, rows.shots)
            bits[is_data] = invented_bits(self.sources[side], settings, rng)[:, : bits.shape[1]]
            columns.append(with_noise(bits, stated, rng))
        return self._with_round(data, batch, columns)

    def gain_scores(self, bits: BoolArray) -> FloatArray:
        """Return half the mean sign of a shot's bits, which should be all 0 or all 1."""
        return 1 / 2 - bits.mean(1)

    def can_spare(self, batch: Batch, kept: Sequence[BoolArray]) -> bool:
        """Say whether each kind of row keeps half of its own, and so does each state that was chosen."""
        plan = batch.plan
        assert isinstance(plan, CopyPlan)
        for sweep, rows in zip(batch.sweeps, kept, strict=True):
            if (2 * np.bincount(sweep.rows.roles, rows) < np.bincount(sweep.rows.roles)).any():
                return False
        if plan.drawn or plan.random_labels:
            return plan.random_labels
        sweeps = zip(batch.sweeps, kept, strict=True)
        rest = batch.with_sweeps([sweep.with_rows(sweep.rows.take(rows)) for sweep, rows in sweeps])
        for planned, left in zip(plan.sides, _measured_settings(rest), strict=True):
            counts = np.bincount(planned.states)
            if (2 * np.bincount(left.states, minlength=len(counts)) < counts).any():
                return False
        return True

    def _with_round(self, data: CopyData, batch: Batch, columns: Sequence[BoolArray]) -> CopyData:
        plan = batch.plan
        assert isinstance(plan, CopyPlan)
        sides = []
        for index, settings in enumerate(_measured_settings(batch)):
            source = self.sources[index]
            n = source.num_qubits
            own = [
                (s, x) for s, x in zip(batch.sweeps, columns, strict=True) if s.template[0] == index
            ]
            if batch.outcomes:
                bits = as_bits(batch.outcomes[index], n)
            else:
                bits, _ = batch.with_sweeps([s for s, _ in own]).by_entry([x for _, x in own])
            draws = len(bits) // plan.unit if plan.random_labels else 0
            if _label_bits(source):
                labels = bits[:, n:] @ (1 << np.arange(source.label_bits))
                settings = replace(settings, states=labels)
            if not source.chosen:
                draws = len(bits)
            known = {s.template[1]: self._known(s, x) for s, x in own if _has_calibration(s)}
            chances = plan.chances[index] if plan.chances else None
            earlier = data.sides[index]
            sides.append(
                earlier
                + Snapshots(
                    earlier.side, settings, bits[:, :n], earlier.circuits, known, draws, chances
                )
            )
        if self.correcting and not sides[0].known:
            data = replace(data, notes=(*data.notes, STORED_UNCORRECTED))
        return replace(data, sides=tuple(sides))

    def _model(self, sweep: Sweep) -> Preparation:
        """Return a circuit with a sweep's skeleton."""
        side, group = sweep.template
        source = self.sources[side]
        return source.preparation(np.flatnonzero(source.groups == group)[:1])

    def _calibrated(self, batch: Batch, rng: np.random.Generator) -> Batch:
        """Add rows that steer each skeleton to all 0, and as many to all 1."""
        sweeps = []
        for sweep, units in zip(batch.sweeps, share_out(batch, LEAST_KNOWN_SHOTS), strict=True):
            count = units // len(KNOWN_BITS)
            tables = [sweep.rows]
            for role, bit in KNOWN_BITS.items():
                states = np.broadcast_to(BASIS_STATES[bit], (count, sweep.circuit.num_clbits, 2))
                angles = steered(self._model(sweep), states, rng).angles()
                tables.append(Rows.of_role(role, angles, np.full(count, batch.plan.unit)))
            sweeps.append(sweep.with_rows(Rows.joined(tables)))
        return batch.with_sweeps(sweeps)

    def _known(self, sweep: Sweep, bits: BoolArray) -> KnownCopies:
        rows = sweep.rows
        known = rows.roles != Role.DATA
        model = self._model(sweep)
        is_entangling = model.resets or any(len(step) == 2 for step in model.skeleton)
        return KnownCopies(
            shots=rows.shots[known],
            expected=rows.known_bits[known],
            bits=bits[np.repeat(known, rows.shots)],
            twirled=sweep.twirled,
            gate_share=sweep.preparation_share if is_entangling else 0.0,
        )


def _label_bits(source: Source) -> int:
    """Count the label's qubits that are read. Longer labels would never repeat."""
    return source.label_bits if source.label_bits <= MAX_LABEL_BITS else 0


def _has_calibration(sweep: Sweep) -> bool:
    return Role.IDENTICAL in sweep.rows.roles


def _measured_settings(batch: Batch) -> list[Settings]:
    """Return each ensemble's settings. An entry that lost rows loses its last, which are random."""
    assert isinstance(batch.plan, CopyPlan)
    if not batch.sweeps:
        return list(batch.plan.sides)
    tables = [sweep.rows.take(sweep.rows.roles == Role.DATA) for sweep in batch.sweeps]
    entries = np.concatenate([rows.entries for rows in tables])
    shots = np.concatenate([rows.shots for rows in tables])
    measured = []
    first_entry = 0
    for settings in batch.plan.sides:
        starts = settings.run_starts()
        last_entry = first_entry + len(starts)
        got = np.bincount(entries, shots, last_entry)[first_entry:last_entry]
        ends = np.repeat(starts + got, np.diff(starts, append=len(settings)))
        measured.append(settings.take(np.flatnonzero(np.arange(len(settings)) < ends)))
        first_entry = last_entry
    return measured
