import numpy as np
import pytest
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns, from_integers, mirrored, outcome_value, to_columns


def test_bit_order():
    bits = BitArray.from_samples(["0000000001", "1000000010"])
    assert np.argwhere(to_columns(bits)).tolist() == [[0, 0], [1, 1], [1, 9]]
    assert from_columns(to_columns(bits)) == bits == from_integers([1, 514], 10)
    assert mirrored(bits).get_bitstrings() == ["1000000000", "0100000001"]


@pytest.mark.parametrize("outcome", ["0xb", "1011", "10 11", 11, np.int64(11)])
def test_outcomes_as_backends_write_them(outcome):
    assert outcome_value(outcome) == 11
