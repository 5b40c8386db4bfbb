import operator
import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import expit, softmax
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

from fairkit import FairnessWarning, GroupFreeClassifier, InputError
from fairkit.datasets import make_lending
from fairkit.metrics import gap_report, make_cost_scorer, make_fairness_scorer
from fairkit.model_selection import cheapest_within

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

LOGISTIC = LogisticRegression(solver="newton-cholesky")


def population(n, n_groups=2, seed=0, proxy=1.5):
    """Rows, labels, and the true chances of the label and of each group."""
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, n))
    q = softmax(np.outer(a + proxy * b, np.linspace(0, 1.2, n_groups)), axis=1)
    g, p = (rng.random(n)[:, None] > q.cumsum(axis=1)).sum(axis=1), expit(1.5 * a - 0.8)
    X = pd.DataFrame({"a": a, "b": b, "g": g})
    return X, (rng.random(n) < p) * 1, p, q


def fair(estimator=LOGISTIC, **settings):
    return GroupFreeClassifier(estimator, **{"sensitive_columns": "g", "fn_cost": 2} | settings)


def kinds_found(model, X, y):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", FairnessWarning)
        model.fit(X, y)
    return {warning.message.kind for warning in caught}


def gap_on(model, X, y, groups="g"):
    report = gap_report(y, model.predict(X), sensitive_features=X[groups])
    return report.loc[model.constraint, "gap"]


@pytest.mark.parametrize(
    ("constraint", "n_groups", "settings"),
    [
        ("demographic_parity", 2, {}),
        ("demographic_parity", 4, {"tolerance": 0.05}),
        ("demographic_parity", 2, {"capacity": 0.2}),
        ("demographic_parity", 2, {"fn_cost": {0: 5, 1: 1}}),
        ("demographic_parity", 2, {"fn_cost": lambda X: np.exp(X["b"])}),
        ("disparate_impact", 2, {"tolerance": 0.2}),
        ("equal_opportunity", 2, {}),
        ("predictive_equality", 2, {}),
        ("equalized_odds", 2, {}),
    ],
)
def test_it_is_near_the_known_optimum(constraint, n_groups, settings):
    model = fair(constraint=constraint, **settings).fit(*population(30_000, n_groups)[:2])
    X, _, p, q = population(6000, n_groups, seed=1)
    fn = model.fn_cost
    fn = q @ list(fn.values()) if isinstance(fn, dict) else fn(X).to_numpy() if callable(fn) else fn
    counted = {"opportunity": [p], "equality": [1 - p], "odds": [p, 1 - p]}
    rates = [q.T * c / (c @ q)[:, None] for c in counted.get(constraint.split("_")[1], [p * 0 + 1])]
    tolerance = model.tolerance or 0.02
    keep, room = (0.8, 0) if constraint == "disparate_impact" else (1, tolerance)
    pairs = np.array([keep * one - other for own in rates for one in own for other in own])
    extra, predicted = (1 - p - p * fn) / len(p), model.predict(X)

    # The programme over each row's decision, on its true chances, at the gap that the rule has.
    gap = (pairs @ predicted).max()
    limits = np.vstack([pairs, np.ones(len(p)) / len(p)])
    share = predicted.mean() if model.capacity else 1
    best = linprog(extra, limits, [max(gap, 0)] * len(pairs) + [share], bounds=(0, 1)).fun
    assert extra @ predicted - best <= 0.02 * (best + (p * fn).mean())
    assert gap == pytest.approx(room, abs=0.025)
    assert share <= (model.capacity or 1) + 0.015
    assert model.constraint_met_ and model.gap_ == pytest.approx(tolerance, abs=0.006)


