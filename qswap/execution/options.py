"""The keywords of every function that runs circuits."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, TypedDict

from qswap._internal.arguments import Seed
from qswap._internal.storage import PathLike
from qswap.hardware.preview import Preview


class OptionsButBackend(TypedDict, total=False):
    """How a task runs. `RUN_KEYWORDS` explains each."""

    rng: Seed
    store: PathLike | None
    fresh: bool
    wait: bool
    confirm: Callable[[Preview], bool] | None
    executor: Executor | None
    options: Mapping[str, Any] | None
    qubits: Iterable[int] | None
    parallel: int | None


class RunOptions(OptionsButBackend, total=False):
    """Where and how a task runs."""

    backend: Any


class NoiseOptions(RunOptions, total=False):
    """The same where noise can be corrected. `NOISE_KEYWORDS` explains the others."""

    mitigate: bool
    twirl: bool | None


class SwapOptions(NoiseOptions, total=False):
    """The same for SWAP tests. `SWAP_KEYWORDS` explains the other."""

    test: str


# These texts end the docstring of each function that takes the keywords.
RUN_KEYWORDS = """\
backend: Where the circuits run. None is ideal Aer, on its fastest path. Else "aer", a name
    such as "fake_torino" or "ibm_fez", an Aer NoiseModel, any BackendV2 or any SamplerV2.
    For estimates, "analytic" draws ideal shots from exact overlaps, and runs no circuit.
rng: A seed or a NumPy Generator. On a simulator, the same seed gives the same result.
store: A run folder, from which the same call or `resume` goes on. A real device always gets
    one, by default under ~/.qswap/runs.
fresh: Whether to pay again for a run that has finished in its default folder.
wait: False leaves a real device's jobs in its queue, and raises `Pending`.
confirm: A function that sees the `Preview` before any shot, and returns whether to go on.
executor: Any concurrent.futures.Executor, to share out a simulator's jobs.
options: For IBM's sampler, such as {"rep_delay": 1e-4, "dynamical_decoupling": {"enable": True}};
    a fake_ backend checks and prices the same. For another backend, keywords of its `run`.
qubits: The physical qubits that may be used. By default, any.
parallel: The most tests that share one execution of a chip. By default, as many as it holds well.
"""
NOISE_KEYWORDS = """\
mitigate: False gives the value for what a noisy device made, and spends no shot on correcting it.
twirl: Whether a noisy device's gates, readout and states are randomised, which turns coherent
    errors into ones that can be corrected. By default they are, unless mitigate is False.
"""
SWAP_KEYWORDS = """\
test: "cswap", the default; "bell", which needs no ancilla and far fewer gates; or, for estimates,
    "shadow", which measures single copies of up to 6 qubits in random Pauli bases.
"""
