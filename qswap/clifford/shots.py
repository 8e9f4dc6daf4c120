"""Samples in the forms that users hold them, to a BitArray."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from qiskit.primitives import BitArray
from qiskit.result import ProbDistribution, QuasiDistribution

from qswap._internal.arguments import FloatArray, IntArray, whole
from qswap._internal.bits import from_columns, from_integers, mirrored
from qswap._internal.simplex import nearest_distribution
from qswap.clifford.vendors import Choice, unwrapped

# Cost limits on the width, the memory, and the shots that counts are expanded to.
MAX_BITS = 20_000
MAX_BYTES = 2**31
MAX_COUNTS = 5 * 10**7
# A float holds every whole number up to 2^53, which is 9e15.
_MAX_EXACT_COUNT = 1e15
# Probabilities that were rounded for printing may miss a sum of 1 by this much.
_SUM_TOLERANCE = 0.02
# Python refuses to read a decimal of over 4,300 digits.
_MAX_DECIMAL_DIGITS = 4000

_NUMBER = re.compile(r"0x[0-9a-f]+|0b[01]+|[0-9]+", re.IGNORECASE)
ASK_WIDTH = "Give the number of bits with num_bits= (--bits on the command line)."


class Form(NamedTuple):
    """What samples may leave open, as `load_samples` explains."""

    big_endian: bool | None = None
    base: int | None = None
    pub: int | None = None
    register: str | Sequence[str] | None = None


_UNSAID = Form()


def as_bits(
    samples: Any, num_bits: int | None = None, shots: int | None = None, form: Form = _UNSAID
) -> BitArray:
    """Read samples in any of the usual forms.

    Args:
        samples: A BitArray, counts, probabilities, a list of outcomes, an array of one shot a row, or
            a vendor's result.
        num_bits: The width, which integers and hexadecimal strings leave out.
        shots: The number of shots, which probabilities leave out.
        form: Their order of bits, their base, and which part of a result they are.

    Returns:
        One entry a shot.

    Raises:
        ValueError: If the samples are unclear or too many, or disagree with `num_bits` or `shots`.
    """
    if num_bits is not None:
        whole("num_bits", num_bits, 1, MAX_BITS)
    found = unwrapped(samples, Choice(form.pub, form.register))
    if found.big_endian is not None and form.big_endian not in (None, found.big_endian):
        place = "first" if found.big_endian else "last"
        raise ValueError(
            f"This format always has bit 0 {place}. Leave big_endian (--big-endian) out."
        )
    if found.num_bits is not None:
        _check_agrees("num_bits", num_bits, found.num_bits)
    num_bits = num_bits or found.num_bits
    shots = shots or found.shots
    samples = found.samples if form.base is None else _in_base(found.samples, form.base)
    is_mirrored = bool(form.big_endian) and found.big_endian is None
    if hasattr(samples, "__array__"):
        samples = np.asarray(samples)
    if is_mirrored and _is_packed(
        samples, num_bits
    ):  # As Stim packs them, with the lowest byte first.
        samples = samples[:, ::-1]
        is_mirrored = False
    if isinstance(samples, BitArray):
        bits = _from_bit_array(samples)
    elif isinstance(samples, Mapping):
        # Qiskit's distributions know their number of shots.
        shots = shots or getattr(samples, "shots", None)
        bits = _from_mapping(samples, num_bits, shots)
    elif getattr(samples, "__iter__", None) and not isinstance(samples, str):
        bits = _from_rows(samples if isinstance(samples, np.ndarray) else list(samples), num_bits)
    else:
        raise ValueError(
            f"samples must be a BitArray, counts or a list of bit strings, not {samples!r:.60}. "
            "For a file, use qswap.load_samples."
        )
    if not bits.num_shots:
        raise ValueError("There are no samples.")
    whole("The number of bits", bits.num_bits, 1, MAX_BITS)
    _check_agrees("num_bits", num_bits, bits.num_bits)
    _check_agrees("shots", shots, bits.num_shots)
    return mirrored(bits) if is_mirrored else bits


def _in_base(samples: Any, base: int) -> Any:
    """Read outcomes that are written in digits as numbers."""
    if base not in (2, 10):
        raise ValueError(f"base must be 2 or 10, not {base!r}.")
    if not isinstance(samples, Mapping):
        return [int(str(outcome), base) for outcome in samples]
    counts: Counter[int] = Counter()
    for outcome, count in samples.items():
        counts[int(str(outcome), base)] += count
    return counts


def _is_packed(table: Any, num_bits: int | None) -> bool:
    """Say whether an array has a row of bytes for each shot."""
    if not (num_bits and isinstance(table, np.ndarray) and table.ndim == 2):
        return False
    return table.dtype == np.uint8 and num_bits > table.shape[1] == (num_bits + 7) // 8


def _check_agrees(name: str, given: int | None, found: int) -> None:
    if given is not None and given != found:
        raise ValueError(f"The samples have {name} = {found:,}, not {given:,}.")


def _from_bit_array(samples: BitArray) -> BitArray:
    if samples.size > 1:
        raise ValueError(
            f"The BitArray has shape {samples.shape}, so it holds the shots of several "
            "circuits. Index it to choose one."
        )
    return BitArray(samples.array.reshape(-1, samples.array.shape[-1]), samples.num_bits)


def _from_mapping(samples: Mapping[Any, Any], num_bits: int | None, shots: int | None) -> BitArray:
    """Repeat each outcome as often as its count, or its probability, says."""
    if num_bits is None and isinstance(samples, QuasiDistribution | ProbDistribution):
        # Their keys are integers, and only these strings show the width that they remember.
        samples = samples.binary_probabilities()
    outcomes = _from_outcomes(list(samples), num_bits)
    counts = _counts(list(samples.values()), shots)
    most_shots = min(MAX_COUNTS, MAX_BYTES // outcomes.array[0].size)
    whole("The number of shots", counts.sum(), 1, most_shots)
    return BitArray(np.repeat(outcomes.array, counts, axis=0), outcomes.num_bits)


def _from_rows(rows: Sequence[Any] | np.ndarray, num_bits: int | None) -> BitArray:
    if len(rows) and np.ndim(rows[0]) > 0:
        return _from_table(np.asarray(rows), num_bits)
    return _from_outcomes(rows, num_bits)


def _from_table(table: np.ndarray, num_bits: int | None) -> BitArray:
    """Read rows of bits as they are written, with bit 0 last; or a BitArray's packed bytes."""
    if table.ndim == 2:
        width = table.shape[1]
        if width == 1 and table.dtype.kind in "US":
            return _from_outcomes(table[:, 0], num_bits)
        if num_bits and _is_packed(table, num_bits):
            if int(table[:, 0].max()) >> (num_bits - 8 * (width - 1)):
                raise ValueError(
                    f"These bytes hold more than {num_bits} bits. Check num_bits, and big_endian: with "
                    "it they are read as Stim packs them, and without it as a BitArray does."
                )
            return BitArray(np.ascontiguousarray(table), num_bits)
        is_whole = table.dtype.kind in "biu"
        if is_whole and table.size and table.min() >= 0 and table.max() <= 1:
            return from_columns(table[:, ::-1])
        if not is_whole and ((table == 0) | (table == 1)).all():
            return from_columns(table[:, ::-1] == 1)
    raise ValueError(
        f"An array of shape {table.shape} must hold one shot a row, as zeros and ones, or as a "
        f"BitArray's packed bytes. For the latter: {ASK_WIDTH}"
    )


