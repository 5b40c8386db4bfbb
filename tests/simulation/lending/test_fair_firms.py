import pytest
from pandas.testing import assert_frame_equal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from fairkit import GroupThresholdClassifier, RejectOptionClassifier, ReweighingClassifier
from fairkit.datasets import make_lending
from fairkit.simulation import Firm, LendingEcosystem

X, y = make_lending(20_000, random_state=0, return_X_y=True)
SCORER = LinearDiscriminantAnalysis()


# At these costs a reject option approves about 95%, where that warning begins.
@pytest.mark.filterwarnings("ignore:The rule selects nearly everyone")
@pytest.mark.parametrize("kind", [GroupThresholdClassifier, RejectOptionClassifier])
def test_a_fair_model_starts_fair(kind):
    costs = {"fp_cost": "loan_amount", "fn_cost": "interest"}
    fair = kind(SCORER, sensitive_columns="protected", tolerance=0.02, cv=2, **costs).fit(X, y)
    plain = Firm(0.73, estimator=LinearDiscriminantAnalysis().fit(X, y))
    market = LendingEcosystem([fair, plain], n_individuals=5000, n_applicants=5000)
    gaps = market.run(1, 20, random_state=0).overall["parity_gap"]
    assert abs(gaps["firm_1"]) < 0.02 + 0.03  # the rule was chosen on a sample, good to 0.007
    assert gaps["firm_2"] > 0.2


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.filterwarnings("error::sklearn.exceptions.FitFailedWarning")
@pytest.mark.parametrize(
    "kind", [GroupThresholdClassifier, RejectOptionClassifier, ReweighingClassifier]
)
def test_groups_reach_a_model_that_takes_them_as_sensitive_features(kind):
    rows, repaid = X.head(1000), y.head(1000)
    seed = {} if kind is ReweighingClassifier else {"random_state": 0, "cv": 2}
    by_column = kind(GaussianNB(), sensitive_columns="protected", **seed).fit(rows, repaid)
    by_values = kind(GaussianNB(), **seed).fit(rows, repaid, sensitive_features=rows["protected"])
    first, second = (
        LendingEcosystem([Firm(estimator=model, refit_every=2, training_data=(rows, repaid))])
        .run(3, 2, random_state=0)
        .summary
        for model in (by_column, by_values)
    )
    assert_frame_equal(first, second)


def test_fairlearn_can_be_a_firm():
    postprocessing = pytest.importorskip("fairlearn.postprocessing")
    model = postprocessing.ThresholdOptimizer(estimator=SCORER)
    model.fit(X.head(5000), y.head(5000), sensitive_features=X["protected"].head(5000))
    first, second = (LendingEcosystem([model]).run(2, 20, 0).summary for _ in range(2))
    assert_frame_equal(first, second)
    assert first["parity_gap"].abs().max() < 0.1
