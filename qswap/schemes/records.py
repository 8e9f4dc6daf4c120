"""Tallies from records of SWAP tests that were taken elsewhere."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from qswap._internal.arguments import BoolArray, FloatArray, IntArray, one_of, whole
from qswap.analysis.blocks import Block
from qswap.analysis.calibration import FITTED_ALLOWANCES, Calibration
from qswap.analysis.stated_design import DESIGNS, with_design
from qswap.analysis.tallies import extended, label_counts
from qswap.planning.plans import AMONG_STATES, Design, Pairing, Side
from qswap.schemes.named_states import by_label, digest, label_text, named_side
from qswap.schemes.swap_data import SwapData

# The kinds of row that calibrate, beside the three blocks.
KNOWN_PAIRS = ("identical", "orthogonal")
BELL_LAYOUTS = ("halves", "adjacent")
# "equal", or for each ensemble its weights: by label, or in a sequence for the labels 0, 1, ...
Weights = str | Sequence[Any] | None

_LARGEST_COUNT = 1e15
# No states give a negative mean outcome. One this many standard deviations below 0 is no accident.
_INVERTED_STDERRS = 5
_UNCORRECTED = "Any noise in these records is not corrected."
_CORRECTED = (
    "Noise is corrected by a line through the identical and the orthogonal pairs. These records "
    "cannot measure the departure from that line, so the error bar allows for it."
)
# Above one qubit, noise mixes in the overlaps of subsystems, and a line can do more harm than good.
# Stochastic errors move an overlap by at most this many times (1 - gain) / gain.
_ALLOWANCE_ABOVE_ONE_QUBIT = 1.0


@dataclass(frozen=True, eq=False)
class Records:
    """One block's rows: the two labels as text, the outcome, and how many shots gave it."""

    first: np.ndarray
    second: np.ndarray
    outcomes: np.ndarray
    counts: FloatArray

    def take(self, rows: BoolArray) -> Records:
        """Return some of the rows."""
        return Records(self.first[rows], self.second[rows], self.outcomes[rows], self.counts[rows])


def from_records(
    ab: Any = None,
    aa: Any = None,
    bb: Any = None,
    *,
    design: str = "random",
    weights: Weights = None,
    bell_bits: str | None = None,
    identical: Any = None,
    orthogonal: Any = None,
    dimension: int | None = None,
    pure: bool = True,
) -> SwapData:
    """Tally SWAP tests that were taken elsewhere.

    Args:
        ab: For tests across the ensembles, rows of (label, label, outcome), and optionally a
            count. An outcome is the ancilla's bit, or +1 for bit 0 and -1 for bit 1.
        aa: The same for tests within the first ensemble.
        bb: The same for tests within the second.
        design: How the pairs were chosen, which must not have depended on any outcome. "random":
            each shot drew its two states by weight. "drawn": pairs were drawn by weight, and each
            draw got about the same shots. "all": every pair was measured, with any shots.
        weights: "equal", or a pair with each ensemble's weights: a dict by label, a sequence for
            the labels 0, 1, ..., or None if it was not tested. Only "random" can do without, and
            then counts them from the labels.
        bell_bits: For Bell tests, whose outcomes are strings of 2n bits, which two bits come from
            one pair of qubits: i and n + i for "halves", or 2i and 2i + 1 for "adjacent".
        identical: Rows as for `ab`, of tests of a pure state against itself on the same circuit.
            Together with `orthogonal` they correct noise. Their labels are not used.
        orthogonal: The same for tests of orthogonal states.
        dimension: The states' dimension, which the Wasserstein estimate and the correction of
            noise can use. For Bell tests it is 2^n by default.
        pure: Whether each label stands for one pure state.

    Returns:
        The tallies. Their `labels` are sorted as people count, with 2 before 10.

    Raises:
        ValueError: If a row is malformed, the outcomes look inverted, or the numbers of shots
            contradict the design or the weights.

    Examples:
        >>> rows = [(10, "u", 0, 90), (10, "u", 1, 10), (2, "u", 0, 60), (2, "u", 1, 40)]
        >>> overlaps = qs.from_records(ab=rows).overlaps()
        >>> overlaps.labels
        ([2, 10], ['u'])
        >>> overlaps.value.round(2).tolist()
        [[0.2], [0.8]]
        >>> data = qs.from_records(ab=rows, design="all", weights=({2: 3, 10: 1}, {"u": 1}))
        >>> round(data.wasserstein().value, 2)
        0.65
    """
    given = dict(
        zip((*AMONG_STATES, *KNOWN_PAIRS), (ab, aa, bb, identical, orthogonal), strict=True)
    )
    tables = {
        name: _records(name, rows, bell_bits) for name, rows in given.items() if rows is not None
    }
    return tallied(tables, design, weights, bell_bits, dimension, pure)


