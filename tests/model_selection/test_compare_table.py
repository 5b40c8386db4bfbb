import shlex

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io

from fairkit import FairnessWarning, GroupThresholdClassifier, InputError
from fairkit.datasets import make_clickstream, make_lending
from fairkit.model_selection import compare
from fairkit.reports import save_decisions, save_report, summarize

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.FairnessWarning")
VISITS = make_clickstream(1500, random_state=0).frame
SETTINGS = {"target": "exit", "sensitive": "gender", "model": "lasso", "n_splits": 2}


@pytest.fixture(scope="module")
def found():
    return compare(VISITS, fn_cost={"Female": 3, "male": 4}, **SETTINGS)


def test_python_writes_what_the_command_writes(found, cli, tmp_path):
    VISITS.to_csv(tmp_path / "visits.csv", index=False)
    done = cli(
        *("compare", tmp_path / "visits.csv", "--target", "exit", "--sensitive", "gender"),
        *("--model", "lasso", "--splits", 2, "--fn-cost", "female=3,male=4", "--jobs", 1),
        *("--out", tmp_path / "command"),
    )
    for path in save_report(found, tmp_path / "python"):
        if path.suffix == ".csv":
            assert path.read_text() == (tmp_path / "command" / path.name).read_text()
    saved = joblib.load(tmp_path / "command/fair_model.joblib")
    assert (saved.predict(VISITS) == found.model.predict(VISITS)).all()
    assert summarize(found).replace("The table", "visits.csv", 1) in done.out
    assert " ".join(done.out.split()).startswith(found.study.answer)
    chosen = pd.read_csv(tmp_path / "command/results.csv").query("chosen")
    assert chosen["method"].tolist() == [found.study.fair_method] and "(chosen)" in done.out


