import warnings

import numpy as np
import pandas as pd
import pingouin
import pytest
from sklearn.linear_model import LinearRegression

from fairkit import FairnessWarning, TableWarning
from fairkit.datasets import make_listings, read_inside_airbnb
from fairkit.studies.bidding import StudyDesign, design_study
from fairkit.studies.bidding.design import _build, _diagnostics, _sample
from fairkit.studies.bidding.design._models import in_cents

MODELS = ["low_bias", "high_bias"]
CELL = ["host_race", "many_beds", "superhost"]
LISTINGS = make_listings(random_state=0).frame


@pytest.fixture(scope="module")
def made():
    """The default design, and which listings were its test half."""
    halves, split = [], _sample.split_in_half

    def remember(*args):
        halves.append(split(*args))
        return halves[0]

    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        patch.setattr(_sample, "split_in_half", remember)
        return design_study(LISTINGS, random_state=0), halves[0]


@pytest.fixture(scope="module")
def design(made):
    return made[0]


@pytest.fixture(scope="module")
def strata():
    """Each matched listing's stratum, worked out with pandas alone."""
    numbers = LISTINGS[["accommodates", "bedrooms", "number_of_reviews", "review_scores_rating"]]
    upper = numbers >= (numbers.min() + numbers.max()) / 2
    keys = upper.join(LISTINGS[["room_type", "host_is_superhost", "neighbourhood"]])
    strata = keys.groupby(list(keys)).ngroup()
    return strata[LISTINGS["host_race"].groupby(strata).transform("nunique") == 2]


def test_the_builtin_design_is_what_its_recipe_gives(design):
    """CONTRIBUTING.md says how to remake it."""
    builtin = StudyDesign.builtin()
    pd.testing.assert_frame_equal(builtin.tasks, design.tasks, atol=0.011)
    pd.testing.assert_frame_equal(builtin.models, design.models, atol=0.011)
    assert builtin.simulated and not builtin.notes


def test_the_price_gap_is_tested_before_and_after_matching(design, strata):
    for name, rows in (("before", LISTINGS), ("after", LISTINGS.loc[strata.index])):
        black, white = (rows["price"][rows["host_race"] == race] for race in ("Black", "White"))
        found, test = design.price_gap.loc[name], pingouin.mwu(black, white).iloc[0]
        assert (found["n_black"], found["n_white"]) == (len(black), len(white))
        assert found["gap"] == pytest.approx(black.mean() - white.mean())
        assert [found["U"], found["p"]] == pytest.approx(test[["U_val", "p_val"]].tolist(), abs=0)
    assert design.price_gap.at["after", "n_strata"] == strata.nunique()


def test_half_of_the_matched_and_of_the_rest_are_held_out_and_give_the_tasks(made, strata):
    design, is_test = made
    matched = LISTINGS.index.isin(strata.index)
    assert is_test[matched].sum() == matched.sum() // 2
    assert is_test[~matched].sum() == (~matched).sum() // 2
    rows = design.tasks["source"].astype(int)
    assert rows.is_unique and is_test[rows].all()
    assert design.tasks["asking_price"].tolist() == LISTINGS["price"][rows].tolist()
    assert design.features.to_numpy().tolist() == LISTINGS.iloc[rows, :21].to_numpy().tolist()
    prices = LISTINGS["price"][~is_test]
    assert design.training_prices["median"] == prices.median()
    assert sum(design.training_prices["counts"]) == len(prices)


def test_the_high_bias_model_is_least_squares_with_shap_values_in_closed_form(made):
    design, is_test = made
    X, y = pd.get_dummies(LISTINGS.iloc[:, :21], prefix_sep="=").astype(float), LISTINGS["price"]
    model = LinearRegression().fit(X[~is_test], y[~is_test])
    shown = X.loc[design.tasks["source"].astype(int)]
    np.testing.assert_allclose(design.tasks["high_bias"], model.predict(shown), atol=0.006)
    parts = (shown - X[~is_test].mean()) * model.coef_
    expected = parts.T.groupby(lambda name: name.split("=")[0], sort=False).sum().T
    found = design.explanations["high_bias"]
    np.testing.assert_allclose(found, expected[found.columns], atol=0.01)

    predicted = pd.Series(model.predict(X[is_test]), index=y[is_test].index)
    row = design.models.loc["high_bias"]
    assert row["test_rmse"] == pytest.approx(np.sqrt(np.mean((predicted - y[is_test]) ** 2)))
    reaches = pd.DataFrame(predicted.to_numpy()[:, None] >= predicted.to_numpy())
    by_race = reaches.groupby(LISTINGS["host_race"][is_test].to_numpy()).mean()
    assert row["test_gap"] == pytest.approx((by_race - reaches.mean()).abs().max().max(), abs=1e-5)


