"""The simulation against numerical integration and an exact Markov chain."""

from itertools import combinations

import numpy as np
import pytest
from scipy import integrate, stats

from fairkit.simulation import Firm, LendingEcosystem

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
GROUPS = ("protected", "other")


def of(value, group):
    return value[group] if isinstance(value, dict) else value


def chance_of_approval(firm, quality, group, noise="sd"):
    error = 1 - of(firm.sophistication, group)
    sd = np.sqrt(error) if noise == "variance" else error
    return stats.norm.sf(of(firm.threshold, group), quality, sd)


def expectation(function, market, group):
    mean, sd = of(market.quality_mean, group), of(market.quality_sd, group)
    if market.quality_distribution == "beta":
        a = mean**2 * (1 - mean) / sd**2 - mean
        law = stats.beta(a, a * (1 - mean) / mean)
    else:
        law = stats.norm(mean, sd)
    inside, _ = integrate.fixed_quad(lambda q: function(q) * law.pdf(q), 0, 1, n=400)
    return inside + function(0.0) * law.cdf(0) + function(1.0) * law.sf(1)


def integrated_rates(market, group, choices):
    """Rates for someone who applies to one of `choices`, equally likely sets of firms."""

    def approved(q):
        refusals = [1 - chance_of_approval(firm, q, group, market.noise) for firm in market.firms]
        return np.mean([1 - np.prod([refusals[i] for i in c], axis=0) for c in choices], axis=0)

    repays = expectation(lambda q: q, market, group)
    return {
        "tpr": expectation(lambda q: q * approved(q), market, group) / repays,
        "fpr": expectation(lambda q: (1 - q) * approved(q), market, group) / (1 - repays),
        "approval": expectation(approved, market, group),
        "quality": repays,
    }


def assert_close(row, column, expected):
    assert row[column] == pytest.approx(expected, abs=4.5 * row[f"{column}_se"] + 1e-9), column


def assert_rates(row, expected):
    gaps = {"tpr": "tpr_gap", "fpr": "fpr_gap", "approval": "parity_gap", "quality": "quality_gap"}
    for rate, gap in gaps.items():
        for group in GROUPS:
            assert_close(row, f"{rate}_{group}", expected[group][rate])
        assert_close(row, gap, expected["other"][rate] - expected["protected"][rate])


def first_cycle(firms, **parameters):
    market = LendingEcosystem(firms, n_individuals=20_000, n_applicants=10_000, **parameters)
    summary = market.run(1, 60, random_state=0).summary.set_index("firm")
    assert summary.loc["ecosystem", "tpr_gap_se"] < 0.003
    return market, summary


BIASED = Firm({"protected": 0.9, "other": 0.7}, {"protected": 0.7, "other": 0.9})


@pytest.mark.parametrize(
    ("firms", "parameters"),
    [
        ([Firm(0.7, 0.9)], {}),
        ([Firm(0.8, 0.9), Firm(0.7, 0.7)], {}),
        ([BIASED, Firm(0.8, 0.8), Firm(0.9, 0.6)], {"protected_share": 0.2}),
        ([BIASED, Firm(0.8, 0.8)], {"noise": "variance"}),
        ([BIASED], {"quality_distribution": "beta", "quality_sd": 0.12}),
        ([BIASED], {"quality_mean": 0.3, "quality_sd": {"protected": 0.4, "other": 0.1}}),
    ],
)
def test_first_cycle_matches_integration(firms, parameters):
    market, summary = first_cycle(firms, **parameters)
    asked = {f"firm_{i + 1}": [i] for i in range(len(firms))} | {"ecosystem": range(len(firms))}
    for name, positions in asked.items():
        assert_rates(
            summary.loc[name], {g: integrated_rates(market, g, [positions]) for g in GROUPS}
        )