def _from_outcomes(outcomes: Sequence[Any] | np.ndarray, num_bits: int | None) -> BitArray:
    """Read one outcome a shot, as integers or as text."""
    items = outcomes.tolist() if isinstance(outcomes, np.ndarray) else outcomes
    if not items:
        raise ValueError("There are no samples.")
    if isinstance(items[0], bytes):
        return _from_text([item.decode() for item in items], num_bits)
    if isinstance(items[0], str):
        return _from_text(list(map(str, items)), num_bits)
    return _from_numbers([whole("An outcome", item, 0) for item in items], num_bits)


def _from_text(words: list[str], num_bits: int | None) -> BitArray:
    """Read bit strings, or numbers in base 2, 10 or 16."""
    text = "".join(words)
    is_binary = _is_binary(text)
    if not is_binary:
        # Qiskit puts spaces between registers.
        words = ["".join(word.split()) for word in words]
        text = "".join(words)
        is_binary = _is_binary(text)
    lengths = set(map(len, words))
    if lengths == {1} and num_bits is not None and num_bits > 1 and text.isdecimal():
        return _from_numbers(list(map(int, words)), num_bits)
    if text and is_binary and len(lengths) == 1:
        characters = np.frombuffer(text.encode(), np.uint8).reshape(len(words), -1)
        return from_columns(characters[:, ::-1] == ord("1"))
    for word in words:
        if not _NUMBER.fullmatch(word):
            raise ValueError(f"{word!r:.60} is no bit string, hexadecimal number or integer.")
    if text.isdecimal():
        return _from_digits(words, num_bits)
    return _from_prefixed(words, num_bits)


