from . import (
    born,
    circuits,
    clifford,
    ensembles,
    formulas,
    losses,
    plot,
    quddpm,
    queries,
    studies,
    tomography,
)
from ._internal.errors import BackendError, Pending
from .analysis.estimate import Estimate
from .analysis.noise import NoiseError
from .analysis.overlaps import OverlapEstimate
from .circuits.swap import swap_test
from .ensembles.ensemble import Ensemble
from .exact.balls import find_balls
from .exact.histogram import expressibility
from .exact.hypotheses import design_test, hierarchy, two_sample_test, wasserstein_floor
from .exact.moments import (
    frame_potential,
    haar_distance,
    mmd,
    moment_operator,
    witness,
)
from .exact.overlaps import overlaps
from .exact.trace_norm import trace_distance
from .exact.transport import transport_plan, wasserstein
from .formulas import haar_frame_potential
from .hardware.preview import Preview
from .readers.ensembles import load_ensemble
from .readers.records import load_records
from .readers.samples import load_samples
from .readers.snapshots import load_snapshots
from .schemes.copy_data import CopyData
from .schemes.records import from_records
from .schemes.saved import load_tallies
from .schemes.snapshot_data import SnapshotData
from .schemes.snapshots import from_snapshots
from .schemes.swap_data import SwapData
from .studies.reproduce import reproduce
from .tasks.check import DeviceCheck, check_backend
from .tasks.distances import (
    estimate_frame_potential,
    estimate_haar_distance,
    estimate_mmd,
    estimate_overlaps,
    estimate_wasserstein,
    estimate_witness,
)
from .tasks.fit_result import Fit
from .tasks.prepared import PreparedBatch, load_batch, prepare
from .tasks.rehearsal import shots_needed
from .tasks.runs import plan, resume, submit
from .tasks.sampling import measure_circuit
from .tasks.status import RunStatus, cancel, status
from .tasks.verdicts import estimate_design, estimate_hierarchy, estimate_two_sample
from .variational.fitting import fit
from .verdicts import DesignVerdict, Hierarchy, TestResult
from .witnesses import Witness

__version__: str
__all__ = [
    "BackendError",
    "CopyData",
    "DesignVerdict",
    "DeviceCheck",
    "Ensemble",
    "Estimate",
    "Fit",
    "Hierarchy",
    "NoiseError",
    "OverlapEstimate",
    "Pending",
    "PreparedBatch",
    "Preview",
    "RunStatus",
    "SnapshotData",
    "SwapData",
    "TestResult",
    "Witness",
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
    "estimate_witness",
    "expressibility",
    "find_balls",
    "fit",
    "formulas",
    "frame_potential",
    "from_records",
    "from_snapshots",
    "haar_distance",
    "haar_frame_potential",
    "hierarchy",
    "load_batch",
    "load_ensemble",
    "load_records",
    "load_samples",
    "load_snapshots",
    "load_tallies",
    "losses",
    "measure_circuit",
    "mmd",
    "moment_operator",
    "overlaps",
    "plan",
    "plot",
    "prepare",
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
    "trace_distance",
    "transport_plan",
    "two_sample_test",
    "wasserstein",
    "wasserstein_floor",
    "witness",
]
