"""Pictures show the data that they are given."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

import qswap as qs


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_plots_show_their_data_on_the_given_axes():
    figure = Figure()
    axs, a, b = figure.subplots(1, 4), qs.ensembles.haar(9, 2, 0), qs.ensembles.cluster(5, 2, 1)
    assert qs.plot.ensembles(a, b, labels=["_a", r"$\oops$"], ax=axs[0]) is axs[0]
    assert [text.get_text() for text in axs[0].get_legend().get_texts()] == ["_a", r"$\oops$"]
    near, far = (np.ptp(dots.get_offsets(), 0).max() for dots in axs[0].collections[::-1])
    assert near < far and qs.plot.ensembles(qs.ensembles.haar(3), ax=axs[1]).name == "3d"
    np.testing.assert_allclose(
        qs.plot.overlaps(qs.overlaps(a, b), ax=axs[2]).images[0].get_array(), qs.overlaps(a, b)
    )
    assert (
        "slope 2.00"
        in qs.plot.scaling([1, 2, 4], [3, 12, 48], ax=axs[3]).get_legend().get_texts()[0].get_text()
    )
    figure.savefig(io.BytesIO())


def test_a_single_state_has_two_components(ax):
    qs.plot.ensembles(qs.ensembles.haar(1, 2, 0), ax=ax)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), [[0, 0]], atol=1e-6)


def test_a_second_call_draws_on_the_same_sphere(ax):
    a = qs.ensembles.haar(3, rng=0)
    assert qs.plot.ensembles(a, ax=ax) is qs.plot.ensembles(a, ax=ax)


def test_a_large_plan_gets_a_dot_for_each_move(ax):
    plan = qs.transport_plan(qs.ensembles.haar(200, rng=0), qs.ensembles.haar(4, rng=1))
    columns, rows = qs.plot.transport(plan, ax).collections[0].get_offsets().T.astype(int)
    assert plan[rows, columns].sum() == pytest.approx(1)


def test_the_steps_of_a_training_follow_each_other(ax):
    qs.plot.training([[3.0, 2.0], [5.0, 4.0, 1.0]], ax)
    assert [list(line.get_xdata()) for line in ax.lines] == [[0, 1], [2, 3, 4]]
    assert ax.get_yscale() == "log"


def test_an_exact_hierarchy_can_be_the_dashed_line(ax):
    result = qs.hierarchy(*qs.ensembles.hard_pair(2), max_k=3, samples=False)
    dashed = qs.plot.hierarchy(result, exact=result, ax=ax).lines[-1]
    assert dashed.get_linestyle() == "--"
    np.testing.assert_allclose(dashed.get_ydata(), result.values)
