"""R's answers (ARTool 0.11.2 and MatchIt 4.7.2), to the precision that they were recorded with."""

import json
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fairkit.stats import art_align, art_anova, art_contrasts, coarsened_exact_matching

pytestmark = pytest.mark.filterwarnings("ignore::fairkit.stats.ARTWarning")

CASES = """
    public/ElkinAB public/ElkinABC public/Higgins1990Table1 public/Higgins1990Table5
    public/HigginsABC public/HigginsABC_lmer
    synthetic/between_2x2_balanced synthetic/between_2x2_unbalanced_zeros_459
    synthetic/between_2x2x2_balanced synthetic/between_2x2x2_unbalanced
    synthetic/between_2x3_balanced_prices synthetic/between_3x4_balanced_likert
    synthetic/between_3x4_unbalanced_prices synthetic/mixed_2x3_balanced
    synthetic/mixed_2x3_singular synthetic/mixed_3x3_unbalanced_missing synthetic/oneway_5groups
    synthetic/within_2x3_aov synthetic/within_2x3_aov_strata
""".split()  # noqa: SIM905


def find_case(request, kind, name):
    """The simulated cases are the project's own; those on published data are kept outside it."""
    own = Path(__file__).parent / "reference" / f"{Path(name).name}.json"
    if own.exists():
        return own
    return request.getfixturevalue("shared") / "reference" / kind / f"{name}.json"


@pytest.fixture(params=CASES)
def case(request):
    path = find_case(request, "art", request.param)
    case = json.loads(path.read_text())
    model = "mixed"
    if case["model"] == "aov":
        model = "strata" if "/" in case["formula"] else "pooled"
    case["table"] = pd.read_csv(path.with_name(case["data"]))
    case["folder"] = path.parent
    case["used"] = "between" if case["model"] == "lm" else model
    case["design"] = {key: case[key] for key in ("between", "within", "subject")}
    case["design"].update(dv=case["response"], model=model)
    # lme4's optimiser stops short of the exact optimum.
    case["rtol"], case["rtol_p"] = (2e-5, 1e-4) if case["model"] == "lmer" else (1e-11, 1e-11)
    return case


def test_anova(case):
    ours, theirs = art_anova(case["table"], **case["design"]), pd.DataFrame(case["anova"])
    assert ours["term"].tolist() == theirs["term"].tolist()
    assert set(ours["model"]) == {case["used"]}
    for column in ("df", "df_res", "F", "partial_eta_sq"):
        assert_allclose(ours[column], theirs[column], rtol=case["rtol"], err_msg=column)
    assert_allclose(ours["p"], theirs["p"], rtol=case["rtol_p"])


def test_contrasts(case):
    assert case["contrasts"]
    for term, rows in groupby(case["contrasts"], key=lambda row: row["term"]):
        theirs = pd.DataFrame(rows)
        for padjust in ("tukey", "holm", "bonferroni"):
            ours = art_contrasts(
                case["table"], term=term.split(":"), padjust=padjust, **case["design"]
            )
            assert len(ours) == len(theirs)
            ours, sign = _in_order_of(theirs, ours)
            assert_allclose(sign * ours["estimate"], theirs["estimate"], case["rtol"], atol=1e-11)
            assert_allclose(sign * ours["t"], theirs["t"], case["rtol"], atol=1e-11)
            assert_allclose(ours[["se", "df"]], theirs[["se", "df"]], case["rtol"])
            assert_allclose(ours["p_unadjusted"], theirs["p_unadjusted"], case["rtol_p"])
            atol = 1e-5 if padjust == "tukey" else 0
            assert_allclose(ours["p"], theirs[f"p_{padjust}"], case["rtol_p"], atol=atol)


def _in_order_of(theirs, ours):
    places = {}
    for row in ours.itertuples():
        first, second = tuple(map(str, row.level_1)), tuple(map(str, row.level_2))
        places[first, second], places[second, first] = (row.Index, 1), (row.Index, -1)
    rows, sign = zip(
        *(places[tuple(row.levels_1), tuple(row.levels_2)] for row in theirs.itertuples()),
        strict=True,
    )
    return ours.loc[list(rows)], np.array(sign)


def test_aligned_values_and_ranks(case):
    name = case["aligned"] or case["data"].replace(".csv", ".aligned.csv")
    theirs = pd.read_csv(case["folder"] / name)
    ours = art_align(case["table"], **case["design"])
    for term in (row["term"] for row in case["anova"]):
        assert_allclose(ours.aligned[term], theirs[f"aligned:{term}"], atol=1e-11)
        assert_array_equal(ours.ranks[term], theirs[f"rank:{term}"])


@pytest.mark.parametrize("name", ["lalonde", "rental_listings"])
def test_matching(request, name):
    folder = find_case(request, "cem", name).parent
    case = json.loads((folder / f"{name}.json").read_text())
    data, theirs = pd.read_csv(folder / case["data"]), pd.read_csv(folder / case["matched"])
    bins = {
        rule["column"]: rule["cut_points" if rule["rule"] == "explicit" else "n_bins"]
        for rule in case["coarsened"]
    }
    ours = coarsened_exact_matching(
        data, treatment=case["treatment"], bins=bins, exact=case["exact"]
    )
    assert_array_equal(ours["matched"], theirs["matched"] == 1)
    assert_array_equal(pd.factorize(ours["subclass"])[0], pd.factorize(theirs["subclass"])[0])
    assert_allclose(ours["weight"], theirs["weight"], rtol=1e-13)
