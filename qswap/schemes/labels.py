"""Labels that a circuit measures, rather than a plan chooses."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray, IntArray
from qswap.analysis.blocks import Block
from qswap.circuits.swap import LABEL_REGISTERS
from qswap.ensembles.sources import Source
from qswap.planning.plans import Pairing
from qswap.schemes.batch import KNOWN_BITS, Batch
from qswap.schemes.counting import known_block

# Longer labels never repeat, so they are not read.
MAX_LABEL_BITS = 20


def labels_a_circuit(source: Source) -> int:
    """Return how many labels the shots of one of a source's circuits can have."""
    return 2**source.label_bits if source.label_bits <= MAX_LABEL_BITS else 1


def read_labels(circuit: QuantumCircuit, bits: BoolArray) -> IntArray:
    """Return the two labels in each shot of a test; 0 where there is none."""
    labels = np.zeros((len(bits), 2), int)
    for side, places in _registers(circuit):
        labels[:, side] = bits[:, places] @ (1 << np.arange(len(places)))
    return labels


def label_places(circuit: QuantumCircuit) -> list[int]:
    """List the classical bits of a test's labels."""
    return [place for _, register in _registers(circuit) for place in register]


def _registers(circuit: QuantumCircuit) -> Iterator[tuple[int, list[int]]]:
    """Yield each label that is read: whether it is the first or the second, and its bits."""
    for register in circuit.cregs:
        if register.name in LABEL_REGISTERS and len(register) <= MAX_LABEL_BITS:
            places = [circuit.find_bit(bit).index for bit in register]
            yield LABEL_REGISTERS.index(register.name), places


def relabelled(
    pairing: Pairing, block: Block, labels: IntArray, sources: tuple[Source, Source]
) -> Block:
    """Turn a block of tests of circuits into one of the states that each shot's `labels` name."""
    first, second = pairing.pick(*sources)
    if not (first.label_bits or second.label_bits):
        return block
    assert block.bits is not None
    rows = labels[:, 0] if first.label_bits else np.repeat(block.rows, block.shots)
    columns = labels[:, 1] if second.label_bits else np.repeat(block.columns, block.shots)
    ones = np.ones_like(rows)
    by_label = Block.of_records(pairing, rows, columns, ones, 1 - block.bits, block.bits)
    effective_shots, _ = block.effective_counts
    return replace(by_label, common_design_effect=float(len(rows) / effective_shots.sum()))


def known_labels(batch: Batch, bits: Sequence[BoolArray]) -> Block | None:
    """Count how often each template read the labels that its calibration had steered to."""
    wrong = []
    for sweep, own in zip(batch.sweeps, bits, strict=True):
        places = label_places(sweep.circuit)
        expected = np.repeat(sweep.rows.known_bits, sweep.rows.shots)
        wrong.append((own[:, places] != expected[:, None]).any(1))
    return known_block(batch, wrong, *KNOWN_BITS)
