import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from fairkit.datasets import make_review_market
from fairkit.simulation import ReviewMarket


def test_skill_is_equal_but_hiring_is_not():
    log = make_review_market(random_state=0)
    assert log.sensitive_columns == ["group"]
    assert log.target.name == "high_skill"
    assert log.frame["worker"].is_unique
    assert log.frame.notna().all(axis=None)
    groups = log.frame.groupby("group")
    assert groups["high_skill"].mean().tolist() == [0.5, 0.5]
    exact = ReviewMarket().hiring_by_period().mean()[["majority", "minority"]]
    assert (abs(groups["hired"].mean() - exact) < 4 * groups["hired"].sem()).all()


def test_reviews_predict_skill():
    X, y = make_review_market(2_000, return_X_y=True, random_state=0)
    assert cross_val_score(LogisticRegression(), X.drop(columns="group"), y).mean() > 0.75


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("ratio", [0.07, 1 / 3, 1, 2.7])
@pytest.mark.parametrize(("n_samples", "n_periods"), [(1, 1), (1_003, 4)])
def test_any_size_and_one_seed(ratio, n_samples, n_periods):
    market = ReviewMarket(lifetime=4, employers_per_worker=ratio)
    settings = {"market": market, "policy": "ranked", "n_periods": n_periods, "random_state": 3}
    frame = make_review_market(n_samples, **settings).frame
    assert len(frame) == n_samples
    assert frame["period"].unique().tolist() == list(range(1, n_periods + 1))
    pd.testing.assert_frame_equal(frame, make_review_market(n_samples, **settings).frame)


@pytest.mark.parametrize(
    ("name", "value"), [("n_samples", 10**9), ("n_periods", 0), ("market", {}), ("policy", "best")]
)
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} "):
        make_review_market(**{name: value})