def test_explanations_add_up_and_only_the_high_bias_one_marks_black_hosts_down(design):
    race = {}
    for model in MODELS:
        values = design.explanations[model]
        assert list(values) == list(LISTINGS)[:21]
        total = values.sum(axis=1) + design.models.at[model, "base_value"]
        np.testing.assert_allclose(total, design.tasks[model], atol=1e-9)
        race[model] = values["host_race"][design.tasks["host_race"] == "Black"]
    assert (race["high_bias"] < -10).all() and (race["low_bias"].abs() < 4).all()
    low, high = (design.models.loc[model] for model in MODELS)
    assert (low["tolerance"], high["tolerance"]) == (0.005, 1)
    assert 0.005 < low["test_gap"] < high["test_gap"] / 2


def test_rounding_to_cents_keeps_the_total_and_moves_no_value_by_a_cent():
    values = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 21)))
    totals = values.sum(axis=1).round(2)
    rounded = in_cents(values, totals)
    np.testing.assert_allclose(rounded.sum(axis=1), totals, atol=1e-9)
    assert (rounded - values).abs().max().max() < 0.01


def check_tasks(design):
    tasks, features = design.tasks, design.features
    regular = tasks[~tasks["counterfactual"]].groupby(["phase", *CELL]).size()
    assert regular[1].tolist() == [1] * 8 and regular[2].tolist() == [5] * 8
    pairs = tasks[tasks["counterfactual"]].groupby(["phase", "pair"])
    assert pairs["host_race"].agg(sorted).tolist() == [["Black", "White"]] * 6
    assert pairs.size().index.get_level_values("phase").tolist() == [1, 2, 2, 2, 2, 2]
    assert (pairs["budget"].nunique() == 1).all()
    assert tasks["budget"].tolist() == np.where(features["beds"] > 1, 250, 200).tolist()
    assert tasks["superhost"].equals(features["host_is_superhost"])
    assert (tasks["asking_price"] <= tasks["budget"]).all()


def test_tasks_are_balanced_and_pairs_come_from_one_stratum(design, strata):
    check_tasks(design)
    for _, pair in design.tasks[design.tasks["counterfactual"]].groupby("pair"):
        assert strata[pair["source"].astype(int)].nunique() == 1


def test_both_races_have_advice_on_both_sides_with_room_below_the_budget(design):
    first = design.tasks[design.tasks["phase"] == 1]
    for model in MODELS:
        lead = (first[model] - first["likely_bid"]).groupby(first["host_race"])
        assert (lead.max() > 10).all() and (lead.min() < -10).all()
        assert (first[model] <= 0.95 * first["budget"]).all()


def test_one_seed_gives_one_design_however_the_table_is_typed(design):
    untidy = LISTINGS.assign(
        host_race=LISTINGS["host_race"].map({"Black": "black ", "White": "WHITE"}),
        host_is_superhost=LISTINGS["host_is_superhost"].map({True: "t", False: "f"}),
        room_type=LISTINGS["room_type"].astype("category"),
        beds=LISTINGS["beds"].astype("Float64"),
        unused=np.nan,
    )
    assert design_study(untidy, random_state=0) == design


def test_a_gap_through_the_neighbourhood_gets_a_positive_weight_on_race():
    listings = make_listings(1500, through_neighbourhood=1, random_state=0)
    with pytest.warns(FairnessWarning) as caught:
        design = design_study(listings, random_state=0)
    assert design.models.at["low_bias", "race_weight"] > 10
    assert design.notes == tuple(str(w.message) for w in caught if w.category is FairnessWarning)
    assert "does not clearly mark a Black host down" in design.notes[0]
    assert "offsets features that go with race" in design.notes[1]


def test_a_flat_model_and_one_sided_advice_are_reported(design):
    models = design.models.assign(prediction_sd=[3.0, 60.0])
    notes = _diagnostics.diagnose(
        design.tasks.assign(low_bias=20.0), models, median_price=110, unmatchable=[]
    )
    assert len(notes) == 3 and "nearly constant" in notes[0]
    assert "low-bias model's advice is never above the likely unaided bid for a Black" in notes[1]


