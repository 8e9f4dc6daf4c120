"""The overlap matrix as 1/d + a_i . b_j, for Bloch vectors of d^2 - 1 numbers, from sparse tallies.

Each side's vectors get a Gaussian prior whose mean and covariance are learned, so directions in
which the states do not vary are not fitted to noise. Gibbs sampling gives the posterior.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # Its subpackages load on first use, which keeps commands quick to start.

from qswap._internal.arguments import FloatArray, IntArray
from qswap._internal.progress import progress
from qswap.analysis.cells import Cells, Shrunk
from qswap.analysis.tallies import Tallies

# The next five are empirical: `python -m tuning.wasserstein` refits them.
#
# No fit is tried if its overlaps are expected to have a larger mean square error than this.
MOST_SQUARE_ERROR = 0.06
# A run is planned for a fit only below this share of that. Noise and purities take some shots.
_PLANNING_MARGIN = 0.8
# A fit needs this many times d^2 states a side, so that a row has more cells than unknowns.
_STATES_PER_UNKNOWN = 4
# The scale of the Wishart hyperprior, as a share of a Haar state's variance in one direction.
_HYPERPRIOR_SHARE = 0.15
# Added to a shot's variance, which would vanish at a fitted overlap of 1.
_ADDED_SHOT_VARIANCE = 0.1

# The next five trade time for convergence. The same script shows what other values would change.
#
# The subspace iterations that find the chain's start.
_START_ITERATIONS = 5
# While the chain settles, the cells' variances are updated once in this many sweeps.
_SWEEPS_PER_REWEIGHTING = 4
# Least squares takes d - 1 alternating steps for each this many sweeps of the chain.
_SWEEPS_PER_LEAST_SQUARES = 30
# The draws that are kept of the posterior. Each costs a transport problem.
_DRAWS = 4
# The sweeps of a fit to all shots. At the largest dimension, where they cost most, it takes half.
_SWEEPS = 120

# A limit on cost: each sweep solves d^2 - 1 equations for each state, in a time that grows as d^6.
_LARGEST_DIMENSION = 8
# A matter of speed: matrices are dense if more than one cell in this many was measured.
_DENSE_PART = 4


class Factors(NamedTuple):
    """The overlap matrix less 1/d, as the product a b^T of a row for each state."""

    a: FloatArray
    b: FloatArray

    def overlaps(self, dimension: int) -> FloatArray:
        """Return the overlap matrix."""
        return 1 / dimension + self.a @ self.b.T

    def at(self, rows: IntArray, columns: IntArray) -> FloatArray:
        """Return a_i . b_j for some cells."""
        return np.einsum("ij,ij->i", self.a.take(rows, axis=0), self.b.take(columns, axis=0))

    def truncated(self, rank: int) -> Factors:
        """Return the nearest matrix of at most this rank."""
        left, left_triangle = np.linalg.qr(self.a)
        right, right_triangle = np.linalg.qr(self.b)
        u, values, v_transposed = np.linalg.svd(left_triangle @ right_triangle.T)
        return Factors(left @ u[:, :rank] * values[:rank], right @ v_transposed[:rank].T)


@dataclass(frozen=True, eq=False)
class Posterior:
    """Fits of the overlap matrix.

    Attributes:
        chain: The draws of successive sweeps, after the burn-in.
        least_squares: The fit without a prior, which leaves nothing out and so follows the noise.
    """

    chain: list[Factors]
    least_squares: Factors

    @property
    def mean(self) -> Factors:
        """The mean matrix, which leaves out what the shots cannot show."""
        a = np.hstack([factors.a for factors in self.chain])
        b = np.hstack([factors.b for factors in self.chain])
        return Factors(a, b / len(self.chain))

    @property
    def draws(self) -> list[Factors]:
        """A few draws that lie far apart in the chain, the last one first."""
        spacing = max(1, len(self.chain) // _DRAWS)
        return self.chain[::-spacing][:_DRAWS]

    def shrunk(self, dimension: int) -> Shrunk:
        """Return each overlap's mean and standard deviation."""
        mean = self.mean.overlaps(dimension)
        squares = np.zeros_like(mean)
        for draw in self.chain:
            squares += (draw.overlaps(dimension) - mean) ** 2
        return Shrunk(mean, np.sqrt(squares / len(self.chain)))


class _Likelihood(NamedTuple):
    """The data as matrices, dense or sparse, with a row for each state of the side to be fitted.

    Attributes:
        weights: Each cell's inverse variance.
        sums: That times its measured overlap less 1/d.
        measured_rows: The rows that have a shot.
        measured_columns: The columns that have one.
    """

    weights: FloatArray
    sums: FloatArray
    measured_rows: IntArray
    measured_columns: IntArray

    def transposed(self) -> _Likelihood:
        """Return the same data, for fitting the other side."""
        return _Likelihood(self.weights.T, self.sums.T, self.measured_columns, self.measured_rows)


