import pandas as pd
import pytest
from scipy import stats

from fairkit.datasets import make_clickstream


def test_it_has_the_papers_imbalances():
    frame = make_clickstream(20_000, random_state=0).frame
    means = frame.groupby("gender").mean()
    assert (frame["gender"] == "male").mean() == pytest.approx(0.8, abs=0.01)
    assert 0.5 < means.at["female", "exit"] < means.at["male", "exit"] - 0.03
    behaviour = ["visit_depth", "time_on_page", "category_revisits", "pages", "duration"]
    assert (means.loc["female", behaviour] > means.loc["male", behaviour]).all()


def test_the_features_come_from_one_sequence_of_pages():
    frame = make_clickstream(500, random_state=0).frame
    assert (frame["visit_depth"] == (frame["pages"] - 1) / 2).all()
    assert (frame["duration"] / frame["pages"] - frame["time_on_page"]).abs().max() < 0.05
    pd.testing.assert_frame_equal(frame, make_clickstream(500, random_state=0).frame)


def test_proxies_can_be_switched_off():
    X, _ = make_clickstream(20_000, proxy_strength=0, random_state=0, return_X_y=True)
    female = X.pop("gender") == "female"
    assert stats.mannwhitneyu(X[female], X[~female]).pvalue.min() > 0.001
