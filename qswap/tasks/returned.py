"""Shots that come back from the user's own run, in whatever form, matched to their batch."""

import hashlib
import numbers
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import IntArray
from qswap._internal.bits import from_integers, mirrored, outcome_value
from qswap.execution.rounds import MAX_MEASURED
from qswap.execution.samplers import pub_bits
from qswap.schemes.batch import Batch, Role, Sweep

_FORMS = "the sampler's result, a BitArray for each PUB, or counts for each row of each PUB"


@dataclass(frozen=True, eq=False)
class Returned:
    """The shots of one sweep.

    Attributes:
        bits: All of them, row after row.
        shots: How many each row has.
    """

    bits: BitArray
    shots: IntArray

    def mirrored(self) -> Returned:
        """Return the shots with the order of their bits reversed."""
        return Returned(mirrored(self.bits), self.shots)


def from_pubs(batch: Batch, results: Any) -> list[Returned]:
    """Read the results of a batch's one job, in which rows repeat to make up their shots."""
    parts = batch.jobs.parts(0)  # Only rows with parameters repeat, so each part is one PUB.
    items = [results] if isinstance(results, BitArray) else _listed(results)
    if items and all(isinstance(item, Mapping) for item in items):
        items = _split_by_pub(items, [len(rows) for _, rows in parts])
    if len(items) != len(parts):
        raise ValueError(f"The batch has {len(parts)} PUBs, and there are {len(items)} results.")
    found = []
    for number, ((index, rows), item) in enumerate(zip(parts, items, strict=True)):
        sweep = batch.sweeps[index]
        try:
            each = _of_pub(sweep, item)
            if len(each.shots) != len(rows):
                raise ValueError(f"It has {len(rows):,} rows, and its result {len(each.shots):,}.")
        except ValueError as error:
            raise ValueError(f"PUB {number}: {error}") from None
        found.append(Returned(each.bits, np.bincount(rows, each.shots).astype(int)))
    return found


def _listed(results: Any) -> list[Any]:
    if isinstance(results, str) or not hasattr(results, "__iter__"):
        advice = " Call the job's result() first." if hasattr(results, "result") else ""
        raise ValueError(f"Expected {_FORMS}, not a {type(results).__name__}.{advice}")
    return list(results)


def _split_by_pub(counts: list[Any], sizes: Sequence[int]) -> list[list[Any]]:
    if len(counts) != sum(sizes):
        raise ValueError(
            f"The PUBs have {sum(sizes):,} rows, and there are {len(counts):,} sets of counts. "
            "Each row needs its own: get_counts() with no index adds them all up."
        )
    ends = np.cumsum(sizes).tolist()
    return [counts[end - size : end] for size, end in zip(sizes, ends, strict=True)]


def _of_pub(sweep: Sweep, item: Any) -> Returned:
    num_bits = sweep.circuit.num_clbits
    if hasattr(item, "join_data"):
        missing = [r.name for r in sweep.circuit.cregs if len(r) and r.name not in item.data]
        if missing:
            raise ValueError(f"Its result has no register {missing[0]!r}.")
        item = pub_bits(item, sweep.circuit)
    if not isinstance(item, BitArray):
        rows = _listed(item)
        return from_counts({f"Row {row}": counts for row, counts in enumerate(rows)}, num_bits)
    if item.num_bits != num_bits:
        raise ValueError(
            f"Its circuit has {num_bits} classical bits, and its result {item.num_bits}. "
            "join_data() gives those of all its registers."
        )
    bits = BitArray(item.array.reshape(-1, item.array.shape[-1]), num_bits)
    return Returned(bits, np.full(item.size, item.num_shots))


