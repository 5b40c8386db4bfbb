import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from fairkit.datasets import make_lending

READINGS = {
    "credit_score": 1,
    "income": 1,
    "debt_to_income": -1,
    "years_employed": 1,
    "late_payments": -1,
}


def test_one_seed_gives_one_table_in_both_forms():
    loans = make_lending(200, protected_share=0.3, random_state=0)
    X, y = make_lending(200, protected_share=0.3, random_state=0, return_X_y=True)
    assert_frame_equal(X.assign(repaid=y), loans.frame)
    assert list(X) == [*READINGS, "loan_amount", "interest", *loans.sensitive_columns]
    assert X["protected"].sum() == 60
    assert not X["protected"].is_monotonic_increasing


def test_quality_is_the_chance_of_repaying():
    loans = make_lending(100_000, random_state=0)
    slope, intercept = np.polyfit(loans.quality, loans.target, 1)
    assert (slope, intercept) == pytest.approx((1, 0), abs=0.035)
    assert loans.data["interest"].div(loans.data["loan_amount"]).between(0.249, 0.501).all()


def test_readings_follow_quality_and_reveal_it_without_noise():
    loans = make_lending(random_state=0, feature_noise={"protected": 1, "other": 0})
    frame = loans.frame.assign(quality=loans.quality)
    other, protected = (rows.corr("spearman")["quality"] for _, rows in frame.groupby("protected"))
    for column, sign in READINGS.items():
        assert sign * other[column] > 0.85
        assert 0.25 < sign * protected[column] < 0.8


def test_features_say_nothing_of_the_group_beyond_quality():
    frame = make_lending(100_000, quality_mean=0.7, random_state=0).frame
    assert frame.corr()["protected"].drop("protected").abs().max() < 0.015


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_samples": 10**10}, "n_samples must be"),
        ({"n_samples": 10, "protected_share": 0.01}, "raise n_samples"),
        ({"feature_noise": -1}, "feature_noise must be"),
    ],
)
def test_impossible_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        make_lending(**parameters)
