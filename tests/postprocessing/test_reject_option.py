import numpy as np
import pandas as pd
import pytest

from fairkit import RejectOptionClassifier
from fairkit.metrics import average_odds_difference, financial_cost

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

CONSTRAINTS = [
    "demographic_parity",
    "equal_opportunity",
    "predictive_equality",
    "equalized_odds",
    "average_odds",
    "disparate_impact",
]


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    """Makes the searches' coarse pass matter in cases small enough for brute force."""
    monkeypatch.setattr("fairkit._rules.band_solver._BLOCK", 3)


def best_of(oracle, case, constraint, decisions, favorable):
    rules = np.unique(decisions, axis=0).astype(int)
    gaps = np.array([oracle.gap(constraint, case, p, favorable) for p in rules])
    allowed = gaps <= max(case.tolerance, gaps.min()) + 1e-10
    return min(oracle.cost(case, p) for p in rules[allowed]), gaps.min()


def fit(given_scores, case, constraint, favorable, **settings):
    return RejectOptionClassifier(
        given_scores(),
        constraint=constraint,
        favorable_label=favorable,
        protected_group=[0, 2] if case.g.max() == 3 else 0,
        **case.settings,
        **settings,
    ).fit(case.X, case.y, sample_weight=case.w)


def cases(oracle, constraint, n):
    for seed in range(n):
        n_groups = 2 if constraint == "average_odds" else [2, 2, 3, 4][seed % 4]
        case = oracle.case(seed, n_groups, most=14 if n_groups == 2 else 7)
        favorable = int(seed % 5 > 0)
        protected = np.isin(case.g, [0, 2] if n_groups == 4 else [0])
        yield seed, case, favorable, protected == bool(favorable)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.usefixtures("no_small_groups")
def test_margin_equals_brute_force(constraint, oracle, given_scores):
    for seed, case, favorable, raised in cases(oracle, constraint, 40):
        centre = [0.5, 0.3, 0.625][seed % 3]
        # Every distance to the centre, and the floats around it, where rounding decides.
        near = np.abs(case.s - centre)[:, None] + np.arange(-64, 65) * 2.0**-58
        margins = np.append(near[near >= 0], [0, 2])[:, None]
        decisions = case.s > np.where(raised, centre - margins, centre + margins)
        cheapest, fairest = best_of(oracle, case, constraint, decisions, favorable)

        model = fit(given_scores, case, constraint, favorable, threshold=centre)
        predicted = model.predict(case.X)
        assert oracle.cost(case, predicted) == pytest.approx(cheapest) == model.cost_
        assert oracle.gap(constraint, case, predicted, favorable) == pytest.approx(model.gap_)
        assert model.gap_ <= max(case.tolerance, fairest) + 1e-9
        assert model.constraint_met_ == (fairest <= case.tolerance + 1e-10)


@pytest.mark.parametrize("constraint", CONSTRAINTS)
@pytest.mark.usefixtures("no_small_groups")
def test_auto_threshold_equals_brute_force(constraint, oracle, given_scores):
    for _, case, favorable, raised in cases(oracle, constraint, 24):
        cuts = np.append(np.unique(case.s), -1)
        decisions = [case.s > np.where(raised, a, b) for a in cuts for b in cuts if a <= b]
        cheapest, _ = best_of(oracle, case, constraint, decisions, favorable)

        model = fit(given_scores, case, constraint, favorable, threshold="auto")
        assert model.cost_ == pytest.approx(cheapest)
        assert model.constraint_met_
        assert model.margin_ >= 0
        edges = model.threshold_ + np.where(raised, -model.margin_, model.margin_)
        np.testing.assert_array_equal(model.predict(case.X), case.s > edges)