def _is_binary(text: str) -> bool:
    return not text.encode().translate(None, b"01")


def _from_prefixed(words: list[str], num_bits: int | None) -> BitArray:
    """Read numbers that begin with 0x or 0b."""
    if bare := [word for word in words if word.isdecimal()]:
        raise ValueError(f"{bare[0]!r:.60} lacks the prefix, 0x or 0b, that others have.")
    if num_bits is None and {(word[:2], len(word)) for word in words} == {("0b", len(words[0]))}:
        num_bits = len(words[0].removeprefix("0b"))
    return _from_numbers([int(word, 0) for word in words], num_bits)


def _from_digits(words: list[str], num_bits: int | None) -> BitArray:
    """Read digits that are no bit strings of one length: integers, or strings that lost their zeros."""
    padded = [word for word in words if len(word) > 1 and word[0] == "0"]
    if decimal := [word for word in words if word.strip("01")]:
        if padded:
            raise ValueError(f"{decimal[0]!r:.60} is no bit string, though {padded[0]!r:.60} is.")
        return _from_numbers(list(map(int, words)), num_bits)
    shortest = min(words, key=len)
    longest = max(words, key=len)
    message = f"The bit strings differ in length, such as {shortest!r:.60} and {longest!r:.60}."
    if padded:
        raise ValueError(message)
    # Zeros and ones could be either, unless as integers they would be too large for the width.
    if num_bits and (len(longest) > _MAX_DECIMAL_DIGITS or max(map(int, words)) >> num_bits):
        return _from_numbers([int(word, 2) for word in words], num_bits)
    raise ValueError(
        f"{message} If a spreadsheet dropped their leading zeros, give base=2 (--base 2); if they are "
        f"integers, base=10. {'' if num_bits else ASK_WIDTH}".strip()
    )


def _from_numbers(values: list[int], num_bits: int | None) -> BitArray:
    least = max(1, max(values).bit_length())
    if num_bits is None:
        raise ValueError(
            f"The outcomes are numbers, which do not show their width (at least {least}). {ASK_WIDTH}"
        )
    if least > num_bits:
        raise ValueError(
            f"The outcome {max(values)} needs {least} bits, and num_bits is {num_bits}."
        )
    return from_integers(values, num_bits)


def _counts(values: list[Any], shots: int | None) -> IntArray:
    """Return counts as they are, and probabilities or quasi-probabilities as counts."""
    weights = _finite_numbers(values)
    total = weights.sum()
    could_be_counts = (weights == weights.round()).all() and weights.min() >= 0
    # A lone 1 is one shot, and a lone 1.0 is a certain outcome.
    if could_be_counts and (total != 1 or isinstance(values[0], int) or shots == 1):
        return weights.astype(int)
    # Mitigated counts sum to their shots.
    if all(abs(total / each - 1) > _SUM_TOLERANCE for each in (1, 100, shots or 1)):
        raise ValueError(
            f"The values are neither counts nor probabilities: they sum to {total:.6g}, and are "
            "not all whole and non-negative. If they are mitigated counts, give shots= (--shots)."
        )
    if shots is None:
        raise ValueError(
            "These are probabilities or mitigated counts, which do not show how many shots they came from. "
            "Give that with shots= (--shots on the command line)."
        )
    return _apportion(nearest_distribution(weights / total), whole("shots", shots, 1, MAX_COUNTS))


def _finite_numbers(values: list[Any]) -> FloatArray:
    refusal = ValueError("Each outcome's count or probability must be one finite number.")
    try:
        numbers = np.array(values, float)
    except TypeError, ValueError:
        raise refusal from None
    if numbers.ndim != 1 or not np.isfinite(numbers).all() or abs(numbers).max() > _MAX_EXACT_COUNT:
        raise refusal
    return numbers


def _apportion(probabilities: FloatArray, shots: int) -> IntArray:
    """Round each outcome's share of the shots down, and give the rest to the largest remainders."""
    shares = probabilities * shots
    counts = shares.astype(int)
    # Ties are broken by a fixed shuffle, since the keys' order would favour small outcomes.
    shuffle = np.random.default_rng(0).random(len(shares))
    by_remainder = np.lexsort([shuffle, counts - shares])
    missing = shots - int(counts.sum())
    rounded_up: np.ndarray = by_remainder[:missing]
    counts[rounded_up] += 1
    return counts
