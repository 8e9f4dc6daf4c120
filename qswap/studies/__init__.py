"""The papers' experiments. Each is a set of independent pieces, and a summary of their rows."""

from qswap.studies.complexity import Complexity, sample_complexity

__all__ = ["Complexity", "sample_complexity"]
