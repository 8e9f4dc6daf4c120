"""The options and the output that commands share."""

import inspect
import json
import secrets
import sys
from collections.abc import Callable, Mapping
from functools import partial, wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from qswap.cli.device_flags import qubit_list, sampler_options
from qswap.cli.outputs import write_bits


def count(text: str) -> int:
    """Parse a whole number as people type one: 20000, 20,000 or 2e4."""
    try:
        value = float(str(text).replace(",", ""))
    except ValueError:
        value = 0.5
    if not value.is_integer():
        raise typer.BadParameter(f"{text!r} is not a whole number.")
    return int(value)


def option(text: str, *names: str, **settings: Any) -> Any:
    """Declare an option with its help."""
    return typer.Option(*names, help=text, **settings)


SOURCE = "A file, a folder of OpenQASM files, or a family such as haar:200."
Source = Annotated[str, typer.Argument(help=SOURCE, show_default=False)]
Json = Annotated[bool, option("Print JSON instead of a table.", "--json")]
SeedOption = Annotated[int | None, option("Makes the result repeatable.", min=0)]
Plot = Annotated[
    Path | None, option("Draw a picture in this .png, .pdf or .svg file.", metavar="FILE")
]
Test = Annotated[
    str, option("cswap; bell, with far fewer gates; or shadow, on single copies.", metavar="NAME")
]
Mitigate = Annotated[bool, option("Correct a noisy backend's results.")]
NoTwirl = Annotated[bool, option("Do not twirl the circuits that are corrected.", "--no-twirl")]
OnQubits = Annotated[
    str | None,
    option("The physical qubits that may be used, such as 0,1,5-9.", "--on-qubits", metavar="LIST"),
]
Parallel = Annotated[
    int | None,
    option("The most tests side by side.  [default: as many as fit well]", metavar="N", min=1),
]
Yes = Annotated[bool, option("Spend on a real device without asking.", "--yes", "-y")]
Method = Annotated[
    Literal["auto", "u-statistic", "references", "plugin"],
    option("The estimator. The paper's are u-statistic, and for wasserstein plugin."),
]
Access = Annotated[
    Literal["chosen", "random", "unknown"],
    option("How pairs are met; unknown also counts the weights."),
]
Metric = Annotated[Literal["mmd", "wasserstein"], option("The distance.")]
Quantity = Literal["mmd", "wasserstein", "frame-potential", "haar-distance"]
Order = Annotated[int, option("The order of MMD-k.", "--k", "-k")]
Shots = Annotated[
    int | None, option("Measure with circuits, on this budget.", parser=count, metavar="N")
]
Out = Annotated[Path | None, option("The file to write.", "--out", "-o", metavar="FILE")]
Header = Annotated[
    bool | None,
    option("Whether a table's first row of numbers names its columns.", "--header/--no-header"),
]
Ignore = Annotated[
    list[str] | None, option("A table's column to leave out. May be repeated.", metavar="NAME")
]
Decimal = Annotated[
    Literal[".", ","] | None, option("A table's decimal mark, where that is unclear.")
]
# The options that say how shots are taken.
MEASURING = (
    "access",
    "method",
    "test",
    "mitigate",
    "no_twirl",
    "parallel",
    "fresh",
    "groups",
    "error",
)
Wait = Annotated[bool, option("Wait for queued jobs, or leave them for `qswap resume`.")]


def some_seed(seed: int | None) -> int:
    """Return the user's seed, or a fresh one that the output can report."""
    return secrets.randbelow(10**9) if seed is None else seed


def show(table: Mapping[str, Any], record: Mapping[str, Any], as_json: bool) -> None:
    """Print `record` as JSON, or else `table` and the record's notes."""
    if as_json:
        print(json.dumps(record, indent=2))
        return
    width = max(map(len, table))
    for label, text in table.items():
        print(f"{label:<{width}}  {text}")
    for note in record.get("notes", ()):
        print(f"Note: {note}")


def report(result: Any, as_json: bool) -> None:
    """Print a result as it prints itself, or as JSON."""
    if hasattr(result, "get_bitstrings"):
        write_bits(result, None, as_json)
    elif not as_json:
        print(repr(result))
    elif hasattr(result, "to_dict"):
        print(json.dumps(result.to_dict(), indent=2))
    else:
        raise ValueError(f"{result!r} has no form in JSON. Get it in Python.")


