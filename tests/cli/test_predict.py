import gzip
import io
import pickle
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import fairkit
from fairkit._io.table import TableReader
from fairkit._meta.input_schema import InputSchema
from fairkit.model_selection import compare
from fairkit.reports import save_decisions

pytestmark = pytest.mark.filterwarnings(
    "ignore::fairkit.FairnessWarning", "always::fairkit.TableWarning"
)

RNG = np.random.default_rng(0)
MALE = RNG.random(900) < 0.5
LOANS = pd.DataFrame(
    {
        "id": [f"{i:05}" for i in range(900)],
        "debt": (RNG.normal(size=900) + MALE).round(2),
        "kids": RNG.choice(["0", "1", "3+"], 900),
        "sex": np.where(MALE, "m", "f"),
        "loss": RNG.choice([1.5, 12], 900),
    }
)
LOANS["bad"] = np.where(LOANS["debt"] + RNG.logistic(size=900) / 2 > 1, "yes", "no")
SETTINGS = {"target": "bad", "sensitive": "sex", "favorable_label": "no", "n_splits": 2}


@pytest.fixture(scope="module")
def model():
    return compare(
        LOANS, model="lasso", fn_cost="loss", drop=["id", "loss"], cv=3, **SETTINGS
    ).model


@pytest.fixture
def predict(cli, model, tmp_path):
    def run(*options, table=LOANS, model=model, **saving):
        joblib.dump(model, tmp_path / "model.joblib")
        table.to_csv(tmp_path / "new.csv", index=False, **saving)
        files = tmp_path / "model.joblib", tmp_path / "new.csv", "--out", tmp_path / "out.csv"
        done = cli("predict", *files, "--quiet", *options)
        if done.status == 0:
            done.table = pd.read_csv(tmp_path / "out.csv", dtype=str)
        return done

    return run


def test_it_writes_kept_columns_decisions_and_reasons(predict, model):
    done = predict("--keep", "ID,debt", "--reasons", 2)
    found, expected = done.table, model.predict(LOANS)
    assert list(found) == ["ID", "debt", "decision", "reason_1", "reason_2", "note"]
    assert (found["ID"] == LOANS["id"]).all() and (found["decision"] == expected).all()
    assert (found["reason_1"].notna() == (expected == "yes")).all()
    assert {"debt", "loss"} <= set(
        found["reason_1"]
    ) and f"“yes” for {sum(expected == 'yes')}" in done.out


def test_columns_are_read_as_training_read_them(predict, model):
    # With no "3+" among them, the children look like numbers.
    new = LOANS[LOANS["kids"] != "3+"]
    typed = new.drop(columns="bad").assign(sex=new["sex"].str.upper()).rename(columns=str.title)
    done = predict(table=typed.iloc[:, ::-1], sep=";", decimal=",")
    assert not done.err and (done.table["decision"] == model.predict(new)).all()
    assert predict("--reasons", 1, table=new[:1]).status == 0


def test_a_long_table_goes_through_in_parts(predict, model, monkeypatch):
    long, sizes = pd.concat([LOANS.assign(kids=["many"] * 899 + ["1"])] * 200), []
    convert = type(model[0]).convert
    monkeypatch.setattr(
        type(model[0]), "convert", lambda own, X: sizes.append(len(X)) or convert(own, X)
    )
    done = predict("--keep", "id", table=long)
    assert max(sizes) < len(long) and done.err.count("does not know 'many'") == 1
    assert done.table.equals(pd.concat([done.table[:900]] * 200, ignore_index=True))


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (LOANS.drop(columns="debt"), [], "'debt'"),
        (LOANS.drop(columns="loss"), [], "'loss'"),
        (LOANS.assign(debt=[*LOANS["debt"][1:], "high"]), [], "Row 901"),
        (LOANS.assign(sex=[*LOANS["sex"][1:], None]), [], "row 901"),
        (LOANS.assign(sex="x"), [], "'x'"),
        (LOANS[:0], [], "no rows"),
        (LOANS, ["--keep", "idd"], "'id'"),
        (LOANS.assign(decision=1), ["--keep", "decision"], "--keep cannot hold"),
    ],
)
def test_a_mistake_leaves_the_earlier_file_whole(table, options, message, predict, tmp_path):
    assert predict().status == 0
    earlier, files = (tmp_path / "out.csv").read_text(), set(tmp_path.iterdir())
    done = predict(*options, table=table)
    assert done.status == 2 and message in done.err and done.err.count("\n") == 1
    assert (tmp_path / "out.csv").read_text() == earlier and set(tmp_path.iterdir()) == files


