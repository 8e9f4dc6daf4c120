"""The output distributions of Clifford circuits: sampling them, and learning them back."""

from qswap.circuits.cliffords import brickwork, random_clifford
from qswap.clifford.affine import AffineSubspace
from qswap.clifford.checks import Check
from qswap.clifford.learning import Learned, learn, samples_needed
from qswap.clifford.model import Flip, Model, Rate
from qswap.clifford.report import Report, report
from qswap.clifford.sampling import sample
from qswap.clifford.scoring import Score
from qswap.clifford.support import NotAffine, born_distribution
from qswap.clifford.suspects import Suspect

__all__ = [
    "AffineSubspace",
    "Check",
    "Flip",
    "Learned",
    "Model",
    "NotAffine",
    "Rate",
    "Report",
    "Score",
    "Suspect",
    "born_distribution",
    "brickwork",
    "learn",
    "random_clifford",
    "report",
    "sample",
    "samples_needed",
]
