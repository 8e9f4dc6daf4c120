"""The refusal of a budget in which measured labels would hardly repeat."""

from collections.abc import Sequence

import numpy as np

from qswap.ensembles.ensemble import Ensemble, source_of
from qswap.planning import designs
from qswap.planning.budget import with_calibration
from qswap.planning.plans import Pairing, Side
from qswap.planning.population import Population
from qswap.planning.repeats import TooFewRepeats, coverage_shots, round_up
from qswap.tasks.pair_tasks import side_of

# Up to this width, the circuit is simulated. Its weights guide this check and nothing else.
_MOST_SIMULATED_QUBITS = 22
# A transport plan needs about this many shots for each state that carries weight.
_TRANSPORT_SHOTS_A_STATE = 100


def check_powers(pair: Sequence[Ensemble], pairings: Sequence[Pairing], k: int, shots: int) -> None:
    """Refuse too few shots for overlap^k. Light pairs need not repeat, so only the others count."""
    sizes = (round(_effective_size(weights)) for weights in map(expected_weights, pair))
    a, b = (Side(np.full(size, 1 / size), False) for size in sizes)
    _check(pair, shots, designs.least_budget(a, b, pairings, k, "random"))


def check_transport(pair: Sequence[Ensemble], every_pair: bool, shots: int) -> None:
    """Refuse too few shots for the Wasserstein distance, or to meet every pair of labels."""
    p, q = map(expected_weights, pair)
    if every_pair:
        _check(pair, shots, coverage_shots(Population(p, q)))
    else:
        _check(pair, shots, _TRANSPORT_SHOTS_A_STATE * (_effective_size(p) + _effective_size(q)))


def expected_weights(ensemble: Ensemble) -> np.ndarray:
    """Return the labels' weights; or equal ones, if the circuit is too wide to simulate."""
    source = source_of(ensemble)
    if source.chosen or source.width <= _MOST_SIMULATED_QUBITS:
        return ensemble.weights
    return side_of(ensemble, counted=True).weights


def _effective_size(weights: np.ndarray) -> float:
    return 1 / float(weights @ weights)


def _check(pair: Sequence[Ensemble], shots: int, needed: float) -> None:
    if shots < needed:
        bits = max(source_of(ensemble).label_bits for ensemble in pair)
        raise TooFewRepeats(
            f"With {bits} measured qubits, labels would hardly repeat in {shots:,} shots, so none "
            f"was spent. Use at least {round_up(with_calibration(int(needed))):,}, measure fewer "
            "qubits, or use MMD with k=1."
        )
