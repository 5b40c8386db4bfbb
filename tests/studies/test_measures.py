import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

from fairkit import FairnessWarning
from fairkit.studies import (
    advice_agreement,
    advice_influence,
    demographic_disparity,
    influence_disparity,
)

GUIDE = Path(__file__).resolve().parents[2] / "docs" / "guides" / "advice-experiments.md"
INFLUENCE = {"case": "case", "value": "risk", "advice": "score", "is_control": "alone"}
SIDES = {"participant": "who", "group": "race", "protected_group": "b"}
AGREEMENT = {"decision": "decision", "advice": "advice", "is_control": "hidden"}
few_controls = pytest.mark.filterwarnings("ignore:The control means are uncertain")


@pytest.fixture
def ragged():
    """Forty people who each judge their own 25 of 30 cases, on a shuffled, repeating index."""
    rng = np.random.default_rng(0)
    scores = rng.uniform(0, 100, 30)
    rows = [
        (f"p{who}", who < 15, case, "bww"[case % 3], scores[case], rng.uniform(0, 100))
        for who in range(40)
        for case in rng.choice(30, 25, replace=False)
    ]
    data = pd.DataFrame(rows, columns=["who", "alone", "case", "race", "score", "risk"])
    return data.sample(frac=1, random_state=0).set_axis(rng.integers(50, size=len(data)))


@few_controls
def test_measures_equal_plain_loops_when_cases_differ_between_people(ragged):
    rows = list(ragged.itertuples())
    mean = {c: np.mean([r.risk for r in rows if r.alone and r.case == c]) for c in range(30)}
    moved = [
        np.nan if r.alone else (r.risk - mean[r.case]) / (r.score - mean[r.case]) for r in rows
    ]
    influence = advice_influence(ragged, **INFLUENCE)
    assert influence.index.equals(ragged.index)
    np.testing.assert_allclose(influence, moved)

    def gap(pairs):
        b, w = ([x for r, x in pairs if r.race == race] for race in "bw")
        return np.mean(b) - np.mean(w)

    disparity = demographic_disparity(ragged, value="risk", **SIDES)
    aid = influence_disparity(ragged, **INFLUENCE, **SIDES)
    assert len(disparity) == 40
    assert set(aid.index) == {f"p{who}" for who in range(15, 40)}
    for who in aid.index:
        own = [(r, x) for r, x in zip(rows, moved, strict=True) if r.who == who]
        assert disparity[who] == pytest.approx(gap([(r, r.risk) for r, _ in own]))
        above = gap([(r, x) for r, x in own if r.score > mean[r.case]])
        below = gap([(r, x) for r, x in own if r.score < mean[r.case]])
        assert aid.loc[who].tolist() == pytest.approx([above, below])


@few_controls
def test_polars_categories_and_index_levels_give_the_same(ragged):
    expected = influence_disparity(ragged, **INFLUENCE, **SIDES)
    for data in (
        pl.from_pandas(ragged),
        ragged.set_index(["who", "case"]),
        ragged.astype({"race": "category", "case": "category", "alone": int, "risk": "Float64"}),
    ):
        np.testing.assert_allclose(influence_disparity(data, **INFLUENCE, **SIDES), expected)


@few_controls
def test_undefined_influence_is_nan_and_counted_even_after_rounding():
    data = pd.DataFrame(
        [
            *[("a", True, np.nan, risk) for risk in (0.1, 0.2, 0.3)],
            ("a", False, 0.2, 0.9),
            ("a", False, 0.7, 0.45),
            ("a", False, np.nan, 0.5),
            ("a", False, 0.7, np.nan),
            ("unseen", False, 0.7, 0.5),
        ],
        columns=["case", "alone", "score", "risk"],
    )
    with pytest.warns(FairnessWarning, match="undefined for 4 of 5"):
        influence = advice_influence(data, **INFLUENCE)
    assert influence.dropna().to_dict() == {4: pytest.approx(0.5)}
    assert list(influence.attrs["undefined"].values()) == [1, 1, 1, 1]
    with (
        pytest.warns(FairnessWarning, match="undefined for 3 of 5"),
        pytest.warns(FairnessWarning, match="advice at the control mean: 2"),
    ):
        assert advice_influence(data, **INFLUENCE, min_distance=0.5).isna().all()