def from_counts(counts: Mapping[str, Any], num_bits: int) -> Returned:
    """Turn each row's counts, under a name for messages, into shots in a random order."""
    values, repeats, shots = [], [], []
    for name, own in counts.items():
        try:
            pairs = sorted(_checked(own, num_bits))
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
        values += [value for value, _ in pairs]
        repeats += [count for _, count in pairs]
        shots.append(sum(count for _, count in pairs))
    if sum(shots) > MAX_MEASURED:
        raise ValueError(f"The counts pass the limit of {MAX_MEASURED:,} shots.")
    packed = np.repeat(from_integers(values, num_bits).array, repeats, axis=0)
    # The same counts give the same order, and other counts an unrelated one.
    rng = np.random.default_rng(list(hashlib.sha256(repr((values, repeats)).encode()).digest()))
    order = _shuffled_within_rows(np.array(shots), rng)
    return Returned(BitArray(packed[order], num_bits), np.array(shots))


def _checked(counts: Any, num_bits: int) -> Iterator[tuple[int, int]]:
    if not isinstance(counts, Mapping) or not counts:
        raise ValueError(f"Expected counts such as {{'0': 3, '1': 1}}, not {counts!r:.60}.")
    for outcome, count in counts.items():
        if not isinstance(count, numbers.Real) or count < 0 or not float(count).is_integer():
            raise ValueError(f"{count!r:.60} is no count. Give whole numbers, not probabilities.")
        if isinstance(outcome, tuple):
            outcome = "".join(map(str, outcome))
        if isinstance(outcome, str):
            outcome = re.sub(r"[ ,()]", "", outcome)  # pytket's tuples, as text.
            readable = re.fullmatch(rf"[01]{{{num_bits}}}|0[xX][0-9a-fA-F]+", outcome) is not None
        else:
            readable = isinstance(outcome, numbers.Integral)
        if not readable or not 0 <= outcome_value(outcome) < 2**num_bits:
            raise ValueError(
                f"{outcome!r:.60} is no outcome of the circuit's {num_bits} classical bits. Write "
                "those as zeros and ones, and not a bit for each qubit."
            )
        yield outcome_value(outcome), int(float(count))


def _shuffled_within_rows(shots: IntArray, rng: np.random.Generator) -> IntArray:
    rows = np.repeat(np.arange(len(shots)), shots)
    return np.lexsort([rng.random(len(rows)), rows])


def reconciled(batch: Batch, returned: Sequence[Returned]) -> tuple[Batch, list[BitArray], int]:
    """Suit a batch to the shots that its rows really got.

    Args:
        batch: What was asked for.
        returned: Each sweep's shots.

    Returns:
        The batch with those numbers of shots, each sweep's bits, and how many were left out.
        Where the planned numbers are part of the design, only a random choice of so many serves.

    Raises:
        ValueError: If some row has too few.
    """
    least = batch.plan.least_shots
    rng = np.random.default_rng(batch.seed)
    sweeps, bits = [], []
    left_out = 0
    for index, (sweep, got) in enumerate(zip(batch.sweeps, returned, strict=True)):
        planned = sweep.rows.shots
        is_data = sweep.rows.roles == Role.DATA
        needed = batch.needed_shots(sweep)
        if (got.shots < needed).any():
            row = (got.shots < needed).argmax()
            what = batch.describe()[index][row]
            raise ValueError(
                f"The circuit for {what} needs {needed[row]:,} shots, and got {got.shots[row]:,}."
            )
        kept = np.where(is_data, planned, got.shots) if least is None else got.shots
        left_out += int((got.shots - kept).sum())
        sweeps.append(sweep.with_rows(replace(sweep.rows, shots=kept)))
        bits.append(_thinned(got, kept, rng))
    return batch.with_sweeps(sweeps), bits, left_out


def _thinned(got: Returned, kept: IntArray, rng: np.random.Generator) -> BitArray:
    if (kept == got.shots).all():
        return got.bits
    order = _shuffled_within_rows(got.shots, rng)
    place_in_row = np.arange(len(order)) - np.repeat(np.cumsum(got.shots) - got.shots, got.shots)
    chosen = order[place_in_row < np.repeat(kept, got.shots)]
    return BitArray(got.bits.array[chosen], got.bits.num_bits)
