"""What all tasks of SWAP tests share: their scheme, their sides, and their empty tallies."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from qswap.ensembles.ensemble import Ensemble, circuit_weights, source_of
from qswap.ensembles.sources import Dynamic
from qswap.execution.options import SwapOptions
from qswap.planning.budget import (
    Conditions,
    calibration_share,
    with_calibration,
)
from qswap.planning.plans import Side
from qswap.planning.units import Grain
from qswap.schemes.labels import MAX_LABEL_BITS, labels_a_circuit
from qswap.schemes.pairs import PairScheme, pair_scheme
from qswap.schemes.swap_data import SwapData
from qswap.schemes.templates import refuse_too_entangled
from qswap.tasks.calls import Call
from qswap.tasks.correcting import CorrectingTask, correcting_call


def swap_call[Result](
    kind: type[PairTask[Result]], run: SwapOptions, **fields: Any
) -> Call[Result]:
    """Return a call of a task, which takes the keywords that say what is measured."""
    options: dict[str, Any] = dict(run)
    test = pair_scheme(options.pop("test", "cswap")).name
    return correcting_call(kind, options, test=test, **fields)


@dataclass(frozen=True, eq=False, kw_only=True)
class PairTask[Result](CorrectingTask[SwapData, Result]):
    """A task of SWAP tests between two ensembles, or within one.

    Attributes:
        test: The scheme's name.
    """

    test: str
    mitigate: bool = field()  # Without a default, so that every stored description holds it.

    @cached_property
    def pair(self) -> tuple[Ensemble, Ensemble]:
        """The two ensembles; or the one, twice."""
        ensembles = list(self.inputs.values())
        return ensembles[0], ensembles[-1]

    @cached_property
    def states_are_chosen(self) -> bool:
        """Whether a plan chooses every state, rather than a measurement."""
        return all(source_of(ensemble).chosen for ensemble in self.pair)

    @property
    def fast_path_pair(self) -> tuple[Ensemble, Ensemble] | None:
        """The two ensembles, unless only a real run of the circuit can say which state it made."""
        return self.pair if self.states_are_chosen else None

    @property
    def counts_weights(self) -> bool:
        """Whether all weights are treated as unknown."""
        return False

    @cached_property
    def circuit_sides(self) -> tuple[Side, Side]:
        """The sides as a plan draws from them: one state for each circuit."""
        a, b = (Side(circuit_weights(e), source_of(e).prepares_pure_states) for e in self.pair)
        return a, b

    def scheme(self, conditions: Conditions) -> PairScheme:
        """Return the test that `test` names."""
        a, b = map(source_of, self.pair)
        kind = pair_scheme(self.test)
        return kind(a, b, conditions.noisy, self.corrects(conditions), self.twirls(conditions))

    def grain(
        self, data: SwapData, conditions: Conditions, shots: int, calibration: int | None = None
    ) -> Grain:
        """Say how finely to cut a round with this many shots of data, and of calibration."""
        if not conditions.noisy:
            return Grain()
        if calibration is None:
            calibration = calibration_share(with_calibration(shots))
        a_circuit = calibration / max(calibrated_circuits(data), 1)
        return Grain.of(shots, a_circuit, self.twirls(conditions), conditions.side_by_side)

    def start(self, scheme: PairScheme, conditions: Conditions) -> SwapData:
        """Return empty tallies."""
        a, b = self.pair
        if conditions.source == "aer":
            refuse_too_entangled(source_of(a), source_of(b))
        return SwapData(
            side_of(a, self.counts_weights),
            side_of(b, self.counts_weights),
            a.dimension,
            {},
            self.test,
            scheme=scheme,
            source=conditions.described,
            runs=(conditions.run,),
            notes=self.noise_notes(conditions),
        )


def side_of(ensemble: Ensemble, counted: bool) -> Side:
    """Return what estimators may know of an ensemble before any shot."""
    source = source_of(ensemble)
    if source.label_bits > MAX_LABEL_BITS or isinstance(source, Dynamic):
        return Side(np.ones(1), False, ensemble.fingerprint, unlabelled=True)
    if source.label_bits or counted:
        size = len(source) * labels_a_circuit(source)
        return Side(np.full(size, 1 / size), ensemble.is_pure, ensemble.fingerprint, counted=True)
    return Side(ensemble.weights, ensemble.is_pure, ensemble.fingerprint)


def calibrated_circuits(data: SwapData) -> int:
    """Count the circuits of every two skeletons, if they are calibrated."""
    if data.scheme is None or not data.scheme.correcting:
        return 0
    skeletons = int(data.scheme.templates.skeletons.max()) + 1
    return skeletons * (skeletons + 1) // 2
