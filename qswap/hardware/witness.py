"""One job for a sampler that qswap does not control, with a witness of how it was run.

A sampler with an integer seed may give every row, every circuit or every call the same random
numbers. Its shots are then far from independent, and nothing in the data need show it. So the job
gets rows of a two-qubit witness. Its bit 0 is a fair coin, which shows such repeats. Its bit 1
spells out a hash of the batch, which shows results of another batch, or a list of them that does
not begin with the witness.
"""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, IntArray
from qswap._internal.bits import to_columns
from qswap.hardware.dealing import AER_SEED_STRIDE, largest_divisor
from qswap.planning.budget import WITNESS_COPIES, WITNESS_ROWS, witness_shots
from qswap.schemes.batch import Batch, Role, Rows, Sweep

_TEMPLATE = (-1,)
# The hash counts as read if no more of its bits are wrong. Results of another batch pass once in
# 40. With one shot a row, 5% of readout errors fail once in four million.
_MOST_WRONG_BITS = 10
# Fair coins lie farther than this from half heads once in 500, and two unlike rows of coins that
# lie no farther are the same less than once in 10^7.
_FAIR_MARGIN = 1 / 4


class RepeatedShots(ValueError):
    """A sampler used the same random numbers more than once."""


def witnessed(batch: Batch, most_shots: int, by_parts: bool = False) -> Batch:
    """Round every row to a multiple of one number of shots, up to `most_shots`, and add the witness."""
    # A second witness shows a seed that starts afresh for each circuit, which harms only several.
    # A simulator that runs a packed batch by its parts gets a circuit for each tile.
    copies = 1 if len(batch.sweeps) == 1 and not by_parts else WITNESS_COPIES
    largest = min(
        witness_shots(batch.shots) // (copies * WITNESS_ROWS), most_shots, AER_SEED_STRIDE
    )
    if batch.plan.unit > 1:
        unit = largest_divisor(batch.plan.unit, largest)
    else:
        batch, unit = _evened(batch, largest)
    hash_bits = np.unpackbits(np.frombuffer(batch.digest, np.uint8))[:WITNESS_ROWS]
    values = np.column_stack([np.full(WITNESS_ROWS, np.pi / 2), np.pi * hash_bits])
    rows = Rows.of_role(Role.WITNESS, values, np.full(WITNESS_ROWS, unit))
    witness = Sweep(_witness_circuit(), rows, _TEMPLATE)
    # Aer seeds a row by its place in the call, so only the first rows are alike in every call.
    return batch.with_sweeps([*[witness] * copies, *batch.sweeps])


