"""Training a Born machine, from samples or from statistical queries."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.linalg import hadamard

from qswap._internal.arguments import FloatArray, Seed, fraction, generator, one_of, whole
from qswap._internal.progress import progress
from qswap.born.model import BornMachine
from qswap.queries.oracles import Distribution, QueryOracle, SampleOracle
from qswap.variational.ansatz import OPTIMIZERS, Ansatz

MAX_BORN_QUBITS = 16
MAX_QUERIED_QUBITS = 12


def train(
    data: Any,
    layers: int | None = None,
    rng: Seed = None,
    *,
    bandwidths: Sequence[float] = (0.25, 0.5, 1, 2, 4),
    iterations: int = 1000,
    optimizer: str = "lbfgs",
    learning_rate: float = 0.05,
    shots: int = 10_000,
) -> BornMachine:
    """Minimise the MMD of the kernel K(x, y) = mean of exp(-|x - y|^2 / (2 bandwidth)).

    Args:
        data: samples or a distribution; a `SampleOracle`, which is asked for `shots`; or a
            `QueryOracle`, which is asked for the mean of K(x, .) at every x.
        layers: by default, three for each qubit.
    """
    widths, rng = np.array(bandwidths, float), generator(rng)
    if widths.ndim != 1 or not widths.size or not (widths > 0).all():
        raise ValueError(f"bandwidths must be a list of positive numbers, not {bandwidths!r}.")
    ratios = np.exp(-1 / (2 * widths))
    source = (
        data
        if isinstance(data, QueryOracle)
        else Distribution(data(shots) if isinstance(data, SampleOracle) else data)
    )
    n = whole(
        "The number of bits",
        source.num_bits,
        1,
        MAX_QUERIED_QUBITS if source is data else MAX_BORN_QUBITS,
    )
    ansatz = Ansatz(n, whole("layers", 3 * n if layers is None else layers, 1, 1000))
    settings = whole("iterations", iterations), one_of("optimizer", optimizer, OPTIMIZERS)
    from qswap.variational.optimize import descend, double_precision

    # The kernel is diagonal in the parities, with a weight that depends on their number of bits.
    ones = np.bitwise_count(np.arange(2**n)).astype(int)[:, None]
    spectrum = (((1 + ratios) / 2) ** (n - ones) * ((1 - ratios) / 2) ** ones).mean(1)
    if isinstance(source, QueryOracle):
        pull, constant = _walsh(_kernel_means(source, ratios)) / 2**n, 0.0
    else:
        means = _walsh(source.probabilities())
        pull, constant = spectrum * means, float(spectrum @ means**2)
    with double_precision(), progress(None, "evaluations", "Training") as bar:

        def objective(angles: FloatArray) -> tuple[float, Any]:
            value, gradient = _compiled()(angles, ansatz, spectrum, pull)
            bar.update()
            return float(value) + constant, gradient

        # Large angles start on a plateau: bars and stripes then ends 0.1 off, rather than 0.005.
        start = rng.normal(0, 0.2, ansatz.shape)
        return BornMachine(
            *descend(objective, start, *settings, fraction("learning_rate", learning_rate))
        )


def _walsh(values: Any) -> Any:
    low = 2 ** (len(values).bit_length() // 2)
    return (
        hadamard(len(values) // low, float) @ values.reshape(-1, low) @ hadamard(low, float)
    ).ravel()


def _kernel_means(oracle: QueryOracle, ratios: FloatArray) -> FloatArray:
    (low, high), n = oracle.bounds, oracle.num_bits
    by_distance = low + (high - low) * (ratios ** np.arange(n + 1)[:, None]).mean(1)

    def kernel(x: int, bits: Any) -> FloatArray:
        return by_distance[np.bitwise_count(bits @ (1 << np.arange(n)) ^ x)]

    return (np.array([oracle(partial(kernel, x)) for x in range(2**n)]) - low) / (high - low)


@cache
def _compiled() -> Any:
    from qswap.variational.optimize import jax

    def loss(angles: Any, ansatz: Ansatz, spectrum: Any, pull: Any) -> Any:
        state = ansatz.columns(angles, 1, jax.numpy, jax.lax.scan)[:, 0]
        means = _walsh(state.real**2 + state.imag**2)
        return means @ (spectrum * means - 2 * pull)

    return jax.jit(jax.value_and_grad(loss), static_argnums=1)
