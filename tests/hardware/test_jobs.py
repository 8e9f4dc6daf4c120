import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from qiskit.primitives import BitArray

from qswap._internal.bits import from_columns, from_integers, to_columns
from qswap.execution.jobs import Request, gather, pack


@given(
    st.lists(st.lists(st.integers(1, 300), min_size=1, max_size=12), min_size=1, max_size=3),
    st.sampled_from([None, 1, 3]),
    st.sampled_from([7, 1000]),
)
def test_jobs_give_every_row_exactly_its_shots(shots, max_sizes, max_shots):
    requests = [Request(None, np.empty((len(s), 0)), np.array(s)) for s in shots]
    jobs = pack(requests, lambda _: 8, max_shots, max_sizes)
    assert all(len(job.rows) <= 8 and job.shots <= max_shots for job in jobs)
    assert len({job.shots for job in jobs}) <= (max_sizes or 300)
    labels = [np.repeat(20 * j.requests + j.rows, j.shots).astype(np.uint8)[:, None] for j in jobs]
    for index, result in enumerate(gather(requests, jobs, labels)):
        assert (
            result[:, 0] == np.repeat(20 * index + np.arange(len(shots[index])), shots[index])
        ).all()


def test_bit_order():
    bits = BitArray.from_samples(["0000000001", "1000000010"])
    assert np.argwhere(to_columns(bits)).tolist() == [[0, 0], [1, 1], [1, 9]]
    assert from_columns(to_columns(bits)) == bits == from_integers([1, 514], 10)
