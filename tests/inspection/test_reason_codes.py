import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import fairkit
from fairkit import GroupThresholdClassifier
from fairkit._meta.shapley import MixedTable
from fairkit.datasets import make_lending
from fairkit.inspection import reason_codes
from fairkit.inspection._attribution import Attribution
from fairkit.inspection._sampling import settled_means

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")

RNG = np.random.default_rng(0)
N = 1500
MALE = RNG.integers(2, size=N)
X = pd.DataFrame(
    {
        "income": RNG.normal(size=N) + MALE,
        "arrears": (RNG.random(N) < 0.1) * 1.0,
        "job": RNG.choice(["clerk", "cook"], N),
        "unused": RNG.normal(size=N),
        "male": MALE,
    }
)
# Arrears are the planted cause: they outweigh any income.
Y = np.where(X["income"] - 8 * X["arrears"] + RNG.logistic(size=N) > 0, "grant", "refuse")
NUMBERS = X[["income", "arrears", "male"]]
GRANT = {"sensitive_columns": "male", "pos_label": "grant", "random_state": 0}


def learner(model=None):
    picks = make_column_transformer(
        ("passthrough", ["income", "arrears"]), (OneHotEncoder(), ["job"])
    )
    return make_pipeline(picks, model or LogisticRegression(C=100))


def adverse(found):
    return found[found["baseline"].notna()]


