"""Exact overlaps Tr(rho sigma) of ensembles."""

import numpy as np

from qswap._internal.arguments import MAX_AMPLITUDES, ComplexArray, FloatArray
from qswap.ensembles.ensemble import Ensemble, check_comparable, source_of
from qswap.ensembles.sources import Gates
from qswap.exact.kernel import COPIED_AMPLITUDES, Kernel, LargeKernel

# A memory limit: 1 GB of real numbers, for any matrix with an entry for each pair of states.
MAX_MATRIX_ENTRIES = 2 * MAX_AMPLITUDES

# These are matters of speed, which `python -m tuning.exact_costs` times.
# Up to this dimension, pure states too are held as density matrices: one real product of d^2 terms
# then takes the place of three of d terms and their squares.
_SMALL_DIMENSION = 8
# Circuits of up to this many qubits are simulated whole; wider ones by the parts that gates join.
_WHOLE_QUBITS = 10


def kernel_of(*ensembles: Ensemble) -> Kernel:
    """Choose the cheapest way to hold the states."""
    check_comparable(*ensembles)
    if ensembles[0].num_qubits > _WHOLE_QUBITS:
        circuits = [source for source in map(source_of, ensembles) if isinstance(source, Gates)]
        if len(circuits) == len(ensembles):
            parts = _unentangled_parts(circuits)
            return Kernel(tuple(np.concatenate([c.simulate(p) for c in circuits]) for p in parts))
    if ensembles[0].dimension > _SMALL_DIMENSION and all(e.is_pure for e in ensembles):
        arrays = tuple(e.states for e in ensembles)
        if sum(array.size for array in arrays) > COPIED_AMPLITUDES:
            return LargeKernel(arrays)
        return Kernel((np.concatenate(arrays),))
    return Kernel((np.concatenate([_flattened(each.density_matrices) for each in ensembles]),))


def _flattened(matrices: ComplexArray) -> FloatArray:
    """The real part is symmetric and the imaginary antisymmetric, so their sum loses nothing."""
    return (matrices.real + matrices.imag).reshape(len(matrices), -1)


def _unentangled_parts(circuits: list[Gates]) -> list[list[int]]:
    """Split the qubits into sets that no gate of any circuit joins."""
    labels = np.arange(circuits[0].num_qubits)
    for qubits in {q for c in circuits for p in c.preparations for q in p.skeleton}:
        labels[labels == labels[qubits[-1]]] = labels[qubits[0]]
    return [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]


def overlaps(a: Ensemble, b: Ensemble | None = None) -> FloatArray:
    """Return the overlap Tr(rho sigma) of each state of one ensemble with each of another.

    For pure states this is the fidelity |<psi|phi>|^2. A SWAP test's ancilla reads 0 with
    probability (1 + overlap) / 2 (Eq. 5 of arXiv:2601.22005).

    Args:
        a: The ensemble of the rows. Weights play no part.
        b: The ensemble of the columns, of the same dimension. By default, `a` again.

    Returns:
        An array of shape (len(a), len(b)), with values from 0 to 1.

    Raises:
        ValueError: If the dimensions differ, or the matrix would pass 1 GB.
        TypeError: If `a` or `b` is not an `Ensemble`.

    Examples:
        >>> qs.overlaps(qs.Ensemble([[0.6, 0.8]]), qs.ensembles.basis(1)).round(2).tolist()
        [[0.36, 0.64]]
    """
    b = a if b is None else b
    check_comparable(a, b)
    if len(a) * len(b) > MAX_MATRIX_ENTRIES:
        raise ValueError(f"A matrix of {len(a):,} x {len(b):,} overlaps passes the limit of 1 GB.")
    result = np.empty((len(a), len(b)))
    rows = np.arange(len(a))
    columns = len(a) + np.arange(len(b))
    kernel_of(a, b).strips(rows, columns, lambda strip, block: block.clip(0, 1, out=result[strip]))
    return result