@dataclass(frozen=True, eq=False)
class Observations:
    """Measured cells, laid out for a fit.

    Attributes:
        cells: The tallies.
        dimension: The states' dimension d.
        shape: The numbers of states.
        excess: Each cell's measured overlap less 1/d.
        row_starts: Where each row's cells begin.
    """

    cells: Cells
    dimension: int
    shape: tuple[int, int]
    excess: FloatArray
    row_starts: np.ndarray

    @classmethod
    def of(cls, data: Tallies, cells: Cells) -> Observations:
        """Lay out some cells of these tallies."""
        rows = len(data.a.weights)
        columns = len(data.b.weights)
        excess = cells.overlaps - 1 / data.dimension
        row_starts = np.searchsorted(cells.rows, np.arange(rows + 1))
        return cls(cells, data.dimension, (rows, columns), excess, row_starts)

    def weighted_by_shots(self) -> _Likelihood:
        """Weight the cells as if each ideal shot had a variance of 1."""
        shots = self.cells.effective_shots
        return self._likelihood(shots, shots * self.excess)

    def weighted_by_variance(self, fitted_excess: FloatArray) -> _Likelihood:
        """Weight the cells by their variance at fitted overlaps."""
        variance = self.shot_variance(fitted_excess)
        scale = 1 + _ADDED_SHOT_VARIANCE  # An ideal shot at overlap 0 keeps its weight of 1.
        weights = self.cells.shots / variance * scale
        sums = self.cells.shots * self.excess / variance * scale
        return self._likelihood(weights, sums)

    def _likelihood(self, weights: FloatArray, sums: FloatArray) -> _Likelihood:
        rows = np.flatnonzero(np.bincount(self.cells.rows))
        columns = np.flatnonzero(np.bincount(self.cells.columns))
        return _Likelihood(self.matrix(weights), self.matrix(sums), rows, columns)

    def shot_variance(self, fitted_excess: FloatArray) -> FloatArray:
        """Return a little more than the variance of one shot of each cell, at fitted overlaps."""
        overlaps = (fitted_excess + 1 / self.dimension).clip(0, 1)
        return self.cells.response.shot_variance(overlaps) + _ADDED_SHOT_VARIANCE

    def fitted_excess(self, factors: Factors) -> FloatArray:
        """Return a_i . b_j for each measured cell."""
        return factors.at(self.cells.rows, self.cells.columns)

    def matrix(self, values: FloatArray) -> FloatArray:
        """Lay out a number for each measured cell as a matrix, dense or sparse."""
        rows, columns = self.shape
        sparse = scipy.sparse.csr_array(
            (values, self.cells.columns, self.row_starts), shape=self.shape
        )
        if _DENSE_PART * len(values) > rows * columns:
            return sparse.toarray()
        return sparse


def is_low_rank(data: Tallies) -> bool:
    """Say whether the dimension is small against the numbers of states."""
    if not 2 <= data.dimension <= _LARGEST_DIMENSION:
        return False
    states = min(int(np.count_nonzero(side.weights)) for side in (data.a, data.b))
    return states >= _STATES_PER_UNKNOWN * data.dimension**2


def expected_square_error(data: Tallies, row_shots: FloatArray, column_shots: FloatArray) -> float:
    """Return about the mean square error of a fitted overlap: its states' unknowns per shot."""
    unknowns = data.dimension**2 - 1
    from_rows = data.a.weights @ (unknowns / np.maximum(row_shots, unknowns))
    from_columns = data.b.weights @ (unknowns / np.maximum(column_shots, unknowns))
    return float(from_rows + from_columns)


def will_fit(data: Tallies, shots: int) -> bool:
    """Say whether a survey of this many shots will give a fit that rounds could not better."""
    if data.dimension != 2 or not is_low_rank(data):
        return False
    square_error = expected_square_error(data, shots * data.a.weights, shots * data.b.weights)
    return square_error < _PLANNING_MARGIN * MOST_SQUARE_ERROR


def sweeps_for(dimension: int) -> int:
    """Return the Gibbs sweeps of a fit to all shots."""
    return _SWEEPS if dimension < _LARGEST_DIMENSION else _SWEEPS // 2