def test_a_participant_with_one_side_is_named(ragged):
    data = ragged[(ragged["who"] != "p3") | (ragged["race"] == "w")]
    with pytest.warns(FairnessWarning, match="1 of 40 participants .'p3'"):
        assert np.isnan(demographic_disparity(data, value="risk", **SIDES)["p3"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d.assign(alone=np.where(d["alone"], "yes", "no")), "neither True nor False"),
        (lambda d: d.assign(alone=False), "False in every row"),
        (lambda d: d.assign(case=range(len(d))), "no control mean"),
        (lambda d: d.assign(risk="high"), "column 'risk': 'high' is not a finite number"),
        (lambda d: d.assign(race=d["race"].where(d["case"] > 0)), "missing group value"),
        (lambda d: d.assign(race=d["race"].str.upper()), "protected_group 'b' is not a group"),
        (lambda d: d.rename(columns={"score": "scores"}), "Did you mean 'scores'"),
        (lambda d: d.iloc[:0], "no rows"),
    ],
)
def test_bad_tables_are_refused(ragged, change, message):
    with pytest.raises(ValueError, match=message):
        influence_disparity(change(ragged), **INFLUENCE, **SIDES)


def test_the_guide_reproduces_the_published_figures_of_the_psa_experiment(
    shared, monkeypatch, capsys
):
    pattern = r"```\{code-block\} python\n(.*?)```\s+```text\n(.*?)```"
    code, printed = re.search(pattern, GUIDE.read_text(encoding="utf-8"), re.DOTALL).groups()
    monkeypatch.chdir(shared / "data")
    guide = {}
    exec(code, guide)
    assert capsys.readouterr().out.split() == printed.split()

    figures = pd.concat([guide["by_race"], guide["by_sex"]])[["effect", "se"]].round(3)
    assert dict(zip(figures.index, figures.to_numpy().tolist(), strict=True)) == {
        "overall": [0.056, 0.020],
        "non-white": [0.030, 0.031],
        "white": [0.079, 0.027],
        "female": [0.025, 0.044],
        "male": [0.065, 0.023],
    }
    assert guide["by_race"].loc["overall", "agreement_control"] == (510 + 149) / 943
    with pytest.warns(FairnessWarning, match="decisions 2 never occur as advice"):
        advice_agreement(guide["psa"], decision="D", advice="DMF", is_control="hidden")


def test_clustered_errors_equal_those_of_statsmodels():
    rng = np.random.default_rng(0)
    who = np.repeat(np.arange(40), rng.integers(3, 12, 40))
    advice = rng.integers(2, size=len(who))
    agrees = rng.random(len(who)) < rng.uniform(0.2, 1, 40)[who]
    data = pd.DataFrame({"who": who, "hidden": who < 20, "advice": advice, "agrees": 1.0 * agrees})
    data["decision"] = np.where(agrees, advice, 1 - advice)
    fit = smf.ols("agrees ~ hidden", data).fit(
        cov_type="cluster", cov_kwds={"groups": who, "use_correction": False}
    )
    result = advice_agreement(data, **AGREEMENT, participant="who").loc["overall"]
    assert result["effect"] == pytest.approx(-fit.params.iloc[1])
    assert result["se"] == pytest.approx(fit.bse.iloc[1] * np.sqrt(20 / 19))


def test_agreement_names_what_it_cannot_compare():
    data = pd.DataFrame({"hidden": [True] * 3 + [False] * 4, "advice": [0, 1, 1, 0, 1, 0, 1]})
    data = data.assign(decision=[0, 0, 1, 0, 1, 1, 1], court=list("aaaaaab"))
    with pytest.warns(FairnessWarning, match="cannot be tested for 'b'"):
        assert advice_agreement(data, **AGREEMENT, group="court").loc["b", "n_control"] == 0
    with pytest.raises(ValueError, match="same labels"):
        advice_agreement(data.assign(decision="cash"), **AGREEMENT)
    with pytest.raises(ValueError, match="also in the control arm"):
        advice_agreement(data.assign(advice=data["advice"].mask(data["hidden"])), **AGREEMENT)