MODELS = {
    "plain": learner(),
    "thresholds": fairkit.GroupThresholdClassifier(learner(), cv=0.5, **GRANT),
    "mixture": fairkit.GroupThresholdClassifier(
        learner(), constraint="equalized_odds", cv=2, **GRANT
    ),
    "band": fairkit.RejectOptionClassifier(learner(), cv=0.5, **GRANT),
    "group-free": fairkit.GroupFreeClassifier(learner(), cv=0.5, tolerance=0.15, **GRANT),
    "blinded": fairkit.BlindedClassifier(learner(), sensitive_columns="male"),
    "reweighed": fairkit.ReweighingClassifier(learner(), sensitive_columns="male"),
    "adversarial": fairkit.AdversarialDebiasingClassifier(
        sensitive_columns="male", features=[0, 1, 2], random_state=0
    ),
    "last step of a search": GridSearchCV(
        make_pipeline(
            FunctionTransformer(), fairkit.GroupThresholdClassifier(learner(), cv=0.3, **GRANT)
        ),
        {},
        cv=2,
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_the_planted_cause_comes_first_and_contributions_add_up(name):
    model, rows = MODELS[name].fit(X, Y), X[:150]
    found = reason_codes(model, rows, background=X, n_reasons=6, favorable_label="grant")
    assert (found["decision"] == model.predict(rows)).all()
    assert (found["reason_1"].notna() == (found["decision"] == "refuse")).all()
    assert ((found["margin"] > 0) == (found["decision"] == "refuse")).all()
    planted = (found["decision"] == "refuse") & (rows["arrears"] == 1) & (rows["income"] > 0)
    assert planted.sum() > 5 and (found.loc[planted, "reason_1"] == "arrears").all()
    assert not found.filter(like="reason_").isin(["unused"]).any(axis=None)
    if name == "group-free":
        assert not found.filter(like="reason_").isin(["male"]).any(axis=None)
        assert not found["note"].fillna("").str.contains("group").any()

    # A background of one row is a baseline that the model's own output can check.
    typical = X[(model.predict(X) == "grant") & (X["income"] > 2)][:1]
    found = adverse(reason_codes(model, rows, background=typical, favorable_label="grant"))
    explained = found.filter(like="contribution_").sum(axis=1) + found["other"]
    if hasattr(model, "predict_proba"):
        rise = model.predict_proba(X.loc[found.index])[:, 1] - model.predict_proba(typical)[0, 1]
    else:
        rise = model.decision_function(X.loc[found.index]) - model.decision_function(typical)
    if name != "mixture":  # there the background row takes the explained row's draw and fold
        assert explained.to_numpy() == pytest.approx(rise)


def contributions(found):
    """A column for each reason that was given, with 0 where it was not."""
    pairs = zip(
        *(found.filter(like=like).to_numpy() for like in ("reason_", "contribution_")), strict=True
    )
    return pd.DataFrame([pd.Series(sizes, names).dropna() for names, sizes in pairs]).fillna(0)


def shares(values):
    against = values.clip(lower=0)
    return against.div(against.sum(axis=1), axis=0)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")
def test_sampled_contributions_are_shaps_values():
    import shap

    fair = fairkit.GroupThresholdClassifier(GaussianNB(), cv=0.3, **GRANT).fit(NUMBERS, Y)
    rows, background = NUMBERS[fair.predict(NUMBERS) == "refuse"][:10], NUMBERS[:20]
    explainer = shap.KernelExplainer(
        lambda cells: fair.decision_function(pd.DataFrame(cells, columns=NUMBERS.columns)),
        background,
    )
    exact = pd.DataFrame(explainer.shap_values(rows, silent=True), rows.index, rows.columns)
    found = reason_codes(fair, rows, background=background, n_samples=1000)
    assert (found["reason_1"] == exact.idxmax(axis=1)).all()
    assert found["contribution_1"].to_numpy() == pytest.approx(exact.max(axis=1), abs=0.003)
    assert found["baseline"].to_numpy() == pytest.approx(explainer.expected_value)


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:shap")
@pytest.mark.parametrize(
    "last",
    [
        LogisticRegression(),
        LinearSVC(),
        XGBClassifier(n_estimators=10, max_depth=3),
        RandomForestClassifier(5, max_depth=4, random_state=0),
        GradientBoostingClassifier(n_estimators=5),
    ],
    ids=lambda last: type(last).__name__,
)
def test_linear_models_and_trees_get_shaps_exact_values_through_their_encoders(last):
    import shap

    table = X.assign(job=np.where(X["income"] + X["unused"] > 1, "boss", X["job"]))
    table["income"] = table["income"].mask(table["unused"] > 1.5)
    fill = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    steps = make_column_transformer(
        (OneHotEncoder(drop="first"), ["job", "male"]), (fill, ["income", "arrears"])
    )
    model = make_pipeline(steps, last).fit(table, 1 * (Y == "grant"))
    rows, background = table[model.predict(table) == 0][:30], table[:40]
    kind = shap.LinearExplainer if hasattr(last, "coef_") else shap.TreeExplainer
    values = kind(last, steps.transform(background)).shap_values(steps.transform(rows))
    owners = ["job", "job", "male", "income", "arrears", "income"]
    exact = -pd.DataFrame(np.atleast_3d(values)[..., -1].T).groupby(owners).sum().T
    found = contributions(reason_codes(model, rows, background=background))
    is_worse = (exact.max(axis=1) > 0).to_numpy()
    assert is_worse.sum() > 20
    found = found.reindex(columns=exact.columns, fill_value=0)
    np.testing.assert_allclose(shares(found)[is_worse], shares(exact)[is_worse], atol=1e-4)


def test_xgboost_takes_what_a_sparse_matrix_leaves_out_for_blank():
    steps = make_column_transformer((OneHotEncoder(), ["job", "arrears"]), sparse_threshold=1)
    model = make_pipeline(steps, XGBClassifier(n_estimators=5)).fit(X, 1 * (Y == "grant"))
    mixed = MixedTable(X)
    attribution = Attribution(model, "predict_proba", lambda p: p[:, 1], mixed, None, np.arange(99))
    assert attribution.is_exact


def test_a_step_that_mixes_columns_is_sampled():
    model = make_pipeline(PCA(), LogisticRegression()).fit(NUMBERS, Y)
    found = reason_codes(model, NUMBERS[:99], background=NUMBERS, favorable_label="grant")
    planted = (NUMBERS["arrears"][:99] == 1) & (NUMBERS["income"][:99] > 0)
    assert set(found.loc[planted & (found["decision"] == "refuse"), "reason_1"]) == {"arrears"}


def test_close_reasons_get_more_samples_until_the_first_is_settled():
    rng = np.random.default_rng(0)
    leads = np.append(np.full(100, 3.0), rng.normal(0, 0.1, 300))
    values = rng.normal(size=(400, 1000, 2)) + np.column_stack([leads, 0 * leads])[:, None]
    used = np.zeros(400)

    def sample(rows, numbers):
        used[rows] += len(numbers)
        return values[rows][:, numbers]

    first = settled_means(sample, np.arange(400), 1000).argmax(axis=1)
    agrees = first == values.mean(axis=1).argmax(axis=1)
    fixed = values[:, :48].mean(axis=1).argmax(axis=1) == values.mean(axis=1).argmax(axis=1)
    assert agrees.mean() > 0.95 > 0.85 > fixed.mean() and used[:100].max() == 48


def test_with_several_labels_the_reasons_say_why_not_the_best():
    tier = np.where(X["arrears"] == 1, "refuse", np.where(X["income"] > 0, "grant", "review"))
    model = learner().fit(X, tier)
    found = reason_codes(model, X[:200], background=X, favorable_label="grant")
    assert ((found["margin"] > 0) == (found["decision"] != "grant")).all()
    assert set(found.loc[found["decision"] == "review", "reason_1"]) == {"income"}
    refused = (found["decision"] == "refuse") & (X["income"][:200] > 0.5)
    assert set(found.loc[refused, "reason_1"]) == {"arrears"}
    with pytest.raises(fairkit.InputError) as refusal:
        reason_codes(model, X[:9], background=X)
    assert refusal.value.parameters == ["favorable_label"]


def test_a_rows_reasons_depend_on_neither_batch_nor_order():
    model = MODELS["mixture"].fit(X, Y)
    whole = reason_codes(model, X[:60], background=X)
    part = reason_codes(model, X[:60][::-3], background=X[::-1])
    pd.testing.assert_frame_equal(part, whole.loc[part.index], check_dtype=False)


@pytest.mark.parametrize("where", ["column", "index", "beside"])
def test_it_says_where_the_group_decided(where, given_scores):
    scores = pd.DataFrame({"score": 1 / (1 + np.exp(-X["income"])), "male": MALE})
    table = {"column": scores, "index": scores.set_index("male"), "beside": scores[["score"]]}[
        where
    ]
    given = {"sensitive_features": MALE} if where == "beside" else {}
    fair = fairkit.GroupThresholdClassifier(
        given_scores(), sensitive_columns=None if given else "male"
    )
    fair.fit(table, Y == "grant", **given)
    found = reason_codes(fair, table, background=table, **given)
    low, high = fair.thresholds_
    between = (MALE == 1) & scores["score"].between(low, high, "right").to_numpy()
    assert between.sum() > 50
    assert (found["note"].fillna("").str.contains("The group decided") == between).all()


def test_a_stray_code_is_not_the_other_group(given_scores):
    scores = pd.DataFrame({"score": 1 / (1 + np.exp(-X["income"])), "male": MALE})
    strays = pd.DataFrame({"score": np.linspace(0.01, 0.05, 6), "male": 9})
    table = pd.concat([scores, strays], ignore_index=True)
    fair = GroupThresholdClassifier(given_scores(), sensitive_columns="male")
    fair.fit(table, [*(Y == "grant"), *[True] * 6])
    assert fair.thresholds_[9] < 0.06
    notes = reason_codes(fair, table, background=table)["note"]
    assert notes[(table["male"] == 0) & (table["score"] > 0.06)].isna().all()


def test_it_says_where_a_draw_decided():
    stump = FrozenEstimator(learner(DecisionTreeClassifier(max_depth=2)).fit(X, Y))
    fair = fairkit.GroupThresholdClassifier(stump, randomize=True, **GRANT).fit(X, Y)
    found = reason_codes(fair, X, background=X[:50])
    leaves = found["decision"].groupby([stump.predict_proba(X)[:, 0], MALE]).transform("nunique")
    split = (leaves == 2) & (found["decision"] == "refuse")
    assert split.any() and (found["note"].fillna("").str.contains("random draw") == split).all()
    assert not found.filter(like="reason_").isin(["unused"]).any(axis=None)


def test_a_rows_own_cost_can_be_its_reason(given_scores):
    rng = np.random.default_rng(0)
    loans = pd.DataFrame(
        {"p": rng.uniform(0.7, 0.9, N), "loss": rng.choice([1, 50], N), "male": MALE}
    )
    fair = fairkit.GroupThresholdClassifier(
        given_scores(), sensitive_columns="male", fp_cost="loss"
    )
    found = reason_codes(fair.fit(loans, rng.random(N) < loans["p"]), loans[:99], background=loans)
    assert set(found.loc[loans["loss"][:99] == 50, "reason_1"]) == {"loss"}


def test_a_row_that_beats_the_background_is_compared_with_those_accepted():
    model = LogisticRegression().fit(X[["income"]], X["income"] > 2.5)
    found = reason_codes(model, pd.DataFrame({"income": [2.0]}), background=X[["income"]])
    assert found.loc[0, "reason_1"] == "income" and found.loc[0, "baseline"] < 0
    alone = reason_codes(model, X[["income"]][:1], background=X[["income"]][:1])
    assert pd.isna(alone.loc[0, "reason_1"]) and "No column" in alone.loc[0, "note"]


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, pl.DataFrame])
def test_other_kinds_of_table(convert):
    def reasons(table):
        fair = fairkit.GroupThresholdClassifier(
            LogisticRegression(), **GRANT | {"sensitive_columns": 2}
        )
        return reason_codes(
            fair.set_params(cv=0.3).fit(table, Y), table[:40], background=table[:30]
        )

    expected = reasons(NUMBERS)["baseline"]
    table = convert(NUMBERS.to_dict("list") if convert is pl.DataFrame else NUMBERS.to_numpy())
    assert reasons(table)["baseline"].to_numpy() == pytest.approx(expected, nan_ok=True, abs=1e-3)


