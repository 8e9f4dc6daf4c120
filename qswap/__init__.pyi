from . import circuits, clifford, ensembles
from .circuits.swap import swap_test
from .distances.moments import (
    frame_potential,
    haar_distance,
    haar_frame_potential,
    mmd,
    moment_operator,
)
from .distances.overlaps import overlaps
from .distances.transport import wasserstein
from .ensembles.ensemble import Ensemble
from .estimators.estimate import Estimate, OverlapEstimate
from .estimators.noise import NoiseError
from .execution.ideal import BackendError
from .execution.preview import Preview
from .execution.remote import Pending
from .readers.ensembles import load_ensemble
from .readers.samples import load_samples
from .runs import RunStatus, cancel, plan, resume, status, submit
from .swap.api import estimate_mmd, estimate_overlaps, estimate_wasserstein
from .swap.check import DeviceCheck, check_backend
from .swap.data import SwapData, load_tallies

__version__: str
__all__ = [
    "BackendError",
    "DeviceCheck",
    "Ensemble",
    "Estimate",
    "NoiseError",
    "OverlapEstimate",
    "Pending",
    "Preview",
    "RunStatus",
    "SwapData",
    "cancel",
    "check_backend",
    "circuits",
    "clifford",
    "ensembles",
    "estimate_mmd",
    "estimate_overlaps",
    "estimate_wasserstein",
    "frame_potential",
    "haar_distance",
    "haar_frame_potential",
    "load_ensemble",
    "load_samples",
    "load_tallies",
    "mmd",
    "moment_operator",
    "overlaps",
    "plan",
    "resume",
    "status",
    "submit",
    "swap_test",
    "wasserstein",
]
