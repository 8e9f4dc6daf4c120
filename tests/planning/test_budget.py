"""However a budget is divided, it is never exceeded, and little of it is left."""

import numpy as np
from helpers import reference
from hypothesis import given
from hypothesis import strategies as st

import qswap as qs
from qswap.schemes.batch import Role


@given(
    st.integers(5000, 10**5),
    st.integers(1, 40),
    st.integers(1, 4),
    st.sampled_from(["chosen", "random"]),
    st.booleans(),
)
def test_a_prepared_batch_keeps_its_budget_and_its_design(shots, size, k, access, mitigate):
    a, b = reference.random_ensemble(size, 2, 0), qs.ensembles.haar(3, rng=1)
    prepared = qs.prepare(qs.estimate_mmd, a, b, k, shots, access, mitigate=mitigate, rng=0)
    posted = sum(len(values) * each for _, values, each in prepared.pubs)
    assert 0.92 * shots < posted == prepared.shots <= shots
    rows, planned = prepared.batch.sweeps[-1].rows, prepared.batch.plan.shots
    of_data = rows.take(rows.roles == Role.DATA)
    given_shots = np.bincount(of_data.entries, of_data.shots)
    if access == "random":
        assert (given_shots == planned).all()
    else:
        assert (given_shots >= np.minimum(planned, 2 * k)).all()
