"""From a plan of pairs to tallies, on the fast path or on a backend."""

from collections.abc import Mapping

import numpy as np

from qswap.arguments import Seed, generator
from qswap.ensembles.ensemble import Ensemble, check_comparable
from qswap.estimators.tallies import Block, Pairs, Side
from qswap.execution.bits import to_columns
from qswap.execution.local import connect
from qswap.execution.seam import execute
from qswap.swap.data import SwapData
from qswap.swap.fast import zero_probabilities
from qswap.swap.requests import pair_requests


class Experiment:
    """SWAP tests of two ensembles on one backend."""

    def __init__(
        self, a: Ensemble, b: Ensemble, backend: str | None = None, rng: Seed = None
    ) -> None:
        check_comparable(a, b)
        self.ensembles = {"a": a, "b": b}
        self.a, self.b = (Side(e.weights, e.is_pure, e.fingerprint) for e in (a, b))
        self.device = None if backend is None else connect(backend)
        self.seed = int(generator(rng).integers(2**63))
        self.rng = np.random.default_rng(self.seed)

    def measure(self, plan: Mapping[str, Pairs]) -> SwapData:
        """Run the tests of a plan."""
        blocks = {name: self._block(name, pairs) for name, pairs in plan.items()}
        dimension = self.ensembles["a"].dimension
        return SwapData(
            self.a, self.b, dimension, blocks, "ideal Aer", (self.seed,), self.ensembles
        )

    def _block(self, name: str, pairs: Pairs) -> Block:
        first, second = (self.ensembles[letter] for letter in name)
        if self.device is None:
            chances = zero_probabilities(first, second, pairs.rows, pairs.columns)
            return pairs.measured(self.rng.binomial(pairs.shots, chances))
        parts = list(pair_requests(first, second, pairs.rows, pairs.columns, pairs.shots))
        results = execute([request for _, request in parts], self.device, self.rng)
        owners = np.concatenate([np.repeat(at, request.shots) for at, request in parts])
        bits = np.concatenate([to_columns(result)[:, 0] for result in results])
        bits = bits[np.argsort(owners, kind="stable")]
        ones = np.add.reduceat(bits, np.cumsum(pairs.shots) - pairs.shots, dtype=int)
        return pairs.measured(pairs.shots - ones, bits)
