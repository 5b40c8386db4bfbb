import pickle
import tracemalloc
from dataclasses import replace

import joblib
import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.exceptions import UndefinedMetricWarning

from fairkit.simulation import Firm, LendingEcosystem

FIRMS = [Firm(0.8, 0.9, name="bank"), Firm(0.6, 0.7)]
MARKET = LendingEcosystem(FIRMS, n_applications={"protected": 1, "other": 2})


def test_summary_has_a_row_per_cycle_and_firm():
    result = MARKET.run(2, 5, random_state=0)
    summary = result.summary
    assert summary["cycle"].tolist() == [1, 1, 1, 2, 2, 2]
    assert summary["firm"].tolist() == ["bank", "firm_2", "ecosystem"] * 2
    assert summary.notna().all(axis=None)
    assert summary["tpr_gap"].equals(summary["tpr_other"] - summary["tpr_protected"])
    assert result.runs is None
    assert "ecosystem" in repr(result)


def test_one_seed_gives_one_result_for_any_workers():
    expected = MARKET.run(3, 60, random_state=1).summary
    assert_frame_equal(MARKET.run(3, 60, 1, n_jobs=2).summary, expected, check_exact=True)
    assert not MARKET.run(3, 60, random_state=2).summary.equals(expected)


def test_dask_can_take_the_runs():
    distributed = pytest.importorskip("distributed")
    with (
        distributed.Client(processes=False, n_workers=1, dashboard_address=None),
        joblib.parallel_config(backend="dask"),
    ):
        summary = MARKET.run(3, 60, random_state=1, n_jobs=2).summary
    assert_frame_equal(summary, MARKET.run(3, 60, random_state=1).summary, check_exact=True)


def test_more_runs_and_cycles_keep_the_first_ones():
    few = MARKET.run(2, 3, random_state=0, keep_runs=True).runs
    many = MARKET.run(4, 30, random_state=0, keep_runs=True).runs
    assert_frame_equal(many.query("run <= 3 and cycle <= 2").reset_index(drop=True), few)


def test_a_rival_leaves_the_first_cycle_of_a_firm_unchanged():
    alone, together = (
        LendingEcosystem(firms).run(1, 5, random_state=0).overall.loc["bank", "tpr_gap"]
        for firms in (FIRMS[:1], FIRMS)
    )
    assert alone == together


def test_kept_runs_agree_with_the_summary():
    result = MARKET.run(3, 30, random_state=0, keep_runs=True)
    by_row = result.runs.groupby(["cycle", "firm"], sort=False)
    for column in ("quality_gap", "loans_protected"):
        np.testing.assert_allclose(by_row[column].mean(), result.summary[column])
        np.testing.assert_allclose(by_row[column].sem(), result.summary[f"{column}_se"])


def test_memory_does_not_grow_with_runs():
    def peak(n_runs):
        tracemalloc.start()
        MARKET.run(10, n_runs, random_state=0)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(300) < 1.2 * peak(75)


def test_undefined_figures_are_named():
    market = replace(MARKET, n_applications="all", apply_to={"protected": ["bank"], "other": "all"})
    with pytest.warns(UndefinedMetricWarning, match="'tpr_protected'.* NaN for 'firm_2' in"):
        market.run(2, 5, random_state=0)
    with pytest.warns(UndefinedMetricWarning, match="n_runs=1"):
        assert MARKET.run(2, 1, random_state=0).summary["tpr_gap_se"].isna().all()


def test_a_rate_seen_in_one_run_claims_no_precision():
    market = LendingEcosystem(FIRMS[:1], n_applicants=1)
    with pytest.warns(UndefinedMetricWarning) as caught:
        summary = market.run(20, 2, random_state=0).summary
    assert any("only one run" in str(warning.message) for warning in caught)
    seen_once = summary["approval_protected"].notna() & summary["approval_other"].notna()
    assert seen_once.any()
    assert summary.loc[seen_once, "parity_gap_se"].isna().all()


def test_an_ecosystem_pickles():
    assert pickle.loads(pickle.dumps(MARKET)) == MARKET


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"threshold": 70}, "threshold must be a number from 0 to 1; got 70"),
        ({"sophistication": float("nan")}, "sophistication must be"),
        ({"sophistication": None}, "sophistication must be"),
        ({"threshold": {"protected": 0.7}}, "exactly the keys 'protected' and 'other'"),
        ({"threshold": {"protected": "0.7", "other": 1}}, r"threshold\['protected'\] must be"),
        ({"service_cost": -0.1}, "service_cost must be"),
        ({"name": "ecosystem"}, "stands for all firms"),
        ({"refit_every": 5}, "refit_every needs estimator"),
    ],
)
def test_impossible_firms(parameters, message):
    with pytest.raises(ValueError, match=message):
        replace(FIRMS[0], **parameters)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"firms": []}, "number of firms must be"),
        ({"firms": [(0.7, 0.9)]}, "firms must hold Firm"),
        ({"firms": {"a": FIRMS[0]}}, "firms must be a list"),
        ({"firms": FIRMS[:1] * 2}, "Several firms have the name 'bank'"),
        ({"n_applicants": 1001}, "more than n_individuals=1,000"),
        ({"n_individuals": 10**12}, "n_individuals must be a whole number from 2 to 50,000,000"),
        ({"protected_share": 1}, "protected_share must be"),
        ({"protected_share": 0.0001}, "leaves a group empty"),
        ({"n_applications": 3}, "only 2 firms"),
        ({"n_applications": 0}, "n_applications must be"),
        ({"n_applications": "some"}, "'all' or a whole number"),
        ({"apply_to": "lower"}, "apply_to cannot be"),
        ({"apply_to": ["bnak"]}, "Did you mean 'bank'"),
        ({"apply_to": []}, "list of firms' names"),
        ({"penalty": -0.05}, "size of the fall"),
        ({"noise": "var"}, "noise cannot be"),
        ({"quality_distribution": "beta", "quality_sd": 0.5}, "quality_sd below 0.4"),
        (
            {"firms": FIRMS[1:] * 1000, "n_individuals": 10**6, "n_applicants": 10**6},
            "over the limit of 100,000,000",
        ),
    ],
)
def test_impossible_ecosystems(parameters, message):
    with pytest.raises(ValueError, match=message):
        replace(MARKET, **parameters)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_cycles": 0}, "n_cycles must be"),
        ({"n_cycles": 10**9}, "over the limit"),
        ({"n_runs": 10**9}, "n_runs must be"),
        ({"n_runs": 10**5, "keep_runs": True}, "With keep_runs"),
        ({"n_jobs": 0}, "n_jobs cannot be 0"),
        ({"random_state": "a"}, "random_state must be"),
    ],
)
def test_impossible_runs(parameters, message):
    with pytest.raises(ValueError, match=message):
        MARKET.run(**parameters)