@pytest.mark.parametrize(
    "learner",
    [
        DecisionTreeClassifier(max_depth=1),
        DecisionTreeClassifier(random_state=0),
        KNeighborsClassifier(3),
        LinearSVC(class_weight={0: 1, 1: 9}),
    ],
    ids=["stump", "unpruned", "neighbours", "margins"],
)
def test_the_gap_holds_on_new_rows_however_poor_the_probabilities(learner):
    X, y, *_ = population(10_000)
    model = fair(learner).fit(X.sort_values("g"), y[np.argsort(X["g"].to_numpy())])
    new, labels, *_ = population(20_000, seed=1)
    assert model.gap_ <= 0.02 and gap_on(model, new, labels) < 0.055  # three standard errors
    assert model.cost_ < 0.97 * (1 - y.mean())  # what selecting everyone costs


FORMS = {
    "pandas": (lambda X: X, "g"),
    "polars": (pl.from_pandas, "g"),
    "array": (pd.DataFrame.to_numpy, 2),
    "sparse": (lambda X: sparse.csr_array(X.to_numpy()), 2),
    "callable": (lambda X: X, operator.itemgetter("g")),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_group_has_no_say(form):
    (X, y, *_), (convert, columns) = population(3000), FORMS[form]
    tree = DecisionTreeClassifier(max_depth=2, random_state=0)  # so that rows are drawn, too
    model = fair(tree, sensitive_columns=columns, fp_cost={0: 1, 1: 2})
    model.set_params(hidden_columns="g" if callable(columns) else None).fit(convert(X), y)
    answers = [model.predict(convert(Z)) for Z in (X, X[["a", "b"]], X.assign(g=7 - X["g"]))]
    assert all((own == answers[0]).all() for own in answers) and 0.1 < answers[0].mean() < 0.9
    assert (pickle.loads(pickle.dumps(model)).predict(convert(X)) == answers[0]).all()
    assert (model.predict(convert(X[::-9])) == answers[0][::-9]).all()


def test_attributes_are_bounded_together_or_each_on_its_own():
    X, y, *_ = population(20_000)
    X["c"] = np.random.default_rng(1).normal(size=len(X))
    X["h"] = X["a"] + 2 * X["c"] + np.random.default_rng(2).normal(size=len(X)) > 0
    both, each = (
        fair(sensitive_columns=["g", "h"], tolerance=0.05, intersect=flag).fit(X, y)
        for flag in (True, False)
    )
    assert gap_on(both, X, y, ["g", "h"]) < 0.06 < gap_on(each, X, y, ["g", "h"])
    assert max(gap_on(each, X, y, name) for name in "gh") < 0.06
    assert each.cost_ < both.cost_


def test_fifty_groups_and_no_more():
    X, y, *_ = population(10_000, 50)
    model = fair(LogisticRegression(), tolerance=0.2, cv=0.7, random_state=0).fit(X, y)
    assert model.gap_ <= 0.2 and model.cost_ < 0.9 * (1 - y.mean())
    with pytest.raises(ValueError, match="51 groups to compare"):
        fair().fit(*population(10_000, 51)[:2])


def test_it_says_when_the_features_say_too_little():
    X, y, *_ = population(10_000, proxy=0)
    model = fair()
    assert "expensive" in kinds_found(model, X, y) and model.constraint_met_
    assert not kinds_found(fair(), *population(10_000)[:2])


def test_a_tolerance_of_zero_comes_as_near_as_the_rows_allow():
    # A prime total makes the groups' sizes coprime, so their rates can be equal only at 0 or 1.
    X, y, *_ = population(10_007)
    model = fair(tolerance=0).fit(X, y)
    assert (
        0 < model.gap_ < 0.001 and not model.constraint_met_ and 0.2 < model.predict(X).mean() < 0.8
    )


def test_no_gap_means_no_price():
    X, y, p, _ = population(10_000)
    X["g"] = np.random.default_rng(1).integers(2, size=len(X))
    model = fair(tolerance=0.05)
    assert not kinds_found(model, X, y)
    assert np.mean(model.predict(X) != (p > 1 / 3)) < 0.03


def test_the_guarantee_holds_and_uses_the_tolerance(given_scores):
    new, _, p, q = population(200_000, seed=99)

    def scores(p, q):
        return pd.DataFrame({"p": p, "q": q[:, 1]})

    groups = FrozenEstimator(LogisticRegression().fit(scores(p, q), new["g"]))
    model = fair(given_scores(), group_estimator=groups, tolerance=0.08, confidence=0.95)
    gaps, unseen = [], scores(p, q)[:60_000]
    for seed in range(150):
        X, y, *chances = population(2000, seed=seed)
        model.fit(scores(*chances).assign(g=X["g"]), y)
        gaps.append(np.ptp(model.predict(unseen) @ q[:60_000] / q[:60_000].sum(axis=0)))
    # More than 16 of 150 miss once in 1,000 tries at 95% coverage, and 998 times at 80%.
    assert np.sum(np.array(gaps) > 0.08) <= 16 and np.mean(gaps) > 0.035
    with pytest.raises(ValueError, match="250 rows are too few"):
        fair(tolerance=0.05, confidence=0.95).fit(*population(500)[:2])


def test_frozen_models():
    X, y, *_ = population(6000)
    outcome, groups = (
        FrozenEstimator(LogisticRegression().fit(X[["a", "b"]], target)) for target in (y, X["g"])
    )
    for settings in ({}, {"cv": 0.5}, {"group_estimator": groups}):
        assert gap_on(fair(outcome, random_state=0, **settings).fit(X, y), X, y) < 0.06
    with pytest.raises(ValueError, match="was trained on 'g'"):
        fair(FrozenEstimator(LogisticRegression().fit(X, y))).fit(X, y)


def test_a_cost_may_not_read_the_group():
    X, y, *_ = population(500)
    with pytest.raises(ValueError, match="fn_cost reads a sensitive column"):
        fair(fn_cost=lambda X: 1 + X["g"]).fit(X, y)


def test_it_is_tuned_round_a_pipeline_with_its_own_labels():
    X, y, *_ = population(6000)
    y = np.where(y, "default", "repaid")
    model = make_pipeline(make_column_transformer(("passthrough", ["a", "b"])), LOGISTIC)
    search = GridSearchCV(
        fair(model, pos_label="default", favorable_label="repaid"),
        {"tolerance": [0.02, 0.08, 0.3]},
        scoring={
            "cost": make_cost_scorer(fp_cost=1, fn_cost=2),
            "fairness": make_fairness_scorer(sensitive_columns="g"),
        },
        refit=cheapest_within(0.13),
        cv=2,
        error_score="raise",
    ).fit(X, y)
    assert search.best_params_ == {"tolerance": 0.08}
    assert set(search.predict(X[["a", "b"]])) == {"default", "repaid"}


def test_hidden_columns_are_named_and_a_copy_of_the_group_is_pointed_out():
    X, y = make_lending(4_000, random_state=0, return_X_y=True)
    model = LogisticRegression(solver="newton-cholesky")
    by_callable = GroupFreeClassifier(model, sensitive_columns=lambda table: table[:, -1] > 0)
    for table in (pl.from_pandas(X), X.to_numpy()):
        with pytest.raises(InputError) as refusal:
            by_callable.fit(table, y)
        assert refusal.value.parameters == ["sensitive_columns", "hidden_columns"]
    by_callable.set_params(hidden_columns="protected").fit(pl.from_pandas(X), y)
    assert "protected" not in by_callable.estimator_.feature_names_in_
    with pytest.warns(FairnessWarning, match="'protected' is the group under another name"):
        GroupFreeClassifier(model).fit(X, y, sensitive_features=X["protected"])
    by_place = make_pipeline(make_column_transformer(("passthrough", [1, 2])), model)
    with pytest.raises(ValueError, match="by position"):
        GroupFreeClassifier(by_place, sensitive_columns="protected").fit(X.iloc[:, ::-1], y)


def test_a_learner_of_two_labels_can_learn_more_groups():
    X, y = make_lending(3_000, random_state=0, return_X_y=True)
    X["protected"] += X["income"] > X["income"].median()
    model = make_pipeline(StandardScaler(), LogisticRegression(solver="liblinear"))
    assert GroupFreeClassifier(model, sensitive_columns="protected").fit(X, y).constraint_met_


def test_noisy_models_of_one_hidden_quality_do_not_lose_to_a_common_threshold():
    quality = {"protected": 0.6, "other": 0.8}
    loans = make_lending(58_000, quality_mean=quality, random_state=0)
    X, y, p = loans.data, loans.target, loans.quality[8_000:]
    model = XGBClassifier(n_estimators=50, max_depth=3)
    fair = GroupFreeClassifier(model, sensitive_columns="protected", fp_cost=1.5, tolerance=0.1)
    new, in_group = X[8_000:].drop(columns="protected"), X["protected"].to_numpy()[8_000:] == 1

    def outcome(chosen):
        gap = chosen[~in_group].mean() - chosen[in_group].mean()
        return np.where(chosen, 1.5 * (1 - p), p).mean(), gap

    cost, gap = outcome(fair.fit(X[:8_000], y[:8_000]).predict(new) == 1)
    scores = fair.estimator_.predict_proba(new)[:, 1]
    plain = [outcome(scores > cut) for cut in np.quantile(scores, np.linspace(0, 0.3, 100))]
    assert cost <= min(other for other, its_gap in plain if its_gap <= gap)


@pytest.mark.parametrize("capacity", [0.06, 0.1, None])
@pytest.mark.parametrize(
    ("constraint", "tolerance"), [("demographic_parity", 0.02), ("disparate_impact", 0.2)]
)
def test_groups_that_the_features_cannot_tell_apart_cost_little(constraint, tolerance, capacity):
    # Their true rates are equal under any rule, so only chance stands in the way.
    X, y, *_ = population(4000)
    rng = np.random.default_rng(1)
    X[["c", "d", "e"]], X["lot"] = rng.normal(size=(len(X), 3)), rng.integers(3, size=len(X))
    new, _, p, _ = population(50_000, seed=2)
    new[["c", "d", "e"]] = rng.normal(size=(len(new), 3))
    settings = {"constraint": constraint, "tolerance": tolerance, "capacity": capacity}
    whole = fair(**settings).fit(X.drop(columns="lot"), y)
    parted = fair(sensitive_columns=["g", "lot"], **settings).fit(X, y)
    gains = [np.mean((3 * p - 1) * m.predict(new.drop(columns="g"))) for m in (whole, parted)]
    assert parted.constraint_met_ and gains[1] > 0.8 * gains[0]


@pytest.mark.parametrize("constraint", ["demographic_parity", "equalized_odds"])
def test_many_groups_do_not_end_in_one_answer_for_all(constraint, findings):
    X, y, *_ = population(3000)
    X["g"] = np.random.default_rng(1).integers(15, size=len(X))
    model, free = fair(constraint=constraint), fair(tolerance=1).fit(X, y)
    found = findings(model, X, y)
    assert model.cost_ - free.cost_ < 0.3 * (1 - y.mean() - free.cost_)
    assert model.constraint_met_ == (model.gap_ <= 0.02) == ("missed" not in found)


def test_the_constraint_is_blamed_where_it_empties_a_small_selection():
    rows = np.arange(4000)
    X = pd.DataFrame({"flag": (rows % 24 == 1) * 1, "g": rows % 2})  # 4%, all in one group
    y = X["flag"] | (rows % 11 == 0)
    stump = fair(DecisionTreeClassifier(), constraint="disparate_impact", tolerance=0.2, fn_cost=1)
    with pytest.warns(FairnessWarning, match="The constraint is the cause.* 4.2%"):
        stump.fit(X, y)


def test_texts_need_no_columns():
    X, y, *_ = population(2000)
    texts = [f"a{a:.0f} b{b:.0f}".replace("-", "m") for a, b in zip(X["a"], X["b"], strict=True)]
    model = fair(make_pipeline(CountVectorizer(), LOGISTIC), sensitive_columns=None)
    assert model.fit(texts, y, sensitive_features=X["g"]).predict(texts).std() > 0.3