def fit(data: Tallies, cells: Cells, rng: np.random.Generator, sweeps: int) -> Posterior:
    """Sample the posterior. The first half of the sweeps is burn-in, and learns the variances."""
    observations = Observations.of(data, cells)
    likelihood = observations.weighted_by_shots()
    factors = _start(likelihood, data.dimension, rng)
    burn_in = sweeps // 2
    fitted = None
    chain = []
    with progress(sweeps, "sweeps", "Fitting overlaps") as bar:
        for sweep in range(burn_in):
            factors = _gibbs_sweep(factors, likelihood, data.dimension, rng)
            if sweep % _SWEEPS_PER_REWEIGHTING == 0:
                # A running mean keeps one draw's noise out of the variances.
                latest = observations.fitted_excess(factors)
                fitted = latest if fitted is None else (fitted + latest) / 2
                likelihood = observations.weighted_by_variance(fitted)
            bar.update()
        for _ in range(sweeps - burn_in):
            factors = _gibbs_sweep(factors, likelihood, data.dimension, rng)
            chain.append(factors)
            bar.update()
    steps = sweeps // _SWEEPS_PER_LEAST_SQUARES * (data.dimension - 1)
    least_squares = _alternating_least_squares(factors, likelihood, steps)
    return Posterior(chain, least_squares)


def _start(likelihood: _Likelihood, dimension: int, rng: np.random.Generator) -> Factors:
    """Start b at the leading singular vectors, and a at random, both as long as pure states'."""
    rows, columns = likelihood.sums.shape
    measured = len(likelihood.measured_columns)
    rank = dimension**2 - 1
    b = rng.normal(size=(columns, rank))
    for _ in range(_START_ITERATIONS):
        b = np.linalg.qr(likelihood.sums.T @ (likelihood.sums @ b)).Q
    b = b * np.sqrt(measured * (1 - 1 / dimension) / rank)
    a = rng.normal(size=(rows, rank)) * b[likelihood.measured_columns].std()
    return Factors(a, b)


def _gibbs_sweep(
    factors: Factors, likelihood: _Likelihood, dimension: int, rng: np.random.Generator
) -> Factors:
    """Draw a's prior and vectors given b's, and then b's given a's."""
    hyperprior = _HYPERPRIOR_SHARE * (1 - 1 / dimension) / (dimension**2 - 1)
    # A state without shots only repeats the last prior, which would keep that from moving.
    prior_a = _drawn_prior(factors.a[likelihood.measured_rows], hyperprior, rng)
    a = _drawn_vectors(prior_a, factors.b, likelihood, rng)
    prior_b = _drawn_prior(factors.b[likelihood.measured_columns], hyperprior, rng)
    b = _drawn_vectors(prior_b, a, likelihood.transposed(), rng)
    return Factors(a, b)


class _Prior(NamedTuple):
    """The Gaussian from which one side's vectors come."""

    mean: FloatArray
    precision: FloatArray


def _drawn_prior(vectors: FloatArray, hyperprior: float, rng: np.random.Generator) -> _Prior:
    """Draw a side's prior given its vectors, from the normal-Wishart distribution."""
    count, rank = vectors.shape
    centre = vectors.mean(0)
    scatter = (vectors - centre).T @ (vectors - centre) + hyperprior * np.eye(rank)
    root = np.linalg.cholesky(np.linalg.inv(scatter)) @ rng.normal(size=(rank, count + rank))
    precision = root @ root.T
    deviation = np.linalg.solve(precision, root @ rng.normal(size=count + rank))
    return _Prior(centre + deviation / np.sqrt(count), precision)


def _drawn_vectors(
    prior: _Prior, other: FloatArray, likelihood: _Likelihood, rng: np.random.Generator
) -> FloatArray:
    """Draw one side's vectors from their Gaussian posterior, given the other side's."""
    precisions = _precisions(other, likelihood.weights) + prior.precision
    count, rank, _ = precisions.shape
    targets = likelihood.sums @ other + prior.precision @ prior.mean
    noise = np.linalg.cholesky(precisions) @ rng.normal(size=(count, rank, 1))
    return np.linalg.solve(precisions, targets[..., None] + noise)[..., 0]


def _precisions(other: FloatArray, weights: FloatArray) -> FloatArray:
    """Return for each state i the sum over j of w_ij v_j v_j^T, for the other side's vectors v."""
    count, rank = other.shape
    outer_products = (other[:, :, None] * other[:, None]).reshape(count, rank**2)
    return (weights @ outer_products).reshape(-1, rank, rank)


def _alternating_least_squares(factors: Factors, likelihood: _Likelihood, steps: int) -> Factors:
    """Fit each side to the other in turn, without the prior."""
    a, b = factors
    for _ in range(steps):
        a = _least_squares(b, likelihood)
        b = _least_squares(a, likelihood.transposed())
    return Factors(a, b)


def _least_squares(other: FloatArray, likelihood: _Likelihood) -> FloatArray:
    """Fit one side's vectors."""
    precisions = normal_matrices(other, likelihood.weights)
    return np.linalg.solve(precisions, (likelihood.sums @ other)[..., None])[..., 0]


def normal_matrices(other: FloatArray, weights: FloatArray) -> FloatArray:
    """Return each state's matrix of least squares. A ridge of one shot holds those with no others."""
    return _precisions(other, weights) + other.T @ other / len(other)
