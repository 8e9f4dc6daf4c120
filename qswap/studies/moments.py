"""Random circuits' output distributions against depth: Lemmas 4-9, 18, 19 of arXiv:2110.05517."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Statevector

from qswap._internal.arguments import FloatArray
from qswap.circuits.cliffords import brickwork, haar_brickwork, random_clifford
from qswap.clifford.support import born_distribution
from qswap.queries import bounds
from qswap.studies.workers import Piece, Record

# The total variation that counts as far from uniform: the middle of the range of Lemmas 6 and 9.
EPSILON = 1 / 12
# A query's tolerance. A Clifford circuit's <Z> is 0 or +-1, and this is halfway between.
TOLERANCE = 0.5

# The mean total variation from uniform is at least this (Lemma 19).
_LEAST_MEAN_TOTAL_VARIATION = 1 / 6
# For one qubit, twice the mean total variation is exactly this (Lemma 18).
_ONE_QUBIT_MEAN_L1_DISTANCE = 1 / 3


@dataclass(frozen=True)
class _Scale:
    """The circuits' width and depths, and how many are drawn of each kind."""

    num_qubits: int
    depths: tuple[int, ...]
    clifford_circuits: int
    haar_circuits: int  # Fewer, as they are only a comparison and each needs a state vector.
    global_cliffords: int  # More, as they test equalities and not bounds.


# The deepest come first, so that no core is left with a long piece at the end.
_FULL = _Scale(
    num_qubits=6,
    depths=(24, 16, 12, 8, 6, 4, 3, 2, 1),
    clifford_circuits=4000,
    haar_circuits=1000,
    global_cliffords=16_000,
)
_QUICK = _Scale(
    num_qubits=4,
    depths=(1, 2, 4, 8),
    clifford_circuits=300,
    haar_circuits=75,
    global_cliffords=1200,
)


def pieces(quick: bool) -> list[Piece]:
    """List the kinds of random circuit.

    Args:
        quick: Whether to take fewer, narrower and shallower circuits.

    Returns:
        For each depth, a piece for brickwork of Clifford gates and one for Haar gates. Then a piece
        for uniformly random Cliffords on all the qubits, and one for those on a single qubit.
    """
    scale = _QUICK if quick else _FULL
    work = []
    for depth in scale.depths:
        work.append(
            Piece.of(_moments, "clifford", scale.num_qubits, depth, scale.clifford_circuits)
        )
        work.append(Piece.of(_moments, "haar", scale.num_qubits, depth, scale.haar_circuits))
    for width in (scale.num_qubits, 1):
        work.append(Piece.of(_moments, "clifford", width, None, scale.global_cliffords))
    return work


def _moments(gates: str, n: int, depth: int | None, count: int, rng: np.random.Generator) -> Record:
    """Return the row of means over `count` circuits. A depth of None means global Cliffords."""
    distributions = np.array([_random_distribution(gates, n, depth, rng) for _ in range(count)])
    paper = _paper_values(n, depth)
    row: Record = {"gates": gates, "qubits": n, "depth": depth}
    for name, values in _statistics(distributions).items():
        row[name] = float(values.mean())
        row[f"{name}_stderr"] = float(values.std() / count**0.5)
        row[f"{name}_paper"] = paper[name]
    return row


def _random_distribution(
    gates: str, n: int, depth: int | None, rng: np.random.Generator
) -> FloatArray:
    """Draw a circuit, and return the probability P(x) of each of its outcomes."""
    if depth is None:
        return _clifford_distribution(random_clifford(n, rng))
    if gates == "haar":
        return Statevector(haar_brickwork(n, depth, rng)).probabilities()
    return _clifford_distribution(brickwork(n, depth, rng))


def _clifford_distribution(circuit: QuantumCircuit) -> FloatArray:
    outcomes = range(2**circuit.num_qubits)
    return np.asarray(born_distribution(circuit).probability(outcomes))


def _statistics(distributions: FloatArray) -> dict[str, FloatArray]:
    """Return, by column of results.csv, each circuit's value of what the lemmas average."""
    d = distributions.shape[1]
    collision_probability = (distributions**2).sum(1)
    total_variation = abs(distributions - 1 / d).sum(1) / 2
    z_of_qubit_0 = distributions @ (-1) ** np.arange(d)
    return {
        "first_moment": d * distributions[:, 0],  # d P(0)
        "same_moment": d * collision_probability,  # d^2 P(x)^2, averaged over x
        "other_moment": d * (1 - collision_probability) / (d - 1),  # d^2 P(x) P(y), over x != y
        "distinguished": abs(z_of_qubit_0) > TOLERANCE,
        "far": total_variation >= EPSILON,
        "total_variation": total_variation,
    }


def _paper_values(n: int, depth: int | None) -> dict[str, float]:
    """Return the paper's value or bound for the mean of each of the statistics."""
    return {
        "first_moment": 1,
        "same_moment": bounds.second_moment(n, depth, same=True),
        "other_moment": bounds.second_moment(n, depth, same=False),
        "distinguished": bounds.distinguishing_chance(n, TOLERANCE, depth),
        "far": bounds.far_chance(EPSILON),
        "total_variation": _LEAST_MEAN_TOTAL_VARIATION,
    }


def summary(rows: list[Record]) -> Record:
    """Set each lemma beside what was measured; a bound, at the depth where it is tightest.

    Args:
        rows: The rows of all pieces, in order.

    Returns:
        For each lemma, such as "lemma-4": the measured mean ("ours"), its "stderr", the paper's
        value ("paper"), and the "relation" that should hold between the two.
    """
    global_clifford, one_qubit = (row for row in rows if row["depth"] is None)
    layered = [row for row in rows if row["depth"] is not None and row["gates"] == "clifford"]
    return {
        "lemma-4": _comparison(global_clifford, "same_moment", "="),
        "lemma-5": _comparison(global_clifford, "distinguished", "<="),
        "lemma-6": _comparison(global_clifford, "far", ">="),
        "lemma-7": _tightest_comparison(layered, "same_moment", "<="),
        "lemma-8": _tightest_comparison(layered, "distinguished", "<="),
        "lemma-9": _tightest_comparison(layered, "far", ">="),
        "lemma-18": {
            "ours": 2 * one_qubit["total_variation"],
            "stderr": 2 * one_qubit["total_variation_stderr"],
            "relation": "=",
            "paper": _ONE_QUBIT_MEAN_L1_DISTANCE,
        },
        "lemma-19": _tightest_comparison(layered, "total_variation", ">="),
    }


def _comparison(row: Record, name: str, relation: str) -> Record:
    return {
        "ours": row[name],
        "stderr": row[f"{name}_stderr"],
        "relation": relation,
        "paper": row[f"{name}_paper"],
    }


def _tightest_comparison(rows: list[Record], name: str, relation: str) -> Record:
    """Return the comparison for the row that comes nearest to breaking the bound."""

    def ratio(row: Record) -> float:
        return row[name] / row[f"{name}_paper"]

    tightest = max(rows, key=ratio) if relation == "<=" else min(rows, key=ratio)
    return _comparison(tightest, name, relation)