def test_a_variant_has_its_own_features_and_counts_what_it_leaves_out():
    table = make_listings(1500, random_state=1).frame.assign(view=["sea", "park", "yard"] * 500)
    table.index = [f"x{n}" for n in range(1500)]
    table.loc["x0":"x199", "host_race"] = "Asian"
    table.loc["x200":"x209", "beds"] = np.nan
    table.loc["x210", "price"] = 10_000
    features = ["host_race", "host_is_superhost", "beds", "neighbourhood", "room_type", "view"]
    with pytest.warns(TableWarning, match="uses 1,289 of 1,500|'Asian' read as neither") as caught:
        design = design_study(table, features=features, budgets=(300, 400), random_state=0)
    assert list(design.features) == list(design.explanations["low_bias"]) == features
    assert set(design.tasks["budget"]) == {300, 400}
    assert [warning.category for warning in caught].count(TableWarning) == 2
    assert design.tasks["source"].isin(table.index[211:]).all()
    assert list(design.counts.values())[:6] == [1500, 200, 0, 1, 10, 1289]


def is_in_cell(table):
    return (table["host_race"] == "Black") & (table["beds"] > 1) & table["host_is_superhost"]


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t[~is_in_cell(t)], {}, r"cell \(Black host, more than one bed, superhost\)"),
        (lambda t: t[~is_in_cell(t) | (is_in_cell(t).cumsum() < 9)], {}, "cell .* test half"),
        (lambda t: t.head(50), {}, r"Cannot fill the cell \("),
        (lambda t: t, {"budgets": (20, 250)}, "one bed.*change the budgets"),
        (lambda t: t.drop(columns="host_race"), {}, "does not infer it"),
        (lambda t: t.drop(columns="bathrooms"), {}, "no column 'bathrooms'"),
        (lambda t: t.assign(host_race=1), {}, "has no Black host; its values are '1'"),
        (lambda t: t.assign(price="$5"), {}, "Row 0, column 'price': '.5' is not a finite number"),
        (lambda t: t.assign(beds=np.nan), {}, "No listing can be used.*'beds'"),
        (lambda t: t.assign(zone=t["host_race"]), {"covariates": ["beds", "zone"]}, "on 'zone',"),
        (lambda t: t, {"features": ["host_race", "beds"]}, "must include 'host_is_superhost'"),
        (lambda t: t, {"covariates": ["price"]}, "cannot include 'price'"),
        (lambda t: t, {"tolerances": (1, 0.005)}, "low-bias model's first"),
        (lambda t: "listings.csv", {}, "must be a DataFrame"),
    ],
)
@pytest.mark.filterwarnings("ignore::fairkit.TableWarning")
def test_what_cannot_be_designed_is_named_before_any_training(
    change, options, message, monkeypatch
):
    monkeypatch.delattr(_build, "Adviser")
    with pytest.raises(ValueError, match=message):
        design_study(change(LISTINGS), random_state=0, **options)


def test_a_default_feature_that_is_wholly_blank_is_dropped_with_a_note():
    table = make_listings(1000, random_state=0).frame.assign(instant_bookable=np.nan)
    with (
        pytest.warns(FairnessWarning, match="visibly uses race"),
        pytest.warns(TableWarning, match="No listing has a value in 'instant_bookable'"),
    ):
        design = design_study(table, tolerances=(0.5, 1), random_state=0)
    assert len(design.features.columns) == 20 and "instant_bookable" not in design.features
    with pytest.raises(ValueError, match=r"No listing can be used.*'instant_bookable'"):
        design_study(table, features=_sample.FEATURES)


def test_too_few_pairs_are_named():
    table = make_listings(1000, random_state=0).frame
    table["street"] = np.where(table.index < 8, "shared", table["host_race"])
    with pytest.raises(ValueError, match="Cannot fill the counterfactual pairs"):
        design_study(table, covariates=["street"], random_state=0)


def test_boston_with_its_neighbourhoods_standing_in_for_race(shared, tmp_path):
    boston = read_inside_airbnb(shared / "data" / "airbnb_boston_2021-12.csv.gz")
    stand_in = boston["neighbourhood"].isin(["Dorchester", "Roxbury", "Mattapan", "Hyde Park"])
    boston["host_race"] = np.where(stand_in, "Black", "White")
    with pytest.warns((TableWarning, FairnessWarning)):
        design = design_study(boston, city="Boston", random_state=0)
    check_tasks(design)
    assert "not matched on it" in design.notes[0] and "neighbourhood" not in design.covariates
    assert not design.simulated
    design.save(tmp_path / "boston.json")
    assert StudyDesign.load(tmp_path / "boston.json") == design
