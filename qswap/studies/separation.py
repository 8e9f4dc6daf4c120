"""Samples against statistical queries, on the same Clifford circuits."""

import numpy as np

from qswap import born, clifford, queries
from qswap.studies.workers import Record, Task

_BUDGET = 300


def _learners(
    n: int, depth: int, trial: int, train: bool, rng: np.random.Generator
) -> list[Record]:
    # A uniform distribution is what every learner starts from, so those circuits are left out.
    while (truth := clifford.born_distribution(clifford.brickwork(n, depth, rng))).dimension == n:
        pass
    oracle = queries.SampleOracle(truth, rng)
    sampled = clifford.learn(oracle, "exact", num_bits=n, delta=1e-6).subspace
    full, short = (queries.learn(queries.QueryOracle(truth), budget) for budget in (10**7, _BUDGET))
    results = {
        "samples": (oracle.queries, sampled.total_variation(truth)),
        "queries": (full.last_find, full.subspace.total_variation(truth)),
        f"{_BUDGET} queries": (short.queries, short.subspace.total_variation(truth)),
    }
    if train:
        machine = born.train(oracle := queries.SampleOracle(truth, rng), 10, rng, iterations=300)
        results["Born machine"] = oracle.queries, machine.total_variation(truth)
    return [
        {
            "learner": name,
            "qubits": n,
            "depth": depth,
            "trial": trial,
            "cost": cost,
            "total_variation": distance,
        }
        for name, (cost, distance) in results.items()
    ]


def tasks(quick: bool) -> list[Task]:
    """Circuits of each width and depth. Born machines take up to 10 qubits."""
    widths, depths, count = (
        ((4, 6, 8), (2, 32), 4) if quick else (range(4, 18, 2), (1, 2, 4, 8, 16, 64), 12)
    )
    return [
        Task.of(_learners, n, d, t, n <= 10 and t < count // 3)
        for n in widths
        for d in depths
        for t in range(count)
    ]


def summary(rows: list[Record]) -> Record:
    """Give, at the greatest depth, each learner's worst error and how its cost grows with width."""
    deepest, result = max(row["depth"] for row in rows), {}
    for name, paper in (("samples", "linear"), ("queries", "exponential"), ("Born machine", None)):
        own = [row for row in rows if (row["learner"], row["depth"]) == (name, deepest)]
        widths = sorted({row["qubits"] for row in own})
        costs = [np.mean([row["cost"] for row in own if row["qubits"] == n]) for n in widths]
        result[name] = {
            "cost_factor_per_qubit": float(np.exp(np.polyfit(widths, np.log(costs), 1)[0])),
            "worst_total_variation": max(row["total_variation"] for row in own),
            "paper": paper,
        }
    return result
