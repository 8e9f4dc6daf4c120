"""The paper's training task, in a new process, against 100 iterations of its recipe, scaled up."""

import subprocess
import sys
from collections.abc import Iterator

import jax
import jax.numpy as jnp
import numpy as np
import optax

import qswap as qs
from benchmarks.harness import Row, timed

OURS = """
import time, qswap as qs, qswap.quddpm.losses
data, start = qs.ensembles.circular(1000), time.perf_counter()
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


def recipe() -> float:
    adam, angles = optax.adam(5e-4), jax.random.normal(jax.random.key(0), (6, 3, 2))
    noise, data = (
        jnp.asarray(e.states) for e in (qs.ensembles.haar(1000), qs.ensembles.circular(1000))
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

    iterate(2)
    return timed(lambda: iterate(100))[0] * 3000


def rows() -> Iterator[Row]:
    ours = min(float(subprocess.check_output([sys.executable, "-c", OURS])) for _ in range(2))
    yield Row("QuDDPM on the circle, compilation included", ours, "the paper's recipe", recipe())
