"""Labels that a circuit measures, rather than a plan chooses."""

from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray, IntArray
from qswap.analysis import designs
from qswap.analysis.designs import Population, TooFewRepeats
from qswap.analysis.tallies import Block, Side
from qswap.ensembles.ensemble import Ensemble, check_comparable

MAX_LABEL_BITS = 20


def access_for(sides: Sequence[Ensemble], access: str) -> str:
    """Return how pairs will be met: at random, if a measurement picks the state."""
    check_comparable(*sides)
    return "random" if any(side.carrier.label_bits for side in sides) else access


def side_of(ensemble: Ensemble, counted: bool) -> Side:
    """Return what estimators may know of an ensemble before any shot."""
    bits = ensemble.carrier.label_bits
    if bits > MAX_LABEL_BITS or ensemble.prefix is not None:
        return Side(np.ones(1), False, ensemble.fingerprint, blurred=True)
    if bits or counted:
        size = 2**bits if bits else len(ensemble)
        return Side(np.full(size, 1 / size), ensemble.is_pure, ensemble.fingerprint, counted=True)
    return Side(ensemble.weights, ensemble.is_pure, ensemble.fingerprint)


def check_repeatable(
    sides: Sequence[Ensemble], shots: int, k: int | None = None, cover: bool = False
) -> None:
    """Refuse, before it is spent, a budget in which measured labels would hardly repeat.

    Args:
        k: the order to estimate; None for the Wasserstein distance.
        cover: whether every pair of labels must be met.
    """
    if k == 1 or not any(side.carrier.label_bits for side in sides):
        return
    # Where the circuit can be simulated, its weights guide this check and nothing else.
    known = [
        Side(e.weights, True, "") if e.carrier.width <= 22 or e.carrier is e else side_of(e, True)
        for e in (sides[0], sides[-1])
    ]
    names = ("ab", "aa", "bb") if len(sides) > 1 else ("aa",)
    if cover:
        needed = float(designs.coverage_shots(Population(known[0].weights, known[1].weights)))
    elif k is None:
        needed = 100 * sum(1 / float(side.weights @ side.weights) for side in known)
    else:
        # Light pairs need not repeat, so this counts only those that carry the weight.
        even = [
            Side(np.full(n := round(1 / (s.weights @ s.weights)), 1 / n), False, "") for s in known
        ]
        needed = designs.least_shots(even[0], even[1], names, k, "random")
    if shots < needed:
        raise TooFewRepeats(
            f"With {max(side.carrier.label_bits for side in sides)} measured qubits, labels would "
            f"hardly repeat in {shots:,} shots, so none was spent. Use at least "
            f"{designs.round_up(1.25 * needed):,}, measure fewer qubits, or use MMD with k=1."
        )


def read(circuit: QuantumCircuit, bits: BoolArray) -> IntArray:
    """Return the labels in each shot of a test, lowest register first; 0 where there is none."""
    found = np.zeros((len(bits), 2), int)
    registers = [r for r in circuit.cregs if r.name.startswith("label_")]
    for register in registers:
        if len(register) <= MAX_LABEL_BITS:
            places = [circuit.find_bit(bit).index for bit in register]
            found[:, int(register.name == "label_b")] = bits[:, places] @ (
                1 << np.arange(len(places))
            )
    return found


def relabelled(name: str, block: Block, found: IntArray, sides: Sequence[Ensemble]) -> Block:
    """Return a block of tests of circuits as a block of tests of the states that they measured.

    Args:
        found: the labels in each shot.
    """
    if not any(side.label_bits for side in sides):
        return block
    assert block.bits is not None
    planned = (np.repeat(members, block.shots) for members in (block.rows, block.columns))
    rows, columns = (
        m if s.label_bits else p for s, m, p in zip(sides, found.T, planned, strict=True)
    )
    return Block.of_records(
        name, rows, columns, np.ones(len(rows), int), 1 - block.bits, block.bits
    )