@pytest.mark.parametrize(
    ("k", "apply_to", "pool"),
    [
        (1, "all", range(6)),
        (3, "all", range(6)),
        (5, "all", range(6)),
        (2, "lower_threshold", [1, 3, 4]),
        (2, ["firm_6", "firm_1", "firm_2"], [0, 1, 5]),
    ],
)
def test_selective_applications_match_integration(k, apply_to, pool):
    firms = [Firm(threshold, 0.8) for threshold in (0.95, 0.6, 0.9, 0.7, 0.8, 1.0)]
    market, summary = first_cycle(
        firms,
        n_applications={"protected": k, "other": "all"},
        apply_to={"protected": apply_to, "other": "all"},
    )
    choices = {"protected": list(combinations(pool, k)), "other": [range(6)]}
    assert_rates(
        summary.loc["ecosystem"], {g: integrated_rates(market, g, choices[g]) for g in GROUPS}
    )
    assert_rates(summary.loc["firm_2"], {g: integrated_rates(market, g, [[1]]) for g in GROUPS})
    reached = summary["tpr_protected"].notna().to_numpy()[:6]
    assert np.flatnonzero(reached).tolist() == list(pool)


def test_every_cycle_matches_a_markov_chain():
    """Where everyone starts on a grid, the distribution of quality can be followed exactly."""
    cheap, costly = Firm(0.8, 0.9), Firm(0.5, 0.7, service_cost=0.2)
    market = LendingEcosystem(
        [costly, cheap], n_individuals=2000, n_applicants=800, quality_sd=0, penalty=0.1
    )
    summary = market.run(20, 100, random_state=0).summary.set_index(["cycle", "firm"])
    q, states = np.linspace(0, 1, 21), np.arange(21)
    for group in GROUPS:
        from_cheap = chance_of_approval(cheap, q, group)
        from_costly = (1 - from_cheap) * chance_of_approval(costly, q, group)
        approved = from_cheap + from_costly
        up = from_cheap * q + from_costly * (q - 0.2).clip(0)
        shares = np.isclose(q, market.quality_mean[group]).astype(float)
        for cycle in range(1, 21):
            row = summary.loc[cycle, "ecosystem"]
            assert_close(row, f"quality_{group}", shares @ q)
            assert_close(row, f"tpr_{group}", shares @ (q * approved) / (shares @ q))
            assert_close(row, f"defaults_{group}", 400 * shares @ (approved - up))
            assert_close(summary.loc[cycle, "firm_1"], f"loans_{group}", 400 * shares @ from_costly)
            shares = (
                shares * (1 - 0.4 * approved)
                + np.bincount((states + 1).clip(0, 20), 0.4 * shares * up, 21)
                + np.bincount((states - 2).clip(0, 20), 0.4 * shares * (approved - up), 21)
            )


def test_the_rejected_stay_as_they_are():
    summary = LendingEcosystem([Firm(1, 1)]).run(5, 3, random_state=0).summary
    assert summary["quality_protected"].nunique() == summary["quality_other"].nunique() == 1
    assert (summary[["tpr_other", "loans_other"]] == 0).all(axis=None)


def test_equal_offers_share_the_borrowers():
    market = LendingEcosystem([Firm(0, 1)] * 3, n_applicants=900, quality_sd=0)
    overall = market.run(3, 50, random_state=0).overall
    for firm in ("firm_1", "firm_2", "firm_3"):
        assert_close(overall.loc[firm], "loans_other", 150)
    loans = overall["loans_other"] + overall["loans_protected"]
    assert loans["ecosystem"] == pytest.approx(900)
    assert loans.drop("ecosystem").sum() == pytest.approx(900)


def test_firms_tied_at_the_median_are_all_in_the_lower_half():
    firms = [Firm(threshold, 0.9) for threshold in (0.7, 0.9, 0.7, 0.7)]
    overall = LendingEcosystem(firms, apply_to="lower_threshold").run(1, 5, 0).overall
    assert overall.index[overall["tpr_other"].isna()].tolist() == ["firm_2"]


def test_standard_errors_match_the_spread_of_repeated_simulations():
    market = LendingEcosystem([Firm(0.7, 0.8)], n_individuals=60, n_applicants=40)
    results = [market.run(3, 8, random_state=seed) for seed in range(150)]
    for rows in ([r.summary.iloc[-1] for r in results], [r.overall.iloc[-1] for r in results]):
        for column in ("tpr_protected", "tpr_gap", "parity_gap", "quality_gap", "loans_other"):
            stated = np.sqrt(np.mean([row[f"{column}_se"] ** 2 for row in rows]))
            # The spread of 150 values is itself known to 6%.
            assert np.std([row[column] for row in rows]) == pytest.approx(stated, rel=0.2)
