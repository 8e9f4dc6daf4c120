"""Training a Born machine, from samples or from statistical queries."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np

from qswap._internal.arguments import (
    BoolArray,
    FloatArray,
    Seed,
    fraction,
    generator,
    one_of,
    whole,
)
from qswap._internal.progress import progress
from qswap._internal.walsh import walsh_transform
from qswap.born.model import BornMachine
from qswap.queries.distribution import Distribution
from qswap.queries.oracles import QueryOracle, SampleOracle
from qswap.variational.ansatz import OPTIMIZERS, Ansatz

# Cost limits. Each step simulates 2^n amplitudes, and queries take 4^n values of the kernel.
MAX_BORN_QUBITS = 16
MAX_QUERIED_QUBITS = 12
MAX_LAYERS = 1000
# Cost limits, as defaults. So many shots have a mean loss of at most 1e-4 from their distribution.
ITERATIONS = 1000
ORACLE_SHOTS = 10_000

# These follow from no formula: `python -m tuning.born_start` measures each.
# The standard deviation of the first angles. Large ones start on a plateau of the loss.
START_SPREAD = 0.2
# More layers reach more distributions, and make each step slower.
LAYERS_PER_QUBIT = 3
# Narrow kernels weigh the parities of many bits, and wide ones those of few.
BANDWIDTHS = (0.25, 0.5, 1, 2, 4)
# Adam's step. L-BFGS finds its own.
LEARNING_RATE = 0.05

# The Walsh transform acts on the high qubits and then on the low ones, as the ansatz's layers do.
_WALSH_FACTORS = 2


def train(
    data: Any,
    layers: int | None = None,
    rng: Seed = None,
    *,
    bandwidths: Sequence[float] = BANDWIDTHS,
    iterations: int = ITERATIONS,
    optimizer: str = "lbfgs",
    learning_rate: float = LEARNING_RATE,
    shots: int = ORACLE_SHOTS,
) -> BornMachine:
    """Fit a layered circuit's outcomes to a distribution, by exact simulation.

    The loss is the squared maximum mean discrepancy between the model P and the data Q: the sum of
    (P - Q)(x) K(x, y) (P - Q)(y). The kernel K is the mean of exp(-|x - y|^2 / (2 bandwidth)) over
    the bandwidths, where |x - y|^2 is the Hamming distance.

    Args:
        data: Samples, an `AffineSubspace`, a circuit or a vector of 2^n probabilities, of up to 16
            bits; a `SampleOracle`; or a `QueryOracle` of up to 12 bits, which is asked for the mean
            of K(x, .) at every x. Through queries, the loss lacks its constant term.
        layers: The circuit's depth. By default, three for each qubit.
        rng: A seed or a NumPy Generator, for the first angles.
        bandwidths: The kernel's variances.
        iterations: The most steps of the optimizer.
        optimizer: "lbfgs" or "adam".
        learning_rate: Adam's step size.
        shots: The samples to ask of a `SampleOracle`.

    Returns:
        The trained machine, with the history of its loss.

    Raises:
        ValueError: If the data cannot be read or have too many bits, or an argument is out of range.
        ImportError: If the "train" extra is not installed.

    Examples:
        >>> machine = qs.born.train(["00", "11"], layers=3, rng=0, iterations=100)
        >>> machine.probabilities().round(2).tolist()
        [0.5, 0.0, 0.0, 0.5]
    """
    rng = generator(rng)
    decays = _decays(bandwidths)
    source = _source(data, shots)
    n = source.num_bits
    if layers is None:
        layers = LAYERS_PER_QUBIT * n
    ansatz = Ansatz(n, whole("layers", layers, 1, MAX_LAYERS))
    iterations = whole("iterations", iterations)
    one_of("optimizer", optimizer, OPTIMIZERS)
    learning_rate = fraction("learning_rate", learning_rate)
    # JAX loads only once the arguments have passed, and before any query is spent.
    from qswap.losses.arrays import double_precision
    from qswap.variational.optimize import descend

    loss = _loss_terms(source, decays)
    with double_precision(), progress(None, "evaluations", "Training") as bar:

        def objective(angles: FloatArray) -> tuple[float, Any]:
            value, gradient = _value_and_gradient()(angles, ansatz, loss.spectrum, loss.target)
            bar.update()
            return float(value) + loss.constant, gradient

        start = rng.normal(0, START_SPREAD, ansatz.shape)
        angles, history = descend(objective, start, iterations, optimizer, learning_rate)
    return BornMachine(angles, history)


def _decays(bandwidths: Sequence[float]) -> FloatArray:
    """Return the factor by which each bandwidth's kernel falls with every bit that differs."""
    widths = np.array(bandwidths, float)
    if widths.ndim != 1 or not widths.size or not (widths > 0).all():
        raise ValueError(f"bandwidths must be a list of positive numbers, not {bandwidths!r}.")
    return np.exp(-1 / (2 * widths))