def test_a_report_never_lies_beside_another_runs_model(found, tmp_path, monkeypatch):
    save_report(found, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    other = compare(VISITS, tolerance=0.3, **SETTINGS)

    def interrupted(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(joblib, "dump", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save_report(other, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    save_report(other.study, tmp_path)  # a study alone has no fitted model
    assert not (tmp_path / "fair_model.joblib").exists()
    assert len(pd.read_csv(tmp_path / "results.csv")) == len(other.study.summary)


def test_a_column_that_gives_the_target_away_is_pointed_out():
    with pytest.warns(FairnessWarning, match="gives the target away, leave it out with drop"):
        leaky = compare(VISITS.assign(paid=1 - VISITS["exit"]), **SETTINGS)
    assert "all but perfect" in " ".join(leaky.warnings)


def test_it_says_how_many_decisions_the_group_changes(found):
    swapped = VISITS.assign(gender=VISITS["gender"].map({"male": "female", "female": "male"}))
    changed = (found.model.predict(VISITS) != found.model.predict(swapped)).sum()
    assert changed and f"reads 'gender' when it decides: {changed:,} of" in found.use_of_groups
    assert found.use_of_groups in " ".join(summarize(found).split())


@pytest.mark.parametrize("method", ["without_proxies", "reweighing", "adversarial", "group_free"])
def test_without_the_group_the_saved_model_needs_none(method, tmp_path):
    found = compare(VISITS, group_at_decision=False, methods=method, fp_cost=4, **SETTINGS)
    assert list(found.study.summary.index) == ["blinded", "cost_tuned", method]
    decided = found.model.predict(VISITS.drop(columns="gender"))
    assert (
        len(set(decided)) == 2 and (found.model.predict(VISITS.assign(gender="x")) == decided).all()
    )
    if method == "without_proxies":
        assert "pages" in found.model[-1].proxies_ and "pages" not in found.model.feature_names_in_
    if method == "group_free":
        save_report(found, tmp_path)
        listed = pd.read_csv(tmp_path / "alternatives.csv", index_col="candidate")
        assert listed.at[method, "impact_ratio"] == pytest.approx(
            found.study.summary.at[method, "impact_ratio"]
        )
        assert listed.index.str.startswith("group_free at").any() and "never reads" in summarize(
            found
        )


def test_a_network_takes_weights_and_a_regressor_can_do_without_the_group():
    table = VISITS[:400].assign(weight=VISITS["pages"] % 2 + 1)
    settings = SETTINGS | {"target": "duration", "task": "regression", "weight": "weight"}
    network = compare(table, methods="barycenter", cv=0.3, **settings | {"model": "mlp"})
    assert network.study.summary.at["default", "r2"] > 0.3
    blind = compare(table, group_at_decision=False, tolerance=0.3, **settings)
    assert list(blind.study.summary.index) == ["blinded", "reduction"]
    assert len(blind.model.predict(table.drop(columns="gender"))) == 400


def test_value_labels_go_by_their_codes(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=200), "g": rng.choice(["a", "b"], 200)})
    table["y"] = (table["x"] + rng.normal(size=200) > 0) * 1
    table.to_stata(tmp_path / "t.dta", value_labels={"y": {0: "No default", 1: "Default"}})
    options = {"target": "y", "sensitive": "g", "drop": "index", "model": "lasso", "n_splits": 2}
    found = compare(tmp_path / "t.dta", favorable_label="0", methods="group_threshold", **options)
    assert "y = Default, and the favourable outcome is No default" in found.setup[0]


def test_skops_saves_the_model_and_meets_only_estimators_of_fairkit(found):
    saved = skops.io.dumps(found.model)
    unknown = skops.io.get_untrusted_types(data=saved)
    own = {name.rpartition(".")[2] for name in unknown if name.startswith(("fairkit", "pandas"))}
    assert own == {"InputSchema", type(found.model[-1]).__name__}
    loaded = skops.io.loads(saved, trusted=unknown)
    assert (loaded.predict(VISITS) == found.model.predict(VISITS)).all()


LOANS = make_lending(4000, quality_mean={"protected": 0.6, "other": 0.8}, random_state=0).frame
LENDING = {"target": "repaid", "sensitive": "protected", "model": "lasso", "n_splits": 2}


def test_stray_codes_change_neither_the_price_nor_the_saved_model():
    strays = LOANS[:12].assign(protected=[9] * 11 + [7])
    settings = LENDING | {"fp_cost": 3, "cv": 3, "n_splits": 3}
    clean, found = (compare(table, **settings) for table in (LOANS, pd.concat([LOANS, strays])))
    assert found.study.small_groups == [7, 9] and found.study.meets_tolerance
    assert found.study.fair_method == clean.study.fair_method == "group_threshold"
    assert found.study.protected_group == clean.study.protected_group
    before, after = (own.study.summary.loc["group_threshold"] for own in (clean, found))
    assert before["price_low"] < after["price"] < before["price_high"] and after["gap"] < 0.06
    decisions = found.model.predict(LOANS)
    assert (decisions == clean.model.predict(LOANS)).mean() > 0.95
    tested = found.study.splits.loc["group_threshold", "selection_rate"]
    assert abs(decisions.mean() - tested.mean()) < 3 * tested.std()


def test_a_saved_model_that_decides_unlike_the_tested_ones_is_pointed_out(monkeypatch):
    monkeypatch.setattr(GroupThresholdClassifier, "predict", lambda _, X: np.zeros(len(X), int))
    with pytest.warns(FairnessWarning) as caught:
        compare(LOANS, methods="group_threshold", **LENDING)
    assert "unstable" in [warning.message.kind for warning in caught]


def test_rows_with_blanks_are_left_out_on_request():
    blanks = LOANS[:5].assign(protected=np.nan), LOANS[:5].assign(repaid=np.nan)
    table, settings = pd.concat([LOANS, *blanks]), LENDING | {"methods": "group_threshold"}
    with pytest.raises(InputError) as refusal:
        compare(table, **settings)
    assert refusal.value.parameters == ["drop_missing"]
    found, clean = compare(table, drop_missing=True, **settings), compare(LOANS, **settings)
    pd.testing.assert_frame_equal(found.study.summary, clean.study.summary)
    assert found.model.predict(LOANS).dtype.kind == "i"


def test_a_fairer_and_cheaper_candidate_comes_with_the_command_that_saves_it(cli, tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"g": rng.integers(2, size=3000), "b": rng.normal(size=3000)})
    table["a"] = table["g"] + rng.normal(size=3000) / 3
    table["y"] = 1 * (2 * table["a"] + table["b"] + rng.normal(size=3000) / 2 > 1)
    table.to_csv(tmp_path / "my table.csv", index=False)
    done = cli(
        *("compare", tmp_path / "my table.csv", "--target", "y", "--sensitive", "g", "--quiet"),
        *("--model", "lasso", "--splits", 4, "--fn-cost", 8, "--no-group-at-decision", "--jobs", 1),
        *("--methods", "group_free", "--cv", 2, "--out", tmp_path / "out"),
    )
    listed = pd.read_csv(tmp_path / "out/alternatives.csv", index_col="candidate")
    assert not listed.at["group_free", "beats_current"]
    best = listed[listed["beats_current"]].nsmallest(1, "gap").iloc[0]
    (command,) = (line for line in done.out.splitlines() if line.startswith("fairkit compare"))
    assert done.out.index(command) < done.out.index("Candidate")
    assert cli(*shlex.split(command)[1:]).status == 0
    saved = pd.read_csv(tmp_path / "out/results.csv").query("chosen").iloc[0]
    assert saved[["gap", "cost"]].tolist() == pytest.approx(best[["gap", "cost"]].tolist())


TIERS = "Decision;0;1\napprove;loss;-300\nreview;340,0;-200\ndecline;0;0\n"


@pytest.mark.parametrize("options", [[], ["--no-group-at-decision"]])
def test_three_decisions_go_from_a_table_of_costs_to_reasons(options, cli, tmp_path):
    table = LOANS.assign(loss=np.where(LOANS.index % 2, 600, 1200))[:2000]
    table.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "costs.csv").write_text(TIERS)
    done = cli(
        *("compare", tmp_path / "loans.csv", "--target", "repaid", "--sensitive", "protected"),
        *("--costs", tmp_path / "costs.csv", "--capacity", "Review=10%", "--drop", "loss"),
        *("--model", "lasso", "--splits", 2, "--jobs", 1, "--tolerance", 0.1, "--cv", 2),
        *("--out", tmp_path / "out", *options),
    )
    assert done.status == 0, done.err
    results = pd.read_csv(tmp_path / "out/results.csv", index_col="method")
    assert results.index[0] == "cost_tuned" and results["chosen"].tolist() == [False, True]
    assert (results["cost_low"] < results["cost"]).all() and (results["cost"] < 0).all()
    rates = pd.read_csv(tmp_path / "out/decision_rates.csv", index_col=[0, 1])
    assert rates.sum(axis=1).to_numpy() == pytest.approx(1)
    changes = pd.read_csv(tmp_path / "out/breakdown.csv")["total"]
    assert changes.sum() == pytest.approx(results["price"].iloc[1])

    table[:400].to_csv(tmp_path / "new.csv", index=False)
    save_decisions(tmp_path / "out", tmp_path / "new.csv", tmp_path / "d.csv", n_reasons=1)
    found = pd.read_csv(tmp_path / "d.csv")
    assert (found["reason_1"].isna() == (found["decision"] == "approve")).all()
    assert found["decision"].nunique() == 3 and "loss" in set(found["reason_1"])
    decisions = joblib.load(tmp_path / "out/fair_model.joblib").predict(table)
    assert (decisions[:400] == found["decision"]).all() and (decisions == "review").mean() < 0.115


