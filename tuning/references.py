"""Print how the share by which qubits are purified changes the error of their vectors.

    python -m tuning.references

Each row has an order and the shots of each reference, the share that gives Haar-random states the
least mean square error, and the share that qswap uses. The errors are relative to no purifying.
"""

import numpy as np

from qswap._internal.random_states import random_states
from qswap.analysis.moment_space import fidelities, moment_space
from qswap.analysis.powers import overlap_power
from qswap.analysis.referenced import purifying_share

STATES = 20_000


def row(k: int, shots: int, rng: np.random.Generator) -> str:
    space = moment_space(2, k)
    states = random_states((STATES,), 2, rng)
    zeros = rng.binomial(shots, (1 + fidelities(states, space.references)) / 2)
    every_tally = np.full(shots + 1, shots), np.arange(shots + 1)
    powers = [overlap_power(*every_tally, j)[zeros] for j in range(space.highest_power + 1)]

    def error(share: float) -> float:
        vectors = space.estimated(powers, np.full(STATES, share)).vectors
        return float(((vectors - space.of_states(states)) ** 2).sum())

    best = min(np.linspace(0, 1, 21), key=error)
    used = float(purifying_share(np.array(shots)))
    cells = (f"{share:.2f}: {error(share) / error(0):.2f}" for share in (best, used))
    return f"| {k} | {shots} | {' | '.join(cells)} |"


if __name__ == "__main__":
    print("| k | Shots | Best share: error | Share in use: error |\n| --- | --- | --- | --- |")
    generator = np.random.default_rng(0)
    for order in 1, 2, 4:
        for count in 8, 32, 300:
            print(row(order, count, generator))
