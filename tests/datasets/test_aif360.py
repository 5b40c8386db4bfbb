import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_validate

import fairkit
from fairkit.datasets import from_aif360, make_clickstream, to_aif360
from fairkit.metrics import demographic_parity_difference, make_cost_scorer, make_fairness_scorer

aif360_datasets = pytest.importorskip("aif360.datasets")


@pytest.fixture
def dataset():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "income": rng.normal(size=60),
            "race": rng.choice([1, 2, 5], 60),
            "sex": rng.integers(2, size=60),
            "credit": rng.choice([1, 2], 60),
            "weight": rng.random(60),
            "score": rng.random(60),
        },
        index=[f"id{i}" for i in range(60)],
    )
    return aif360_datasets.BinaryLabelDataset(
        df=table,
        label_names=["credit"],
        protected_attribute_names=["sex", "race"],
        instance_weights_name="weight",
        scores_names=["score"],
        favorable_label=1,
        unfavorable_label=2,
        privileged_protected_attributes=[np.array([0.0]), np.array([2.0])],
        unprivileged_protected_attributes=[np.array([1.0]), np.array([1.0, 5.0])],
    )


@pytest.mark.parametrize("rows", [range(60), [7]])
def test_a_dataset_comes_back_equal(dataset, rows):
    dataset = dataset.subset(list(rows))
    bunch = from_aif360(dataset)
    assert bunch.sensitive_columns == ["sex", "race"]
    assert bunch.favorable_label == 1
    np.testing.assert_array_equal(bunch.sample_weight, dataset.instance_weights)
    assert to_aif360(bunch) == dataset
    assert to_aif360(bunch, sample_weight=2 * bunch.sample_weight) != dataset


def test_scaled_features_do_not_hide_the_groups(dataset):
    dataset.features = dataset.features / 10
    X, _ = from_aif360(dataset, return_X_y=True)
    assert set(X["race"]) == {1, 2, 5}


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_text_is_coded_and_comes_back(frame):
    X = frame({"town": list("pqqr"), "sex": list("mffm"), "age": [30, 41, 52, 63]})
    y, weights = ["stay", "leave", "stay", "stay"], [1, 2, 3, 4]
    dataset = to_aif360(
        X,
        y,
        sensitive_columns="sex",
        sample_weight=weights,
        favorable_label="leave",
        privileged={"sex": "f"},
    )
    assert dataset.feature_names == ["town=p", "town=q", "town=r", "sex", "age"]
    assert dataset.metadata["protected_attribute_maps"] == [{0: "f", 1: "m"}]
    assert dataset.favorable_label == 0
    back = from_aif360(dataset)
    assert (list(back.target), list(back.data["sex"])) == (y, list("mffm"))
    assert (back.favorable_label, back.privileged) == ("leave", {"sex": ["f"]})
    assert list(back.sample_weight) == weights
    men = dataset.subset([0, 3])
    assert to_aif360(from_aif360(men)) == men


@pytest.mark.filterwarnings("ignore:.*invalid escape sequence")  # in aif360's own source
def test_aif360_measures_a_converted_generator_as_we_do():
    from aif360.metrics import BinaryLabelDatasetMetric

    shop = make_clickstream(500, random_state=0)
    theirs = BinaryLabelDatasetMetric(to_aif360(shop), [{"gender": 0}], [{"gender": 1}])
    ours = demographic_parity_difference(
        shop.target, shop.target, sensitive_features=shop.data["gender"], protected_group="female"
    )
    assert theirs.statistical_parity_difference() == pytest.approx(ours)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": pd.DataFrame({"a": [1, None], "g": [0, 1]})}, "'a' is blank in 1 rows"),
        ({"X": pd.DataFrame({"g": ["x", None]})}, "'g' has a missing group value"),
        ({"y": pd.Series([0, 1], name="g")}, "a name that X lacks"),
        ({"sensitive_columns": None}, "sensitive_columns must name"),
        ({"privileged": {"g": 3}}, r"privileged\['g'\] cannot be 3"),
        ({"favorable_label": 2}, "favorable_label=2 is not a label"),
        ({"scores": [0.5]}, "scores has 1 values for 2 rows"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {"X": pd.DataFrame({"g": [0, 1]}), "y": [0, 1], "sensitive_columns": "g"}
    with pytest.raises(ValueError, match=message):
        to_aif360(**arguments | changes)


@pytest.fixture
def indexed():
    """As aif360.sklearn has them: the groups are index levels, and here no columns."""
    from aif360.sklearn.datasets import standardize_dataset

    frame = make_clickstream(600, random_state=0).frame.eval("old = age > 35")
    X, y = standardize_dataset(frame, prot_attr=["gender", "old"], target="exit")
    return X[["pages", "time_on_page"]], y


def test_index_levels_become_protected_attributes(indexed):
    X, y = indexed
    back = from_aif360(to_aif360(X, y, sensitive_columns="gender"))
    assert list(back.data["gender"]) == list(X.index.get_level_values("gender"))
    with pytest.raises(ValueError, match="need no conversion"):
        from_aif360(X)


@pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
@pytest.mark.parametrize(
    "make",
    [
        lambda **kw: fairkit.RejectOptionClassifier(LogisticRegression(), cv=2, **kw),
        lambda **kw: fairkit.GroupThresholdClassifier(LogisticRegression(), cv=2, **kw),
        lambda **kw: fairkit.ReweighingClassifier(LogisticRegression(), **kw),
        lambda **kw: fairkit.BlindedClassifier(LogisticRegression(), **kw),
        lambda **kw: fairkit.AdversarialDebiasingClassifier(max_iter=30, random_state=0, **kw),
    ],
)
def test_a_level_name_does_what_a_column_name_does(indexed, make):
    X, y = indexed
    scoring = {
        "gap": make_fairness_scorer(sensitive_columns=["gender", "old"]),
        "cost": make_cost_scorer(
            fp_cost=1, fn_cost={"female": 2, "male": 3}, sensitive_columns="gender"
        ),
    }
    options = {"scoring": scoring, "cv": 2, "error_score": "raise"}
    by_level = cross_validate(make(sensitive_columns="gender"), X, y, **options)
    model = make(sensitive_columns="gender")
    if "drop_sensitive" in model.get_params():
        model.set_params(drop_sensitive=True)
    by_column = cross_validate(model, X.reset_index("gender"), y, **options)
    for name in ("test_gap", "test_cost"):
        np.testing.assert_allclose(by_level[name], by_column[name])
