"""Results as vendors' libraries return and save them, each by its own schema and order of bits.

Only numbers are decoded. IBM's own decoder would import and call any class that a file names.
"""

import base64
import io
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BitArray, DataBin, PrimitiveResult, PubResult
from qiskit.result import Result

from qswap._internal import storage
from qswap._internal.arguments import whole
from qswap._internal.bits import from_columns, outcome_value, to_columns

# A memory limit on packed bits, which may then be unpacked.
_MAX_INFLATED_BYTES = 2**26
_FLIPS = "measurement_flips."


class Unwrapped(NamedTuple):
    """The samples in a result, with what it says of them.

    Attributes:
        samples: A BitArray, counts or outcomes. If they have an order of bits, it is now Qiskit's.
        num_bits: Their width.
        shots: Their number.
        big_endian: The order in which the format writes bits; None if it has none.
    """

    samples: Any
    num_bits: int | None = None
    shots: int | None = None
    big_endian: bool | None = None


class Choice(NamedTuple):
    """Which part of a result the user asks for."""

    pub: int | None
    register: str | Sequence[str] | None

    def of_sets[Each](self, sets: Sequence[Each], what: str) -> Each:
        """Return the chosen one of several experiments."""
        if self.pub is None and len(sets) != 1:
            raise ValueError(f"it holds {len(sets)} {what}. Choose one with pub= (--pub), from 0.")
        return sets[whole("pub", self.pub or 0, -len(sets), len(sets) - 1)]

    def of_registers(
        self, registers: Mapping[str, Any], bits: Callable[[Any], BitArray]
    ) -> BitArray:
        """Return the chosen registers side by side, each as `bits` reads it."""
        names = (
            [self.register] if isinstance(self.register, str) else self.register or list(registers)
        )
        if (not self.register and len(names) != 1) or not registers.keys() >= set(names):
            raise ValueError(
                f"it holds the registers {', '.join(registers) or '(none)'}. Choose with register= "
                "(--register); of several, the first has the lowest bits."
            )
        parts = [bits(registers[name]) for name in names]
        if any(part.size > 1 for part in parts):
            raise ValueError(
                f"it holds the shots of a sweep of shape {parts[0].shape}. Index its BitArray to choose one."
            )
        return (
            parts[0] if len(parts) == 1 else from_columns(np.hstack(list(map(to_columns, parts))))
        )


def unwrapped(result: Any, choice: Choice) -> Unwrapped:
    """Take the samples out of any result. Plain samples are returned as they are."""
    if isinstance(result, PrimitiveResult):
        result = choice.of_sets(result, "PUBs")
    if isinstance(result, PubResult):
        result = result.data
    if isinstance(result, DataBin):
        return Unwrapped(choice.of_registers(dict(result.items()), _checked), big_endian=False)
    if isinstance(result, Result) or type(result).__name__ == "BackendResult":
        result = result.to_dict()
    if hasattr(result, "measured_qubits"):  # Braket's.
        return Unwrapped(_first_bit_first(result.measurements), big_endian=True)
    if isinstance(getattr(result, "measurements", None), Mapping):  # Cirq's.
        return Unwrapped(
            choice.of_registers(result.measurements, _first_bit_first), big_endian=True
        )
    if isinstance(result, list) and result and isinstance(result[0], Mapping):
        return unwrapped(choice.of_sets(result, "sets of counts"), choice._replace(pub=None))
    if isinstance(result, Mapping) and result:
        try:
            return _of_mapping(result, choice)
        except (KeyError, TypeError, IndexError, AttributeError, zlib.error) as error:
            raise ValueError(
                f"it is a result that is damaged, or holds no shots ({error!r})."
            ) from None
    return _plain(result, choice)


def _plain(samples: Any, choice: Choice, **known: Any) -> Unwrapped:
    if choice.pub or choice.register:
        raise ValueError(
            "it holds one set of samples without registers, so it takes no pub or register."
        )
    return Unwrapped(samples, **known)


def _of_mapping(result: Mapping[Any, Any], choice: Choice) -> Unwrapped:
    key, value = next(iter(result.items()))
    if "__type__" in result:
        return _of_ibm(result, choice)
    if "schema_version" in result:
        return _of_executor(result, choice)
    if "braketSchemaHeader" in result:
        return _of_braket(result, choice)
    if "cirq_type" in result:
        records = result.get("records") or result["measurements"]
        return Unwrapped(choice.of_registers(records, _cirq_record), big_endian=True)
    if "bits" in result and "qubits" in result:
        return _of_pytket(result, choice)
    if isinstance(result.get("results"), list):
        return _of_experiment(choice.of_sets(result["results"], "experiments"), choice)
    if isinstance(result.get("results"), Mapping):
        return unwrapped(result["results"], choice)
    if isinstance(result.get("counts"), Mapping):
        return _plain(result["counts"], choice, num_bits=result.get("num_bits"))
    if isinstance(key, tuple):  # pytket's counts.
        counts = {"".join(str(int(bit)) for bit in bits[::-1]): n for bits, n in result.items()}
        return _plain(counts, choice, big_endian=True)
    if isinstance(value, list) and value and isinstance(value[0], str):  # Quantinuum's registers.
        return Unwrapped(choice.of_registers(result, _strings), big_endian=False)
    if isinstance(value, np.ndarray) and value.ndim == 2:  # Cirq's measurements.
        return Unwrapped(choice.of_registers(result, _first_bit_first), big_endian=True)
    if isinstance(value, Mapping):
        raise ValueError(
            f"it holds no counts or result that qswap knows, but {', '.join(result):.200}."
        )
    return _plain(result, choice)


def _checked(bits: Any) -> BitArray:
    if not isinstance(bits, BitArray):
        raise ValueError(f"it holds a {type(bits).__name__} where a sampler's bits would be.")
    return bits