def tallied(
    tables: Mapping[str, Records],
    design: str,
    weights: Weights,
    bell_bits: str | None,
    dimension: int | None,
    pure: bool,
) -> SwapData:
    """Count the records of each block, and of the known pairs. See `from_records`."""
    one_of("design", design, DESIGNS)
    if not any(pairing in tables for pairing in AMONG_STATES):
        raise ValueError("Give the records of at least one of ab, aa and bb.")
    if weights is None and design != "random":
        raise ValueError(
            f'With design="{design}" the shots do not show the weights. Give weights="equal", or '
            "those of each ensemble (--weights on the command line)."
        )
    tables = {name: _with_counts(name, records) for name, records in tables.items()}
    if dimension is not None:
        dimension = whole("dimension", dimension, 2)
    test = "cswap"
    if bell_bits is not None:
        test = "bell"
        tables, num_qubits = _with_parities(tables, one_of("bell_bits", bell_bits, BELL_LAYOUTS))
        dimension = dimension or 2**num_qubits
        zero = 0
    else:
        zero = _outcome_of_bit_0(tables)

    measured = {pairing: tables[pairing] for pairing in AMONG_STATES if pairing in tables}
    a, b = _sides(measured, weights, pure)
    blocks = {p: _block(p, records, zero, a, b) for p, records in measured.items()}
    allowance = FITTED_ALLOWANCES[test] if dimension == 2 else _ALLOWANCE_ABOVE_ONE_QUBIT
    calibration = _calibration(tables, zero, allowance, len(a.weights) + len(b.weights))
    if calibration is None:
        for pairing, block in blocks.items():
            _check_not_inverted(pairing, block)
    counts = np.hstack([[x.rows, x.columns, x.shots, x.zeros] for x in blocks.values()])
    empty = SwapData(
        a,
        b,
        dimension or 0,
        {},
        test,
        source="records",
        runs=(int(digest(counts)[:15], 16),),
        notes=(_UNCORRECTED if calibration is None else _CORRECTED,),
    )
    data = with_design(extended(empty, blocks, calibration), design)
    if isinstance(weights, str):
        _check_all_states_met(data)
    return data


def _block(pairing: Pairing, records: Records, zero: int, a: Side, b: Side) -> Block:
    """Add up a block's rows, as if each shot had drawn its own pair."""
    first, second = pairing.pick(a, b)
    rows = _indices(records.first, first)
    columns = _indices(records.second, second)
    shots = records.counts.astype(int)
    zeros = np.where(records.outcomes == zero, shots, 0)
    return Block.of_records(pairing, rows, columns, shots, zeros)


def _indices(column: np.ndarray, side: Side) -> IntArray:
    index = {str(label): place for place, label in enumerate(side.labels or ())}
    return np.fromiter(map(index.__getitem__, column.tolist()), int, len(column))


def _sides(tables: Mapping[Pairing, Records], weights: Weights, pure: bool) -> tuple[Side, Side]:
    """Return the labels of each ensemble, with their weights."""
    seen: tuple[set[str], set[str]] = set(), set()
    for pairing, records in tables.items():
        first, second = pairing.pick(*seen)
        first.update(records.first.tolist())
        second.update(records.second.tolist())
    if weights is None or isinstance(weights, str):
        if weights not in (None, "equal"):
            raise ValueError(f'weights must be "equal" or a pair of weights, not {weights!r}.')
        a, b = (named_side(dict.fromkeys(labels, 1.0), pure, weights is None) for labels in seen)
        return a, b
    is_pair = isinstance(weights, Sequence | np.ndarray) and len(weights) == len(seen)
    if not is_pair or any(map(np.isscalar, weights)):
        raise ValueError(
            "weights must be a pair, with those of a and those of b, such as (a.weights, "
            "b.weights). Write None for an ensemble that was not tested."
        )
    a, b = (
        named_side(by_label(name, given, labels), pure, counted=False)
        for name, given, labels in zip("ab", weights, seen, strict=True)
    )
    return a, b


def _check_all_states_met(data: SwapData) -> None:
    """Refuse to take the labels of a sparse sample for all that there are."""
    as_random = {p: replace(block, design=Design.RANDOM) for p, block in data.blocks.items()}
    counts = label_counts(replace(data, blocks=as_random))
    complete = "".join(p for p, block in data.blocks.items() if block.design is Design.ALL)
    for name, own in zip("ab", counts, strict=True):
        # Good and Turing: states that were met once stand for others that were never met.
        if name not in complete and (own == 1).any():
            raise ValueError(
                f'Some states of {name} were drawn only once, so others may be missing, and "equal" '
                "does not say how many there are. Give a weight for each of its labels."
            )


