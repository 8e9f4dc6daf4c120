"""`qswap sample` and `qswap learn`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import qswap as qs
from qswap.cli import common
from qswap.cli.common import Json, count, option
from qswap.cli.outputs import NPZ, PICTURES, Output, check_outputs, write_bits

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_CIRCUIT = "An OpenQASM, QPY or Stim file, or brickwork:QUBITS:DEPTH."


def _circuit(source: str, seed: int) -> QuantumCircuit:
    """Return the circuit in a file, or the random brickwork that `source` describes."""
    from qswap.readers.circuits import read_circuit

    name, *numbers = source.split(":")
    if name == "brickwork" and not Path(source).exists():
        if len(numbers) != 2 or not all(map(str.isdecimal, numbers)):
            raise ValueError(f"{source} must have the form brickwork:QUBITS:DEPTH.")
        num_qubits, depth = map(int, numbers)
        return qs.clifford.brickwork(num_qubits, depth, seed)
    return read_circuit(Path(source))


@common.shared_options
def sample(
    run: dict[str, Any],
    circuit: Annotated[str, typer.Argument(help=_CIRCUIT, show_default=False)],
    shots: Annotated[int, option("The number of shots.", parser=count, metavar="N")] = 1024,
    out: common.Out = None,
    as_json: Json = False,
) -> None:
    """Sample a Clifford circuit, and print one bit string a line, or counts as JSON.

    \b
    Examples:
      qswap sample ghz.qasm --shots 1e6 --out shots.npy
      qswap sample brickwork:8:4 --backend fake_torino --seed 1 --out counts.json
    """
    check_outputs([circuit], Output(out, (".json", ".txt", ".csv", ".npy")))
    bits = qs.clifford.sample(_circuit(circuit, run["rng"]), shots, **run)
    try:
        write_bits(bits, out, as_json)
    except OSError:
        if out:
            write_bits(bits, None, as_json=True)
        raise


def learn(
    file: Annotated[
        Path, typer.Argument(help="Counts, bit strings, or a vendor's result.", show_default=False)
    ],
    method: Annotated[Literal["auto", "exact"], option("exact is for clean samples.")] = "auto",
    shots: Annotated[
        int | None, option("The shots behind probabilities.", parser=count, metavar="N")
    ] = None,
    bits: Annotated[
        int | None, option("The width of integer keys.", "--bits", "--num-bits")
    ] = None,
    big_endian: Annotated[
        bool | None,
        option("Bit 0 comes first, as in Cirq, Stim and Braket.", "--big-endian"),
    ] = None,
    base: Annotated[int | None, option("2 or 10, for outcomes that could be either.")] = None,
    pub: Annotated[int | None, option("Which PUB or set of counts, from 0.")] = None,
    register: Annotated[
        list[str] | None, option("Which register. Repeat it to join several.", metavar="NAME")
    ] = None,
    header: common.Header = None,
    ignore: common.Ignore = None,
    decimal: common.Decimal = None,
    circuit: Annotated[
        Path | None, option("Also report on this circuit's checks, and name suspects.")
    ] = None,
    backend: Annotated[
        str | None, option("The device that ran it, whose figures predict them.", metavar="NAME")
    ] = None,
    min_bias: Annotated[float, option("Weaker parities are no checks.")] = 0.125,
    save: Annotated[Path | None, option("Write the subspace to this .npz file.")] = None,
    save_model: Annotated[Path | None, option("Write it with its noise to this one.")] = None,
    plot: common.Plot = None,
    chip: Annotated[
        Path | None, option("Draw the suspects on the chip in this file.", metavar="FILE")
    ] = None,
    as_json: Json = False,
) -> None:
    """Learn the parity checks and the noise behind a Clifford circuit's samples.

    \b
    Examples:
      qswap learn counts.json --circuit ghz.qasm --backend fake_fez --chip map.png
      qswap learn probabilities.txt --shots 8192 --bits 10 --json
    """
    from qswap.readers.circuits import read_circuit

    if circuit is None and (backend or chip):
        raise ValueError("--backend and --chip need --circuit.")
    saved = Output(save, NPZ), Output(save_model, NPZ)
    check_outputs([file, circuit], *saved, Output(plot, PICTURES), Output(chip, PICTURES))
    intended = read_circuit(circuit) if circuit else None
    if intended is not None and bits is None:
        bits = qs.clifford.born_distribution(intended).num_bits
    form = common.given(big_endian=big_endian, base=base, pub=pub, register=register)
    table = common.given(header=header, ignore=ignore, decimal=decimal)
    samples = qs.load_samples(file, shots=shots, num_bits=bits, **form, **table)
    result = qs.clifford.learn(samples, method, min_bias=min_bias)
    report = None
    if intended is not None:
        report = qs.clifford.report(samples, intended, backend=backend, min_bias=min_bias)

    if report is None:
        common.report(result, as_json)
    elif as_json:
        print(json.dumps(result.to_dict() | {"report": report.to_dict()}, indent=2))
    else:
        print(f"{result}\n\n{report}")
    if save:
        result.subspace.save(save)
    if save_model:
        result.model.save(save_model)
    if plot:
        qs.plot.save(qs.plot.checks(report or result), plot)
    if report and chip:
        qs.plot.save(qs.plot.suspects(report), chip)
