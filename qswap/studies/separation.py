"""Samples against statistical queries, on the same Clifford circuits (arXiv:2110.05517)."""

from dataclasses import dataclass

import numpy as np

from qswap import born, clifford, queries
from qswap.studies.workers import Piece, Record

# The chance that the learner from samples fails: so small that no circuit of the study should.
_SAMPLES_DELTA = 1e-6
# One learner from queries may ask for every parity of the widest circuit. The other has a budget
# that covers only shallow or narrow circuits.
_AMPLE_QUERIES = 10**7
_FEW_QUERIES = 300

# A Born machine trains on all 2^n amplitudes, and is the slowest learner. These limits are rules of
# thumb that keep the study short, so its error is not the least that it could reach.
_BORN_MAX_QUBITS = 10
_BORN_LAYERS = 10
_BORN_ITERATIONS = 300

# How the paper says that each learner's cost grows with the width of a deep circuit.
_PAPER_GROWTH = {"samples": "linear", "queries": "exponential", "Born machine": None}


@dataclass(frozen=True)
class _Scale:
    """The circuits' widths and depths, and how many are drawn of each."""

    widths: tuple[int, ...]
    depths: tuple[int, ...]
    circuits: int
    born_circuits: int  # Those among them on which a Born machine is trained too.


_FULL = _Scale(
    widths=(4, 6, 8, 10, 12, 14, 16), depths=(1, 2, 4, 8, 16, 64), circuits=12, born_circuits=4
)
_QUICK = _Scale(widths=(4, 6, 8), depths=(2, 32), circuits=4, born_circuits=1)


@dataclass(frozen=True)
class _Score:
    """The samples or queries that a learner used, and how far it ended from the truth."""

    cost: int
    total_variation: float


def pieces(quick: bool) -> list[Piece]:
    """List the random brickwork circuits to be learned.

    Args:
        quick: Whether to take fewer and narrower circuits.

    Returns:
        A piece for each width, depth and circuit.
    """
    scale = _QUICK if quick else _FULL
    work = []
    for n in scale.widths:
        for depth in scale.depths:
            for trial in range(scale.circuits):
                train = n <= _BORN_MAX_QUBITS and trial < scale.born_circuits
                work.append(Piece.of(_learners, n, depth, trial, train))
    return work


def _learners(
    n: int, depth: int, trial: int, train: bool, rng: np.random.Generator
) -> list[Record]:
    """Return a row for each learner of one circuit; with `train`, for a Born machine too."""
    truth = _nonuniform_distribution(n, depth, rng)
    ample = queries.learn(queries.QueryOracle(truth), _AMPLE_QUERIES)
    few = queries.learn(queries.QueryOracle(truth), _FEW_QUERIES)
    scores = {
        "samples": _learn_from_samples(truth, rng),
        "queries": _Score(ample.last_find, ample.subspace.total_variation(truth)),
        f"{_FEW_QUERIES} queries": _Score(few.queries, few.subspace.total_variation(truth)),
    }
    if train:
        scores["Born machine"] = _train_born_machine(truth, rng)
    return [
        {
            "learner": learner,
            "qubits": n,
            "depth": depth,
            "trial": trial,
            "cost": score.cost,
            "total_variation": score.total_variation,
        }
        for learner, score in scores.items()
    ]


def _nonuniform_distribution(
    n: int, depth: int, rng: np.random.Generator
) -> clifford.AffineSubspace:
    """Draw circuits until one's output is not uniform, which is what every learner starts from."""
    while True:
        distribution = clifford.born_distribution(clifford.brickwork(n, depth, rng))
        if distribution.dimension < n:
            return distribution


def _learn_from_samples(truth: clifford.AffineSubspace, rng: np.random.Generator) -> _Score:
    oracle = queries.SampleOracle(truth, rng)
    learned = clifford.learn(oracle, "exact", num_bits=truth.num_bits, delta=_SAMPLES_DELTA)
    return _Score(oracle.queries, learned.subspace.total_variation(truth))


def _train_born_machine(truth: clifford.AffineSubspace, rng: np.random.Generator) -> _Score:
    oracle = queries.SampleOracle(truth, rng)
    machine = born.train(oracle, _BORN_LAYERS, rng, iterations=_BORN_ITERATIONS)
    return _Score(oracle.queries, machine.total_variation(truth))


def summary(rows: list[Record]) -> Record:
    """Say how each learner does at the greatest depth.

    Args:
        rows: The rows of all pieces.

    Returns:
        For each learner: the factor by which a further qubit multiplies its mean cost
        ("cost_factor_per_qubit"), its "worst_total_variation", and the growth that the paper
        proves ("paper").
    """
    greatest_depth = max(row["depth"] for row in rows)
    deepest = [row for row in rows if row["depth"] == greatest_depth]
    result = {}
    for learner, growth in _PAPER_GROWTH.items():
        own = [row for row in deepest if row["learner"] == learner]
        result[learner] = {
            "cost_factor_per_qubit": _cost_factor_per_qubit(own),
            "worst_total_variation": max(row["total_variation"] for row in own),
            "paper": growth,
        }
    return result


def _cost_factor_per_qubit(rows: list[Record]) -> float:
    """Fit the mean cost as a constant times factor^qubits, and return the factor."""
    widths = sorted({row["qubits"] for row in rows})
    costs = [np.mean([row["cost"] for row in rows if row["qubits"] == n]) for n in widths]
    slope, _ = np.polyfit(widths, np.log(costs), 1)
    return float(np.exp(slope))
