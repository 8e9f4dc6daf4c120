"""Labels that a circuit measures, rather than a plan chooses."""

import numpy as np
from qiskit import QuantumCircuit

from qswap._internal.arguments import BoolArray, IntArray
from qswap.analysis.blocks import Block
from qswap.circuits.swap import LABEL_REGISTERS
from qswap.ensembles.sources import Source
from qswap.planning.plans import Pairing

# Longer labels never repeat, so they are not read.
MAX_LABEL_BITS = 20


def labels_a_circuit(source: Source) -> int:
    """Return how many labels the shots of one of a source's circuits can have."""
    return 2**source.label_bits if source.label_bits <= MAX_LABEL_BITS else 1


def read_labels(circuit: QuantumCircuit, bits: BoolArray) -> IntArray:
    """Return the two labels in each shot of a test; 0 where there is none."""
    labels = np.zeros((len(bits), 2), int)
    for register in circuit.cregs:
        if register.name in LABEL_REGISTERS and len(register) <= MAX_LABEL_BITS:
            places = [circuit.find_bit(bit).index for bit in register]
            side = LABEL_REGISTERS.index(register.name)
            labels[:, side] = bits[:, places] @ (1 << np.arange(len(places)))
    return labels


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
    return Block.of_records(pairing, rows, columns, np.ones_like(rows), 1 - block.bits, block.bits)
