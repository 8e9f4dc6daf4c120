"""Bits of single copies that are drawn from probabilities, rather than measured one by one."""

import numpy as np

from qswap._internal.arguments import BoolArray, ComplexArray, FloatArray, IntArray
from qswap.analysis.snapshots.shots import distinct_rows, numbered
from qswap.ensembles.sources import Projection, Source
from qswap.planning.plans import Settings
from qswap.schemes.scheme import StatedNoise

# What turns X, Y and Z into Z.
TURNS = np.array([[[1, 1], [1, -1]], [[1, -1j], [1, 1j]], np.eye(2) * 2**0.5]) / 2**0.5


def by_basis(settings: Settings) -> list[IntArray]:
    """List the shots of each basis that has any."""
    examples, kinds = distinct_rows(settings.bases, 3)
    order = np.argsort(kinds.astype(np.min_scalar_type(len(examples))), kind="stable")
    return np.split(order, np.cumsum(np.bincount(kinds))[:-1])


def drawn_outcomes(chances: FloatArray, rows: IntArray, rng: np.random.Generator) -> IntArray:
    """Draw an outcome for each shot, from its row of a table of chances."""
    count, size = chances.shape
    limits = np.cumsum(chances, axis=1)
    limits = limits / limits[:, -1:] + np.arange(count)[:, None]
    places = np.searchsorted(limits.ravel(), rows + rng.random(len(rows)), "right")
    return np.minimum(places - rows * size, size - 1)


def as_bits(outcomes: IntArray, width: int) -> BoolArray:
    """Return a row for each outcome, with bit 0 in column 0."""
    return np.column_stack([outcomes >> bit & 1 == 1 for bit in range(width)])


def invented_bits(source: Source, settings: Settings, rng: np.random.Generator) -> BoolArray:
    """Return what a device without noise might read, for a forecast. No estimate is made of it."""
    return as_bits(exact_outcomes(source, settings, rng), source.num_qubits + source.label_bits)


def exact_outcomes(source: Source, settings: Settings, rng: np.random.Generator) -> IntArray:
    """Draw each shot's bits by Born's rule, as a number with qubit 0 lowest."""
    width = source.num_qubits + source.label_bits
    outcomes = np.empty(len(settings), int)
    for shots in by_basis(settings):
        examples, rows = numbered(settings.states[shots])
        amplitudes = _amplitudes(source, settings.states[shots][examples])
        for qubit, basis in enumerate(settings.bases[shots[0]]):
            amplitudes = TURNS[basis] @ amplitudes.reshape(len(examples), -1, 2, 2**qubit)
        chances = (abs(amplitudes.reshape(len(examples), -1, 2**width)) ** 2).sum(1)
        outcomes[shots] = drawn_outcomes(chances, rows, rng)
    return outcomes


def _amplitudes(source: Source, circuits: IntArray) -> ComplexArray:
    """Return the state of all the qubits of each of some circuits."""
    if not isinstance(source, Projection):
        return source.registers(circuits)
    whole = np.zeros((2**source.label_bits, source.dimension), complex)
    whole[source.outcomes] = np.sqrt(source.born_weights)[:, None] * source.purifications[:, 0]
    return whole.reshape(1, -1)


def with_noise(bits: BoolArray, noise: StatedNoise, rng: np.random.Generator) -> BoolArray:
    """Misread bits as a device states, and scramble those of a shot in which a gate fails."""
    errors = noise.readout_errors
    fails = rng.random((len(bits), 1)) > noise.gain / np.prod(1 - errors)
    return bits ^ (rng.random(bits.shape) < np.where(fails, 1 / 2, errors))
