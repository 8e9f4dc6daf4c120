"""What every scheme does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from qiskit.primitives import BitArray

from qswap._internal.arguments import BoolArray, FloatArray
from qswap.analysis.data import RunData
from qswap.schemes.batch import Batch

STORED_UNCORRECTED = (
    "This run was stored without the shots that would correct all of its noise, so its error bar "
    "is for what the device made. A new run corrects it."
)


class StatedNoise(NamedTuple):
    """What a device's figures say of a compiled circuit: its gain, and each bit's readout error."""

    gain: float
    readout_errors: FloatArray


class Scheme[Data: RunData](ABC):
    """A way to measure some ensembles, or a circuit. It runs nothing itself.

    Attributes:
        combines_rows: Whether its estimates need the shots of different rows to be independent.
    """

    combines_rows: ClassVar[bool] = True

    @abstractmethod
    def batch(self, plan: Any, data: Data, rng: np.random.Generator) -> Batch:
        """Return the circuits that measure a plan, given the data of the earlier rounds."""

    @abstractmethod
    def added(self, data: Data, batch: Batch, bits: Sequence[BitArray]) -> Data:
        """Return the data with a batch's shots: for each sweep, those of one row after another."""

    def gain_scores(self, bits: BoolArray) -> FloatArray | None:
        """Score each shot, so that the mean of IDENTICAL rows less that of ORTHOGONAL is the gain.

        Args:
            bits: A row for each shot.

        Returns:
            The scores. With None, tiles are neither measured nor dropped.
        """
        return None

    def can_spare(self, batch: Batch, kept: Sequence[BoolArray]) -> bool:
        """Say whether estimates stay right with only the `kept` rows of each sweep."""
        return False

    def rehearsed(
        self, data: Data, batch: Batch, noise: Sequence[StatedNoise], rng: np.random.Generator
    ) -> Data | None:
        """Return the data with shots invented for a forecast, under each sweep's noise; or None."""
        return None
