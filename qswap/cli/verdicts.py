"""`qswap test`, `hierarchy`, `design` and `shots`."""

from dataclasses import asdict
from typing import Annotated, Any

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Access, Json, Shots, Source, option, report
from qswap.cli.device_flags import qubit_list
from qswap.cli.outputs import PICTURES, Output, check_outputs


def _measuring(
    context: typer.Context, run: dict[str, Any], shots: int | None, **more: Any
) -> dict[str, Any]:
    """Return the keywords of an estimate; none, if the answer is to come from the states."""
    if shots is None and not common.needs_circuits(run):
        common.refuse_flags(
            context, "without --shots or --backend no circuit runs", *common.MEASURING
        )
        return {}
    return run | common.given(shots=shots) | more


@common.shared_options
def two_sample(
    read: Any,
    run: dict[str, Any],
    context: typer.Context,
    a: Source,
    b: Source,
    metric: common.Metric = "mmd",
    k: common.Order = 2,
    shots: Shots = None,
    access: Access = "chosen",
    method: common.Method = "auto",
    test: common.Test = "cswap",
    as_json: Json = False,
) -> None:
    """Test whether A and B are samples of one ensemble.

    \b
    Example:
      qswap test circular:200 haar:200 --k 2 --shots 1e5
    """
    if metric == "wasserstein":
        common.refuse_flags(context, "it is for --metric mmd", "k")
    first, second = read(run["rng"], a, b)
    if not (options := _measuring(context, run, shots, access=access, method=method, test=test)):
        return report(qs.two_sample_test(first, second, k, run["rng"], metric=metric), as_json)
    if metric != "mmd":
        raise ValueError("The test from shots uses MMD-k. Drop --metric, or --shots and --backend.")
    report(qs.estimate_two_sample(first, second, k, **options), as_json)


@common.shared_options
def hierarchy(
    read: Any,
    run: dict[str, Any],
    context: typer.Context,
    a: Source,
    b: Source,
    samples: Annotated[
        bool, option("Are the states samples, or the ensembles themselves?", "--samples/--fixed")
    ],
    max_k: Annotated[int, option("The highest order to try.")] = 4,
    shots: Shots = None,
    access: Access = "chosen",
    method: common.Method = "auto",
    test: common.Test = "cswap",
    plot: common.Plot = None,
    as_json: Json = False,
) -> None:
    """Find the lowest k at which MMD-k tells two ensembles apart.

    \b
    Examples:
      qswap hierarchy circular:300 haar:300 --samples
      qswap hierarchy hard-a:3 hard-b:3 --fixed --shots 1e6
    """
    check_outputs([a, b], Output(plot, PICTURES))
    first, second = read(run["rng"], a, b)
    if options := _measuring(context, run, shots, access=access, method=method, test=test):
        result = qs.estimate_hierarchy(first, second, max_k, samples=samples, **options)
    else:
        result = qs.hierarchy(first, second, max_k, samples=samples, rng=run["rng"])
    report(result, as_json)
    if plot:
        qs.plot.save(qs.plot.hierarchy(result), plot)


@common.shared_options
def design(
    read: Any,
    run: dict[str, Any],
    context: typer.Context,
    a: Source,
    t: Annotated[int, option("The order of the design.", "--t", "-t", "--k", "-k", min=1)] = 2,
    tolerance: Annotated[float | None, option("The distance to Haar that counts as 0.")] = None,
    samples: Annotated[
        bool, option("A is a sample: ask about what it came from.", "--samples")
    ] = False,
    shots: Shots = None,
    access: Access = "chosen",
    method: common.Method = "auto",
    test: common.Test = "cswap",
    as_json: Json = False,
) -> None:
    """Give the frame potential and the distance to Haar, and say whether A is a t-design.

    \b
    Example:
      qswap design states.npy --t 3 --shots 1e6
    """
    (ensemble,) = read(run["rng"], a)
    options = _measuring(context, run, shots, access=access, method=method, test=test)
    function: Any = qs.estimate_design if options else qs.design_test
    report(function(ensemble, t, tolerance=tolerance, samples=samples, **options), as_json)


@common.shared_options
def shots(
    read: Any,
    context: typer.Context,
    a: Source,
    b: Source,
    error: Annotated[float, option("The half-width wanted of the interval.")] = 0.05,
    confidence: Annotated[float, option("The interval's level.")] = 0.95,
    metric: common.Metric = "mmd",
    k: common.Order = 2,
    access: Access = "chosen",
    backend: Annotated[
        str | None, option("The device to rehearse for, by its stated errors.", metavar="NAME")
    ] = None,
    test: common.Test = "cswap",
    on_qubits: common.OnQubits = None,
    parallel: common.Parallel = None,
    seed: common.SeedOption = 0,
    as_json: Json = False,
) -> None:
    """Say how many shots an error will cost by each test, beside the paper's bound.

    \b
    Example:
      qswap shots cluster:100 circular:100 --metric wasserstein --error 0.05
      qswap shots cluster:10 circular:10 --backend fake_manila
    """
    if metric == "wasserstein":
        common.refuse_flags(context, "it is for --metric mmd", "k")
    first, second = read(seed or 0, a, b)
    needed = qs.shots_needed(
        first,
        second,
        error,
        confidence,
        metric=metric,
        k=k,
        access=access,
        backend=backend,
        test=test,
        qubits=None if on_qubits is None else qubit_list(on_qubits),
        parallel=parallel,
        rng=seed,
    )
    size = max(len(first), len(second))
    if metric == "mmd":
        bound = qs.formulas.mmd_shots_general(size, k, error, 1 - confidence)
        name = "up to a constant"
    else:
        bound = qs.formulas.wasserstein_shots(size, error, 1 - confidence)
        name = "sufficient"
    table = {"Shots": f"{needed:,}", "The paper's bound": f"{bound:,.0f} on random pairs ({name})"}
    record: dict[str, Any] = {"shots": int(needed), "paper": bound}
    table |= {f"By {name}": str(need) for name, need in needed.by_test.items()}
    table["Cheapest"] = needed.cheaper
    record["by_test"] = {name: asdict(need) for name, need in needed.by_test.items()}
    record["cheaper"] = needed.cheaper
    common.show(table, record, as_json)
