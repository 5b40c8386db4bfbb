import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from fairkit.plotting import InteractionDisplay


def test_each_line_shows_its_own_cells(experiment):
    data, design = experiment((4, 2), (3,), trials=2, keep=0.8)
    display = InteractionDisplay.from_data(data, ax=Figure(layout="constrained"), **design)
    subject_means = data.groupby(["b", "u", "a", "s"])["y"].mean()
    for b, axes in enumerate(display.axes_):
        assert axes.get_title() == f"b: {b}"
        for u, bars in enumerate(axes.containers):
            assert bars.get_label() == str(u)
            assert_allclose(list(bars[0].get_ydata()), subject_means[b, u].groupby("a").mean())
    interval = stats.ttest_1samp(subject_means[1, 2, 3], 0).confidence_interval()
    assert_allclose(display.cells.loc[(1, 2, 3), ["low", "high"]], interval)


def test_medians_and_the_choice_of_axis(experiment):
    data, design = experiment((2, 3), size=(20, 20))
    display = InteractionDisplay.from_data(data, x="a", statistic="median", **design)
    assert display.axes_[0].get_xlabel() == "a"
    values = data.query("b == 2 and a == 0")["y"]
    expected = [values.median(), *stats.quantile_test(values).confidence_interval()]
    assert_allclose(display.cells.loc[(2, 0), ["centre", "low", "high"]], expected)


def test_one_factor_whose_labels_are_not_mathematics(experiment):
    data, design = experiment((2,))
    data["a"] = np.where(data["a"], r"$\oops$", "_low")
    display = InteractionDisplay.from_data(data, **design)
    display.figure_.canvas.draw()
    assert len(display.axes_[0].get_xticklabels()) == 2


def test_too_many_lines(experiment):
    data, design = experiment((9, 9), size=(2, 2))
    with pytest.raises(ValueError, match="Plot fewer factors"):
        InteractionDisplay.from_data(data, **design)
