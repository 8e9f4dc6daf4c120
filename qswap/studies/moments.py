"""The output distributions of random circuits against depth: Lemmas 4 to 9, 18 and 19."""

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qswap.circuits.cliffords import brickwork, haar_brickwork, random_clifford
from qswap.clifford.support import born_distribution
from qswap.queries import bounds
from qswap.studies.workers import Record, Task

EPSILON, TOLERANCE = 1 / 12, 0.5


def _clifford(circuit: QuantumCircuit) -> np.ndarray:
    return np.asarray(born_distribution(circuit).probability(range(2**circuit.num_qubits)))


def _moments(gates: str, n: int, depth: int | None, count: int, rng: np.random.Generator) -> Record:
    def draw() -> np.ndarray:
        if depth is None:
            return _clifford(random_clifford(n, rng))
        if gates == "haar":
            return Statevector(haar_brickwork(n, depth, rng)).probabilities()
        return _clifford(brickwork(n, depth, rng))

    chances, d = np.array([draw() for _ in range(count)]), 2**n
    collisions, distances = (chances**2).sum(1), abs(chances - 1 / d).sum(1) / 2
    samples = {
        "first_moment": d * chances[:, 0],
        "same_moment": d * collisions,
        "other_moment": d * (1 - collisions) / (d - 1),
        "distinguished": abs(chances @ (-1) ** np.arange(d)) > TOLERANCE,
        "far": distances >= EPSILON,
        "total_variation": distances,
    }
    paper = 1, *(bounds.second_moment(n, depth, same) for same in (True, False))
    limits = (
        *paper,
        bounds.distinguishing_chance(n, TOLERANCE, depth),
        bounds.far_chance(EPSILON),
        1 / 6,
    )
    row: Record = {"gates": gates, "qubits": n, "depth": depth}
    for (name, values), limit in zip(samples.items(), limits, strict=True):
        row |= {
            name: float(values.mean()),
            f"{name}_stderr": float(values.std() / count**0.5),
            f"{name}_paper": limit,
        }
    return row


def tasks(quick: bool) -> list[Task]:
    """Brickwork of Clifford and of Haar gates, and global Cliffords."""
    n, depths, count = (
        (4, (1, 2, 4, 8), 300) if quick else (6, (24, 16, 12, 8, 6, 4, 3, 2, 1), 4000)
    )
    layered = [
        Task.of(_moments, gates, n, d, count // (1 + 3 * (gates == "haar")))
        for d in depths
        for gates in ("clifford", "haar")
    ]
    return layered + [Task.of(_moments, "clifford", width, None, 4 * count) for width in (n, 1)]


def summary(rows: list[Record]) -> Record:
    """Set each lemma beside what was measured; for bounds, at the depth where they are tightest."""
    whole, single = (row for row in rows if row["depth"] is None)
    layered = [row for row in rows if row["depth"] and row["gates"] == "clifford"]

    def beside(row: Record, name: str, relation: str) -> Record:
        return {
            "ours": row[name],
            "stderr": row[f"{name}_stderr"],
            "relation": relation,
            "paper": row[f"{name}_paper"],
        }

    def tightest(name: str, relation: str) -> Record:
        ratios = [row[name] / row[f"{name}_paper"] for row in layered]
        return beside(
            layered[int(np.argmax(ratios) if relation == "<=" else np.argmin(ratios))],
            name,
            relation,
        )

    return {
        "lemma-4": beside(whole, "same_moment", "="),
        "lemma-5": beside(whole, "distinguished", "<="),
        "lemma-6": beside(whole, "far", ">="),
        "lemma-7": tightest("same_moment", "<="),
        "lemma-8": tightest("distinguished", "<="),
        "lemma-9": tightest("far", ">="),
        "lemma-18": {
            "ours": 2 * single["total_variation"],
            "stderr": 2 * single["total_variation_stderr"],
            "relation": "=",
            "paper": 1 / 3,
        },
        "lemma-19": tightest("total_variation", ">="),
    }
