"""Single copies, with each qubit measured in the basis of a Pauli."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray
from qswap._internal.bits import to_columns
from qswap.analysis.copies import Copies, Snapshots
from qswap.analysis.copy_noise import KnownCopies
from qswap.circuits.swap import single_template
from qswap.ensembles.preparation import Preparation
from qswap.ensembles.sources import Source
from qswap.planning.plans import CopyPlan, Settings
from qswap.schemes.batch import KNOWN_BITS, MATRIX_PRODUCT, STATEVECTOR, Batch, Role, Rows, Sweep
from qswap.schemes.calibration import share_out
from qswap.schemes.scheme import STORED_UNCORRECTED, Scheme
from qswap.schemes.steering import BASIS_STATES, steered, unseen_share

# What turns X, Y and Z into Z.
_TURNS = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], np.eye(2) * 2**0.5]) / 2**0.5
# Only basis states are wider than this, and they suit a matrix product.
_MOST_STATEVECTOR_QUBITS = 22
# With this many known shots of a circuit, a good qubit's gain is known to about a tenth.
LEAST_KNOWN_SHOTS = 32


class Shadow(Scheme[Copies]):
    """One state a circuit.

    Args:
        sources: How circuits make each ensemble.
        correcting: Whether the device's noise is to be corrected.
        twirling: Whether each row is twirled.
    """

    def __init__(
        self, sources: Sequence[Source], correcting: bool = False, twirling: bool = False
    ) -> None:
        self.sources = sources
        self.correcting = correcting
        self.twirling = twirling

    def batch(self, plan: CopyPlan, data: Copies, rng: np.random.Generator) -> Batch:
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
                circuit = single_template(gates, source.num_qubits)
                angles = gates.followed_by(_TURNS[runs.bases[own]]).angles()
                rows = Rows.of_data(angles, shots[own], entries[own])
                sweeps.append(Sweep(circuit, rows, (side, group), method, twirled=self.twirling))
            first_entry += len(starts)
        batch = Batch(plan, tuple(sweeps))
        return self._calibrated(batch, rng) if self.correcting else batch

    def added(self, data: Copies, batch: Batch, bits: Sequence[BitArray]) -> Copies:
        """Return each shot's bits beside its settings. Single copies take one round."""
        settings = _measured_settings(batch)
        columns = [to_columns(each) for each in bits]
        of_data, _ = batch.by_entry(columns)
        by_side = np.split(of_data, np.cumsum([len(each) for each in settings])[:-1])
        sides = list(map(Snapshots, settings, by_side, strict=True))
        if not self.correcting:
            return replace(data, sides=tuple(sides))
        if Role.IDENTICAL not in batch.sweeps[0].rows.roles:
            return replace(data, sides=tuple(sides), notes=(*data.notes, STORED_UNCORRECTED))
        for index, (source, side) in enumerate(zip(self.sources, sides, strict=True)):
            own = zip(batch.sweeps, columns, strict=True)
            known = tuple(self._known(s, each) for s, each in own if s.template[0] == index)
            _, circuits = np.unique(source.groups[side.settings.states], return_inverse=True)
            sides[index] = replace(side, known=known, circuits=circuits)
        return replace(data, sides=tuple(sides))

    def gain_scores(self, bits: BoolArray) -> FloatArray:
        """Return half the mean sign of a shot's bits, which should be all 0 or all 1."""
        return 1 / 2 - bits.mean(1)

    def can_spare(self, batch: Batch, kept: Sequence[BoolArray]) -> bool:
        """Say whether each part of each state keeps a shot, and each kind of calibration half."""
        assert isinstance(batch.plan, CopyPlan)
        sweeps = zip(batch.sweeps, kept, strict=True)
        rest = [sweep.with_rows(sweep.rows.take(rows)) for sweep, rows in sweeps]
        for sweep, rows in zip(batch.sweeps, kept, strict=True):
            if (2 * np.bincount(sweep.rows.roles, rows) < np.bincount(sweep.rows.roles)).any():
                return False
        sides = zip(batch.plan.sides, _measured_settings(batch.with_sweeps(rest)), strict=True)
        return not batch.plan.drawn and all(_sets(x) == _sets(y) for x, y in sides)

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
        return KnownCopies(
            shots=rows.shots[known],
            expected=rows.known_bits[known],
            bits=bits[np.repeat(known, rows.shots)],
            twirled=sweep.twirled,
            unseen_share=unseen_share(self._model(sweep)),
        )


def _measured_settings(batch: Batch) -> list[Settings]:
    """Return each ensemble's settings. An entry that lost rows loses its last, which are random."""
    assert isinstance(batch.plan, CopyPlan)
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


def _sets(settings: Settings) -> int:
    """Count the parts of states that have a shot."""
    return len(np.unique(settings.states * (settings.parts.max(initial=0) + 1) + settings.parts))