def _source(data: Any, shots: int) -> QueryOracle | Distribution:
    """Return what the loss is taken from, if it has few enough bits."""
    if isinstance(data, QueryOracle):
        whole("The number of bits", data.num_bits, 1, MAX_QUERIED_QUBITS)
        return data
    distribution = Distribution(data(shots) if isinstance(data, SampleOracle) else data)
    whole("The number of bits", distribution.num_bits, 1, MAX_BORN_QUBITS)
    return distribution


class _LossTerms(NamedTuple):
    """The loss as m . (spectrum m - 2 target) + constant, in the model's parity means m.

    Attributes:
        spectrum: The kernel's eigenvalue for each parity, in which basis it is diagonal.
        target: The data's parity means, each times its eigenvalue.
        constant: The data's mean kernel with themselves, or 0 if that is not known.
    """

    spectrum: FloatArray
    target: FloatArray
    constant: float


def _loss_terms(source: QueryOracle | Distribution, decays: FloatArray) -> _LossTerms:
    n = source.num_bits
    # Each kernel is a product over the bits, so an eigenvalue depends only on the parity's weight.
    weights = np.bitwise_count(np.arange(2**n)).astype(int)[:, None]
    spectrum = (((1 + decays) / 2) ** (n - weights) * ((1 - decays) / 2) ** weights).mean(1)
    if isinstance(source, QueryOracle):
        target = walsh_transform(_kernel_means(source, decays), _WALSH_FACTORS) / 2**n
        return _LossTerms(spectrum, target, 0.0)
    means = walsh_transform(source.probabilities(), _WALSH_FACTORS)
    return _LossTerms(spectrum, spectrum * means, float(spectrum @ means**2))


def _kernel_means(oracle: QueryOracle, decays: FloatArray) -> FloatArray:
    """Ask for the mean of K(x, .) at every x, stretched to the oracle's bounds and back."""
    n = oracle.num_bits
    low, high = oracle.bounds
    distances = np.arange(n + 1)[:, None]
    by_distance = low + (high - low) * (decays**distances).mean(1)
    place_values = 1 << np.arange(n)

    def kernel(x: int, bits: BoolArray) -> FloatArray:
        return by_distance[np.bitwise_count((bits @ place_values) ^ x)]

    answers = np.array([oracle(partial(kernel, x)) for x in range(2**n)])
    return (answers - low) / (high - low)


@cache
def _value_and_gradient() -> Any:
    """Return the loss without its constant, and its gradient, compiled once for each ansatz."""
    from qswap.losses.arrays import jax

    def loss(angles: Any, ansatz: Ansatz, spectrum: Any, target: Any) -> Any:
        state = ansatz.columns(angles, 1, jax.numpy, jax.lax.scan)[:, 0]
        means = walsh_transform(state.real**2 + state.imag**2, _WALSH_FACTORS)
        return means @ (spectrum * means - 2 * target)

    return jax.jit(jax.value_and_grad(loss), static_argnums=1)