def test_a_target_of_three_labels_needs_costs_and_a_favourable_decision():
    table = LOANS.assign(band=pd.qcut(LOANS["credit_score"], 3, ["c", "b", "a"]).astype(str))
    costs = pd.DataFrame(1 - np.eye(3), list("ABC"), list("abc"))
    settings = LENDING | {"target": "band", "drop": "credit_score", "tolerance": 0.05}
    for given, lacking in [({}, "costs"), ({"costs": costs}, "favorable_label")]:
        with pytest.raises(InputError) as refusal:
            compare(table, **settings, **given)
        assert lacking in refusal.value.parameters
    found = compare(table, costs=costs, favorable_label="A", **settings)
    shares = pd.crosstab(table["protected"], found.model.predict(table), normalize="index")
    assert list(shares) == ["a", "b", "c"] and np.ptp(shares.to_numpy(), axis=0).max() < 0.1


@pytest.mark.parametrize(
    ("text", "settings", "named"),
    [
        ("decision,0,2\napprove,5,-1\ndecline,0,0\n", {}, "'2'"),
        ("decision,0,1\napprove,5,\ndecline,0,0\n", {}, "'1'"),
        ("decision,0\napprove,5\ndecline,0\n", {}, "each true label"),
        ("decision,0,1\napprove,5,-1\napprove,0,0\n", {}, "'approve'"),
        ("decision,0,1\napprove,los,-1\ndecline,0,0\n", {}, "'los'"),
        (TIERS.replace("loss", "9"), {"capacity": {"reveiw": 0.1}}, "'review'"),
        (TIERS.replace("loss", "9"), {"confidence": 0.9}, "confidence"),
        (TIERS.replace("loss", "9"), {"fp_cost": 2}, "fp_cost"),
    ],
)
def test_a_faulty_table_of_costs_is_refused_by_name(text, settings, named, tmp_path):
    (tmp_path / "costs.csv").write_text(text)
    with pytest.raises(ValueError, match=named):
        compare(LOANS, costs=tmp_path / "costs.csv", **LENDING, **settings)
