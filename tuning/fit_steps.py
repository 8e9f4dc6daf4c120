"""The steps of a fit from shots: the median MMD-2 that each setting reaches, one change at a time.

Run it as `PYTHONPATH=tests python -m tuning.fit_steps`. The tests use other seeds.
"""

from unittest.mock import patch

import numpy as np
from helpers.targets import random_model

import qswap as qs
from qswap.analysis import gradient

SHAPES = [(1, 3), (2, 2), (4, 2)]
SEEDS = range(12)
CHANGES = {
    "SCOUTS": [2, 5],
    "FINAL_STEP": [0.3, 1],
    "GUIDED_SHARE": [1e-9, 1],
    "MOMENTUM": [0.1, 0.7],
    "SCALE_MEMORY": [0.5],
}


def reached(**options) -> str:
    medians = []
    for qubits, layers in SHAPES:
        distances = []
        for rng in map(np.random.default_rng, SEEDS):
            circuit, data, latent = random_model(rng, qubits, layers)
            fit = qs.fit(
                circuit, data, latent, shots=1_600_000, backend="analytic", rng=rng, **options
            )
            distances.append(qs.mmd(fit.ensemble, data))
        medians.append(f"{np.median(distances):.4f}")
    return "  ".join(medians)


if __name__ == "__main__":
    print("Qubits and layers", *SHAPES)
    print("defaults", reached())
    for iterations in (40, 100):
        print("iterations", iterations, reached(iterations=iterations))
    for rate in (0.3, 0.9):
        print("learning_rate", rate, reached(learning_rate=rate))
    for name, values in CHANGES.items():
        for value in values:
            with patch.object(gradient, name, value):
                print(name, value, reached())