def test_the_wrong_files_are_refused(predict, cli, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    for name in ("new.csv", "mine.csv"):
        assert predict("--out", tmp_path / name).status == 2
    assert (tmp_path / "mine.csv").read_text() == "mine"
    saved = (tmp_path / "model.joblib").rename(tmp_path / "fair_model.joblib")
    assert cli("predict", tmp_path, tmp_path / "new.csv", "--out", saved).status == 2
    assert hasattr(joblib.load(saved), "predict")
    assert (
        "not a saved model" in cli("predict", tmp_path / "new.csv", tmp_path / "model.joblib").err
    )


def test_any_model_that_was_fitted_on_a_frame(predict):
    line = LinearRegression().fit(LOANS[["debt"]], 2 * LOANS["debt"])
    found = predict(model=line).table["decision"].astype(float)
    assert found.to_numpy() == pytest.approx(2 * LOANS["debt"])
    assert "predicts amounts" in predict("--reasons", 2, model=line).err


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("release", ["35295ab", "f904198"])
def test_models_saved_by_an_earlier_release(release, cli, tmp_path):
    series = ".".join(sklearn.__version__.split(".")[:2])
    folder = Path(__file__).parents[1] / "compatibility" / "estimators"
    stored = pickle.loads(
        gzip.decompress(next(folder.glob(f"*{release}-sklearn-{series}.*")).read_bytes())
    )
    pd.DataFrame(stored["rows"]).to_csv(tmp_path / "rows.csv", index=False)
    assert stored["files"]
    for run, file, expected in stored["files"]:
        (tmp_path / "fair_model.joblib").write_bytes(file)
        reasons = [] if isinstance(expected[0], float) else ["--reasons", 1]
        done = cli(
            "predict", tmp_path, tmp_path / "rows.csv", "--out", tmp_path / "out.csv", *reasons
        )
        assert done.status == 0, (run, done.err)
        assert pd.read_csv(tmp_path / "out.csv")["decision"].tolist() == pytest.approx(expected), (
            run
        )


def test_a_blank_that_training_never_had_gets_a_warning(predict):
    done = predict(table=LOANS.assign(debt=LOANS["debt"].mask(LOANS.index == 7)))
    assert done.status == 0 and "'debt' is blank, first in row 9" in done.err
    assert not predict("--reasons", 1).err


OWN = LOANS[["debt", "sex"]].assign(
    zip=np.where(LOANS["bad"] == "yes", "10001", RNG.choice(["01234", "10001", "94110"], 900)),
    owner=RNG.random(900) < np.where(LOANS["bad"] == "yes", 0.2, 0.8),
)


def own_model(encoder=None, learner=None):
    picks = make_column_transformer(
        (encoder or OneHotEncoder(handle_unknown="ignore"), ["zip"]),
        ("passthrough", ["debt", "owner"]),
    )
    return make_pipeline(picks, learner or LogisticRegression())


@pytest.mark.parametrize(
    "model",
    [
        own_model(),
        own_model(make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder())),
        own_model(
            "passthrough", HistGradientBoostingClassifier(categorical_features=[0], max_iter=3)
        ),
        fairkit.GroupFreeClassifier(own_model(), sensitive_columns="sex", cv=0.3, random_state=0),
        fairkit.BlindedClassifier(own_model(), sensitive_columns="sex"),
        fairkit.ReweighingClassifier(own_model(), sensitive_columns="sex"),
    ],
)
def test_your_own_model_gets_the_columns_that_it_reads_as_it_learnt_them(predict, model):
    model.fit(OWN, LOANS["bad"])
    # With no leading zero among them, the zip codes look like numbers.
    new = OWN[OWN["zip"] != "01234"]
    done = predict(model=model, table=new.drop(columns="sex"))
    assert not done.err and (done.table["decision"] == model.predict(new)).all()


