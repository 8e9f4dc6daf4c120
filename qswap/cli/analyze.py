"""`qswap analyze`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, option
from qswap.cli.outputs import NPZ, Output, check_outputs

_FILE = "A CSV file of records, saved tallies, or a folder that `qswap export` wrote."
_COUNTS = "For such a folder: a JSON file, or a folder of them.  [default: FILE/counts.json]"
_DESIGN = (
    "How the pairs were chosen: at random for each shot, drawn by weight for several shots each, "
    "or all of them.  [default: random]"
)
_WEIGHTS = "equal, or a CSV file with the columns ensemble, label and weight."
_BELL_BITS = "Outcomes are bits of Bell tests, paired across the halves or with their neighbours."


def analyze(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help=_FILE, show_default=False)],
    counts: Annotated[Path | None, typer.Argument(help=_COUNTS, show_default=False)] = None,
    metric: Annotated[common.Quantity | None, option("What to estimate.  [default: mmd]")] = None,
    k: Annotated[int | None, option("The order.  [default: 2]", "--k", "-k")] = None,
    block: Annotated[Literal["ab", "aa"] | None, option("Whose states all rows test.")] = None,
    design: Annotated[Literal["random", "drawn", "all"] | None, option(_DESIGN)] = None,
    weights: Annotated[str | None, option(_WEIGHTS, metavar="equal|FILE")] = None,
    bell_bits: Annotated[Literal["halves", "adjacent"] | None, option(_BELL_BITS)] = None,
    dimension: Annotated[int | None, option("The states' dimension.")] = None,
    mixed: Annotated[bool, option("A label may stand for a mixed state.", "--mixed")] = False,
    big_endian: Annotated[bool, option("The counts have bit 0 first.", "--big-endian")] = False,
    verify: Annotated[bool, option("Check that the counts are of the exported circuits.")] = True,
    save: Annotated[Path | None, option("Write the tallies to this .npz file.")] = None,
    header: common.Header = None,
    ignore: common.Ignore = None,
    decimal: common.Decimal = None,
    as_json: Json = False,
) -> None:
    """Estimate a distance from SWAP tests that were taken before, or elsewhere.

    \b
    Examples:
      qswap analyze records.csv --k 2        (columns: first, second, outcome, block)
      qswap analyze records.csv --design all --weights equal
      qswap analyze tallies.npz --k 3
      qswap analyze job counts.json          ({NAME: {"0": 12, "1": 4}, ...})
    """
    inputs = [file, counts or file / "counts.json", file / "batch.npz", weights]
    check_outputs(inputs, Output(save, NPZ))
    if metric == "wasserstein":
        common.refuse_flags(context, "the Wasserstein distance has no order", "k")
    is_export = counts is not None or file.is_dir()
    is_saved = file.suffix.lower() == ".npz"
    if (is_export or is_saved) and (design or weights or bell_bits):
        raise ValueError(
            "--design, --weights and --bell-bits are for a CSV file of records. Exports and saved "
            "tallies know their own."
        )
    if is_export or is_saved:
        of_records = "block", "dimension", "mixed", "header", "ignore", "decimal"
        common.refuse_flags(context, "it is for a table of records", *of_records)
    if is_export:
        if metric or k is not None:
            raise ValueError(
                "An export knows its own question, so it takes no --metric or --k. "
                "For another, --save its tallies and analyze those."
            )
        from qswap.readers.counts import read_counts

        batch = qs.load_batch(file)
        found = read_counts(counts or file / "counts.json")
        result = batch.analyze(found, big_endian=big_endian, verify=verify)
    else:
        if big_endian or not verify:
            raise ValueError("--big-endian and --no-verify are for the counts of an export.")
        if is_saved:
            data = qs.load_tallies(file)
        else:
            data = qs.load_records(
                file,
                block=block,
                design=design or "random",
                weights=weights,
                bell_bits=bell_bits,
                dimension=dimension,
                pure=not mixed,
                **common.given(header=header, ignore=ignore, decimal=decimal),
            )
        result = _estimate(data, metric or "mmd", 2 if k is None else k)
    common.report(result, as_json)
    if save:
        _save_tallies(result, save)


def _estimate(data: qs.SwapData | qs.CopyData, metric: str, k: int) -> Any:
    if metric == "wasserstein":
        return data.wasserstein()
    if metric == "frame-potential":
        return data.frame_potential(k)
    if metric == "haar-distance":
        return data.haar_distance(k)
    return data.mmd(k)


def _save_tallies(result: Any, path: Path) -> None:
    data = getattr(result, "data", None)
    if not isinstance(data, qs.SwapData | qs.CopyData):
        raise ValueError(f"This result has no tallies to write to {path}.")
    data.save(path)