def _evened(batch: Batch, largest: int) -> tuple[Batch, int]:
    """Round to the largest unit that leaves each row the shots that it needs, and return that."""
    shots = np.concatenate([sweep.rows.shots for sweep in batch.sweeps])
    needed = np.concatenate([batch.needed_shots(sweep) for sweep in batch.sweeps])
    distinct_shots, distinct_needed = np.unique([shots, needed], axis=1)
    units = range(min(largest, int(shots.min())), 0, -1)
    unit = next(u for u in units if (distinct_shots // u * u >= distinct_needed).all())
    # What rounding down takes goes back, a unit at a time, to rows that lost some.
    returned = np.diff(np.cumsum(shots % unit) // unit, prepend=0)
    rounded = (shots // unit + returned) * unit
    parts = np.split(rounded, np.cumsum([len(sweep.rows) for sweep in batch.sweeps])[:-1])
    sweeps = zip(batch.sweeps, parts, strict=True)
    return batch.with_sweeps([s.with_rows(replace(s.rows, shots=own)) for s, own in sweeps]), unit


def _witness_circuit() -> QuantumCircuit:
    qubits, bits = QuantumRegister(2, "q"), ClassicalRegister(2, "outcome")
    circuit = QuantumCircuit(qubits, bits, name="witness")
    for qubit, angle in enumerate(ParameterVector("angle", 2)):
        circuit.ry(angle, qubit)
    circuit.measure(qubits, bits)
    return circuit


def witness_count(batch: Batch) -> int:
    """Count a batch's witnesses, which are its first sweeps."""
    return sum(sweep.is_witness for sweep in batch.sweeps)


@dataclass(frozen=True, eq=False)
class Testimony:
    """What a batch's witnesses read.

    Attributes:
        expected: The hash's bit in each row.
        shots: Each row's number of shots, of shape (witnesses, rows).
        ones: For each of those, how often bit 0 and bit 1 read 1.
        first_coins: The first witness's first coin in each row.
        last_coins: Its last. One or the other follows from a seed, whatever the number of shots.
    """

    expected: BoolArray
    shots: IntArray
    ones: IntArray
    first_coins: BoolArray
    last_coins: BoolArray

    def check_independent(self, source: str, earlier_runs: Sequence[int]) -> None:
        """Refuse coins that repeat from row to row, circuit to circuit, or round to round."""
        coins = self.ones[..., 0]
        kinds = coins[0, self.expected], coins[0, ~self.expected]
        if all(len(set(kind.tolist())) <= 1 for kind in kinds):
            repeat = "every row of parameters"
        elif len(coins) > 1 and (coins[0] == coins[1]).all():
            repeat = "every circuit"
        elif set(self.identifiers) & set(earlier_runs):
            repeat = "every call"
        else:
            return
        raise RepeatedShots(
            f"The shots from {source} are not independent: a fair coin fell the same way for "
            f"{repeat}, so any error bar would be too small. An integer seed does this. Run the "
            "circuits with no seed, or with seed=np.random.default_rng(...) where that is taken."
        )

    def check_same_batch(self) -> None:
        """Refuse results that do not spell out the batch's hash."""
        read = 2 * self.ones.sum(0) > self.shots.sum(0)[:, None]
        wrong_if_reversed, wrong = (read != self.expected[:, None]).sum(0)
        is_reversed = wrong_if_reversed < wrong // 2
        if wrong <= _MOST_WRONG_BITS and not is_reversed:
            return
        cause = "They are of another batch, or in another order."
        if is_reversed:
            cause = "Their bits are reversed: pass big_endian=True (--big-endian)."
        raise ValueError(
            f"These results do not match the batch: {wrong} of {WITNESS_ROWS} known bits are "
            f"wrong. {cause} If the device is only that noisy, pass verify=False (--no-verify)."
        )

    @property
    def identifiers(self) -> tuple[int, ...]:
        """Numbers that two calls share only if they share their seed."""
        # A sampler that sorts its shots gives first and last coins that are far from fair.
        ends = self.first_coins, self.last_coins
        fair = [coins for coins in ends if abs(coins.mean() - 1 / 2) <= _FAIR_MARGIN]
        records = *fair, self.ones[0, :, 0]
        return tuple(int(hashlib.sha256(each.tobytes()).hexdigest()[:15], 16) for each in records)


def split_witness(
    batch: Batch, bits: Sequence[BitArray]
) -> tuple[Batch, Sequence[BitArray], Testimony | None]:
    """Return a batch and its shots without their witnesses, which come first, and what those read."""
    count = witness_count(batch)
    witnesses = batch.sweeps[:count]
    if not witnesses:
        return batch, bits, None
    shots = np.array([sweep.rows.shots for sweep in witnesses])
    starts = np.cumsum(shots, axis=1) - shots
    columns = [to_columns(each) for each in bits[:count]]
    ones = [np.add.reduceat(c, s, dtype=int) for c, s in zip(columns, starts, strict=True)]
    expected = witnesses[0].rows.values[:, 1] > 0
    coins = columns[0][:, 0]
    first, last = coins[starts[0]], coins[starts[0] + shots[0] - 1]
    testimony = Testimony(expected, shots, np.array(ones), first, last)
    return batch.with_sweeps(batch.sweeps[count:]), bits[count:], testimony