def _calibration(
    tables: Mapping[str, Records], zero: int, allowance: float, states: int
) -> Calibration | None:
    """Return the line of the known pairs, on one circuit that all the states share."""
    missing = [name for name in KNOWN_PAIRS if name not in tables]
    if len(missing) == len(KNOWN_PAIRS):
        return None
    if missing:
        raise ValueError(
            f"Correcting noise takes identical and orthogonal pairs, and no row is {missing[0]}."
        )
    identical, orthogonal = (_known_block(tables[name], zero) for name in KNOWN_PAIRS)
    calibration = Calibration(identical, orthogonal, np.zeros(states, int), allowance)
    if calibration.gain < -_INVERTED_STDERRS * calibration.gain_stderr:
        raise ValueError(
            "Orthogonal states read 0 more often than identical ones. Either their rows are "
            "exchanged, or the outcomes are inverted: bit 0, or +1, is the one that identical "
            "states give."
        )
    return calibration


def _known_block(records: Records, zero: int) -> Block:
    shots = np.array([records.counts.sum()], int)
    zeros = np.array([records.counts[records.outcomes == zero].sum()], int)
    circuit = np.zeros(1, int)
    return Block(Design.ALL, circuit, circuit, shots, np.ones(1, int), zeros)


def _with_parities(tables: Mapping[str, Records], layout: str) -> tuple[dict[str, Records], int]:
    """Turn the bits of Bell tests into the parity of their singlets, and count a state's qubits."""
    texts = {text for records in tables.values() for text in records.outcomes.tolist()}
    bits = {text: text.replace(" ", "") for text in sorted(texts)}
    width = max(map(len, bits.values()))
    for text, own in bits.items():
        if len(own) != width or not re.fullmatch("([01]{2})+", own):
            raise ValueError(
                f"The outcome {text!r} is not a Bell test's. Those are strings of 0 and 1, all of "
                "the same even length, with their leading zeros."
            )
    parity = {text: _singlets(own, layout) % 2 for text, own in bits.items()}
    parities = {
        name: replace(records, outcomes=np.array([parity[x] for x in records.outcomes.tolist()]))
        for name, records in tables.items()
    }
    return parities, width // 2


def _singlets(bits: str, layout: str) -> int:
    """Count the pairs of qubits that read 11. Neither layout minds which end holds bit 0."""
    if layout == "adjacent":
        first, second = bits[::2], bits[1::2]
    else:
        half = len(bits) // 2
        first, second = bits[:half], bits[half:]
    return (int(first, 2) & int(second, 2)).bit_count()


def _records(name: str, table: Any, bell_bits: str | None) -> Records:
    rows = np.asarray(table, object)
    if rows.ndim != 2 or rows.shape[1] not in (3, 4) or not len(rows):
        raise ValueError(f"{name} must be rows of label, label, outcome, and optionally a count.")
    if bell_bits is not None and not all(isinstance(outcome, str) for outcome in rows[:, 2]):
        raise ValueError(f'{name}: with bell_bits, each outcome is a string such as "0110".')
    try:
        outcomes = rows[:, 2].astype(float if bell_bits is None else str)
        counts = rows[:, 3].astype(float) if rows.shape[1] == 4 else np.ones(len(rows))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name}: outcomes and counts must be numbers ({error}).") from None
    first, second = (np.array([label_text(label) for label in column]) for column in rows.T[:2])
    return Records(first, second, outcomes, counts)


def _with_counts(name: str, records: Records) -> Records:
    """Check the counts, and drop the rows that have none."""
    counts = records.counts
    good = (counts >= 0) & (counts < _LARGEST_COUNT) & (counts == counts.round())
    if not (good.all() and counts.any()):
        raise ValueError(
            f"{name}: the count {counts[good.argmin()]:g} is no positive whole number."
        )
    return records.take(counts > 0)


def _outcome_of_bit_0(tables: Mapping[str, Records]) -> int:
    """Return how the records write that the ancilla read 0: as that bit, or as the sign +1."""
    outcomes = np.concatenate([records.outcomes for records in tables.values()])
    values = set(np.unique(outcomes).tolist())
    if values == {1}:
        raise ValueError(
            "Every outcome is 1, which could be the bit 1 or the sign +1. Write 0 for +1."
        )
    if not (values <= {0, 1} or values <= {-1, 1}):
        raise ValueError(
            f"Outcomes must be all 0 and 1, or all +1 and -1, not {sorted(values)[:5]}. For the "
            "bits of Bell tests, give bell_bits= (--bell-bits on the command line)."
        )
    return 1 if -1 in values else 0


def _check_not_inverted(name: str, block: Block) -> None:
    shots = block.shots.sum()
    if 2 * block.zeros.sum() - shots < -_INVERTED_STDERRS * np.sqrt(shots):
        raise ValueError(
            f"In {name}, the ancilla read 1 in over half the shots, which no states can cause. "
            "The outcomes look inverted: bit 0, or +1, is the one that identical states give."
        )