def test_a_rule_gets_the_groups_that_its_model_ignores(predict):
    line = own_model(learner=LinearRegression())
    model = fairkit.BarycenterRegressor(line, sensitive_columns="sex", cv=2, random_state=0)
    model.fit(OWN, LOANS["loss"])
    found = predict(model=model, table=OWN).table["decision"].astype(float)
    assert found.to_numpy() == pytest.approx(model.predict(OWN))


def test_a_column_with_no_known_label_is_refused(predict, tmp_path):
    own = own_model().fit(OWN, LOANS["bad"])
    for done in (
        predict(table=LOANS.assign(kids="many")),
        predict(table=OWN.assign(zip="many"), model=own),
    ):
        assert done.status == 2 and "knows none of its labels" in done.err
    assert not (tmp_path / "out.csv").exists()
    assert predict("--missing", "kids=many", table=LOANS.assign(kids="many")).status == 0


def test_a_model_that_fails_says_how_the_columns_were_read(predict):
    area = FunctionTransformer(_area)
    model = own_model(make_pipeline(area, OneHotEncoder())).fit(OWN, LOANS["bad"])
    done = predict(model=model, table=OWN[OWN["zip"] != "01234"])
    assert done.status == 2 and "'zip'" in done.err and "as numbers" in done.err
    assert predict("--type", "zip=text", model=model, table=OWN[OWN["zip"] != "01234"]).status == 0


def _area(table):
    return table["zip"].str[:1].to_frame()


@pytest.mark.parametrize("spelling", [("False", "True"), (False, True)])
def test_yes_and_no_match_however_they_are_saved(spelling, predict, tmp_path):
    def spelt(no, yes):
        return OWN.assign(owner=np.where(OWN["owner"], yes, no))

    table = spelt(*spelling).assign(bad=LOANS["bad"])
    model = compare(table, model="lasso", methods="group_threshold", **SETTINGS).model
    expected = model.predict(table)
    for other in [("FALSE", "TRUE"), ("N", "Y"), (0.0, 1.0)]:
        done = predict(model=model, table=spelt(*other))
        assert not done.err and (done.table["decision"] == expected).all()
        assert (model.predict(spelt(*other)) == expected).all()
    spelt(2, 1).to_stata(tmp_path / "new.dta", value_labels={"owner": {1: "Yes", 2: "No"}})
    save_decisions(model, tmp_path / "new.dta", tmp_path / "out.csv")
    assert (pd.read_csv(tmp_path / "out.csv")["decision"] == expected).all()
    assert predict(model=model, table=spelt("rents", "owns")).status == 2
    if isinstance(spelling[0], str):
        assert predict(model=model, table=spelt(2, 1)).status == 2


def test_a_changed_unit_is_refused_until_it_is_allowed(predict, model, tmp_path):
    cents = LOANS.assign(debt=100 * LOANS["debt"])
    done = predict(table=cents)
    assert done.status == 2 and "--allow-shift debt" in done.err
    assert not (tmp_path / "out.csv").exists()
    assert predict("--allow-shift", "Debt", table=cents).status == 0
    with pytest.raises(fairkit.InputError) as refusal:
        model.predict(cents)
    assert refusal.value.column == "debt"


def test_a_sorted_table_is_judged_as_a_whole(predict, monkeypatch):
    chunks = TableReader.chunks

    def in_parts(reader, *columns, **kinds):
        (whole,) = chunks(reader, *columns, **kinds)
        yield from (whole[:100], whole[100:])

    monkeypatch.setattr(TableReader, "chunks", in_parts)
    is_first = LOANS.index < 100
    for is_changed, status in [(is_first, 0), (~is_first, 2)]:
        table = LOANS.assign(debt=LOANS["debt"] * np.where(is_changed, 1000, 1))
        assert predict(table=table).status == status


