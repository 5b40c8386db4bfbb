import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairkit import FairnessWarning, RejectOptionClassifier
from fairkit.metrics import group_report
from fairkit.plotting import GroupRatesDisplay

rng = np.random.default_rng(0)
X = pd.DataFrame({"score": rng.random(300), "sex": rng.choice(["f", "m"], 300)})
y = (rng.random(300) < X["score"]).astype(int)


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.parametrize("beside", [False, True])
def test_dots_and_bars_are_the_reports(given_scores, beside):
    groups = {"sensitive_features": X["sex"]} if beside else {}
    model = RejectOptionClassifier(given_scores(), sensitive_columns=None if beside else "sex")
    model.fit(X, y, **groups)
    display = GroupRatesDisplay.from_estimator(model, X, y, confidence=0.8, **groups)
    report = group_report(
        y, model.predict(X, **groups), sensitive_features=X["sex"], confidence=0.8
    )
    assert [label.get_text() for label in display.axes_[0].get_yticklabels()] == ["f", "m"]
    assert len(display.errorbars_) == 3
    for rate, (dots, _, (bars,)) in display.errorbars_.items():
        np.testing.assert_allclose(dots.get_xdata().astype(float), report[rate])
        ends = np.array(bars.get_segments())[:, :, 0]
        np.testing.assert_allclose(ends, report[[f"{rate}_low", f"{rate}_high"]])


def test_one_axes_takes_all_rates_and_says_what_is_left_out():
    ax = plt.subplots()[1]
    groups = ["a", "b", "b", "c", "c"]
    with pytest.warns(FairnessWarning):
        GroupRatesDisplay.from_predictions(
            [0, 0, 0, 1, 0], [0, 1, 0, 1, 0], sensitive_features=groups, max_groups=2, ax=ax
        )
    assert ax.get_xlabel() == "The 2 largest of 3 groups"
    assert [text.get_text() for text in ax.texts] == ["undefined"]
    assert len(ax.get_legend().texts) == 3


@pytest.mark.parametrize("container", [list, pd.Series, pl.Series])
def test_a_missing_group_gives_the_librarys_error(container):
    groups = container(["x", None, "y", "y"])
    with pytest.raises(ValueError, match="has a missing group value in 1 of 4 rows"):
        GroupRatesDisplay.from_predictions([0, 1, 0, 1], [0, 1, 0, 1], sensitive_features=groups)


def test_an_unknown_rate_is_named():
    with pytest.raises(ValueError, match="Did you mean 'precision'"):
        GroupRatesDisplay.from_predictions(y, y, sensitive_features=X["sex"], rates="precison")