def test_bad_input():
    with pytest.raises(ValueError, match="has no labels"):
        reason_codes(LinearRegression().fit(NUMBERS, MALE), NUMBERS, background=NUMBERS)
    model = LogisticRegression().fit(NUMBERS, Y)
    with pytest.raises(ValueError, match="background lacks the column 'male'"):
        reason_codes(model, NUMBERS, background=NUMBERS.drop(columns="male"))
    with pytest.raises(ValueError, match="give some rows"):
        reason_codes(model, NUMBERS, background=NUMBERS[:0])


@pytest.mark.parametrize("columns", ["protected", lambda table: table["protected"] == 1])
def test_the_group_is_named_whatever_gives_it_and_whatever_the_background(columns):
    X, y = make_lending(
        4_000, quality_mean={"protected": 0.6, "other": 0.8}, return_X_y=True, random_state=0
    )
    model = make_pipeline(
        make_column_transformer((StandardScaler(), ["credit_score"])), LogisticRegression()
    )
    fair = GroupThresholdClassifier(
        model, sensitive_columns=columns, fp_cost=2, cv=0.5, randomize=False, random_state=0
    ).fit(X, y)
    new = X[:100]
    turned = fair.predict(new) < fair.predict(new.assign(protected=1 - new["protected"]))
    notes = reason_codes(fair, new, background=X.query("protected == 0"))["note"].fillna("")
    assert turned.any() and list(notes.str.contains("The group decided")) == list(turned)


