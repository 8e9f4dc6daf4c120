"""Results and errors cross process boundaries unchanged."""

import pickle

import pytest

from qswap.clifford import AffineSubspace, NotAffine, born_distribution, brickwork, learn, report

NOISY_GHZ = {"000": 470, "111": 470, "001": 15, "110": 15, "100": 15, "011": 15}


@pytest.fixture(params=[2, pickle.HIGHEST_PROTOCOL])
def pickled(request):
    return lambda value: pickle.loads(pickle.dumps(value, request.param))


def test_not_affine(pickled):
    error = NotAffine("it uses while_loop")
    error.add_note("In the third circuit.")
    copy = pickled(error)
    assert type(copy) is NotAffine
    assert (str(copy), copy.args, copy.__notes__) == (str(error), error.args, error.__notes__)


@pytest.mark.parametrize("depth", [0, 1, 30])
def test_subspace(depth, pickled):
    subspace = born_distribution(brickwork(70, depth, 0))
    before_use = pickled(subspace)
    shots = subspace.sample(20, 0)
    for copy in (before_use, pickled(subspace)):
        assert copy == subspace
        assert hash(copy) == hash(subspace)
        assert copy.checks == subspace.checks
        assert copy.sample(20, 0) == shots


def test_learned_and_its_checks(pickled):
    learned = learn(NOISY_GHZ)
    copy = pickled(learned)
    assert len(learned.checks) == 2
    assert vars(copy) == vars(learned)
    assert repr(copy) == repr(learned)


def test_report(pickled):
    result = report(NOISY_GHZ, AffineSubspace(["001", "110"]))
    copy = pickled(result)
    assert result.held and result.broken
    assert vars(copy) == vars(result)
    assert repr(copy) == repr(result)
