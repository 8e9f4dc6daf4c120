"""Training. QuDDPM runs in a new process, against 100 iterations of the recipe, scaled up."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax
from qiskit.quantum_info import Statevector

import qswap as qs
from benchmarks.harness import Row, peak, python, timed

OURS = """
import time, qswap as qs, qswap.quddpm.objective
data, start = qs.ensembles.circular({}), time.perf_counter()
qs.quddpm.train(data)
print(time.perf_counter() - start)
"""
PAULIS = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]]])
SIGNS = np.array([1, 1, 1, -1, 1, 1, -1, 1]).reshape(2, 2, 2)


def one_state(angles, state, key):
    vector = jnp.zeros(8, complex).at[:2].set(state).reshape(2, 2, 2)
    for layer in angles:
        for axis, turns in enumerate(layer):
            for angle, pauli in zip(turns, PAULIS, strict=True):
                gate = jnp.cos(angle / 2) * np.eye(2) - 1j * jnp.sin(angle / 2) * pauli
                vector = jnp.moveaxis(jnp.tensordot(gate, vector, (1, axis)), 0, axis)
        vector = vector * SIGNS
    branches = vector.reshape(4, 2)
    branch = branches[jax.random.categorical(key, jnp.log((abs(branches) ** 2).sum(1)))]
    return branch / jnp.linalg.norm(branch)


def loss(angles, noise, data, key):
    states = jax.vmap(one_state, (None, 0, 0))(angles, noise, jax.random.split(key, len(noise)))
    pairs = (states, states), (data, data), (states, data)
    own, theirs, across = ((abs(x.conj() @ y.T) ** 4).mean() for x, y in pairs)
    return own + theirs - 2 * across


def recipe(size: int = 1000, count: int = 100) -> float:
    adam, angles = optax.adam(5e-4), jax.random.normal(jax.random.key(0), (6, 3, 2))
    noise, data = (
        jnp.asarray(e.states) for e in (qs.ensembles.haar(size), qs.ensembles.circular(size))
    )

    @jax.jit
    def step(angles, state, index):
        change, state = adam.update(
            jax.grad(loss)(angles, noise, data, jax.random.key(index)), state
        )
        return angles + change, state

    def iterate(count: int) -> None:
        carried = angles, adam.init(angles)
        for index in range(count):
            carried = step(*carried, index)
        carried[0].block_until_ready()

    iterate(1)
    return timed(lambda: iterate(count))[0] * 300_000 / count


def rows() -> Iterator[Row]:
    each = recipe()
    for size in (100, 1000, 10_000):
        work = python("-c", OURS.format(size))
        ours = min(float(work().stdout) for _ in range(2))
        theirs = each if size == 1000 else recipe(size, 100 if size < 1000 else 2)
        yield Row(
            f"QuDDPM, {size:,} states on the circle", ours, peak(work), "the paper's recipe", theirs
        )
    for side in (2, 3):
        data = qs.born.bars_and_stripes(side, side)
        ansatz = qs.born.train(data, iterations=1).ansatz
        circuit = ansatz.circuit(np.ones(ansatz.shape))
        shifts = 100 * (2 * np.prod(ansatz.shape) + 1)
        ours, theirs = partial(qs.born.train, data, iterations=100), partial(Statevector, circuit)
        yield Row.of(
            f"Born machine, {side**2} q, 100 iterations",
            ours,
            "parameter shifts on Statevector",
            theirs,
            shifts,
        )