def refuse_flags(context: typer.Context, reason: str, *names: str) -> None:
    """Refuse any of some options that the user gave, since it would do nothing."""
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and source is not None and source.name != "DEFAULT":
            flags = "/".join([max(parameter.opts, key=len), *parameter.secondary_opts])
            raise ValueError(f"{flags} does not apply: {reason}.")


def ask(cost: Any) -> bool:
    """Show what a real device will cost, and ask whether to go on."""
    if not cost.paid:
        return True
    print(cost, file=sys.stderr)
    try:
        return typer.confirm("Spend this?", err=True)
    except typer.Abort:
        raise ValueError(
            "Nothing was submitted. To spend without being asked, pass --yes."
        ) from None


def _run(
    backend: Annotated[
        str | None,
        option(
            "aer, analytic, fake_torino, ibm_fez, ...  [default: ideal Aer's fast path]",
            metavar="NAME",
        ),
    ] = None,
    store: Annotated[
        Path | None, option("A run folder. Real devices always get one.", metavar="DIR")
    ] = None,
    fresh: Annotated[bool, option("Pay again for a run that has finished.", "--fresh")] = False,
    yes: Yes = False,
    wait: Wait = True,
    seed: SeedOption = None,
    on_qubits: OnQubits = None,
    parallel: Parallel = None,
    options: Annotated[
        list[str] | None,
        option(
            "For the sampler, such as rep_delay=1e-4 or dynamical_decoupling.enable=true; or a "
            "JSON object. May be repeated.",
            "--option",
            "--options",
            metavar="NAME=VALUE",
        ),
    ] = None,
) -> dict[str, Any]:
    if seed is None:
        # The same command must find its stored run again, so it cannot draw a new seed.
        seed = 0 if store or (backend or "").startswith("ibm_") else some_seed(None)
    confirm = None if yes else ask
    run = dict(backend=backend, store=store, rng=seed, fresh=fresh, confirm=confirm, wait=wait)
    return run | given(
        qubits=qubit_list(on_qubits), parallel=parallel, options=sampler_options(options)
    )


def needs_circuits(run: Mapping[str, Any]) -> bool:
    """Say whether a command's `run` has a flag that means nothing unless circuits are run."""
    return any(run.get(name) for name in ("backend", "store", "qubits", "options"))


def _reading(
    normalize: Annotated[
        bool, option("Rescale states whose norm is not 1.", "--normalize")
    ] = False,
    layout: Annotated[
        list[str] | None,
        option(
            "rows, columns, bloch, interleaved, split, vector or density; once, or once a file."
        ),
    ] = None,
    big_endian: Annotated[
        bool, option("Arrays have qubit 0 as the highest bit.", "--big-endian")
    ] = False,
    dimension: Annotated[
        int | None, option("That of states which are written in one long list.")
    ] = None,
    header: Header = None,
    ignore: Ignore = None,
    decimal: Decimal = None,
) -> Callable[..., list[Any]]:
    from qswap.cli import sources

    return partial(
        sources.ensembles,
        normalize=normalize,
        layouts=layout or [],
        big_endian=big_endian,
        **given(dimension=dimension, header=header, ignore=ignore, decimal=decimal),
    )


def shared_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's arguments `run` and `read` by the options that they stand for.

    `run` gets the keywords of a function that runs circuits, and `read(seed, *sources)` ensembles.
    """
    own = inspect.signature(command).parameters
    makers: dict[str, Callable[..., Any]] = {"run": _run, "read": _reading}
    groups = {
        name: inspect.signature(make).parameters for name, make in makers.items() if name in own
    }

    @wraps(command)
    def wrapper(**given: Any) -> None:
        made = {
            n: makers[n](**{key: given.pop(key) for key in group}) for n, group in groups.items()
        }
        command(**made, **given)

    parameters = [p for name, p in own.items() if name not in groups]
    parameters += [p for group in groups.values() for p in group.values()]
    vars(wrapper)["__signature__"] = inspect.Signature(parameters)
    wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
    return wrapper


def given(**options: Any) -> dict[str, Any]:
    """Return the options that the user gave, so that the others keep the function's defaults."""
    return {name: value for name, value in options.items() if value is not None}