@pytest.mark.usefixtures("no_small_groups")
def test_auto_threshold_with_a_given_margin(oracle, given_scores):
    margin = 0.0301
    for _, case, favorable, raised in cases(oracle, "equalized_odds", 20):
        shifted = case.s + np.where(raised, margin, -margin)
        decisions = [shifted > centre for centre in [*shifted, -1]]
        cheapest, _ = best_of(oracle, case, "equalized_odds", decisions, favorable)
        model = fit(
            given_scores, case, "equalized_odds", favorable, threshold="auto", margin=margin
        )
        assert (model.cost_, model.margin_) == (pytest.approx(cheapest), margin)


@pytest.fixture
def scored():
    rng = np.random.default_rng(0)
    g = rng.integers(0, 2, 1500)
    s = np.round(rng.beta(2 + g, 3), 2)
    return pd.DataFrame({"score": s, "g": g}), (rng.random(1500) < s).astype(int)


def aif360_reject_option(X, y, **settings):
    from aif360.algorithms.postprocessing import RejectOptionClassification
    from aif360.datasets import BinaryLabelDataset

    truth = BinaryLabelDataset(df=X.assign(y=y), label_names=["y"], protected_attribute_names=["g"])
    scores = truth.copy(deepcopy=True)
    scores.scores = X[["score"]].to_numpy()
    return RejectOptionClassification([{"g": 0}], [{"g": 1}], **settings), truth, scores


@pytest.mark.parametrize(("centre", "margin"), [(0.5, 0.1), (0.4, 0.07), (0.5, 0.25), (0.3, 0.0)])
def test_a_given_margin_matches_aif360_row_for_row(centre, margin, scored, given_scores):
    X, y = scored
    peer, _, scores = aif360_reject_option(X, y)
    peer.classification_threshold, peer.ROC_margin = centre, margin
    ours = RejectOptionClassifier(
        given_scores(), sensitive_columns="g", threshold=centre, margin=margin, protected_group=0
    ).fit(X, y)
    np.testing.assert_array_equal(ours.predict(X), peer.predict(scores).labels.ravel())


def test_auto_costs_no_more_than_aif360s_grid(scored, given_scores):
    X, y = scored
    peer, truth, scores = aif360_reject_option(X, y, num_class_thresh=15, num_ROC_margin=10)
    theirs = peer.fit(truth, scores).predict(scores).labels.ravel()
    ours = RejectOptionClassifier(
        given_scores(), sensitive_columns="g", threshold="auto", tolerance=0.05
    ).fit(X, y)
    assert abs(theirs[X.g == 0].mean() - theirs[X.g == 1].mean()) <= 0.05
    assert ours.cost_ <= financial_cost(y, theirs, fp_cost=1, fn_cost=1)


def test_the_disadvantaged_group_depends_on_the_favorable_label(scored, given_scores):
    X, y = scored
    model = RejectOptionClassifier(given_scores(), sensitive_columns="g")
    assert model.fit(X, y).protected_group_ == 0
    assert list(model.worse_off_) == [1]
    assert model.set_params(favorable_label=0).fit(X, y).protected_group_ == 1
    assert list(model.worse_off_) == [0]


def test_an_unreachable_tolerance_warns(scored, given_scores, findings):
    X, y = scored
    model = RejectOptionClassifier(given_scores(), sensitive_columns="g", protected_group=1)
    assert "missed" in findings(model, X, y)
    assert (model.margin_, model.constraint_met_) == (0, False)


def test_more_than_two_groups_need_sides(scored, given_scores):
    X, y = scored
    X = X.assign(g=np.where(X.g == 0, "a", np.where(X.index % 2, "b", "c")))
    model = RejectOptionClassifier(given_scores(), sensitive_columns="g")
    with pytest.raises(ValueError, match="protected_group must name"):
        model.fit(X, y)
    model.set_params(protected_group="a", constraint="average_odds").fit(X, y)
    pooled = average_odds_difference(
        y, model.predict(X), sensitive_features=X.g, protected_group="a"
    )
    assert model.gap_ == pytest.approx(abs(pooled))
    assert model.constraint_met_