def test_your_own_model_is_held_to_its_scaler_its_codes_or_the_background(predict, tmp_path):
    table = pd.DataFrame({"rate": RNG.uniform(0.05, 0.3, 900), "wed": RNG.integers(1, 3, 900)})
    steps = make_column_transformer(
        (StandardScaler(), ["rate"]), (OneHotEncoder(handle_unknown="ignore"), ["wed"])
    )
    shown = make_pipeline(steps, LogisticRegression()).fit(table, LOANS["bad"])
    bare = LogisticRegression().fit(table, LOANS["bad"])
    table.to_csv(tmp_path / "train.csv", index=False)
    for model, options in [(shown, []), (bare, ["--background", tmp_path / "train.csv"])]:
        assert predict(*options, model=model, table=table).status == 0
        for name, cells in {"rate": 100 * table["rate"], "wed": table["wed"] - 1}.items():
            done = predict(*options, model=model, table=table.assign(**{name: cells}))
            assert done.status == 2 and f"--allow-shift {name}" in done.err


@pytest.mark.parametrize("reading", [{}, {"keep_default_na": False}])
@pytest.mark.parametrize("fill", [[], [SimpleImputer(strategy="most_frequent")]])
def test_words_for_a_blank_mean_what_they_did_in_training(reading, fill, predict):
    risky = RNG.choice(["None", "N/A", ""], 900)
    table = OWN.assign(zip=np.where(LOANS["bad"] == "yes", risky, RNG.choice(["a", "b"], 900)))
    trained = pd.read_csv(io.StringIO(table.to_csv(index=False)), **reading)
    model = own_model(make_pipeline(*fill, OneHotEncoder(handle_unknown="ignore")))
    expected = model.fit(trained, LOANS["bad"]).predict(trained)
    assert (predict(model=model, table=table).table["decision"] == expected).all()


def _booster(library):
    module = pytest.importorskip(library)
    if library == "xgboost":
        return module.XGBClassifier(n_estimators=5, enable_categorical=True)
    if library == "lightgbm":
        return module.LGBMClassifier(n_estimators=20, verbose=-1)
    quiet = {"verbose": 0, "allow_writing_files": False}
    return module.CatBoostClassifier(5, cat_features=["home town", "grade"], **quiet)


@pytest.mark.parametrize(
    ("library", "ordered", "is_fair"),
    [
        *[("xgboost", False, False), ("xgboost", True, True), ("catboost", False, False)],
        *[("lightgbm", False, True), ("lightgbm", True, False)],
    ],
)
def test_boosters_get_their_own_categories(library, ordered, is_fair, predict):
    towns = np.where(LOANS["bad"] == "yes", "Ys", RNG.choice(["Ys", "Mu", "Oz"], 900))
    table = pd.DataFrame(
        {
            "the debt": LOANS["debt"],
            "home town": pd.Categorical(towns, ["Ys", "Oz", "Mu"], ordered=ordered),
            "grade": pd.Categorical(RNG.choice([7, 3], 900), [7, 3]),
            "male": MALE,
        }
    )
    model = _booster(library)
    if is_fair:
        model = fairkit.GroupThresholdClassifier(model, sensitive_columns="male", cv=0.5)
    model.fit(table, 1 * (LOANS["bad"] == "yes"))
    new = table[table["home town"] != "Oz"][:60]
    done = predict("--reasons", 1, model=model, table=new)
    assert (done.table["decision"].astype(int) == np.ravel(model.predict(new))).all()
    assert done.table["decision"].nunique() == 2
    as_read = new.astype({"home town": str, "grade": int})
    conformed = InputSchema.from_model(model, table).conform(as_read)
    assert list(conformed) == list(new) and (model.predict(conformed) == model.predict(new)).all()


def _month(table):
    return table["zip"].dt.month.to_frame()


def _year(table):
    return table["zip"].str[:4].astype(int).to_frame() - 2020


def test_dates_arrive_as_dates_or_as_text(predict):
    days = pd.Timestamp("2021-01-01") + pd.to_timedelta(300 * (LOANS["bad"] == "yes"), "D")
    for read, cells in [(_year, days.astype(str)), (_month, days)]:
        table = OWN.assign(zip=cells)
        model = own_model(FunctionTransformer(read)).fit(table, LOANS["bad"])
        assert (predict(model=model, table=table).table["decision"] == model.predict(table)).all()
    done = predict(model=model, table=table, date_format="%d/%m/%Y")
    assert done.status == 2 and "Row 2, column 'zip'" in done.err
