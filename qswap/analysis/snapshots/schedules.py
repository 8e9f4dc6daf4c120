"""How the bases of some snapshots were chosen. Each estimate rests on that, so the settings must agree."""

import math
from enum import Enum

import numpy as np

from qswap._internal.arguments import FloatArray, IntArray
from qswap.analysis.snapshots.shots import REFUTING_Z, Shots, distinct_rows, numbered

# An error bar takes this many independent settings.
_FEWEST_SETTINGS = 16
# The bases' shares are known well enough to divide by, once each basis has this many shots.
_SHOTS_A_BASIS = 100
# Tomography is the best reading if states of this much weight have every basis, and a last resort
# from the next on.
_NEARLY_ALL = 0.99
_MOST = 0.5
# Axes are refused if so lopsided a draw has a chance below this, or if the mean square of some
# component is below the next, where 1/3 is even.
_REFUTING_CHANCE = 1e-4
_LEAST_MEAN_SQUARE = 0.02
# Settings that hardly repeat leave the halves with different bases, which is a large bias. So under
# half the expected repeats are refused at this larger chance.
_FEW_REPEATS_CHANCE = 0.01
# Axes come from a continuum if this share of each qubit's are different.
_DIFFERENT_SHARE = 0.9


class Schedule(Enum):
    """How the settings came about, which decides what each Pauli's sum is divided by."""

    PLANNED = "planned bases"
    TOMOGRAPHY = "every state in every basis"
    EVERY_BASIS = "every basis, whatever the state"
    RANDOM_SHOTS = "random bases"
    RANDOM_RUNS = "runs in random bases"
    RANDOM_AXES = "random axes"


def schedule_of(shots: Shots, k: int) -> Schedule:
    """Find a schedule that the settings agree with, or refuse them."""
    if shots.planned is not None:
        return Schedule.PLANNED
    if not shots.are_paulis:
        obstacle = _against_axes(shots)
        if obstacle is None:
            return Schedule.RANDOM_AXES
        raise _too_few_bases(f"their axes are not all X, Y or Z, nor Haar-random: {obstacle}")

    # With 4k, each factor of each half keeps a shot of each basis while a group is left out.
    if _weight_in_every_basis(shots, 4 * k) >= _NEARLY_ALL:
        return Schedule.TOMOGRAPHY
    if _has_every_basis(shots) and _bases_ignore_states(shots):
        return Schedule.EVERY_BASIS
    if _against_paulis(shots, shots.settings) is None and _bases_ignore_states(shots):
        return Schedule.RANDOM_SHOTS
    obstacle = _against_paulis(shots, settings_of_runs(shots))
    if (
        obstacle is None
        and 2 * (shots.runs[-1] + 1) <= len(shots)
        and _bases_ignore_states(shots, by_run=True)
    ):
        return Schedule.RANDOM_RUNS
    if _weight_in_every_basis(shots, 2 * k) >= _MOST:
        return Schedule.TOMOGRAPHY
    bases = 3**shots.num_qubits
    raise _too_few_bases(
        f"they have {len(shots.axes):,} of the {bases:,}, and not {4 * k} shots of each for every "
        f"state. Nor are they random draws: {obstacle or 'they depend on the state'}"
    )


def _too_few_bases(reason: str) -> ValueError:
    return ValueError(
        f"These shots are in too few bases: {reason}. collision(k) needs only the Z basis."
    )


def settings_of_runs(shots: Shots) -> IntArray:
    """Return the setting of each run."""
    return shots.settings[numbered(shots.runs)[0]]


def _weight_in_every_basis(shots: Shots, least: int) -> float:
    """Return the weight of the states that have at least this many shots of every Pauli basis."""
    bases = 3**shots.num_qubits
    if len(shots.axes) < bases or len(shots) < 2 * least * _FEWEST_SETTINGS:
        return 0.0
    weights = shots.side.weights
    full_cells = np.bincount(shots.visits.states, shots.visits.counts >= least, len(weights))
    return float(weights[full_cells == bases].sum())


def _has_every_basis(shots: Shots) -> bool:
    counts = np.bincount(shots.settings, minlength=3**shots.num_qubits)
    return bool(counts.min() >= _SHOTS_A_BASIS)