def test_a_models_own_threshold_sets_the_margin():
    X, y = make_lending(2_000, random_state=0, return_X_y=True)
    model = make_pipeline(StandardScaler(), LogisticRegression())
    found = reason_codes(
        FixedThresholdClassifier(model, threshold=0.8).fit(X, y), X[:60], background=X
    )
    assert list(found["margin"] > 0) == list(found["decision"] == 0)


@pytest.mark.filterwarnings("ignore:.*probability.*:FutureWarning")
def test_the_margin_is_of_the_score_that_decides():
    svc = SVC(probability=True, class_weight={"refuse": 4}, random_state=0)
    cut = {"threshold": 1.5, "response_method": "decision_function"}
    for model in (
        svc,
        fairkit.BlindedClassifier(make_pipeline(svc), sensitive_columns="male"),
        FixedThresholdClassifier(LogisticRegression(), **cut),
        FixedThresholdClassifier(LogisticRegression(), pos_label="grant", **cut),
    ):
        rows = NUMBERS[:200]
        model.fit(rows, Y[:200])
        found = reason_codes(model, rows, background=rows, favorable_label="grant", n_samples=2)
        refused = model.predict(rows) == "refuse"
        assert (refused != (model.predict_proba(rows)[:, 1] > 0.5)).any()
        assert ((found["margin"] > 0) == refused).all()


def test_a_decision_against_the_score_gets_a_note():
    class Strict(LogisticRegression):
        def predict(self, X):
            return self.classes_[(self.predict_proba(X)[:, 1] > 0.2) * 1]

    model = Strict().fit(NUMBERS, Y)
    found = reason_codes(model, NUMBERS[:50], background=NUMBERS, favorable_label="grant")
    against = (found["decision"] == "refuse") & (found["margin"] < 0)
    assert against.any() and (found["note"].fillna("").str.contains("own score") == against).all()