def _first_bit_first(rows: Any) -> BitArray:
    table = np.asarray(rows).astype(np.float32)  # Braket's own simulator writes its bits as text.
    if table.ndim != 2 or not np.isin(table, (0, 1)).all():
        raise ValueError("its measurements are not one row of zeros and ones for each shot.")
    return from_columns(table == 1)


def _strings(shots: Sequence[str]) -> BitArray:
    if len(set(map(len, shots))) > 1:
        raise ValueError("the bit strings of one register differ in length.")
    return BitArray.from_samples([int(shot, 2) for shot in shots], len(shots[0]))


def _of_ibm(result: Mapping[str, Any], choice: Choice) -> Unwrapped:
    """Read what `RuntimeEncoder` writes of a sampler's result."""
    if result["__type__"] == "PrimitiveResult":
        result = choice.of_sets(result["__value__"]["pub_results"], "PUBs")
    fields = result["__value__"]["data"]["__value__"]["fields"]
    return Unwrapped(choice.of_registers(fields, _ibm_register), big_endian=False)


def _ibm_register(field: Mapping[str, Any]) -> BitArray:
    unpacked = _inflated(field["__value__"]["array"]["__value__"])
    return BitArray(storage.read_npy(io.BytesIO(unpacked)), field["__value__"]["num_bits"])


def _of_executor(result: Mapping[str, Any], choice: Choice) -> Unwrapped:
    """Read a job as IBM's service returns it. Its last axes are the shots and the bits, bit 0 first."""
    arrays = choice.of_sets(result["data"], "PUBs")["results"]
    is_twirled = result.get("passthrough_data", {}).get("post_processor", {}).get("twirling")

    def bits(name: str) -> BitArray:
        table = _executor_array(arrays[name])
        if _FLIPS + name in arrays:
            table = table ^ _executor_array(arrays[_FLIPS + name])
        if math.prod(table.shape[bool(is_twirled) : -2]) > 1:
            raise ValueError(
                "it holds the shots of a sweep. Fetch it with IBM's client, and index it."
            )
        return _first_bit_first(table.reshape(-1, table.shape[-1]))

    registers = {name: name for name in arrays if "." not in name and name != "pauli_signs"}
    return Unwrapped(choice.of_registers(registers, bits), big_endian=False)


def _executor_array(tensor: Mapping[str, Any]) -> np.ndarray:
    if tensor["dtype"] != "bool":
        raise ValueError("its results are no bits.")
    packed = np.frombuffer(_inflated(tensor["data"]), np.uint8)
    return np.unpackbits(packed, bitorder="little")[: math.prod(tensor["shape"])].reshape(
        tensor["shape"]
    )


def _inflated(text: str) -> bytes:
    return zlib.decompressobj().decompress(base64.b64decode(text), _MAX_INFLATED_BYTES)


def _of_experiment(experiment: Mapping[str, Any], choice: Choice) -> Unwrapped:
    """Read one entry of `Result.to_dict`, or of the results of IBM's REST interface."""
    data = experiment["data"]
    if "counts" not in data and "memory" not in data:
        return Unwrapped(choice.of_registers(data, _rest_register), big_endian=False)
    header = experiment.get("header") or {}
    width = header.get("memory_slots")
    samples = data.get("memory") or data["counts"]
    if not choice.register:
        return Unwrapped(samples, width, big_endian=False)
    if isinstance(samples, Mapping):
        samples = [outcome for outcome, count in samples.items() for _ in range(count)]
    bits = BitArray.from_samples(list(map(outcome_value, samples)), width)
    names = [name for name, size in header["creg_sizes"] for _ in range(size)]
    return Unwrapped(choice.of_registers(_places(names), bits.slice_bits), big_endian=False)


def _rest_register(field: Mapping[str, Any]) -> BitArray:
    return BitArray.from_samples(field["samples"], field["num_bits"])


def _places(names: Sequence[str]) -> dict[str, list[int]]:
    """Given each bit's register, return each register's bits."""
    return {name: [i for i, each in enumerate(names) if each == name] for name in names}


def _of_braket(result: Mapping[str, Any], choice: Choice) -> Unwrapped:
    if result.get("measurements"):
        return _plain(_first_bit_first(result["measurements"]), choice, big_endian=True)
    shares = {key[::-1]: float(value) for key, value in result["measurementProbabilities"].items()}
    return _plain(shares, choice, shots=result["taskMetadata"]["shots"], big_endian=True)


def _cirq_record(record: Mapping[str, Any]) -> BitArray:
    shots, *repeats, width = record["shape"]
    if not record["binary"] or repeats not in ([], [1]):
        raise ValueError("its key was measured more than once, or on more than two levels.")
    bits = np.unpackbits(np.frombuffer(bytes.fromhex(record["packed_digits"]), np.uint8))
    return _first_bit_first(bits[: shots * width].reshape(shots, width))


def _of_pytket(result: Mapping[str, Any], choice: Choice) -> Unwrapped:
    """Read `BackendResult.to_dict`, in which column j is bit `result["bits"][j]`."""
    unpack = partial(np.unpackbits, axis=1, count=len(result["bits"]))
    if result.get("shots"):
        table = unpack(np.uint8(result["shots"]["array"]))
    else:
        rows = np.uint8([each["outcome"]["array"][0] for each in result["counts"]])
        table = np.repeat(unpack(rows), [each["count"] for each in result["counts"]], axis=0)
    order = sorted(range(len(result["bits"])), key=result["bits"].__getitem__)
    bits = _first_bit_first(table[:, order])
    names = [result["bits"][place][0] for place in order]
    return Unwrapped(choice.of_registers(_places(names), bits.slice_bits), big_endian=True)
