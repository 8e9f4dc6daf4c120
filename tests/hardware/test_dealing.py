import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from qiskit import QuantumCircuit

from qswap.hardware.dealing import JobLimits, dealt, gathered
from qswap.planning.plans import CircuitPlan
from qswap.schemes.batch import Batch, Rows, Sweep


def sweep(shots):
    rows = Rows.of_data(np.empty((len(shots), 0)), np.array(shots), np.arange(len(shots)))
    return Sweep(QuantumCircuit(1, 8), rows)


@given(
    st.lists(st.lists(st.integers(1, 300), min_size=1, max_size=12), min_size=1, max_size=3),
    st.sampled_from([None, 1, 3]),
    st.sampled_from([7, 1000]),
)
def test_jobs_give_every_row_exactly_its_shots(shots, sizes, most_shots):
    limits = JobLimits(rows=8, shots=most_shots, sizes=sizes)
    batch = dealt(Batch(CircuitPlan(0), tuple(map(sweep, shots))), limits)
    jobs = batch.jobs
    assert np.diff(jobs.ends, prepend=0).max() <= 8 and jobs.shots.max() <= most_shots
    assert len(set(jobs.shots.tolist())) <= (sizes or 300)
    labels = (20 * jobs.sweeps + jobs.rows).astype(np.uint8)
    results = [np.repeat(labels[jobs.stretch(j)], jobs.shots[j])[:, None] for j in range(len(jobs))]
    for index, bits in enumerate(gathered(batch, results)):
        expected = np.repeat(20 * index + np.arange(len(shots[index])), shots[index])
        assert (bits.array[:, 0] == expected).all()
