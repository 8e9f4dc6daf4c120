"""The papers' experiments. Each is a set of independent tasks, and a summary of their records."""

from qswap.studies.complexity import sample_complexity

__all__ = ["sample_complexity"]