def _bases_ignore_states(shots: Shots, by_run: bool = False) -> bool:
    """Test that by Pearson's statistic, with its exact variance for small counts."""
    states, settings = shots.states, shots.settings
    if by_run:
        visits, _ = numbered(states * (shots.runs[-1] + 1) + shots.runs)
        states, settings = states[visits], settings[visits]
    examples, cells = numbered(states * len(shots.axes) + settings)
    counts = np.bincount(cells)
    of_states, of_settings = np.bincount(states), np.bincount(settings)
    expected = of_states[states[examples]] * of_settings[settings[examples]] / len(states)
    statistic = counts @ (counts / expected) - len(states)
    sizes = of_states[of_states > 0]
    freedom = len(of_settings) - 1
    skew = (len(states) / of_settings).sum() - len(of_settings) ** 2 - 2 * freedom
    margin = REFUTING_Z * math.sqrt(max((2 * freedom + skew / sizes).sum(), 0)) + freedom
    excess = statistic - freedom * (len(sizes) - 1)
    # States that share their runs are bound to have more even counts than chance would give.
    share_runs = by_run and len(states) > shots.runs[-1] + 1
    return bool(excess <= margin and (share_runs or excess >= -margin))


def _against_paulis(shots: Shots, draws: IntArray) -> str | None:
    """Say why some settings cannot be independent and uniform draws of Pauli bases."""
    from scipy.special import pdtr, pdtrc

    counts = np.bincount(draws, minlength=len(shots.axes))
    if obstacle := _against_isotropy(shots.axes, counts, freedom=2):
        return obstacle
    bases = 3**shots.num_qubits
    missing = bases - len(counts)
    if missing and pdtrc(missing - 1, bases * math.exp(-len(draws) / bases)) < _REFUTING_CHANCE:
        return "too many bases are missing"
    repeats = counts @ (counts - 1) // 2
    expected = len(draws) * (len(draws) - 1) / 2 / bases
    margin = REFUTING_Z * (math.sqrt(expected) + 1)
    if repeats > expected + margin:
        return "they repeat too often, as when one list of settings is used again"
    are_rare = repeats < expected / 2 and pdtr(repeats, expected) < _FEW_REPEATS_CHANCE
    if are_rare or repeats < expected - margin:
        return "they repeat too seldom, as when bases are listed once each, or rows were sorted"
    return None


def _against_axes(shots: Shots) -> str | None:
    """The same for Haar-random axes. There each distinct setting is one draw."""
    for of_qubit in shots.axes.swapaxes(0, 1):
        if len(np.unique(of_qubit, axis=0)) < _DIFFERENT_SHARE * len(of_qubit):
            return "they come from a short list"
    return _against_isotropy(shots.axes, np.ones(len(shots.axes), int), freedom=5)


def _against_isotropy(axes: FloatArray, counts: IntArray, freedom: int) -> str | None:
    """Test the axes' second moments, which vary in `freedom` directions, and their independence."""
    from scipy.special import chdtrc

    draws = int(counts.sum())
    if draws < _FEWEST_SETTINGS:
        return f"an error bar takes {_FEWEST_SETTINGS} settings, and there are {draws}"
    moments = np.einsum("s,sqa,sqb->qab", counts, axes, axes) / draws
    excess = moments - np.eye(3) / 3
    variance = 2 / 3 / freedom  # That of one axis's moments, in each of those directions.
    qubits = len(moments)
    apart = chdtrc(qubits * freedom, draws * (excess**2).sum() / variance)
    alike = chdtrc(freedom, draws * qubits * (excess.mean(0) ** 2).sum() / variance)
    if (
        min(apart, alike) < _REFUTING_CHANCE
        or np.linalg.eigvalsh(moments).min() < _LEAST_MEAN_SQUARE
    ):
        return "they favour some directions"
    first, second = np.triu_indices(qubits, 1)
    alignments = counts @ np.einsum("sqa,sqa->sq", axes[:, first], axes[:, second]) ** 2 / draws
    statistic = draws * ((alignments - 1 / 3) ** 2).sum() / (freedom * variance**2)
    if len(first) and chdtrc(len(first), statistic) < _REFUTING_CHANCE:
        return "the qubits' axes go together, as under a global rotation"
    return None


def check_unrelated(first: Shots, second: Shots) -> None:
    """Refuse two lists of random Pauli runs that are neither the very same, nor independent."""
    a, b = (each.axes.argmax(-1)[settings_of_runs(each)] for each in (first, second))
    if np.array_equal(a, b):
        return
    examples, kinds = distinct_rows(np.vstack([a, b]), 3)
    in_a, in_b = (np.bincount(own, minlength=len(examples)) for own in np.split(kinds, [len(a)]))
    expected = len(a) * len(b) / 3**first.num_qubits
    if in_a @ in_b > expected + REFUTING_Z * math.sqrt(expected + 1):
        raise ValueError(
            "The two ensembles share many of their random settings, but not in one order, which "
            "would bias the distance. Keep the runs that both have, in the same order."
        )
