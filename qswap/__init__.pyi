from . import (
    born,
    circuits,
    clifford,
    ensembles,
    formulas,
    plot,
    quddpm,
    queries,
    studies,
    tomography,
)
from .analysis.estimate import Estimate, OverlapEstimate
from .analysis.noise import NoiseError
from .circuits.swap import swap_test
from .ensembles.ensemble import Ensemble
from .exact.balls import find_balls
from .exact.hypotheses import design_test, hierarchy, two_sample_test, wasserstein_floor
from .exact.moments import (
    frame_potential,
    haar_distance,
    mmd,
    moment_operator,
)
from .exact.overlaps import overlaps
from .exact.transport import transport_plan, wasserstein
from .execution.ideal import BackendError
from .execution.preview import Preview
from .execution.remote import Pending
from .execution.single import measure_circuit
from .formulas import haar_frame_potential
from .readers.ensembles import load_ensemble
from .readers.records import load_records
from .readers.samples import load_samples
from .runs import RunStatus, cancel, plan, resume, status, submit
from .studies.reproduce import reproduce
from .swap.api import (
    estimate_frame_potential,
    estimate_haar_distance,
    estimate_mmd,
    estimate_overlaps,
    estimate_wasserstein,
)
from .swap.check import DeviceCheck, check_backend
from .swap.data import SwapData, load_tallies
from .swap.questions import estimate_design, estimate_hierarchy, estimate_two_sample, shots_needed
from .swap.records import from_records
from .verdicts import DesignVerdict, Hierarchy, TestResult

__version__: str
__all__ = [
    "BackendError",
    "DesignVerdict",
    "DeviceCheck",
    "Ensemble",
    "Estimate",
    "Hierarchy",
    "NoiseError",
    "OverlapEstimate",
    "Pending",
    "Preview",
    "RunStatus",
    "SwapData",
    "TestResult",
    "born",
    "cancel",
    "check_backend",
    "circuits",
    "clifford",
    "design_test",
    "ensembles",
    "estimate_design",
    "estimate_frame_potential",
    "estimate_haar_distance",
    "estimate_hierarchy",
    "estimate_mmd",
    "estimate_overlaps",
    "estimate_two_sample",
    "estimate_wasserstein",
    "find_balls",
    "formulas",
    "frame_potential",
    "from_records",
    "haar_distance",
    "haar_frame_potential",
    "hierarchy",
    "load_ensemble",
    "load_records",
    "load_samples",
    "load_tallies",
    "measure_circuit",
    "mmd",
    "moment_operator",
    "overlaps",
    "plan",
    "plot",
    "quddpm",
    "queries",
    "reproduce",
    "resume",
    "shots_needed",
    "status",
    "studies",
    "submit",
    "swap_test",
    "tomography",
    "transport_plan",
    "two_sample_test",
    "wasserstein",
    "wasserstein_floor",
]
