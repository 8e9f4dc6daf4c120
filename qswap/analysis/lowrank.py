"""The overlap matrix as 1/d + a_i . b_j, for Bloch vectors of d^2 - 1 numbers, from sparse tallies.

Each side's vectors get a Gaussian prior whose mean and covariance are learned, so directions in
which the states do not vary are not fitted to noise. Gibbs sampling gives the posterior.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from qswap._internal.arguments import FloatArray
from qswap._internal.progress import progress
from qswap.analysis.cells import Cells
from qswap.analysis.tallies import Tallies

Factors = tuple[FloatArray, FloatArray]
LOOSEST = 0.06
_PARTNERS = 4
_DRAWS = 4


def is_low_rank(data: Tallies) -> bool:
    """Whether the dimension is small against the numbers of states."""
    partners = min(int(np.count_nonzero(side.weights)) for side in (data.a, data.b))
    return 2 <= data.dimension <= 8 and _PARTNERS * data.dimension**2 <= partners


def looseness(data: Tallies, row_shots: FloatArray, column_shots: FloatArray) -> float:
    """Return about the mean square error of a fitted overlap, given each state's shots."""
    rank, sides = data.dimension**2 - 1, ((data.a, row_shots), (data.b, column_shots))
    return sum(float(side.weights @ (rank / np.maximum(shots, rank))) for side, shots in sides)


def will_fit(data: Tallies, shots: int) -> bool:
    """Say whether a survey of this many shots will give a fit that rounds could not better."""
    expected = looseness(data, shots * data.a.weights, shots * data.b.weights)
    return data.dimension == 2 and is_low_rank(data) and expected < 0.8 * LOOSEST


@dataclass(frozen=True, eq=False)
class Posterior:
    """The overlap matrix less 1/d, each time as two factors with a row for each state.

    Attributes:
        mean, draws: of the posterior, which leaves out what the shots cannot show.
        plain: the least-squares fit, which leaves nothing out and so follows the noise.
    """

    mean: Factors
    draws: list[Factors]
    plain: Factors


def fit(data: Tallies, cells: Cells, rng: np.random.Generator, sweeps: int) -> Posterior:
    """Sample the posterior. The first half of the sweeps only settles it."""
    d, shape = data.dimension, (len(data.a.weights), len(data.b.weights))
    rank, gaps, worth = d * d - 1, cells.overlaps - 1 / d, cells.worth
    starts, dense = (
        np.searchsorted(cells.rows, np.arange(shape[0] + 1)),
        16 * len(gaps) > shape[0] * shape[1],
    )

    def matrix(values: FloatArray) -> FloatArray:
        sparse = csr_array((values, cells.columns, starts), shape=shape)
        return sparse.toarray() if dense else sparse

    # The chain starts from the leading singular vectors.
    weights, sums = matrix(worth), matrix(worth * gaps)
    b = rng.normal(size=(shape[1], rank))
    for _ in range(5):
        b = np.linalg.qr(sums.T @ (sums @ b))[0]
    b = b * np.sqrt(shape[1] * (1 - 1 / d) / rank)
    a = rng.normal(size=(shape[0], rank)) * b.std()
    kept, fitted = [], np.zeros(len(gaps))
    scale = 0.15 * (1 - 1 / d) / rank
    with progress(sweeps, "sweeps", "Fitting overlaps") as bar:
        for sweep in range(sweeps):
            a = _redrawn(a, b, weights, sums, scale, rng)
            b = _redrawn(b, a, weights.T, sums.T, scale, rng)
            if sweep % 4 == 0 and sweep < sweeps // 2:
                now = np.einsum("ij,ij->i", a.take(cells.rows, 0), b.take(cells.columns, 0))
                fitted = (fitted + now) / 2 if sweep else now
                noise = cells.response.shot_variance((fitted + 1 / d).clip(0, 1)) + 0.1
                weights, sums = (
                    matrix(cells.shots / noise * 1.1),
                    matrix(cells.shots * gaps / noise * 1.1),
                )
            kept += [(a, b)] * (sweep >= sweeps // 2)
            bar.update()
    left, right = (np.hstack(parts) for parts in zip(*kept, strict=True))
    for _ in range(sweeps // 30 * (d - 1)):
        a = _least_squares(b, weights, sums)
        b = _least_squares(a, weights.T, sums.T)
    return Posterior(
        (left, right / len(kept)), kept[:: -max(1, len(kept) // _DRAWS)][:_DRAWS], (a, b)
    )


def _precisions(other: FloatArray, weights: FloatArray) -> FloatArray:
    rank = other.shape[1]
    return (weights @ (other[:, :, None] * other[:, None]).reshape(-1, rank**2)).reshape(
        -1, rank, rank
    )


def _least_squares(other: FloatArray, weights: FloatArray, sums: FloatArray) -> FloatArray:
    """Fit one side's vectors. The weight of one shot holds those that have no others."""
    precision = _precisions(other, weights) + other.T @ other / len(other)
    return np.linalg.solve(precision, (sums @ other)[..., None])[..., 0]


def _redrawn(
    own: FloatArray,
    other: FloatArray,
    weights: FloatArray,
    sums: FloatArray,
    scale: float,
    rng: np.random.Generator,
) -> FloatArray:
    """Draw one side's prior given its vectors, and then new vectors given the other side's."""
    count, rank = own.shape
    centre = own.mean(0)
    scatter = np.linalg.cholesky(
        np.linalg.inv((own - centre).T @ (own - centre) + scale * np.eye(rank))
    )
    root = scatter @ rng.normal(size=(rank, count + rank))
    prior = root @ root.T
    centre = centre + np.linalg.solve(prior, root @ rng.normal(size=count + rank)) / np.sqrt(count)
    precision = _precisions(other, weights) + prior
    noise = np.linalg.cholesky(precision) @ rng.normal(size=(count, rank, 1))
    return np.linalg.solve(precision, (sums @ other + prior @ centre)[..., None] + noise)[..., 0]
